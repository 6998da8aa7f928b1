// Package attempts is a worker's memory of what it has been told to do. It is a
// state machine with no I/O and no clock: events come in through its methods,
// and Step returns what to start, stop and send.
//
// It keeps these invariants:
//   - An attempt with an effect starts at most once, and only under the
//     incarnation that its task names, while that holds its lease.
//   - Nothing is taken from an earlier owner of a run, or for a closed run.
//   - The result of a create or change is kept until a coordinator has it.
//   - A session gets its answers in the order in which the owner gave them.
//   - Runs take turns at the free slots, and permit holders go first.
package attempts

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

const (
	// Tick is how often Step must be called when nothing happens.
	Tick = 500 * time.Millisecond
	// resendAfter is how long a result waits for its acknowledgement.
	resendAfter = time.Second
	// inquireAfter is how long an owner may be silent before the worker asks
	// whether the run has ended.
	inquireAfter = 3 * time.Second
	// gatherLate is how long a late result waits for others of its run, to be recorded with them.
	gatherLate = 10 * time.Second
	// rememberClosed outlasts any message on its way.
	rememberClosed = time.Hour
)

// Ref names an attempt.
type Ref struct {
	Run     string
	Attempt uint64
}

// Output is the work that a Step asks for.
type Output struct {
	// Release comes before Start: a seat may be released and then named again.
	Release []Release
	Start   []Start
	// Interrupt lists attempts to tell to wind up, and comes before Stop.
	Interrupt []Ref
	// Stop lists attempts to give up. They still end through Finished.
	Stop    []Ref
	Answers []Answer
	Reports []Report
	// Inquire lists runs that may have ended; Closed gives the answer if so.
	Inquire []string
	// Late lists results to offer to any coordinator, run by run; Recorded confirms them.
	Late []messages.Late
	// Ended lists closed or aborted runs in which nothing runs any more.
	Ended []string
}

// Start is a task to run.
type Start struct {
	Run  string
	Task messages.Task
	Seat messages.Seat
	// Owner has the run's workspace, of which the task needs version Files.
	Owner string
	Files uint64
}

// Release is a seat to close once it is idle.
type Release struct{ Run, Seat string }

// Answer is the reply to a session's ask.
type Answer struct {
	Ref
	Ask  int
	Data []byte
}

// Report is a message to a coordinator.
type Report struct {
	To     string
	Report messages.Report
}

// Agenda is the state machine. It is not safe for concurrent use.
type Agenda struct {
	id       string
	slots    int
	busy     int
	draining bool
	runs     map[string]*run
	// turns has the runs in the order in which they get the next slots.
	turns    []*run
	closed   map[string]time.Time
	nextTick time.Time
	out      Output
}

// New returns the agenda of a worker that has no lease yet.
func New(slots int) *Agenda {
	return &Agenda{slots: slots, runs: map[string]*run{}, closed: map[string]time.Time{}}
}

// Incarnate gives the worker a new identity. Tasks that are still
// queued under the old one are refused; those that run go on.
func (a *Agenda) Incarnate(now time.Time, id string) {
	a.id = id
	for _, r := range a.turns {
		r.recall(now, true)
	}
}

// Drain refuses all tasks that have not started, now and later, except those
// for a seat with a running session, which cannot move.
func (a *Agenda) Drain(now time.Time) {
	a.draining = true
	for _, r := range a.turns {
		r.recallIf(now, true, func(t *task) bool { return r.sessions[t.Seat] == 0 })
	}
}

// Idle reports whether nothing runs and every result has been handed over.
func (a *Agenda) Idle() bool {
	for _, r := range a.runs {
		for _, t := range r.tasks {
			if t.done == nil || t.Effect != engine.Session {
				return false
			}
		}
	}
	return true
}

// Load gives the slots in use and the tasks that wait for one.
func (a *Agenda) Load() (busy, queued int) {
	for _, r := range a.turns {
		queued += len(r.permitted) + len(r.queued)
	}
	return a.busy, queued
}

