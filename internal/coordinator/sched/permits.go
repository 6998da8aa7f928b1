package sched

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// handOver is how long after a permit's release its slot is kept for the next
// holder, whose turn comes back through etcd.
const handOver = 50 * time.Millisecond

// await queues a unit for its permit, if it needs one, or else for a slot.
func (s *Scheduler) await(u *unit) {
	u.order, u.ready = s.next(), s.now
	if len(u.claims) == 0 {
		s.enqueue(u)
		return
	}
	u.ticket = fmt.Sprintf("%s-%x", s.cfg.Run, u.order)
	s.tickets[u.ticket] = u
	for _, claim := range u.claims {
		s.backlog[claim.Key]++
	}
	s.out.Enqueue = append(s.out.Enqueue, turns.Request{ID: u.ticket, Claims: u.claims, Label: u.label()})
}

// label names a unit among those who wait in etcd.
func (u *unit) label() string {
	label := engine.Qualified(u.calls[0].Folder, u.calls[0].Address)
	if len(u.calls) > 1 {
		label += fmt.Sprintf(" and %d more", len(u.calls)-1)
	}
	return label
}

func (s *Scheduler) tellWaiting(u *unit, what string) {
	for _, c := range u.calls {
		s.tell(engine.Progress{Stage: engine.StageWaiting, Folder: c.Folder, Address: c.Address, Action: c.Action, Text: what})
	}
}

// Turns gives the news of the run's tickets.
func (s *Scheduler) Turns(now time.Time, news []turns.Turn) {
	s.now = now
	for _, t := range news {
		u := s.tickets[t.ID]
		switch {
		case s.rates.asking[t.ID] != nil:
			s.passTurn(s.rates.asking[t.ID], t)
		case u == nil:
		case t.Ready:
			s.permit(u)
		default:
			u.blockedBy = t.Blocked.Label
			s.tellWaiting(u, fmt.Sprintf("%s, %d ahead", t.Blocked.Label, t.Ahead))
		}
	}
}

// permit queues for a slot a unit whose turn has come. The calls that wait
// behind it count as work that remains.
func (s *Scheduler) permit(u *unit) {
	delete(s.tickets, u.ticket)
	rounds := 0
	for _, claim := range u.claims {
		if s.backlog[claim.Key]--; s.backlog[claim.Key] == 0 {
			delete(s.backlog, claim.Key)
		}
		rounds = max(rounds, s.backlog[claim.Key]/claim.Max)
	}
	u.priority += rounds
	s.enqueue(u)
	if len(s.handing) > 0 {
		s.stopHanding(s.handing[0])
	}
}

// keepForHandOver reports whether an attempt that is ending keeps its slot for a
// moment. Otherwise other work would take the slot before the next holder is known,
// and the parent would stand idle for as long as that work takes.
func (s *Scheduler) keepForHandOver(a *attempt) bool {
	if a.seat == nil || !slices.ContainsFunc(a.claims, func(c turns.Claim) bool { return s.backlog[c.Key] > 0 }) {
		return false
	}
	s.handing = append(s.handing, a)
	return true
}

func (s *Scheduler) stopHanding(a *attempt) {
	s.handing = slices.DeleteFunc(s.handing, func(other *attempt) bool { return other == a })
	s.vacate(a)
}
