// Package sched decides, for one run under one owner, which call goes where and
// when. It is a state machine with no I/O and no clock: events come in through
// its methods, and Step returns the commits, messages and outcomes that follow.
//
// It keeps these invariants:
//   - A task with an effect is sent only after the commit that holds its intent.
//   - An outcome is given, and a result acknowledged, only after the commit that
//     holds the result.
//   - At most one commit is in flight; all that happens meanwhile joins the next.
//   - A create gets a second attempt only if the first is known to have made
//     nothing, or is safe to repeat.
//   - A create or change keeps its permit, and is not given up by a run that goes on,
//     until it is known to have ended; see lost.go.
//   - A call that waits for a permit, a rate, a batch, a retry or the mirror holds no slot.
package sched

import (
	"math/rand/v2"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Config is what a Scheduler is given once.
type Config struct {
	Run   string
	Epoch uint32
	// Client is the CLI whose worker serves the local pool.
	Client wire.Peer
	// AllLocal gives the CLI's worker every pool, as in embedded mode.
	AllLocal bool
	// Parallelism caps the calls in flight; 0 means 10 for each seat, besides fetches.
	Parallelism int
	Quarantine  time.Duration
	// Patience is how long calls wait for their pool to have a worker.
	Patience time.Duration
	// Retry gives the policy's delay before a call that has failed tries times is
	// made again. random is in [0, 1).
	Retry func(folder, resourceType, errorText string, tries int, random float64) (time.Duration, bool)
	Rand  *rand.Rand
	// Occupancy is shared by the runs of a coordinator.
	Occupancy *Occupancy
	// Past is what earlier owners did.
	Past journal.Past
	// Mirror is the request's, if it has one; see mirror.go.
	Mirror *engine.Mirror
}

// Output is the work that a Step asks for.
type Output struct {
	// Commit, if not nil, must be made atomically under the owner's fence, and
	// then confirmed with Committed.
	Commit *Commit
	// Group, if not nil, is for the mirror, and must be confirmed with Mirrored.
	Group *engine.Group
	Sends []Send
	// Enqueue lists permits to queue for; their turns come back through Turns.
	Enqueue []turns.Request
	// Deliveries are for the program, in order.
	Deliveries []Delivery
	Progress   []engine.Progress
}

// Commit is one group of entries with the changes of permits that go with them.
type Commit struct {
	Entries []journal.Entry
	Take    []Take
	// Release ends permits now, and Expire after the quarantine.
	Release []string
	Expire  []string
	Linger  []Linger
}

// Take turns a ready ticket into a permit that lives as long as its worker is present.
type Take struct {
	Ticket string
	Worker string
}

// Send is a message to a worker.
type Send struct {
	To     wire.Peer
	Orders messages.Orders
}

// Delivery is one of: the outcome of a call, an ask of a session, a finished edit.
type Delivery struct {
	Call    *Call
	Outcome *engine.Outcome
	// Timing goes with an Outcome, unless no attempt of this owner led to it.
	Timing *Timing
	Ask    *messages.Ask
	// Edited is the key of an edit.
	Edited string
}

// Timing is the last attempt at a call.
type Timing struct {
	Intent *journal.Intent
	End    *journal.End
}

// maxGroup bounds the entries and permit changes of a commit.
const maxGroup = 512

// Scheduler is the state machine. It is not safe for concurrent use.
type Scheduler struct {
	cfg Config
	now time.Time
	out Output
	seq uint32

	halt messages.Halt
	// stopped is set once no create or change may start; see StopChanges.
	stopped *journal.Stop
	// interrupted says that the user asked for the halt.
	interrupted bool
	// effects counts the creates and changes that are submitted and not over.
	effects int
	// waiting counts the calls that wait for a slot.
	waiting int
	// busy counts the attempts that hold a slot.
	busy int
	// retrying counts the calls that pause before their next try.
	retrying int

	providers map[string]*provider
	// hungry lists the providers with a queue.
	hungry  []*provider
	workers map[string]*worker
	// roster has every worker that was ever known, in the order of arrival.
	roster   []*worker
	attempts map[uint64]*attempt
	// adopted finds, by key, the calls in an earlier owner's open attempts.
	adopted map[string]*member
	// abandoned holds attempts that were given up; their results take the late path.
	abandoned map[uint64]bool
	// items are batch calls submitted since the last Step.
	items []*Call
	// tickets holds the units that wait for their permit's turn.
	tickets map[string]*unit
	// backlog counts them by the keys that they claim.
	backlog map[string]int
	// handing holds the ended attempts whose slots wait for a permit's next holder.
	handing []*attempt

	// lookers lists the providers with creates that wait for their look.
	lookers []*provider

	lanes []*lane
	rates rates
	// mirror is nil unless the run has one.
	mirror *mirror

	timers    timers
	nextProbe time.Time
	steps     []step
	inFlight  []step
}

// step is a part of a commit, and what follows from it.
type step struct {
	entry   *journal.Entry
	take    Take
	release string
	expire  string
	linger  Linger
	then    func()
}

// New returns a scheduler that knows the given workers, and has adopted the
// attempts that earlier owners left open.
func New(cfg Config, now time.Time, workers []messages.Worker) *Scheduler {
	s := &Scheduler{
		cfg: cfg, now: now,
		stopped:   cfg.Past.Stop,
		providers: map[string]*provider{},
		workers:   map[string]*worker{},
		attempts:  map[uint64]*attempt{},
		adopted:   map[string]*member{},
		abandoned: map[uint64]bool{},
		tickets:   map[string]*unit{},
		backlog:   map[string]int{},
		rates:     rates{asking: map[string]*unit{}, kept: map[string]*pass{}},
	}
	for _, w := range workers {
		s.WorkerUp(now, w)
	}
	s.startMirror()
	for _, intent := range cfg.Past.Open {
		s.adopt(intent)
	}
	return s
}

// Edit commits a change that needs no worker, unless an earlier owner has.
func (s *Scheduler) Edit(folder, key string, e engine.Edit) {
	done := func() { s.onceMirrored(folder, e.Publish, func() { s.deliver(Delivery{Edited: key}) }) }
	if s.cfg.Past.Edits[key] {
		done()
		return
	}
	entry := journal.EditEntry(key, e)
	entry.Folder = folder
	s.steps = append(s.steps, step{entry: &entry, then: done})
}

// Record commits a value, no later than any entry that is asked for after it.
func (s *Scheduler) Record(value *journal.Value) {
	s.steps = append(s.steps, step{entry: &journal.Entry{Value: value}})
}

// After runs f in the first Step at or after a time.
func (s *Scheduler) After(at time.Time, f func()) { s.timers.add(timer{at: at, then: f}) }

// Committed confirms the Commit that Step last returned.
func (s *Scheduler) Committed(now time.Time) {
	s.now = now
	steps := s.inFlight
	s.inFlight = nil
	for _, st := range steps {
		s.mirrorEntry(st.entry)
		if st.then != nil {
			st.then()
		}
	}
}

// Step starts what can be started and returns all that is to be done. It must
// be called after events, and by the time that Deadline gives.
func (s *Scheduler) Step(now time.Time) Output {
	s.now = now
	s.timers.fire(now)
	s.formBatches()
	s.passHarmless()
	s.dispatch()
	// What has just started makes room for looks, which start at once.
	s.startLooks()
	s.dispatch()
	if !now.Before(s.nextProbe) {
		s.probe()
		s.retractIdle()
	}
	s.announce()
	s.leaveRates()
	s.askForPasses()
	s.groupCommit()
	s.flushOrders()
	out := s.out
	s.out = Output{}
	return out
}

// Deadline is when Step must next be called if nothing else happens.
func (s *Scheduler) Deadline() time.Time {
	if len(s.timers) > 0 && s.timers[0].at.Before(s.nextProbe) {
		return s.timers[0].at
	}
	return s.nextProbe
}

// Settled reports whether every create, change and edit has ended and is committed.
func (s *Scheduler) Settled() bool {
	if s.effects > 0 || len(s.steps) > 0 || s.inFlight != nil {
		return false
	}
	for _, a := range s.attempts {
		if e := a.intent.Effect; e == engine.Create || e == engine.Change {
			return false
		}
	}
	return true
}

// Load gives the number of calls that wait for a slot, wait for a permit or a rate, and run.
func (s *Scheduler) Load() (queued, blocked, running int) {
	blocked = len(s.tickets) + len(s.rates.asking)
	for _, g := range s.rates.gates {
		blocked += len(g.waiting) + len(g.ready)
	}
	return s.waiting, blocked, s.busy
}

// Close returns the messages that tell the workers that the run has ended. It is
// called last, after the run is closed in etcd.
func (s *Scheduler) Close() []Send {
	for _, w := range s.roster {
		if w.used {
			s.ordersFor(w).Close = true
		}
	}
	s.flushOrders()
	return s.out.Sends
}

func (s *Scheduler) groupCommit() {
	if s.inFlight != nil || len(s.steps) == 0 {
		return
	}
	n := min(len(s.steps), maxGroup)
	s.inFlight, s.steps = s.steps[:n:n], s.steps[n:]
	c := &Commit{}
	for _, st := range s.inFlight {
		if st.entry != nil {
			c.Entries = append(c.Entries, *st.entry)
		}
		if st.take.Ticket != "" {
			c.Take = append(c.Take, st.take)
		}
		if st.release != "" {
			c.Release = append(c.Release, st.release)
		}
		if st.expire != "" {
			c.Expire = append(c.Expire, st.expire)
		}
		if st.linger.Ticket != "" {
			c.Linger = append(c.Linger, st.linger)
		}
	}
	s.out.Commit = c
}

func (s *Scheduler) deliver(d Delivery) { s.out.Deliveries = append(s.out.Deliveries, d) }

// next returns a number that no owner of the run has used.
func (s *Scheduler) next() uint64 {
	s.seq++
	return uint64(s.cfg.Epoch)<<32 | uint64(s.seq)
}