// Orders takes a message from the coordinator named owner.
func (a *Agenda) Orders(now time.Time, owner string, o messages.Orders) {
	if _, closed := a.closed[o.Run]; closed {
		return
	}
	r := a.runs[o.Run]
	if r == nil {
		r = newRun(o.Run)
		a.runs[o.Run], a.turns = r, append(a.turns, r)
	}
	if o.Epoch < r.epoch {
		return
	}
	if o.Epoch > r.epoch {
		r.changeOwner(now, owner, o.Epoch)
	}
	r.heard = now
	for _, id := range o.Acks {
		if t := r.tasks[id]; t != nil && t.done != nil {
			delete(r.tasks, id)
		}
	}
	for _, seat := range o.Release {
		a.out.Release = append(a.out.Release, Release{Run: r.id, Seat: seat})
	}
	if o.Interrupt || o.Halt == messages.Abort {
		a.interrupt(r)
	}
	if o.Halt > r.halt {
		r.halt = o.Halt
		r.recall(now, false)
		if o.Halt == messages.Abort {
			a.stop(r, func(*task) bool { return true })
		}
	}
	for _, t := range o.Tasks {
		a.accept(now, r, o, t)
	}
	for _, reply := range o.Replies {
		t := r.tasks[reply.Attempt]
		if t == nil || t.talk == nil {
			continue
		}
		for _, due := range t.talk.hear(reply) {
			a.out.Answers = append(a.out.Answers, Answer{Ref: Ref{r.id, due.Attempt}, Ask: due.Ask, Data: due.Data})
		}
	}
	for _, p := range o.Probes {
		r.answerProbe(p)
	}
	if o.Close {
		a.Closed(now, o.Run)
	}
}

func (a *Agenda) accept(now time.Time, r *run, o messages.Orders, pt messages.Task) {
	i := slices.IndexFunc(o.Seats, func(s messages.Seat) bool { return s.ID == pt.Seat })
	if i < 0 || r.knows(pt.Attempt) {
		return
	}
	t := &task{Task: pt, seat: o.Seats[i], files: o.Files}
	r.tasks[pt.Attempt] = t
	if pt.Effect != engine.Read {
		r.seen[pt.Attempt] = struct{}{}
	}
	switch {
	case r.halt != messages.Going:
		r.decline(now, t, false)
	case o.Worker != a.id, a.draining && r.sessions[pt.Seat] == 0:
		r.decline(now, t, true)
	case pt.Effect == engine.Session:
		t.talk = newTalk()
		r.free = append(r.free, t)
	case pt.Permit:
		r.permitted = append(r.permitted, t)
	default:
		r.queued = append(r.queued, t)
	}
}

// Closed says that a run has ended. Its sessions and reads are stopped, but a
// create or change is left to finish, and its result is handed over late.
func (a *Agenda) Closed(now time.Time, id string) {
	r := a.runs[id]
	if r == nil || r.closed {
		return
	}
	r.closed, a.closed[id] = true, now
	r.recall(now, false)
	a.stop(r, func(t *task) bool { return !t.hasEffect() })
	maps.DeleteFunc(r.tasks, func(_ uint64, t *task) bool { return t.done != nil && !t.hasEffect() })
	r.inquired = time.Time{}
	a.nextTick = now
}

// Holding closes a run, even one that the worker has not heard of, and lists the
// attempts that it still runs or has a result of.
func (a *Agenda) Holding(now time.Time, id string) (attempts []uint64) {
	a.Closed(now, id)
	a.closed[id] = now
	if r := a.runs[id]; r != nil {
		attempts = slices.Sorted(maps.Keys(r.tasks))
	}
	return attempts
}

// Abort interrupts and gives up all that runs, for a worker that must end now or has been cut off.
func (a *Agenda) Abort() {
	for _, r := range a.turns {
		a.interrupt(r)
		a.stop(r, func(*task) bool { return true })
	}
}

func (a *Agenda) interrupt(r *run) {
	for _, t := range r.sorted() {
		if t.running && !t.interrupted {
			t.interrupted = true
			a.out.Interrupt = append(a.out.Interrupt, Ref{r.id, t.Attempt})
		}
	}
}

func (a *Agenda) stop(r *run, which func(*task) bool) {
	for _, t := range r.sorted() {
		if t.running && which(t) {
			a.out.Stop = append(a.out.Stop, Ref{r.id, t.Attempt})
		}
	}
}

// Finished gives the result of a task that was started.
func (a *Agenda) Finished(now time.Time, run string, done messages.Done) {
	r := a.runs[run]
	t := r.tasks[done.Attempt]
	t.running = false
	r.running--
	if t.talk != nil {
		r.sessions[t.Seat]--
		done.Asks = len(t.talk.asks)
	} else {
		a.busy--
	}
	r.finish(now, t, done)
	if r.closed {
		r.inquired, a.nextTick = time.Time{}, now
	}
}

