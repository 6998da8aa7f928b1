// Package driver takes one run, under one owner, from its program's first request
// to its ending. Like the scheduler inside it, it is a state machine with no I/O,
// no clock and no goroutine: events come in through its methods, and Step returns
// the Work that follows. Package run does that work on a real fleet.
//
// To drive a run:
//
//	d := driver.New(cfg, now)
//	for {
//		work := d.Step(now)
//		// Do the work: each field of Work names the method that takes its result.
//		// Then wait for an event or for d.Deadline(), and pass the event on.
//	}
//
// The events that answer no work are Program, ProgramLost, Report, Turns, WorkerUp,
// WorkerLost, Answer, Decide, Stop and Fail. The program itself runs in package host, which
// has a Coroutine for callers that want no goroutine either.
//
// Besides the scheduler's, it keeps these invariants:
//   - A recorded value is committed no later than any intent or edit that the program
//     asks for after it, and before any later answer, message or saved value leaves.
//   - The program hears of an approval only after that is stored.
//   - A protected stack is not changed, by a call or an edit, before that.
//   - The run ends only when every create, change and edit has ended and is committed,
//     whether the program finished, crashed or was killed.
//   - A program that stops listening to a cancelled run is killed.
//   - A run that has lost three owners without progress is settled, and not resumed.
package driver

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Config is what a Driver is given once.
type Config struct {
	// Run is the run's stored description; a new owner calls its PassTo first. Epoch
	// counts the owners from 1.
	Run   journal.Run
	Epoch uint32
	// Request is nil for a run that cannot be resumed. That is settled, and fails.
	// After a takeover its Ephemeral only says whether there is any; see Errand.Recall.
	Request *engine.Request
	// Found is the stack as the run first found it: the present one, rewound by the
	// run's entries. Past is journal.Recall of those, and Saved has the values of
	// earlier owners' Save errands.
	Found journal.Stack
	Past  journal.Past
	Saved map[string][]byte
	// Parts takes the place of Found in an estate, by folder.
	Parts map[string]journal.Stack
	// Workers are those present now, among them the one inside the run's CLI.
	Workers []messages.Worker

	// Embedded says that the CLI's worker serves every pool, and that there is no takeover.
	Embedded bool
	// Quarantine, Patience, Rand and Occupancy are as in sched.Config.
	Quarantine, Patience time.Duration
	Rand                 *rand.Rand
	Occupancy            *sched.Occupancy
	// Hide gives the stand-in under which a permit's key, which may be secret, is stored.
	Hide func(key string) string
	// UsePool gives the reason why the calls of a stack may not run on a pool. It may be nil.
	UsePool func(stack, pool string) error
	// Observer may be nil.
	Observer Observer
}

// Observer is told of calls and barriers, for traces and metrics. It decides nothing.
type Observer interface {
	// Call is told of a new call. It returns the trace context for the call's tasks,
	// and the function that takes the call's outcome.
	Call(c *host.Call) (trace string, ended func(sched.Delivery))
	// Barrier is told of a wait for a session's children, when that ends.
	Barrier(session string, since time.Time, failed bool)
}

// Work is what a Step asks for. None of it need be done before the next Step.
type Work struct {
	// Start starts the program, once. Its requests come back through Program.
	Start *host.Start
	// Replies are for the program, in order.
	Replies []host.Reply
	// Kill says that the program is of no more use, and must end whatever it is doing.
	Kill bool

	// Enqueue lists permits to queue for, in order. Enqueued confirms them, and their
	// turns come back through Turns.
	Enqueue []turns.Request
	// Commit must be made atomically under the owner's fence. Committed confirms it.
	Commit *sched.Commit
	// Errands may be run in any order, or at once. Done takes the result of each.
	Errands []Errand
	// Paths are those that workers may ask about from now on.
	Paths []engine.Path
	// Sends are for workers, who answer through Report.
	Sends []sched.Send

	// Events are for those who follow the run. Answered withdraws the question among
	// the events so far, so that one who attaches later is not asked again.
	Events   []messages.Event
	Answered bool
	// Fault is set, for the log, when the engine stops the run.
	Fault diag.List
	// End, once set, must be stored under the fence. Only Close may follow.
	End *End
}

