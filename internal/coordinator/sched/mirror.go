package sched

import (
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// In a run that has an engine.Mirror, a create or change is announced there before it
// queues for a slot, so that no slot waits for the mirror. An announced create is
// pending if the CLI dies, whether it was sent or not. So only as many are announced as
// there are free slots, and as are likely to come free before the mirror answers again.
//
// A create is among the mirror's pending ones from before its intent until after its end
// is committed, or until it is known that it will get no intent.

const (
	// brief is the longest call after which others are announced ahead of a free slot.
	// After a longer one, the wait for the mirror costs little.
	brief = 2 * time.Second
	// maxAhead bounds the calls of a provider that are announced ahead of a free slot.
	maxAhead = 256
	// unanswered is the reason that a create has in the mirror while it is under way.
	unanswered = "the command ended before its result was saved"
)

type mirror struct {
	// next is the next group, by the folders of its stacks.
	next    map[string]*unkept
	resumed bool
	// waiters run when the next group is kept, and due when the one in flight is.
	waiters, due []func()
	// flying are announced by the group that is being kept.
	flying []*unit
	// sent is when that one was handed out, or zero. took is how long the last one took.
	sent time.Time
	took time.Duration
	// kept is when the last that was kept had been handed out.
	kept time.Time
	// providers lists those with calls to announce.
	providers []*provider
}

// unkept is what the mirror has yet to hear of one stack. A nil value is a deletion.
type unkept struct {
	records map[string][]byte
	pending map[string]*engine.Pending
	publish bool
}

// of makes the stack in a folder a part of the next group.
func (m *mirror) of(folder string) *unkept {
	if _, ok := m.next[folder]; !ok {
		m.next[folder] = &unkept{records: map[string][]byte{}, pending: map[string]*engine.Pending{}}
	}
	return m.next[folder]
}

// onceMirrored runs f when the mirror has all that is committed, if other stacks may act on that.
func (s *Scheduler) onceMirrored(folder string, publish bool, f func()) {
	if s.mirror == nil || folder == "" {
		f()
		return
	}
	if publish {
		s.mirror.of(folder).publish = true
	}
	s.mirror.waiters = append(s.mirror.waiters, f)
}

func (s *Scheduler) startMirror() {
	if s.cfg.Mirror == nil {
		return
	}
	s.mirror = &mirror{next: map[string]*unkept{}, resumed: s.cfg.Epoch > 1}
	for _, in := range s.cfg.Past.Open {
		for _, m := range in.Members {
			if mayPend(in.Effect, in.Repeatable) {
				s.expect(m, in.Type, in.Action)
			}
		}
	}
}

func mayPend(effect engine.Effect, repeatable bool) bool {
	return effect == engine.Create && !repeatable
}

func (s *Scheduler) expect(m journal.Member, resourceType string, action engine.Action) {
	s.mirror.of(m.Folder).pending[m.Address] = &engine.Pending{
		Address: m.Address, Type: resourceType, Action: action, Run: s.cfg.Run, Since: s.now.UTC(), Reason: unanswered, Holds: m.Holds,
		Locator: m.Locator, Values: m.Values, InFlight: true,
		// A fleet's workers go on with their calls when the command has ended.
		Running: !s.cfg.AllLocal,
	}
}

// mustAnnounce reports whether a unit has yet to pass the mirror.
func (s *Scheduler) mustAnnounce(u *unit) bool {
	changes := u.effect() == engine.Create || u.effect() == engine.Change
	return s.mirror != nil && changes && u.announced.IsZero()
}

// passHarmless queues the calls that have no outside effect, and so need no intent, as slots
// come free. They wait for the mirror only when that has fallen behind.
func (s *Scheduler) passHarmless() {
	m := s.mirror
	if m == nil || s.now.Sub(m.kept) >= time.Second+3*m.took {
		return
	}
	for _, p := range m.providers {
		for room := s.demand(p) - len(p.queue); room > 0 && len(p.unannounced) > 0 && p.unannounced[0].calls[0].Harmless; room-- {
			u := heap.Pop(&p.unannounced).(*unit)
			u.announced = s.now
			s.waiting--
			s.enqueue(u)
		}
	}
}

func (s *Scheduler) holdForMirror(u *unit) {
	p := u.provider
	if !slices.Contains(s.mirror.providers, p) {
		s.mirror.providers = append(s.mirror.providers, p)
	}
	heap.Push(&p.unannounced, u)
	s.waiting++
}

// announce puts the best waiting units in the next group, and hands that out if the last has been kept.
func (s *Scheduler) announce() {
	m := s.mirror
	if m == nil || !m.sent.IsZero() {
		return
	}
	m.providers = slices.DeleteFunc(m.providers, func(p *provider) bool { return len(p.unannounced) == 0 })
	for _, p := range m.providers {
		for range min(s.demand(p)-len(p.queue), len(p.unannounced)) {
			u := heap.Pop(&p.unannounced).(*unit)
			if s.stale(u) {
				s.waiting--
				s.lookAgain(u)
				continue
			}
			u.announced = s.now
			m.flying = append(m.flying, u)
			// Even an empty edit shows that the stack is still ours.
			m.of(u.calls[0].Folder)
			for _, c := range u.calls {
				if mayPend(c.Effect, c.Repeatable) {
					s.expect(c.member(), c.Type, c.Action)
				}
			}
		}
	}
	if len(m.next)+len(m.waiters) > 0 || m.resumed {
		s.out.Group = m.takeGroup(s.cfg.Run)
		m.sent = s.now
	}
}

// slots is how many of a provider's calls may be open at once, and how many more than now.
func (s *Scheduler) slots(p *provider) (all, free int) {
	if s.cfg.Parallelism > 0 {
		return s.cfg.Parallelism, s.cfg.Parallelism - s.busy
	}
	all = messages.CallsPerSeat * max(p.spec.Processes, 1)
	free = all
	for _, st := range p.seats {
		free -= st.busy - st.fetches
	}
	return all, free
}

// demand is how many of a provider's calls could start before the next group is kept.
func (s *Scheduler) demand(p *provider) int {
	_, free := s.slots(p)
	since := s.now.Add(-2 * s.mirror.took)
	p.briefEnds = slices.DeleteFunc(p.briefEnds, func(at time.Time) bool { return at.Before(since) })
	return max(free, 0) + len(p.briefEnds)
}

func (m *mirror) takeGroup(run string) *engine.Group {
	g := &engine.Group{Run: run, Resumed: m.resumed, Edits: map[string]engine.Edit{}}
	for folder, stack := range m.next {
		if folder == "" {
			g.Edit = stack.edit()
		} else {
			g.Edits[folder] = stack.edit()
		}
	}
	clear(m.next)
	m.resumed = false
	m.due = m.waiters
	m.waiters = nil
	return g
}

func (u *unkept) edit() engine.Edit {
	e := engine.Edit{Publish: u.publish}
	for _, key := range slices.Sorted(maps.Keys(u.records)) {
		e.Writes = append(e.Writes, engine.Write{Key: key, Value: u.records[key]})
	}
	for _, address := range slices.Sorted(maps.Keys(u.pending)) {
		if p := u.pending[address]; p != nil {
			e.Pends = append(e.Pends, *p)
		} else {
			e.Resolves = append(e.Resolves, address)
		}
	}
	return e
}

// Mirrored confirms the Group that Step last returned. If it was not kept, the run
// must have been halted first.
func (s *Scheduler) Mirrored(now time.Time) {
	s.now = now
	m := s.mirror
	// One slow answer, as after an outage, says little about the next.
	m.took = min(now.Sub(m.sent), 2*m.took+time.Second)
	m.kept = m.sent
	m.sent = time.Time{}
	flying := m.flying
	m.flying = nil
	for _, u := range flying {
		s.waiting--
		s.enqueue(u)
	}
	for _, f := range m.due {
		f()
	}
	m.due = nil
}

// mirrorEntry puts a committed entry in the next group.
func (s *Scheduler) mirrorEntry(e *journal.Entry) {
	if s.mirror == nil || e == nil {
		return
	}
	if e.End != nil {
		in := s.attempts[e.End.Attempt].intent
		for _, m := range in.Members {
			if mayPend(in.Effect, in.Repeatable) {
				s.mirror.of(e.Folder).pending[m.Address] = nil
			}
		}
		p := s.providerByKey(in.Provider)
		if e.End.Answered && s.now.Sub(in.Placed) < brief && len(p.briefEnds) < maxAhead && len(p.unannounced) > 0 {
			p.briefEnds = append(p.briefEnds, s.now)
		}
	}
	for _, w := range e.Writes {
		s.mirror.of(e.Folder).records[w.Key] = w.Value
	}
	for _, mark := range e.Marks {
		s.mirror.of(e.Folder).pending[mark.Address] = nil
		if mark.Pending != nil {
			s.mirror.of(e.Folder).pending[mark.Address] = &mark.Pending.Pending
		}
	}
}

// retract tells the mirror that a unit will not start after all.
func (s *Scheduler) retract(u *unit) {
	if u.announced.IsZero() {
		return
	}
	u.announced = time.Time{}
	for _, c := range u.calls {
		if mayPend(c.Effect, c.Repeatable) {
			s.mirror.of(c.Folder).pending[c.Address] = nil
		}
	}
}

// retractIdle takes back the announced units for which no slot has come free as expected.
func (s *Scheduler) retractIdle() {
	if s.mirror == nil {
		return
	}
	for _, p := range s.hungry {
		var kept queue
		for _, u := range p.queue {
			// A provider that has no worker keeps its queue, which is what times that wait.
			if u.announced.IsZero() || s.now.Sub(u.permitted) < brief+2*s.mirror.took || len(p.seats) == 0 {
				kept = append(kept, u)
				continue
			}
			s.retract(u)
			s.waiting--
			s.holdForMirror(u)
		}
		heap.Init(&kept)
		p.queue = kept
	}
}

// lapsed reports whether an attempt was announced so long ago that the mirror may have
// passed to another command. The wall clock also counts a machine's sleep.
func (s *Scheduler) lapsed(a *attempt) bool {
	if a.announced.IsZero() || s.cfg.Mirror.Lease == 0 {
		return false
	}
	return max(s.now.Sub(a.announced), s.now.Round(0).Sub(a.announced)) > s.cfg.Mirror.Lease
}

// skipUnannounced ends the calls that wait for the mirror.
func (s *Scheduler) skipUnannounced() {
	if s.mirror == nil {
		return
	}
	units := s.mirror.flying
	s.mirror.flying = nil
	for _, p := range s.mirror.providers {
		units = append(units, p.unannounced...)
		p.unannounced = nil
	}
	for _, u := range units {
		s.waiting--
		s.drop(u, s.skip)
	}
}
