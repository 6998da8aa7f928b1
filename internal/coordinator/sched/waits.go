package sched

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// urgency orders waits: first those that will not end without someone's help.
var urgency = []messages.Awaited{
	messages.AwaitPool, messages.AwaitWorker, messages.AwaitQuarantine, messages.AwaitLimit,
	messages.AwaitRate, messages.AwaitRetry, messages.AwaitBackend, messages.AwaitSlot,
}

type awaited struct {
	kind messages.Awaited
	name string
}

// tally counts calls by what they wait for.
type tally map[awaited]int

func (t tally) add(kind messages.Awaited, name string, calls int) {
	if calls > 0 {
		t[awaited{kind, name}] += calls
	}
}

// Activity says what the calls are doing. It changes nothing.
func (s *Scheduler) Activity() (activity messages.Activity) {
	waits := tally{}
	for _, a := range s.attempts {
		switch {
		case a.phase == quarantined:
			waits.add(messages.AwaitQuarantine, "", len(a.members))
		case a.worker.Away:
			waits.add(messages.AwaitWorker, a.worker.ID, len(a.members))
		case a.intent.Effect != engine.Session:
			activity.Working += len(a.members)
		}
	}
	s.tallyPermits(waits)
	s.tallyQueues(waits)
	waits.add(messages.AwaitRetry, "", s.retrying)

	for what, calls := range waits {
		activity.Waits = append(activity.Waits, messages.Wait{For: what.kind, Name: what.name, Calls: calls})
	}
	slices.SortFunc(activity.Waits, func(a, b messages.Wait) int {
		return cmp.Or(slices.Index(urgency, a.For)-slices.Index(urgency, b.For), b.Calls-a.Calls, strings.Compare(a.Name, b.Name))
	})
	return activity
}

func (s *Scheduler) tallyPermits(waits tally) {
	for _, u := range s.tickets {
		waits.add(messages.AwaitLimit, cmp.Or(u.blockedBy, u.claims[0].Label), len(u.calls))
	}
	for _, u := range s.rates.asking {
		waits.add(messages.AwaitRate, cmp.Or(u.blockedBy, u.pacing.pass.gate.rates[0].Label), len(u.calls))
	}
	for _, g := range s.rates.gates {
		slowest := slices.MinFunc(g.rates, func(a, b Rate) int { return cmp.Compare(a.PerSecond, b.PerSecond) })
		waits.add(messages.AwaitRate, slowest.Label, len(g.waiting)+len(g.ready))
	}
}

func (s *Scheduler) tallyQueues(waits tally) {
	forRoom := func(pool string, calls int) {
		kind := messages.AwaitPool
		if slices.ContainsFunc(s.roster, func(w *worker) bool { return s.serves(w, pool) && !w.Away }) {
			kind = messages.AwaitSlot
		}
		waits.add(kind, pool, calls)
	}
	for _, p := range s.providers {
		if p.spec == nil {
			continue
		}
		forRoom(p.spec.Pool, len(p.queue)+len(p.looks.waiting)+len(p.unannounced))
	}
	for _, l := range s.lanes {
		for _, sh := range l.shares {
			forRoom(l.pool, len(sh.waiting))
		}
	}
	if s.mirror != nil && !s.mirror.sent.IsZero() {
		waits[awaited{kind: messages.AwaitBackend}] = len(s.mirror.flying)
	}
}
