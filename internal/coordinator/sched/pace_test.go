package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// fleet has runs that share one queue of permits and one cloud, on a virtual clock.
type fleet struct {
	clock  time.Time
	agenda timers
	runs   []*pacedRun
	queue  turns.Queue
	// owners finds the run of each ticket that is in the queue.
	owners map[string]*pacedRun
	// cloud answers a task whose payload is its kind, when so many of that kind are open.
	cloud      func(kind string, open int) (time.Duration, engine.Status)
	open, peak map[string]int
	began      map[string][]time.Time
}

type pacedRun struct {
	*Scheduler
	left     int
	outcomes map[engine.Status]int
	waits    int
	ended    time.Time
}

var wideWorker = messages.Worker{ID: "w", Pool: "default", Slots: 1000}

func newFleet(takes time.Duration) *fleet {
	return &fleet{
		clock: time.Unix(1e9, 0), owners: map[string]*pacedRun{}, open: map[string]int{}, peak: map[string]int{}, began: map[string][]time.Time{},
		cloud: func(string, int) (time.Duration, engine.Status) { return takes, engine.OK },
	}
}

func (f *fleet) newRun(cfg Config) *pacedRun {
	cfg.Run = fmt.Sprint("r", len(f.runs))
	cfg.Epoch, cfg.Rand, cfg.Occupancy, cfg.Past = 1, rand.New(rand.NewPCG(1, 1)), &Occupancy{}, journal.Recall(nil)
	cfg.Retry = func(string, string, string, int, float64) (time.Duration, bool) { return 0, false }
	r := &pacedRun{Scheduler: New(cfg, f.clock, []messages.Worker{wideWorker}), outcomes: map[engine.Status]int{}}
	f.runs = append(f.runs, r)
	return r
}

func configured(key, settings string) *Provider {
	return &Provider{Provider: engine.Provider{Key: key, Type: "sim"}, Pool: "default", Processes: 1, Settings: settings}
}

// submit adds n calls that are like c.
func (r *pacedRun) submit(n int, kind string, c Call) {
	for range n {
		r.left++
		call := c
		call.Key, call.Address, call.Action, call.Payload = fmt.Sprint(r.left), fmt.Sprint(r.left), "act", []byte(kind)
		call.Fetches = c.Effect == engine.Read
		if call.Provider == nil {
			call.Provider = configured("p", "")
		}
		r.Submit(r.now, &call)
	}
}

func (f *fleet) after(d time.Duration, then func()) {
	f.agenda.add(timer{at: f.clock.Add(d), then: then})
}

// run goes on until all has ended, and returns the time until the last outcome.
func (f *fleet) run(t *testing.T) (took time.Duration) {
	t.Helper()
	began := f.clock
	for len(f.agenda) > 0 || slices.ContainsFunc(f.runs, func(r *pacedRun) bool { return r.left > 0 || !r.Settled() }) {
		f.agenda.fire(f.clock)
		next := f.clock.Add(time.Hour)
		for _, r := range f.runs {
			f.do(r, r.Step(f.clock))
			if r.Deadline().Before(next) {
				next = r.Deadline()
			}
			took = max(took, r.ended.Sub(began))
		}
		if len(f.agenda) > 0 && f.agenda[0].at.Before(next) {
			next = f.agenda[0].at
		}
		f.clock = next
		if f.clock.Sub(began) > 10*time.Hour {
			t.Fatal("the runs do not end")
		}
	}
	if len(f.owners) > 0 {
		t.Errorf("%d tickets are left", len(f.owners))
	}
	return took
}