// Driver is the state machine. It is not safe for concurrent use.
type Driver struct {
	cfg Config
	// rules holds the policy of each stack, by its folder.
	rules map[string]*policy.Policy
	sched *sched.Scheduler
	now   time.Time
	work  Work

	// run is the run's description, as it is stored or about to be.
	run         journal.Run
	description description
	errands     map[uint64]func(Result)
	lastErrand  uint64
	// groups counts those sent to the mirror.
	groups uint64

	providers map[string]*sched.Provider
	// admitted holds the providers whose pool has been allowed.
	admitted map[*sched.Provider]bool
	// sessions finds the open sessions by the ID of their request.
	sessions map[uint64]*sched.Call
	// barriers has one for each session that has made an ask, by its key.
	barriers map[string]*barrier
	// edits finds the ID of the request for a commit, by its key.
	edits  map[string]uint64
	values values

	// commit is the scheduler's commit, from when it is formed until it is confirmed.
	commit *sched.Commit
	// commitHeld says that it has not been handed out yet.
	commitHeld bool
	// enqueuing counts the tickets that may not be in etcd yet.
	enqueuing int

	// clients holds the workers of the CLI that started the run, until they are lost.
	clients map[string]bool
	// question is the program's request for approval, while the user is being asked.
	question *host.Request
	// inReview is that request while a second person is.
	inReview *host.Request
	// unheard counts the intervals since the notice of a cancel that the program has not answered.
	unheard int
	// summary is set once the program has ended, in whatever way.
	summary *engine.Summary
}

// New returns a driver whose first Step starts the program.
func New(cfg Config, now time.Time) *Driver {
	d := &Driver{
		cfg: cfg, now: now, run: cfg.Run,
		errands: map[uint64]func(Result){}, providers: map[string]*sched.Provider{}, sessions: map[uint64]*sched.Call{},
		barriers: map[string]*barrier{}, edits: map[string]uint64{}, clients: map[string]bool{}, admitted: map[*sched.Provider]bool{},
	}
	// A run that has changed nothing has nothing to be consistent with.
	if !d.run.Recording && cfg.Past.Empty() {
		d.run.Recording = true
		d.describe()
	}
	refusal := d.prepare()
	d.sched = sched.New(sched.Config{
		Run: cfg.Run.ID, Epoch: cfg.Epoch, Client: cfg.Run.Client, AllLocal: cfg.Embedded, Parallelism: cfg.Run.Parallelism,
		Quarantine: cfg.Quarantine, Patience: cfg.Patience, Rand: cfg.Rand, Occupancy: cfg.Occupancy, Past: cfg.Past, Mirror: d.mirror(),
		Retry: func(folder, resourceType, text string, tries int, random float64) (time.Duration, bool) {
			return d.policy(folder).Retry(resourceType).Delay(text, tries, random)
		},
	}, now, cfg.Workers)
	for _, w := range cfg.Workers {
		d.noteClient(w)
	}
	d.sched.Halt(now, cfg.Run.Halt)
	switch {
	case d.halted():
		d.finish(engine.Summary{})
	case refusal != nil:
		d.ProgramLost(now, refusal)
	case cfg.Epoch > 1 && len(cfg.Request.Ephemeral) > 0:
		d.errand(Errand{Recall: true}, d.recalled)
	default:
		d.startProgram(cfg.Request.Ephemeral)
	}
	return d
}

// maxLostOwners is how many owners a run may outlive without making progress.
const maxLostOwners = 3

// prepare reads the policy. It returns the reason why the program cannot be started, or nil.
func (d *Driver) prepare() diag.List {
	if d.cfg.Request == nil {
		return diag.Errorf("The run was interrupted", "What it had done is kept. Run the command again to go on.")
	}
	if d.run.LostOwners >= maxLostOwners {
		return diag.Errorf("The run has outlived its coordinators", "%d in a row ended or lost their lease while they had it, and it made no progress meanwhile. "+
			"The run may be the cause, so it is not started again; their logs may tell. What it had done is kept.", d.run.LostOwners)
	}
	d.rules = map[string]*policy.Policy{}
	for _, part := range append([]engine.Part{{Policy: d.cfg.Request.Policy}}, d.cfg.Request.Parts...) {
		rules, problems := policy.Parse(part.Policy)
		if problems.HasErrors() {
			return problems.About(engine.Qualified(part.Folder, ""))
		}
		d.rules[part.Folder] = rules
	}
	return nil
}

// policy gives that of the stack in a folder. A run that is only being settled has none.
func (d *Driver) policy(folder string) *policy.Policy {
	return cmp.Or(d.rules[folder], &policy.Policy{})
}

// recalled starts the program with the ephemeral input that the CLI has sent again.
func (d *Driver) recalled(result Result) {
	switch {
	case !d.Going():
		d.finish(engine.Summary{})
	case result.Error != "":
		d.ProgramLost(d.now, diag.Errorf("The run's ephemeral values are gone", "They are stored nowhere, and another coordinator had to ask for them again: %s. "+
			"What the run had done is kept. Run the command again to go on.", result.Error))
	default:
		d.startProgram(result.Found.Data)
	}
}

