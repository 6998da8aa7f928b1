package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	leaseTTL   = 2 * time.Second
	quarantine = 3 * time.Second
	// longestCall is below the quarantine, as that setting requires.
	longestCall = 1500 * time.Millisecond
	// Faults happen only in the storm; by the deadline all must have settled.
	storm    = 8 * time.Second
	deadline = 120 * time.Second
)

// world is one schedule. Everything in it follows from the seed.
type world struct {
	rng    *rand.Rand
	logf   func(string, ...any)
	began  time.Time
	now    time.Time
	events events
	count  int

	etcd         *etcd
	cloud        *cloud
	runs         []*stackRun
	coordinators []*coordinator
	workers      []*worker

	// The chances that a message is lost, repeated, or held up.
	loss, repeat, holdUp float64
	// gentle says that no fault touches a worker or a provider, and nobody cancels.
	gentle  bool
	failure string
}

// process can die, and be frozen for a while.
type process struct {
	dead   bool
	frozen time.Time
}

type event struct {
	at    time.Time
	order int
	on    *process
	do    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }

func (e events) Less(i, j int) bool {
	return e[i].at.Before(e[j].at) || e[i].at.Equal(e[j].at) && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// after schedules something for a process, or for the world if that is nil.
func (w *world) after(d time.Duration, on *process, do func()) {
	w.count++
	heap.Push(&w.events, event{at: w.now.Add(d), order: w.count, on: on, do: do})
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

func (w *world) chance(p float64) bool { return w.now.Sub(w.began) < storm && w.rng.Float64() < p }

// send carries a message, badly.
func (w *world) send(to *process, deliver func()) {
	for copies := 1; copies > 0; copies-- {
		if w.chance(w.repeat) {
			copies++
		}
		delay := w.upTo(20 * time.Millisecond)
		if w.chance(w.holdUp) {
			delay = w.upTo(3 * leaseTTL)
		}
		if !w.chance(w.loss) {
			w.after(delay, to, deliver)
		}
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

// simulate runs one schedule. Its failure is empty if every promise held.
func simulate(seed uint64, logf func(string, ...any)) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 1)), logf: logf, began: time.Unix(1e9, 0)}
	w.now = w.began
	w.etcd, w.cloud = newEtcd(w), newCloud(w)
	w.loss, w.repeat, w.holdUp = w.rng.Float64()*0.2, w.rng.Float64()*0.2, w.rng.Float64()*0.2
	w.gentle = w.rng.IntN(3) == 0
	for i := range 3 {
		w.startWorker(i)
	}
	for i := range 2 {
		w.startCoordinator(i)
		w.runs = append(w.runs, newStackRun(w, fmt.Sprint("run", i)))
	}
	for range w.rng.IntN(6) {
		w.after(w.upTo(storm/2), nil, w.fault)
	}
	for w.failure == "" && !w.settled() {
		e := heap.Pop(&w.events).(event)
		switch w.now = e.at; {
		case w.now.Sub(w.began) > deadline:
			w.fail("no end")
		case e.on == nil || !e.on.dead && !e.on.frozen.After(w.now):
			e.do()
		case !e.on.dead:
			e.at = e.on.frozen
			heap.Push(&w.events, e)
		}
	}
	for _, r := range w.runs {
		r.audit()
	}
	return w
}

// settled also waits for the messages that are held up, which could still do harm.
func (w *world) settled() bool {
	if w.now.Sub(w.began) < storm+3*leaseTTL || len(w.etcd.tickets) > 0 {
		return false
	}
	for _, r := range w.runs {
		if r.open {
			return false
		}
	}
	for _, wk := range w.workers {
		if !wk.dead && !wk.agenda.Idle() {
			return false
		}
	}
	return true
}

func (w *world) fault() {
	kinds := 7
	if w.gentle {
		kinds = 2
	}
	ci, wi := w.rng.IntN(2), w.rng.IntN(3)
	c, wk := w.coordinators[ci], w.workers[wi]
	switch w.rng.IntN(kinds) {
	case 0:
		w.log("kill %s", c.id)
		c.dead = true
		w.after(w.upTo(leaseTTL), nil, func() { w.startCoordinator(ci) })
	case 1:
		c.frozen = w.now.Add(w.upTo(2 * leaseTTL))
		w.log("pause %s for %s", c.id, c.frozen.Sub(w.now))
	case 2, 3:
		w.log("kill %s", wk.id)
		wk.dead = true
		w.after(w.upTo(leaseTTL), nil, func() { w.startWorker(wi) })
	case 4:
		wk.frozen = w.now.Add(w.upTo(3 * leaseTTL))
		w.log("pause %s for %s", wk.id, wk.frozen.Sub(w.now))
	case 5:
		w.after(0, &wk.process, func() { wk.drain(wi) })
	case 6:
		w.runs[ci].stop()
	}
}

// replace puts a new process in a place, unless a live one is there.
func replace[T any](list *[]*T, i int, dead func(*T) bool, start func() *T) {
	if i == len(*list) {
		*list = append(*list, start())
	} else if dead((*list)[i]) {
		(*list)[i] = start()
	}
}
