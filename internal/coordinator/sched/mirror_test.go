package sched

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// mirrored is a scheduler on a virtual clock, with one worker of ten slots and a mirror.
type mirrored struct {
	*Scheduler
	t      *testing.T
	clock  time.Time
	agenda timers
	// bucket is how long the mirror takes, and call how long the create with a number does.
	bucket time.Duration
	call   func(int) time.Duration

	pending, stored, started map[string]bool
	running, outcomes        int
}

var onlyWorker = messages.Worker{ID: "w", Peer: wire.Peer{Role: wire.Worker, ID: "w"}, Pool: "default", Slots: 100}

func newMirrored(t *testing.T, creates int, call func(int) time.Duration) *mirrored {
	m := &mirrored{
		t: t, clock: time.Unix(1e9, 0), bucket: 50 * time.Millisecond, call: call,
		pending: map[string]bool{}, stored: map[string]bool{}, started: map[string]bool{},
	}
	m.Scheduler = New(Config{
		Run: "r", Epoch: 1, Rand: rand.New(rand.NewPCG(1, 1)), Occupancy: &Occupancy{}, Past: journal.Recall(nil),
		Mirror: &engine.Mirror{Lease: 30 * time.Second},
	}, m.clock, []messages.Worker{onlyWorker})
	provider := &Provider{Provider: engine.Provider{Key: "p"}, Pool: "default", Processes: 1}
	for i := range creates {
		name := fmt.Sprint(i)
		member := journal.Member{Key: name, Address: name, Records: []string{name}}
		m.Submit(m.clock, &Call{Member: member, Provider: provider, Effect: engine.Create, Payload: []byte(name)})
	}
	return m
}

func (m *mirrored) after(d time.Duration, f func()) { m.agenda.add(timer{at: m.clock.Add(d), then: f}) }

// runFor goes on for a time, or until all has ended, and returns the time taken.
func (m *mirrored) runFor(limit time.Duration) time.Duration {
	began := m.clock
	for m.clock.Sub(began) < limit {
		m.agenda.fire(m.clock)
		m.do(m.Step(m.clock))
		if m.Settled() && len(m.agenda) == 0 {
			break
		}
		m.clock = m.Deadline()
		if len(m.agenda) > 0 && m.agenda[0].at.Before(m.clock) {
			m.clock = m.agenda[0].at
		}
	}
	return m.clock.Sub(began)
}

func (m *mirrored) do(out Output) {
	m.outcomes += len(out.Deliveries)
	if out.Commit != nil {
		m.after(time.Millisecond, func() { m.Committed(m.clock) })
	}
	if out.Group != nil {
		m.after(m.bucket, func() { m.keep(out.Group.Edit) })
	}
	for _, send := range out.Sends {
		for _, task := range send.Orders.Tasks {
			m.start(task)
		}
	}
}

func (m *mirrored) keep(edit engine.Edit) {
	for _, w := range edit.Writes {
		m.stored[w.Key] = true
	}
	for _, address := range edit.Resolves {
		delete(m.pending, address)
		if m.started[address] && !m.stored[address] {
			m.t.Fatalf("%s was sent, and the mirror has neither its intent nor its result", address)
		}
	}
	for _, p := range edit.Pends {
		m.pending[p.Address] = true
	}
	m.Mirrored(m.clock)
}

func (m *mirrored) start(task messages.Task) {
	name := string(task.Payload)
	if !m.pending[name] || m.started[name] {
		m.t.Fatalf("%s was sent twice, or before the mirror had its intent", name)
	}
	m.started[name] = true
	m.running++
	m.after(m.call(len(m.started)), func() {
		m.running--
		done := messages.Done{Attempt: task.Attempt, Result: engine.Result{Writes: []engine.Write{{Key: name, Value: []byte{1}}}}}
		m.Report(m.clock, onlyWorker.Peer, messages.Report{Epoch: 1, Results: []messages.Done{done}})
	})
}

func each(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func TestSlotsDoNotWaitForTheMirror(t *testing.T) {
	for _, call := range []time.Duration{5 * time.Millisecond, 50 * time.Millisecond, 300 * time.Millisecond, 5 * time.Second} {
		m := newMirrored(t, 2000, each(call))
		took := m.runFor(time.Hour)
		// A slot is also held while its intent is committed.
		unmirrored := 200 * (call + time.Millisecond)
		if len(m.stored) != 2000 || len(m.pending) > 0 || took > unmirrored*11/10+time.Second {
			t.Errorf("calls of %s: %d stored and %d pending after %s, which would be %s with no mirror", call, len(m.stored), len(m.pending), took, unmirrored)
		}
	}
}

func TestFewCreatesAreAnnouncedAndNotSent(t *testing.T) {
	// Quick calls open the window wide, and the slow ones that follow must close it again.
	m := newMirrored(t, 2000, func(n int) time.Duration {
		if n <= 1000 {
			return 5 * time.Millisecond
		}
		return time.Minute
	})
	for range 5 {
		m.runFor(25 * time.Second)
		if m.running != 10 || len(m.pending) != 10 {
			t.Fatalf("%d creates are pending in the mirror, and %d are running", len(m.pending), m.running)
		}
	}
}

func TestAnAnnouncementLapses(t *testing.T) {
	m := newMirrored(t, 30, each(time.Second))
	// The answer comes after a pause in which another command may have taken over.
	m.bucket = time.Minute
	m.runFor(100 * time.Second)
	if len(m.started) > 0 {
		t.Fatalf("%d creates started on an old answer", len(m.started))
	}
	m.bucket = time.Second
	m.runFor(time.Hour)
	if len(m.stored) != 30 || len(m.pending) > 0 {
		t.Fatalf("%d stored and %d pending in the end", len(m.stored), len(m.pending))
	}
}

func TestAHaltRetractsWhatWasOnlyAnnounced(t *testing.T) {
	for _, stop := range []func(*mirrored){
		func(m *mirrored) { m.Halt(m.clock, messages.Cancel) },
		func(m *mirrored) { m.StopChanges(m.clock, nil) },
	} {
		for _, moment := range []time.Duration{0, 10, 51, 130, 400} {
			m := newMirrored(t, 500, each(20*time.Millisecond))
			m.runFor(moment * time.Millisecond)
			stop(m)
			before := len(m.started)
			m.runFor(time.Hour)
			queued, _, _ := m.Load()
			if len(m.started) != before || len(m.stored) != before || len(m.pending) > 0 || m.outcomes != 500 || queued != 0 {
				t.Errorf("stopped after %d ms with %d started: %d started, %d stored, %d pending, %d outcomes, %d queued",
					moment, before, len(m.started), len(m.stored), len(m.pending), m.outcomes, queued)
			}
		}
	}
}