func (d *Driver) startProgram(ephemeral []byte) {
	request := d.cfg.Request
	fleet := !d.cfg.Embedded
	d.work.Start = &host.Start{
		Run: engine.Run{
			ID: d.run.ID, Stack: d.run.Stack, Started: d.run.Started, Input: request.Input, Ephemeral: ephemeral,
			Fleet: fleet, Resumable: fleet && d.run.Changes, Protected: d.run.Review != nil,
		},
		Language: request.Language, Policy: request.Policy, Shell: request.Shell, Changes: d.run.Changes,
		Records: d.cfg.Found.Records, Pending: d.cfg.Found.PendingList(), Saved: d.cfg.Saved, Recorded: d.cfg.Past.Values,
	}
	for _, part := range request.Parts {
		found := d.cfg.Parts[part.Folder]
		d.work.Start.Parts = append(d.work.Start.Parts, host.Part{Part: part, Records: found.Records, Pending: found.PendingList()})
	}
	// Only the program needs these, and they may be large.
	d.cfg.Parts = nil
	d.cfg.Found = journal.Stack{}
	d.cfg.Saved = nil
}

// Step returns all that is to be done. It must be called after events, and by the
// time that Deadline gives.
func (d *Driver) Step(now time.Time) Work {
	d.now = now
	d.checkAbandoned()
	out := d.sched.Step(now)
	d.work.Sends = out.Sends
	d.work.Enqueue = out.Enqueue
	d.enqueuing += len(out.Enqueue)
	if len(out.Progress) > 0 {
		d.work.Events = append(d.work.Events, messages.Event{Progress: out.Progress})
	}
	for _, delivery := range out.Deliveries {
		d.deliver(delivery)
	}
	if out.Group != nil {
		d.keep(*out.Group)
	}
	if out.Commit != nil {
		d.commit = out.Commit
		d.commitHeld = true
	}
	if d.commitHeld && !d.mayOvertakeTickets() {
		d.work.Commit = d.commit
		d.commitHeld = false
	}
	d.storeDescription()
	if d.summary != nil && d.sched.Settled() && !d.description.writing {
		d.work.End = d.end()
	}
	work := d.work
	d.work = Work{}
	return work
}

// mayOvertakeTickets reports whether the commit may release a ticket that is not in
// etcd yet, which would then stay there. Only a run that has stopped, or has no
// worker, ends tickets before their turn.
func (d *Driver) mayOvertakeTickets() bool {
	return d.enqueuing > 0 && d.sched.Stopped() && len(d.commit.Release) > 0
}

// Deadline is when Step must next be called if nothing else happens.
func (d *Driver) Deadline() time.Time { return d.sched.Deadline() }

// Load gives the number of calls that wait for a slot, wait for a permit, and run.
func (d *Driver) Load() (queued, blocked, running int) { return d.sched.Load() }

// Committed confirms the Commit of the latest Work that had one.
func (d *Driver) Committed(now time.Time) {
	d.now = now
	d.sched.Committed(now)
	for _, entry := range d.commit.Entries {
		if entry.Value != nil {
			d.valueCommitted()
		}
		if d.run.LostOwners > 0 && entry.Progress() {
			d.run.LostOwners = 0
			d.describe()
		}
	}
	d.commit = nil
}

// Enqueued confirms that a number of the requests in Work.Enqueue are in etcd.
func (d *Driver) Enqueued(count int) { d.enqueuing -= count }

// Turns takes the news of the run's tickets.
func (d *Driver) Turns(now time.Time, news []turns.Turn) { d.sched.Turns(now, news) }

// Report takes a worker's message.
func (d *Driver) Report(now time.Time, from wire.Peer, r messages.Report) {
	d.sched.Report(now, from, r)
}

// WorkerUp adds a worker, or takes note that it has begun to drain, is away or is back.
func (d *Driver) WorkerUp(now time.Time, w messages.Worker) {
	d.noteClient(w)
	d.sched.WorkerUp(now, w)
}

// WorkerLost says that a worker's providers are known to have stopped.
func (d *Driver) WorkerLost(now time.Time, id string) {
	delete(d.clients, id)
	d.sched.WorkerLost(now, id)
}

func (d *Driver) noteClient(w messages.Worker) {
	if w.Peer == d.run.Client {
		d.clients[w.ID] = true
	}
}

// Close returns the messages that tell the workers that the run has ended. It is
// called after Work.End is stored.
func (d *Driver) Close() []sched.Send { return d.sched.Close() }

// Vacate takes the run's seats out of the Occupancy. It is called when this owner
// stops, for whatever reason.
func (d *Driver) Vacate() { d.sched.Vacate() }
