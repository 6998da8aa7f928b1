package sched

import (
	"container/heap"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// A create that has a Look is preceded by it: a read that succeeds if there is no object
// where the create will put one. Only then do its intent, and the mirror's announcement,
// keep its Locator. Whatever the look says, the create goes on.
//
// The look comes after the permit and shortly before the slot, so that it tells how things
// stand at the intent. It holds no slot, and so the next creates look while the last still run.

// fresh is how long after its look a create may wait for a slot without looking again.
const fresh = 5 * time.Second

// looks is a provider's share of them.
type looks struct {
	// waiting holds the creates whose look has not begun, and open counts those whose look has.
	waiting queue
	open    int
	// broken holds the types whose look has hung, or has killed the provider at every try.
	broken map[string]bool
}

// lookState is a unit's share.
type lookState struct {
	// left counts the looks that have not ended, and ended is when the last one did.
	left  int
	ended time.Time
	// outwaited says that an earlier look went stale. The next is made only for a free slot.
	outwaited bool
}

func (u *unit) mustLook() bool {
	return u.look.ended.IsZero() && slices.ContainsFunc(u.calls, func(c *Call) bool { return c.Look != nil })
}

// member is the call as its intent and the mirror are to have it.
func (c *Call) member() journal.Member {
	m := c.Member
	if !c.vacant {
		m.Locator = engine.Locator{}
	}
	return m
}

func (s *Scheduler) holdForLook(u *unit) {
	if !slices.Contains(s.lookers, u.provider) {
		s.lookers = append(s.lookers, u.provider)
	}
	heap.Push(&u.provider.looks.waiting, u)
	s.waiting++
}

// startLooks begins the looks of the creates that are next in line.
func (s *Scheduler) startLooks() {
	for _, p := range s.lookers {
		for len(p.looks.waiting) > 0 && (!s.mayStart(engine.Create) || s.nextInLine(p.looks.waiting[0])) {
			s.waiting--
			s.look(heap.Pop(&p.looks.waiting).(*unit))
		}
	}
	s.lookers = slices.DeleteFunc(s.lookers, func(p *provider) bool { return len(p.looks.waiting) == 0 })
}

// nextInLine reports whether a unit would get one of the slots that are free, or that come free next.
func (s *Scheduler) nextInLine(u *unit) bool {
	p := u.provider
	slots, free := s.slots(p)
	room := free
	if !u.look.outwaited {
		room += slots
	}
	overtakes := !u.look.outwaited && u.leads(p.queue) && u.leads(p.unannounced)
	return p.looks.open < slots && (overtakes || p.looks.open+len(p.queue)+len(p.unannounced) < room)
}

// leads reports whether a unit would go before all those of a queue.
func (u *unit) leads(q queue) bool { return len(q) == 0 || u.before(q[0]) }

func (s *Scheduler) look(u *unit) {
	if u.lostItsPass() {
		s.paceAgain(u)
		return
	}
	s.spend(s.usePass(u), s.now)
	u.provider.looks.open++
	u.look.left = 1
	for _, c := range u.calls {
		c.vacant = false
		if c.Look == nil || u.provider.looks.broken[c.Type] {
			continue
		}
		// With no Type it is under no retry rule, and with no Action it is not shown.
		read := &Call{Member: journal.Member{Folder: c.Folder, Address: c.Address}, Provider: c.Provider, Effect: engine.Read, Payload: c.Look, Priority: u.priority}
		// A batch's looks are many, and the provider's slots are not the ones that it waits for.
		// A run that is told to make one call at a time is taken at its word.
		read.slotless = c.Batch == nil && s.cfg.Parallelism != 1
		if c.Batch != nil {
			read.Rates = c.Rates
		}
		read.then = func(outcome engine.Outcome, timing *Timing) {
			c.vacant = outcome.Status == engine.OK
			if !c.vacant && timing != nil && (read.tries+1 >= maxTries || timing.End.Took >= engine.LookTime) {
				u.provider.looks.giveUp(c.Type)
			}
			s.looked(u)
		}
		u.look.left++
		s.admitLook(read)
	}
	s.looked(u)
}

func (s *Scheduler) admitLook(read *Call) {
	if s.mayStart(engine.Create) {
		s.admit(read)
	} else {
		s.skip(read)
	}
}

func (l *looks) giveUp(resourceType string) {
	if l.broken == nil {
		l.broken = map[string]bool{}
	}
	l.broken[resourceType] = true
}

// looked sends a unit on its way once its last look has ended.
func (s *Scheduler) looked(u *unit) {
	u.look.left--
	if u.look.left > 0 {
		return
	}
	u.provider.looks.open--
	u.look.ended = s.now
	if s.mayStart(engine.Create) {
		s.enqueue(u)
	} else {
		s.drop(u, s.skip)
	}
}

// stale reports whether a unit's look no longer says how things stand.
func (s *Scheduler) stale(u *unit) bool {
	limit := fresh
	if s.mirror != nil {
		// It has had to wait for one group to be kept, and then for its own.
		limit += 3 * s.mirror.took
	}
	return s.now.Sub(u.look.ended) > limit && slices.ContainsFunc(u.calls, func(c *Call) bool { return c.vacant })
}

// lookAgain takes back a unit whose look is stale. It is in no queue.
func (s *Scheduler) lookAgain(u *unit) {
	s.takeBack(u)
	u.look = lookState{outwaited: true}
	s.enqueue(u)
}

// slotless reports whether a unit runs beside the calls that hold slots.
func (u *unit) slotless() bool { return u.effect() == engine.Session || u.calls[0].slotless }
