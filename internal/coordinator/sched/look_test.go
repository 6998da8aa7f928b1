package sched

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

const lookTakes = 200 * time.Millisecond

// looking is a scheduler on a virtual clock whose creates have looks. Every third finds an object.
type looking struct {
	*Scheduler
	t      *testing.T
	clock  time.Time
	agenda timers
	create time.Duration

	// vacant has the time of each create's last look, if that found nothing.
	vacant              map[string]time.Time
	looks, outcomes     int
	running, mostAtOnce int
}

func newLooking(t *testing.T, cfg Config, creates int, create time.Duration) *looking {
	l := &looking{t: t, clock: time.Unix(1e9, 0), create: create, vacant: map[string]time.Time{}}
	cfg.Run, cfg.Epoch, cfg.Rand, cfg.Occupancy, cfg.Past = "r", 1, rand.New(rand.NewPCG(1, 1)), &Occupancy{}, journal.Recall(nil)
	cfg.Retry = func(string, string, string, int, float64) (time.Duration, bool) { return 0, false }
	l.Scheduler = New(cfg, l.clock, []messages.Worker{onlyWorker})
	provider := &Provider{Provider: engine.Provider{Key: "p"}, Pool: "default", Processes: 1}
	for i := range creates {
		name := fmt.Sprint(i, []string{" taken", "", ""}[i%3])
		member := journal.Member{Key: name, Address: name, Locator: engine.Locator{ID: name}}
		l.Submit(l.clock, &Call{Member: member, Provider: provider, Effect: engine.Create, Payload: []byte(name), Look: []byte(name)})
	}
	return l
}

func (l *looking) after(d time.Duration, f func()) { l.agenda.add(timer{at: l.clock.Add(d), then: f}) }

// run goes on until all has ended, and returns the time taken.
func (l *looking) run() time.Duration {
	began := l.clock
	for l.clock.Sub(began) < 24*time.Hour {
		l.agenda.fire(l.clock)
		l.do(l.Step(l.clock))
		if l.Settled() && len(l.agenda) == 0 {
			break
		}
		l.clock = l.Deadline()
		if len(l.agenda) > 0 && l.agenda[0].at.Before(l.clock) {
			l.clock = l.agenda[0].at
		}
	}
	return l.clock.Sub(began)
}

func (l *looking) do(out Output) {
	l.outcomes += len(out.Deliveries)
	if out.Commit != nil {
		for _, e := range out.Commit.Entries {
			if e.Intent != nil {
				l.judge(e.Intent.Members[0].Address, e.Intent.Members[0].Locator)
			}
		}
		l.after(time.Millisecond, func() { l.Committed(l.clock) })
	}
	if out.Group != nil {
		for _, p := range out.Group.Edit.Pends {
			l.judge(p.Address, p.Locator)
		}
		l.after(50*time.Millisecond, func() { l.Mirrored(l.clock) })
	}
	for _, send := range out.Sends {
		for _, task := range send.Orders.Tasks {
			l.start(task)
		}
	}
}

// judge holds that a create keeps its locator if, and only if, a fresh look has found nothing.
func (l *looking) judge(name string, kept engine.Locator) {
	at, vacant := l.vacant[name]
	if vacant == kept.IsZero() || vacant && l.clock.Sub(at) > fresh+time.Second {
		l.t.Fatalf("%s has the locator %q at %s; it was last seen vacant at %s", name, kept, l.clock, at)
	}
}

func (l *looking) start(task messages.Task) {
	name, takes := string(task.Payload), l.create
	done := messages.Done{Attempt: task.Attempt}
	if task.Effect == engine.Read {
		takes = lookTakes
		l.looks++
		if strings.HasSuffix(name, "taken") {
			done.Result.Status = engine.Failed
		} else {
			l.vacant[name] = l.clock
		}
	}
	l.running++
	l.mostAtOnce = max(l.mostAtOnce, l.running)
	l.after(takes, func() {
		l.running--
		l.Report(l.clock, onlyWorker.Peer, messages.Report{Epoch: 1, Results: []messages.Done{done}})
	})
}

func TestLooksAreFreshAndHoldNoSlot(t *testing.T) {
	for _, mirror := range []*engine.Mirror{nil, {}} {
		for _, create := range []time.Duration{2 * time.Second, time.Minute} {
			l := newLooking(t, Config{Mirror: mirror}, 200, create)
			took := l.run()
			if l.outcomes != 200 || took > 20*create*105/100 || l.looks > 2*200 || l.mostAtOnce > 2*messages.CallsPerSeat {
				t.Errorf("creates of %s, mirror %v: %d outcomes after %s, with %d looks and %d calls at once", create, mirror, l.outcomes, took, l.looks, l.mostAtOnce)
			}
		}
	}
}

func TestOneCallAtATimeGoesForLooksToo(t *testing.T) {
	l := newLooking(t, Config{Parallelism: 1}, 20, 10*time.Second)
	l.run()
	if l.outcomes != 20 || l.mostAtOnce != 1 {
		t.Errorf("%d outcomes, and %d calls at once", l.outcomes, l.mostAtOnce)
	}
}

func TestAStopEndsTheCreatesThatWaitForALook(t *testing.T) {
	for _, stop := range []func(*looking){
		func(l *looking) { l.Halt(l.clock, messages.Cancel) },
		func(l *looking) { l.StopChanges(l.clock, nil) },
	} {
		for _, moment := range []time.Duration{0, 100, 300, 1000} {
			l := newLooking(t, Config{}, 100, 2*time.Second)
			l.after(moment*time.Millisecond, func() { stop(l) })
			took := l.run()
			if queued, _, _ := l.Load(); l.outcomes != 100 || queued != 0 || took > 3*time.Second {
				t.Errorf("stopped after %d ms: %d outcomes and %d queued after %s", moment, l.outcomes, queued, took)
			}
		}
	}
}
