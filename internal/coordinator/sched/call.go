package sched

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Call is an engine.Call with the policy applied to it.
type Call struct {
	journal.Member
	Provider   *Provider
	Effect     engine.Effect
	Harmless   bool
	Repeatable bool
	Type       string
	Action     engine.Action
	ObjectID   string
	Payload    []byte
	Look       []byte
	Paths      []engine.Path
	Priority   int
	Claims     []turns.Claim
	Rates      []Rate
	// Fetches marks a read that asks the cloud; see lanes.go.
	Fetches bool
	// Batch, if set, sends the call to an adapter together with others.
	Batch *Batch
	Trace string
	// Handle is the submitter's own.
	Handle any

	tries  int
	unsure bool
	doubt  *doubt
	// session is the attempt that a Session's replies go to.
	session *attempt
	// vacant says that the last Look found nothing.
	vacant bool
	// slotless and then are set on the read that makes a Look. then takes its outcome.
	slotless bool
	then     func(engine.Outcome, *Timing)
}

// Provider is an engine.Provider with the policy applied to it.
type Provider struct {
	engine.Provider
	Pool      string
	Processes int
	// Settings is equal for the providers that are configured alike.
	Settings string
}

// Batch is a call's part in a batch.
type Batch struct {
	// Group is equal for the calls that may share a batch.
	Group   string
	Key     string
	Max     int
	Adapter *Provider
	Item    engine.Item
}

// unit is what is scheduled: one call, or the calls of one batch.
type unit struct {
	calls    []*Call
	provider *provider
	order    uint64
	priority int
	claims   []turns.Claim
	ticket   string
	// blockedBy is the label of the limit or rate at which it last had to wait.
	blockedBy string

	ready, permitted time.Time
	// announced is when the mirror was told of it.
	announced time.Time
	look      lookState
	pacing    pacing
	// share is set while its lane has admitted it.
	share *share
}

func (u *unit) effect() engine.Effect { return u.calls[0].Effect }

// Submit adds a call. Batch calls submitted before one Step are grouped by it.
func (s *Scheduler) Submit(now time.Time, c *Call) {
	s.now = now
	if c.Effect == engine.Create || c.Effect == engine.Change {
		s.effects++
	}
	if c.Effect != engine.Read {
		if outcome, ok := s.cfg.Past.Done[c.Key]; ok {
			delete(s.cfg.Past.Done, c.Key)
			s.conclude(c, outcome, nil)
			return
		}
		c.unsure = s.cfg.Past.Unsure[c.Key]
		if m, ok := s.adopted[c.Key]; ok {
			m.call = c
			s.resumeSession(m.attempt)
			return
		}
	}
	s.admit(c)
}

// admit puts a call on its way to its next attempt.
func (s *Scheduler) admit(c *Call) {
	switch {
	case !s.mayStart(c.Effect):
		s.skip(c)
	case c.Batch != nil:
		s.items = append(s.items, c)
	default:
		s.await(&unit{calls: []*Call{c}, provider: s.provider(c.Provider), priority: c.Priority, claims: c.Claims})
	}
}

func (s *Scheduler) formBatches() {
	var units []*unit
	open := map[string]*unit{}
	for _, c := range s.items {
		u := open[c.Batch.Group]
		if u == nil || len(u.calls) >= c.Batch.Max {
			u = &unit{provider: s.provider(c.Batch.Adapter)}
			open[c.Batch.Group] = u
			units = append(units, u)
		}
		u.calls, u.priority = append(u.calls, c), max(u.priority, c.Priority)
		for _, claim := range c.Claims {
			if !slices.ContainsFunc(u.claims, func(have turns.Claim) bool { return have.Key == claim.Key }) {
				u.claims = append(u.claims, claim)
			}
		}
	}
	s.items = nil
	for _, u := range units {
		s.await(u)
	}
}

// Halt stops the run; see messages.Halt.
func (s *Scheduler) Halt(now time.Time, halt messages.Halt) {
	s.now = now
	if halt <= s.halt {
		return
	}
	s.halt, s.nextProbe = halt, now
	s.timers.hasten(now)
	s.skipBlocked()
	s.skipFetches()
	for _, p := range s.hungry {
		s.drain(p, s.skip)
	}
	for _, a := range s.open() {
		s.ordersFor(a.worker)
	}
	if halt == messages.Abort {
		s.timers.add(timer{at: now.Add(abortWait), then: func() {
			for _, a := range s.open() {
				s.giveUp(a, "the run was aborted, and its worker did not answer")
			}
		}})
	}
}

// takeBack undoes a unit's way to its slot, but for its permit. It is in no queue.
func (s *Scheduler) takeBack(u *unit) {
	s.retract(u)
	s.leaveGate(u)
	u.leaveLane()
}

// drop ends a unit that has not become an attempt.
func (s *Scheduler) drop(u *unit, end func(*Call)) {
	s.takeBack(u)
	if u.ticket != "" {
		s.steps = append(s.steps, step{release: u.ticket})
	}
	for _, c := range u.calls {
		end(c)
	}
}

func (s *Scheduler) skip(c *Call) {
	s.tell(engine.Progress{Stage: engine.StageSkipped, Folder: c.Folder, Address: c.Address, Action: c.Action})
	result := engine.Result{Status: engine.NotStarted}
	if s.stopped != nil {
		result.Diags = s.stopped.Why
	}
	s.conclude(c, engine.Outcome{Result: result}, nil)
}

// conclude gives the program a call's outcome.
func (s *Scheduler) conclude(c *Call, outcome engine.Outcome, timing *Timing) {
	if c.Effect == engine.Create || c.Effect == engine.Change {
		s.effects--
	}
	c.Payload = nil
	if c.doubt != nil {
		c.doubt.resolve(outcome.Status)
	}
	if c.then != nil {
		c.then(outcome, timing)
		return
	}
	s.deliver(Delivery{Call: c, Outcome: &outcome, Timing: timing})
}

func (s *Scheduler) tell(p engine.Progress) {
	if p.Action != "" || p.Stage == engine.StageNotice || p.Stage == engine.StageOutput {
		s.out.Progress = append(s.out.Progress, p)
	}
}

// payload is what the worker gets for a unit.
func (u *unit) payload() []byte {
	first := u.calls[0]
	if first.Batch == nil {
		return first.Payload
	}
	job := messages.BatchJob{Type: first.Type, Key: first.Batch.Key, Provider: first.Batch.Item.Provider}
	for _, c := range u.calls {
		job.Items = append(job.Items, messages.BatchItem{Address: c.Address, Values: c.Batch.Item.Values, Secrets: c.Batch.Item.Secrets})
	}
	data, _ := wire.Marshal(job) // strings and bytes always encode
	return data
}