func (f *fleet) do(r *pacedRun, out Output) {
	const hop = 3 * time.Millisecond
	for _, d := range out.Deliveries {
		r.outcomes[d.Outcome.Status]++
		r.ended = f.clock
		r.left--
		if r.left == 0 {
			f.after(hop, r.Finish)
		}
	}
	for _, p := range out.Progress {
		if p.Stage == engine.StageWaiting {
			r.waits++
		}
	}
	for _, request := range out.Enqueue {
		f.owners[request.ID] = r
		f.queue.Add(request.ID, request.Claims, true)
		f.after(hop, f.tellTurns)
	}
	if c := out.Commit; c != nil {
		for _, ticket := range c.Release {
			f.after(hop, func() { f.release(ticket) })
		}
		for _, l := range c.Linger {
			f.after(l.For, func() { f.release(l.Ticket) })
		}
		f.after(hop, func() { r.Committed(f.clock) })
	}
	if out.Group != nil {
		f.after(50*time.Millisecond, func() { r.Mirrored(f.clock) })
	}
	for _, send := range out.Sends {
		for _, task := range send.Orders.Tasks {
			f.start(r, task)
		}
	}
}

func (f *fleet) release(ticket string) {
	delete(f.owners, ticket)
	f.queue.Remove(ticket)
	f.tellTurns()
}

func (f *fleet) tellTurns() {
	for _, turn := range f.queue.Turns() {
		f.owners[turn.ID].Turns(f.clock, []turns.Turn{turn})
	}
}

func (f *fleet) start(r *pacedRun, task messages.Task) {
	kind := string(task.Payload)
	f.open[kind]++
	f.peak[kind] = max(f.peak[kind], f.open[kind])
	f.began[kind] = append(f.began[kind], f.clock)
	if task.Paced {
		f.after(time.Millisecond, func() { r.Report(f.clock, wideWorker.Peer, messages.Report{Began: []uint64{task.Attempt}}) })
	}
	takes, status := f.cloud(kind, f.open[kind])
	f.after(takes, func() {
		f.open[kind]--
		done := messages.Done{Attempt: task.Attempt, Took: takes, Result: engine.Result{Status: status}}
		r.Report(f.clock, wideWorker.Peer, messages.Report{Results: []messages.Done{done}})
	})
}

// mostWithin is the most calls of a kind that began within one span of time.
func (f *fleet) mostWithin(kind string, span time.Duration) (most int) {
	times, first := f.began[kind], 0
	for i, at := range times {
		for at.Sub(times[first]) >= span {
			first++
		}
		most = max(most, i+1-first)
	}
	return most
}

func perSecond(n float64) []Rate { return []Rate{{Key: "k", Label: "api", PerSecond: n}} }

func TestFetchesWidenAndChangesDoNot(t *testing.T) {
	for parallelism, want := range map[int][2]int{0: {widestLane, 10}, 4: {4, 4}, 30: {30, 30}} {
		f := newFleet(200 * time.Millisecond)
		r := f.newRun(Config{Parallelism: parallelism})
		r.submit(1500, "read", Call{})
		r.submit(100, "change", Call{Effect: engine.Change})
		f.run(t)
		if got := [2]int{f.peak["read"], f.peak["change"]}; got != want {
			t.Errorf("parallelism %d: at most %v reads and changes were open, want %v", parallelism, got, want)
		}
	}
}

func TestStacksShareALaneAndSettingsGetEqualParts(t *testing.T) {
	f := newFleet(time.Minute)
	r := f.newRun(Config{})
	for stack := range 40 {
		r.submit(5, "alike", Call{Provider: configured(fmt.Sprint(stack), "east")})
	}
	r.submit(5, "other", Call{Provider: configured("last", "west")})
	f.run(t)
	if first := f.began["alike"][0]; !f.began["other"][4].Equal(first) || f.began["alike"][5].Equal(first) {
		t.Error("the first ten fetches were not five of each configuration")
	}
}

func TestAFetchThatFailsForTheWidthIsMadeAgain(t *testing.T) {
	f := newFleet(0)
	f.cloud = func(kind string, open int) (time.Duration, engine.Status) {
		if kind == "broken" || open > 20 {
			return 10 * time.Millisecond, engine.Failed
		}
		return 200 * time.Millisecond, engine.OK
	}
	r := f.newRun(Config{})
	r.submit(30, "read", Call{})
	r.submit(1, "broken", Call{})
	r.submit(970, "read", Call{})
	took := f.run(t)
	if r.outcomes[engine.OK] != 1000 || r.outcomes[engine.Failed] != 1 || len(f.began["broken"]) != 2 || took > 20*time.Second {
		t.Errorf("%v after %s, with %d tries of the broken read", r.outcomes, took, len(f.began["broken"]))
	}
}

