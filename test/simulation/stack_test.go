package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// rounds is how many runs a stack has. Its configuration is edited between them.
const rounds = 2

// project is a generated configuration in one language, with that language's providers.
type project interface {
	// request gives the Language and the Input of a round's run.
	request(round int) engine.Request
	// existing lists the objects that were made by hand, to be imported.
	existing() []*object
	// mayForget reports whether an object may be dropped from the state on purpose.
	mayForget(o *object) bool
	// execute does a call that is no session. Its effect is immediate.
	execute(c *call) engine.Result
	// ids lists the ids of the objects in a state.
	ids(records map[string][]byte) []string
	// comparable gives a record without what depends on when it was written.
	comparable(record []byte) string
}

// stack is what etcd holds of a stack.
type stack struct {
	journal.Stack
	w       *world
	name    string
	project project
	policy  string
	runs    []*run
	// notices tell of late results that were not recorded.
	notices []string
	// unsettled holds the calls that keep the next run from starting.
	unsettled []*journal.Unsettled
	// stored holds all that was ever stored for the stack or its runs.
	stored [][]byte
}

// run is what etcd holds of a run, and what the audit has seen of it.
type run struct {
	stack   *stack
	id      string
	round   int
	request engine.Request
	cli     *worker

	open        bool
	description journal.Run
	journal     []journal.Entry
	saved       map[string][]byte
	// barriers says for each child of a session whether it is finished.
	barriers map[string]map[string]bool
	owners   []*owner

	// effects has the arguments of all that the run has done to the cloud.
	effects map[string]string
	// outcome is all that must not depend on takeovers, once the run has ended.
	outcome []string
}

const commonPolicy = `
limit "network" {
  types = ["sim*", "cloud:*"]
  key   = regex("^.", self.name)
  max   = 2
}
limit "gateway" {
  types = ["simsdk_thing", "cloud:index:Disk"]
}
retry "busy" {
  types    = ["sim*", "cloud:*"]
  errors   = ["busy"]
  attempts = 20
}
construct {
  grace = "2s"
}
`

const batchPolicy = `
batch "disks" {
  types   = ["simsdk_thing", "cloud:index:Disk"]
  max     = 2
  command = ["adapter"]
}
`

func newStack(w *world, p project) *stack {
	s := &stack{Stack: journal.NewStack(), w: w, name: p.request(0).Language, project: p, policy: commonPolicy}
	if rand.New(rand.NewPCG(w.seed, 2)).IntN(3) == 0 {
		s.policy += batchPolicy
	}
	if rand.New(rand.NewPCG(w.seed, 5)).IntN(3) == 0 {
		s.policy += blindPolicy
	} else {
		s.policy += findPolicy
	}
	for _, o := range p.existing() {
		w.cloud.objects[o.id] = o
	}
	s.submit()
	return s
}

func (s *stack) latest() *run   { return s.runs[len(s.runs)-1] }
func (s *stack) finished() bool { return len(s.runs) == rounds && !s.latest().open }

// submit starts the next run's CLI. A coordinator takes the run once that has a lease.
func (s *stack) submit() {
	w := s.w
	round := len(s.runs)
	r := &run{
		stack: s, id: fmt.Sprint(s.name, round+1), round: round, request: s.project.request(round), cli: newWorker(w, messages.LocalPool),
		open: true, saved: map[string][]byte{}, barriers: map[string]map[string]bool{}, effects: map[string]string{},
	}
	r.request.Stack = s.name
	r.request.Policy = []byte(s.policy)
	r.request.Changes = true
	r.request.Approved = w.rng.IntN(2) == 0
	r.description = journal.Run{
		// Ids in the state follow from Started, so it does not depend on the schedule.
		ID: r.id, Stack: s.name, Status: journal.Planning, Started: w.began.Add(time.Duration(round)),
		Client: r.cli.peer, Changes: true, Parallelism: w.rng.IntN(2) * 3, Recording: true,
	}
	s.runs = append(s.runs, r)
	w.runs = append(w.runs, r)
}

func (w *world) run(id string) *run {
	return w.runs[slices.IndexFunc(w.runs, func(r *run) bool { return r.id == id })]
}

func (r *run) owner() *owner { return r.owners[len(r.owners)-1] }

// orphaned reports whether the run waits for a coordinator.
func (r *run) orphaned() bool {
	e := r.stack.w.etcd
	if len(r.owners) == 0 {
		return len(r.stack.unsettled) == 0 && (r.cli.dead || e.alive(r.cli.lease.id))
	}
	return r.open && !e.alive(r.owner().term)
}

func (s *stack) apply(entry *journal.Entry) {
	s.Apply(entry)
	for _, write := range entry.Writes {
		s.stored = append(s.stored, write.Value)
	}
	if entry.Value != nil {
		s.stored = append(s.stored, entry.Value.Data)
	}
}

func (r *run) commit(c *sched.Commit) {
	for _, entry := range c.Entries {
		r.stack.apply(&entry)
		if entry.Unsettled != nil {
			r.stack.leaveUnsettled(*entry.Unsettled)
		}
		// As in etcd, only the stack has these.
		entry.Writes = nil
		entry.Marks = nil
		r.journal = append(r.journal, entry)
	}
	r.stack.w.etcd.applyPermits(c)
}

func (r *run) end(end driver.End) {
	s := r.stack
	s.w.log("%s ends: %s %v", r.id, end.Run.Status, end.Ending.Summary.Diags.Err())
	r.open = false
	r.description = end.Run
	r.audit(end)
	s.w.after(s.w.upTo(time.Second/2), &r.cli.process, r.cli.leave)
	if len(s.runs) < rounds {
		// Sometimes a late result gets in between.
		s.w.after(s.w.upTo(time.Second), nil, s.submit)
	}
}

// takeLate records late results, and reports false if a run has the stack.
func (r *run) takeLate(from wire.Peer, late messages.Late) bool {
	s := r.stack
	if s.latest().open && len(s.latest().owners) > 0 {
		return false
	}
	entries, superseded := sched.Late(s.Stack, from, late.Run, late.Results(), r.journal)
	s.notices = append(s.notices, superseded...)
	for _, entry := range entries {
		s.w.log("the late result of %s is recorded", entry.Marks[0].Address)
		s.w.seen["late result"]++
		s.apply(&entry)
	}
	s.endCalls(late)
	return true
}
