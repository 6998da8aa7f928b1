package sched

import (
	"container/heap"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// queue holds a provider's units that wait only for a slot.
type queue []*unit

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].before(q[j]) }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(*unit)) }

func (q *queue) Pop() any {
	last := len(*q) - 1
	u := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return u
}

// before orders units: sessions and looks, which need no slot; then those whose place in a lane,
// or whose permit or pass, is keeping others waiting; then by the work that remains behind them.
func (u *unit) before(v *unit) bool {
	if us, vs := u.slotless(), v.slotless(); us != vs {
		return us
	}
	if ua, va := u.share != nil, v.share != nil; ua != va {
		return ua
	}
	if up, vp := u.holds(), v.holds(); up != vp {
		return up
	}
	if u.priority != v.priority {
		return u.priority > v.priority
	}
	return u.order < v.order
}

func (u *unit) holds() bool { return u.ticket != "" || u.pacing.pass != nil }

// enqueue takes a unit that has its permit to the next thing that it must wait for.
func (s *Scheduler) enqueue(u *unit) {
	u.permitted = s.now
	switch {
	case u.mustPace():
		s.holdForRate(u)
	case u.mustLook():
		s.holdForLook(u)
	case s.mustAnnounce(u):
		s.holdForMirror(u)
	case u.mustJoinLane():
		s.holdForLane(u)
	default:
		s.queueForSlot(u)
	}
}

func (s *Scheduler) queueForSlot(u *unit) {
	p := u.provider
	if len(p.queue) == 0 && !slices.Contains(s.hungry, p) {
		s.hungry = append(s.hungry, p)
	}
	heap.Push(&p.queue, u)
	s.waiting++
}

func (s *Scheduler) dequeue(p *provider) *unit {
	s.waiting--
	return heap.Pop(&p.queue).(*unit)
}

// drain ends all of a provider's queued calls.
func (s *Scheduler) drain(p *provider, end func(*Call)) {
	for len(p.queue) > 0 {
		s.drop(s.dequeue(p), end)
	}
}

// dispatch starts units, best first, until no provider's best has room.
func (s *Scheduler) dispatch() {
	s.admitFetches()
	s.hungry = slices.DeleteFunc(s.hungry, func(p *provider) bool { return len(p.queue) == 0 })
	candidates := slices.Clone(s.hungry)
	for len(candidates) > 0 {
		best := 0
		for i, p := range candidates {
			if p.queue[0].before(candidates[best].queue[0]) {
				best = i
			}
		}
		p := candidates[best]
		if !p.queue[0].slotless() && s.cfg.Parallelism > 0 && s.busy >= s.cfg.Parallelism {
			return
		}
		st := s.seatFor(p, p.queue[0])
		if st != nil {
			p.starved = time.Time{}
			switch u := s.dequeue(p); {
			case s.stale(u):
				s.lookAgain(u)
			case u.lostItsPass():
				s.paceAgain(u)
			default:
				s.begin(u, st)
			}
		} else {
			s.checkPool(p)
		}
		if st == nil || len(p.queue) == 0 {
			candidates = slices.Delete(candidates, best, best+1)
		}
	}
}

// checkPool fails a provider's calls once its pool has been empty for too long.
func (s *Scheduler) checkPool(p *provider) {
	pool := p.spec.Pool
	if len(p.seats) > 0 || slices.ContainsFunc(s.roster, func(w *worker) bool { return s.serves(w, pool) }) {
		p.starved = time.Time{}
		return
	}
	if p.starved.IsZero() {
		p.starved = s.now
		s.tell(engine.Progress{Stage: engine.StageNotice, Text: fmt.Sprintf("Waiting for a worker in pool %q.", pool)})
	}
	if s.now.Sub(p.starved) < s.cfg.Patience {
		return
	}
	problem := diag.Errorf(fmt.Sprintf("No worker in pool %q", pool),
		"Provider %q has waited %s for one. Start one with \"worker -pool %s\"; \"flotilla workers\" lists those that are alive.",
		p.spec.Name, s.cfg.Patience, pool)
	if pool == messages.LocalPool {
		problem = diag.Errorf("The user's machine has left the run",
			"This step runs on the machine where the run was started, and the flotilla command there has ended or cannot be reached. Run the command again.")
	}
	s.drain(p, func(c *Call) {
		s.tell(engine.Progress{Stage: engine.StageFailed, Folder: c.Folder, Address: c.Address, Action: c.Action})
		s.conclude(c, engine.Outcome{Result: engine.Result{Status: engine.Failed, Diags: problem.About(c.Address)}}, nil)
	})
}