func TestRunsStayUnderARateAndUseIt(t *testing.T) {
	for _, rate := range []float64{0.1, 1, 2, 30, 200} {
		f := newFleet(300 * time.Millisecond)
		each := int(max(rate, 1) * 20)
		f.newRun(Config{}).submit(each, "call", Call{Rates: perSecond(rate)})
		f.newRun(Config{Parallelism: 100}).submit(each, "call", Call{Effect: engine.Change, Rates: perSecond(rate)})
		took := f.run(t)
		span := time.Duration(max(1, 1/rate) * float64(time.Second))
		if most := f.mostWithin("call", span); float64(most) > max(rate, 1) {
			t.Errorf("rate %v: %d calls began within %s", rate, most, span)
		}
		if used := float64(2*each) / took.Seconds() / rate; used < 0.9 {
			t.Errorf("rate %v: %.2f of it was used", rate, used)
		}
		if f.runs[0].waits == 0 || f.runs[0].ended.Sub(f.runs[1].ended).Abs() > took/5 {
			t.Errorf("rate %v: the runs did not take turns, or did not say that they waited", rate)
		}
	}
}

func TestALookCountsAgainstARate(t *testing.T) {
	for _, rate := range []float64{0.1, 2} {
		f := newFleet(300 * time.Millisecond)
		r := f.newRun(Config{Mirror: &engine.Mirror{}})
		r.submit(20, "call", Call{Effect: engine.Create, Look: []byte("call"), Rates: perSecond(rate)})
		f.run(t)
		if calls := len(f.began["call"]); r.outcomes[engine.OK] != 20 || calls < 40 || calls > 60 || f.mostWithin("call", time.Second) > 2 {
			t.Errorf("rate %v: %v after %d calls", rate, r.outcomes, calls)
		}
	}
}

func TestWaitingForARateHoldsNoSlot(t *testing.T) {
	f := newFleet(100 * time.Millisecond)
	r := f.newRun(Config{Parallelism: 1})
	r.submit(20, "paced", Call{Effect: engine.Change, Priority: 9, Rates: perSecond(1)})
	r.submit(20, "free", Call{Effect: engine.Change})
	f.run(t)
	if last := f.began["free"][19]; last.After(f.began["paced"][3]) {
		t.Errorf("the free calls took until %s", last.Sub(f.began["free"][0]))
	}
}

func TestWaitingForASlotHoldsNoRate(t *testing.T) {
	f := newFleet(0)
	f.cloud = func(kind string, _ int) (time.Duration, engine.Status) {
		if kind == "long" {
			return 10 * time.Minute, engine.OK
		}
		return 100 * time.Millisecond, engine.OK
	}
	full := f.newRun(Config{Parallelism: 1})
	full.submit(5, "long", Call{Effect: engine.Change, Rates: perSecond(2)})
	other := f.newRun(Config{})
	other.submit(20, "quick", Call{Rates: perSecond(2)})
	began := f.clock
	f.run(t)
	if took := other.ended.Sub(began); took > 15*time.Second || full.outcomes[engine.OK] != 5 {
		t.Errorf("the other run took %s, and the full one ended with %v", took, full.outcomes)
	}
}

func TestAHaltEndsAllThatWaitsForARateOrALane(t *testing.T) {
	f := newFleet(time.Second)
	r := f.newRun(Config{})
	r.submit(100, "paced", Call{Rates: perSecond(3)})
	r.submit(100, "paced", Call{Effect: engine.Create, Look: []byte("look"), Rates: perSecond(3)})
	r.submit(1000, "free", Call{})
	f.after(2500*time.Millisecond, func() { r.Halt(f.clock, messages.Cancel) })
	if took := f.run(t); took > 4*time.Second || r.outcomes[engine.NotStarted] < 1000 {
		t.Errorf("%v after %s", r.outcomes, took)
	}
	if queued, blocked, running := r.Load(); queued+blocked+running != 0 {
		t.Errorf("%d, %d and %d calls are left", queued, blocked, running)
	}
}