// Recorded says that a coordinator has taken late results.
func (a *Agenda) Recorded(late messages.Late) {
	if r := a.runs[late.Run]; r != nil {
		for _, done := range late.Results() {
			delete(r.tasks, done.Attempt)
		}
	}
}

// Began says that a Paced task has its provider, and is at work.
func (a *Agenda) Began(ref Ref) {
	r := a.runs[ref.Run]
	r.tasks[ref.Attempt].began = true
	r.report().Began = append(r.report().Began, ref.Attempt)
}

// Log passes on a line of a task's output.
func (a *Agenda) Log(ref Ref, line string) {
	if r := a.runs[ref.Run]; r != nil {
		r.report().Output = append(r.report().Output, messages.Output{Attempt: ref.Attempt, Line: line})
	}
}

// Ask sends a running session's message, and returns the number that its Answer
// will carry. It reports false if the attempt is not a running session.
func (a *Agenda) Ask(ref Ref, data []byte) (int, bool) {
	r := a.runs[ref.Run]
	if r == nil {
		return 0, false
	}
	t := r.tasks[ref.Attempt]
	if t == nil || t.talk == nil || !t.running {
		return 0, false
	}
	ask := t.talk.ask(ref.Attempt, data)
	r.report().Asks = append(r.report().Asks, ask)
	return ask.Seq, true
}

// Step returns all that is to be done. leased says whether the worker's lease
// is certain to be alive.
func (a *Agenda) Step(now time.Time, leased bool) Output {
	if leased {
		for _, r := range a.turns {
			for _, t := range r.free {
				a.start(r, t)
			}
			r.free = nil
		}
		a.fill(func(r *run) *[]*task { return &r.permitted })
		a.fill(func(r *run) *[]*task { return &r.queued })
	}
	if !now.Before(a.nextTick) {
		a.tick(now)
	}
	for _, r := range a.turns {
		if r.outbox != nil && !r.closed {
			a.out.Reports = append(a.out.Reports, Report{To: r.owner, Report: *r.outbox})
		}
		r.outbox = nil
	}
	out := a.out
	a.out = Output{}
	return out
}

// fill gives each free slot to the run that has the fewest, and among those to
// the one that has waited longest, so that a large run cannot starve a small one.
func (a *Agenda) fill(queue func(*run) *[]*task) {
	for a.busy < a.slots {
		best := -1
		for i, r := range a.turns {
			if len(*queue(r)) > 0 && (best < 0 || r.running < a.turns[best].running) {
				best = i
			}
		}
		if best < 0 {
			return
		}
		r := a.turns[best]
		a.turns = append(slices.Delete(a.turns, best, best+1), r)
		q := queue(r)
		a.start(r, (*q)[0])
		*q = (*q)[1:]
	}
}

func (a *Agenda) start(r *run, t *task) {
	t.running = true
	r.running++
	if t.talk != nil {
		r.sessions[t.Seat]++
	} else {
		a.busy++
	}
	a.out.Start = append(a.out.Start, Start{Run: r.id, Task: t.Task, Seat: t.seat, Owner: r.owner, Files: t.files})
	t.Payload = nil
}

func (a *Agenda) tick(now time.Time) {
	a.nextTick = now.Add(Tick)
	a.turns = slices.DeleteFunc(a.turns, func(r *run) bool {
		// The provider of an aborted call may still be at work, and must not wait for word of the run's end.
		if (r.closed || r.halt == messages.Abort) && r.running == 0 && !r.ended {
			r.ended = true
			a.out.Ended = append(a.out.Ended, r.id)
		}
		if !r.closed {
			r.resend(now)
			if now.Sub(r.heard) >= inquireAfter && now.Sub(r.inquired) >= inquireAfter {
				r.inquired = now
				a.out.Inquire = append(a.out.Inquire, r.id)
			}
			return false
		}
		if now.Sub(r.inquired) >= resendAfter {
			r.inquired = now
			a.out.Late = append(a.out.Late, r.late(now)...)
		}
		if len(r.tasks) == 0 {
			delete(a.runs, r.id)
		}
		return len(r.tasks) == 0
	})
	maps.DeleteFunc(a.closed, func(id string, at time.Time) bool { return now.Sub(at) > rememberClosed && a.runs[id] == nil })
}
