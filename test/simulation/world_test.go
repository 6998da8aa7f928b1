package simulation

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

const (
	leaseTTL   = 2 * time.Second
	cutoff     = 4 * time.Second
	quarantine = 3 * time.Second
	// Faults begin only in the storm. By the deadline all must have settled.
	storm    = 15 * time.Second
	deadline = 5 * time.Minute
)

// weather says which faults a schedule may have.
type weather int

const (
	calm weather = iota
	// In gentle weather no worker reaches its cutoff, no call fails for good, and nobody
	// cancels. Every run must then end as it does in calm weather.
	gentle
	rough
)

// script is all that a schedule follows from.
type script struct {
	seed    uint64
	weather weather
	// projects has the generator of each stack.
	projects []func(seed uint64) project
	// takeOverAt, if not 0, is the write to etcd after which its coordinator dies.
	takeOverAt int
	logf       func(string, ...any)
}

// world is one schedule.
type world struct {
	script
	rng    *rand.Rand
	began  time.Time
	now    time.Time
	events events
	// scheduled counts the events, and named the processes and leases.
	scheduled, named int

	etcd         *etcd
	cloud        *cloud
	outside      *outside
	stacks       []*stack
	runs         []*run
	coordinators []*coordinator
	// workers holds all that there have been, and places the fleet's present three.
	workers []*worker
	places  [3]*worker

	// The chances that a message is lost, repeated, or held up.
	loss, repeat, holdUp float64
	// stalled says that the one stall of gentle weather has come.
	stalled bool
	// lastArrival is when the last message so far will have come.
	lastArrival time.Time
	// seen counts what has happened, by name, so that tests can tell what they reach.
	seen    map[string]int
	failure string
}

// process handles events one at a time, unless a fault keeps it from that.
type process struct {
	dead bool
	// Until these times it handles nothing, or takes long over each event.
	frozen, slow time.Time
	nats, etcd   link
}

// link is a process's way to a server. Until these times nothing gets out, or in.
type link struct{ mute, deaf time.Time }

type event struct {
	// due is what at was before a frozen process put the event off.
	at, due time.Time
	order   int
	on      *process
	do      func()
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(*event)) }

func (e events) Less(i, j int) bool {
	return cmp.Or(e[i].at.Compare(e[j].at), e[i].due.Compare(e[j].due), e[i].order-e[j].order) < 0
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// at schedules something for a process, or for the world if that is nil.
func (w *world) at(t time.Time, on *process, do func()) {
	t = latest(t, w.now)
	w.scheduled++
	heap.Push(&w.events, &event{at: t, due: t, order: w.scheduled, on: on, do: do})
}

func (w *world) after(d time.Duration, on *process, do func()) { w.at(w.now.Add(d), on, do) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

// strikes decides on a fault that needs at least some weather.
func (w *world) strikes(least weather, chance float64) bool {
	return w.weather >= least && w.now.Sub(w.began) < storm && w.rng.Float64() < chance
}

func (w *world) newName(kind string) string {
	w.named++
	return fmt.Sprint(kind, w.named)
}

// send carries a message over NATS, badly. A nil process is any that is sound.
func (w *world) send(from, to *process, deliver func()) {
	if from != nil && w.now.Before(from.nats.mute) {
		return
	}
	for copies := 1; copies > 0; copies-- {
		if w.strikes(gentle, w.repeat) {
			copies++
		}
		arrival := w.now.Add(w.upTo(20 * time.Millisecond))
		if w.strikes(gentle, w.holdUp) {
			arrival = w.now.Add(w.upTo(3 * leaseTTL))
		}
		if w.strikes(gentle, w.loss) || to != nil && arrival.Before(to.nats.deaf) {
			continue
		}
		w.lastArrival = latest(w.lastArrival, arrival)
		w.at(arrival, to, deliver)
	}
}

func (w *world) log(format string, args ...any) {
	if w.logf != nil {
		w.logf("%8s %s", w.now.Sub(w.began).Round(time.Millisecond), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}

// must stops the schedule at an error that neither a fault nor a model may cause.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// simulate runs one schedule. Its failure is empty if every promise held.
func simulate(s script) (w *world) {
	w = &world{script: s, rng: rand.New(rand.NewPCG(s.seed, 1)), began: time.Unix(1e9, 0).UTC(), seen: map[string]int{}}
	w.now = w.began
	w.etcd = newEtcd(w)
	w.cloud = newCloud(w)
	w.outside = &outside{}
	defer w.stopPrograms()
	defer func() {
		if p := recover(); p != nil {
			w.fail("panic: %v\n%s", p, debug.Stack())
		}
	}()
	for place := range w.places {
		w.startWorker(place)
	}
	for range 2 {
		w.coordinators = append(w.coordinators, newCoordinator(w))
	}
	for _, generate := range s.projects {
		w.stacks = append(w.stacks, newStack(w, generate(s.seed)))
	}
	w.planFaults()
	for w.failure == "" && !w.settled() {
		w.handle(heap.Pop(&w.events).(*event))
	}
	for _, s := range w.stacks {
		s.auditObjects()
		s.auditLateResults()
	}
	return w
}

func (w *world) handle(e *event) {
	w.now = e.at
	switch p := e.on; {
	case w.now.Sub(w.began) > deadline:
		w.fail("no end: %s", w.unsettled())
	case p == nil:
		e.do()
	case p.dead:
	case p.frozen.After(w.now):
		e.at = p.frozen
		heap.Push(&w.events, e)
	default:
		e.do()
		if p.slow.After(w.now) {
			p.frozen = w.now.Add(w.upTo(200 * time.Millisecond))
		}
	}
}

func (w *world) settled() bool { return w.unsettled() == "" }

// unsettled names something that has yet to end.
func (w *world) unsettled() string {
	switch {
	case slices.ContainsFunc(w.stacks, func(s *stack) bool { return !s.finished() }):
		return "a run is open"
	case len(w.etcd.tickets) > 0:
		return "a permit is held or waited for"
	case slices.ContainsFunc(w.workers, func(wk *worker) bool { return !wk.dead && !wk.agenda.Idle() }):
		return "a worker has a task or a result"
	case !w.now.After(w.lastArrival):
		return "a message is on its way"
	}
	return ""
}

func (w *world) stopPrograms() {
	for _, r := range w.runs {
		for _, o := range r.owners {
			o.killProgram()
		}
	}
}
