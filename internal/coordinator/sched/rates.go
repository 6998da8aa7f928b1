package sched

import (
	"container/heap"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// A rate of N calls a second is a permit with N places, each of which is kept for a second
// from when its call begins on the worker. So it holds across coordinators, whatever their
// clocks say. Such a permit is called a pass.
//
// A run has only its next few calls in the queue in etcd, so that runs take turns. The
// others wait at a gate, best first. A create needs one pass for its look and one for itself.

// RatePrefix starts the key of a rate's permit.
const RatePrefix = "rate "

const (
	// margin lengthens a pass, since one call takes longer than another to reach the cloud.
	margin = 1.04
	// mostAsked bounds the calls of a gate that have asked for a pass, and have not begun.
	mostAsked = 32
)

// Rate is one key of a rate block.
type Rate struct {
	Key       string
	Label     string
	PerSecond float64
}

// gate has the units that are under the same rates.
type gate struct {
	rates  []Rate
	claims []turns.Claim
	// keep is how long a pass is kept, and spacing the least time between two.
	keep, spacing time.Duration
	// out counts the units that have asked for a pass and have not begun, up to most.
	out, most int

	// waiting have not asked yet. ready have their pass, and go on one by one from next.
	waiting queue
	ready   []*unit
	next    time.Time
}

type pass struct {
	gate   *gate
	ticket string
	// lapsed says that its unit found no slot in time, so that the ticket was given back.
	// spent says that the time of its end is set.
	lapsed, spent bool
}

// pacing is a unit's share.
type pacing struct {
	pass *pass
	// since is when it last came to its gate, and waited the sum of its waits there.
	since  time.Time
	waited time.Duration
}

// rates is the scheduler's share.
type rates struct {
	gates []*gate
	// asking finds by ticket the units that wait for their turn in etcd.
	asking map[string]*unit
	// kept holds by ticket the passes of calls that have begun.
	kept map[string]*pass
	// finished says that no more calls will be submitted.
	finished bool
}

// Linger is a ticket that is to end by itself after a while.
type Linger struct {
	Ticket string
	For    time.Duration
}

func newGate(rates []Rate) *gate {
	g := &gate{rates: rates, most: mostAsked}
	for _, r := range rates {
		places := max(int(r.PerSecond), 1)
		interval := float64(time.Second) / r.PerSecond
		g.claims = append(g.claims, turns.Claim{Key: RatePrefix + r.Key, Max: places, Label: r.Label})
		g.keep = max(g.keep, time.Duration(margin*float64(places)*interval))
		g.spacing = max(g.spacing, time.Duration(interval))
		g.most = min(g.most, places)
	}
	return g
}

func (g *gate) labels() (labels []string) {
	for _, r := range g.rates {
		labels = append(labels, r.Label)
	}
	return labels
}

// rates lists those of all the unit's calls.
func (u *unit) rates() (all []Rate) {
	for _, c := range u.calls {
		for _, r := range c.Rates {
			if !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	return all
}

func (u *unit) mustPace() bool { return u.pacing.pass == nil && len(u.rates()) > 0 }

func (u *unit) lostItsPass() bool { return u.pacing.pass != nil && u.pacing.pass.lapsed }

func (s *Scheduler) holdForRate(u *unit) {
	if !s.mayStart(u.effect()) {
		s.drop(u, s.skip)
		return
	}
	rates := u.rates()
	i := slices.IndexFunc(s.rates.gates, func(g *gate) bool { return slices.Equal(g.rates, rates) })
	if i < 0 {
		i = len(s.rates.gates)
		s.rates.gates = append(s.rates.gates, newGate(rates))
	}
	g := s.rates.gates[i]
	if g.out+len(g.waiting) >= g.most {
		s.tellWaiting(u, RatePrefix+strings.Join(g.labels(), " and "))
	}
	u.pacing.since = s.now
	heap.Push(&g.waiting, u)
}

// paceAgain takes back a unit whose pass has lapsed. It is in no queue.
func (s *Scheduler) paceAgain(u *unit) {
	s.takeBack(u)
	s.holdForRate(u)
}

// askForPasses queues in etcd the units that are next at their gates.
func (s *Scheduler) askForPasses() {
	s.rates.gates = slices.DeleteFunc(s.rates.gates, func(g *gate) bool { return g.out+len(g.waiting) == 0 && s.now.After(g.next) })
	for _, g := range s.rates.gates {
		for len(g.waiting) > 0 && g.out < g.most {
			u := heap.Pop(&g.waiting).(*unit)
			p := &pass{gate: g, ticket: fmt.Sprintf("%s-%x", s.cfg.Run, s.next())}
			u.pacing.pass = p
			g.out++
			s.rates.asking[p.ticket] = u
			s.out.Enqueue = append(s.out.Enqueue, turns.Request{ID: p.ticket, Claims: g.claims, Label: u.label()})
		}
	}
}

// passTurn takes the news of a ticket that a unit has asked for.
func (s *Scheduler) passTurn(u *unit, t turns.Turn) {
	if !t.Ready {
		u.blockedBy = t.Blocked.Label
		s.tellWaiting(u, RatePrefix+t.Blocked.Label)
		return
	}
	delete(s.rates.asking, t.ID)
	g := u.pacing.pass.gate
	g.ready = append(g.ready, u)
	if g.next.Before(s.now) {
		g.next = s.now
	}
	s.timers.add(timer{at: g.next, then: func() { s.openGate(g) }})
	g.next = g.next.Add(g.spacing)
}

// openGate sends on the first unit that has its pass.
func (s *Scheduler) openGate(g *gate) {
	if len(g.ready) == 0 {
		return
	}
	u := g.ready[0]
	g.ready = g.ready[1:]
	waited := s.now.Sub(u.pacing.since)
	u.pacing.waited += waited
	if u.look.outwaited && !u.look.ended.IsZero() {
		// Under a rate this slow, no look would ever be fresh.
		u.look.ended = u.look.ended.Add(waited)
	}

	patience := brief
	if s.mirror != nil {
		patience += 3 * s.mirror.took
	}
	p := u.pacing.pass
	// The fleet must not wait for a call that finds no slot.
	s.timers.add(timer{at: s.now.Add(patience), then: func() {
		if u.pacing.pass == p {
			p.lapsed = true
			s.steps = append(s.steps, step{release: p.ticket})
		}
	}})
	s.enqueue(u)
}

// leaveGate gives back the pass of a unit that will not start now.
func (s *Scheduler) leaveGate(u *unit) {
	p := u.pacing.pass
	if p == nil {
		return
	}
	u.pacing.pass = nil
	p.gate.out--
	if !p.lapsed {
		s.steps = append(s.steps, step{release: p.ticket})
	}
}

// usePass takes from a unit the pass on which a call is about to be made, if it has one.
func (s *Scheduler) usePass(u *unit) *pass {
	p := u.pacing.pass
	if p != nil {
		u.pacing.pass = nil
		p.gate.out--
		s.rates.kept[p.ticket] = p
	}
	return p
}

// spend ends a pass at the right time for a call that began at the given one. The first word counts.
func (s *Scheduler) spend(p *pass, began time.Time) {
	if p == nil || p.spent {
		return
	}
	p.spent = true
	s.timers.add(timer{at: began.Add(p.gate.keep), then: func() {
		if s.rates.kept[p.ticket] != nil {
			delete(s.rates.kept, p.ticket)
			s.steps = append(s.steps, step{release: p.ticket})
		}
	}})
}

// skipPaced ends the calls that wait for a rate, and may no longer start.
func (s *Scheduler) skipPaced() {
	skipped := func(u *unit) bool {
		if s.mayStart(u.effect()) {
			return false
		}
		s.drop(u, s.skip)
		return true
	}
	for _, g := range s.rates.gates {
		g.ready = slices.DeleteFunc(g.ready, skipped)
		g.waiting = slices.DeleteFunc(g.waiting, skipped)
		heap.Init(&g.waiting)
	}
	for _, ticket := range slices.Sorted(maps.Keys(s.rates.asking)) {
		if skipped(s.rates.asking[ticket]) {
			delete(s.rates.asking, ticket)
		}
	}
}

// Finish says that the program has ended, so that nobody waits for its reads.
func (s *Scheduler) Finish() { s.rates.finished = true }

// leaveRates ends a finished run's tickets. Those of its last calls outlast it, so that
// the next run does not follow too closely.
func (s *Scheduler) leaveRates() {
	if !s.rates.finished || len(s.rates.gates)+len(s.rates.kept) == 0 || !s.Settled() {
		return
	}
	s.Halt(s.now, engine.Cancel)
	for _, ticket := range slices.Sorted(maps.Keys(s.rates.kept)) {
		s.steps = append(s.steps, step{linger: Linger{Ticket: ticket, For: s.rates.kept[ticket].gate.keep}})
	}
	clear(s.rates.kept)
}
