package attempts

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// run is all that the worker knows of one run.
type run struct {
	id    string
	owner string
	epoch uint32
	halt  messages.Halt
	// ended says that the driver was told to close the run's seats.
	closed, ended bool
	// heard is when the owner last wrote, and inquired when any coordinator was last asked.
	heard, inquired time.Time

	// seen holds every attempt with an intent that ever arrived.
	seen map[uint64]struct{}
	// tasks holds the attempts that are queued, running or not acknowledged.
	tasks map[uint64]*task
	// The queues: sessions, permit holders, and the rest.
	free, permitted, queued []*task
	running                 int
	// sessions counts the running sessions by seat.
	sessions map[string]int
	outbox   *messages.Report
}

type task struct {
	messages.Task
	seat    messages.Seat
	files   uint64
	running bool
	// began says that a Paced task is at work.
	began bool
	// interrupted says that the task was told to wind up.
	interrupted bool
	done        *messages.Done
	// sent is when the result last went out.
	sent time.Time
	talk *talk
}

func (t *task) hasEffect() bool { return t.Effect == engine.Create || t.Effect == engine.Change }

func newRun(id string) *run {
	return &run{id: id, seen: map[uint64]struct{}{}, tasks: map[uint64]*task{}, sessions: map[string]int{}}
}

func (r *run) knows(attempt uint64) bool {
	_, seen := r.seen[attempt]
	return seen || r.tasks[attempt] != nil
}

func (r *run) sorted() []*task {
	var list []*task
	for _, id := range slices.Sorted(maps.Keys(r.tasks)) {
		list = append(list, r.tasks[id])
	}
	return list
}

func (r *run) report() *messages.Report {
	if r.outbox == nil {
		r.outbox = &messages.Report{Run: r.id, Epoch: r.epoch}
	}
	return r.outbox
}

// changeOwner raises the fence. The new owner knows nothing of the old one's reads.
func (r *run) changeOwner(now time.Time, owner string, epoch uint32) {
	r.owner, r.epoch = owner, epoch
	r.recallIf(now, false, func(t *task) bool { return t.Effect == engine.Read })
	r.outbox = nil
	for id, t := range r.tasks {
		if t.done != nil && t.Effect == engine.Read {
			delete(r.tasks, id)
		}
		if t.talk != nil {
			t.talk.heard = 0
			clear(t.talk.early)
		}
	}
}

// recall declines every task that has not started.
func (r *run) recall(now time.Time, refused bool) {
	r.recallIf(now, refused, func(*task) bool { return true })
}

func (r *run) recallIf(now time.Time, refused bool, which func(*task) bool) {
	for _, q := range []*[]*task{&r.free, &r.permitted, &r.queued} {
		*q = slices.DeleteFunc(*q, func(t *task) bool {
			if !which(t) {
				return false
			}
			r.decline(now, t, refused)
			return true
		})
	}
}

func (r *run) decline(now time.Time, t *task, refused bool) {
	t.Payload = nil
	r.finish(now, t, messages.Done{Attempt: t.Attempt, Result: engine.Result{Status: engine.NotStarted}, Refused: refused})
}

func (r *run) finish(now time.Time, t *task, done messages.Done) {
	orphan := t.Effect == engine.Read && messages.EpochOf(t.Attempt) < r.epoch
	if orphan || r.closed && !t.hasEffect() {
		delete(r.tasks, t.Attempt)
		return
	}
	t.done, t.sent = &done, now
	r.report().Results = append(r.report().Results, done)
}

func (r *run) answerProbe(p messages.Probe) {
	t := r.tasks[p.Attempt]
	if t == nil {
		if !r.knows(p.Attempt) {
			r.report().Missing = append(r.report().Missing, p.Attempt)
		}
		return
	}
	if t.began {
		r.report().Began = append(r.report().Began, p.Attempt)
	}
	if t.talk != nil {
		report := r.report()
		report.Asks = append(report.Asks, t.talk.asks[min(max(p.Asks, 0), len(t.talk.asks)):]...)
		report.Heard = append(report.Heard, messages.Heard{Attempt: p.Attempt, Replies: t.talk.heard})
	}
	if t.done != nil {
		r.report().Results = append(r.report().Results, *t.done)
	}
}

// resend repeats the results that wait for an acknowledgement. A session's gets
// none, and is repeated only when probed.
func (r *run) resend(now time.Time) {
	for _, t := range r.sorted() {
		if t.done != nil && t.Effect != engine.Session && now.Sub(t.sent) >= resendAfter {
			t.sent = now
			r.report().Results = append(r.report().Results, *t.done)
		}
	}
}

// late returns the one offer of a closed run's results, or none while more are about to come.
func (r *run) late(now time.Time) []messages.Late {
	var results []messages.Done
	due := r.running == 0
	for _, t := range r.sorted() {
		if t.done != nil {
			results = append(results, *t.done)
			due = due || now.Sub(t.sent) >= gatherLate
		}
	}
	if len(results) == 0 || !due {
		return nil
	}
	return []messages.Late{{Run: r.id, Done: results[0], More: results[1:]}}
}

// talk is a session's side of its exchange with the program.
type talk struct {
	asks []messages.Ask
	// answered holds the asks that have a reply, and recent those since the last ask.
	answered map[int]bool
	recent   []int
	// heard counts this owner's replies that have come without a gap; early holds the others.
	heard int
	early map[int]messages.Reply
}

func newTalk() *talk { return &talk{answered: map[int]bool{}, early: map[int]messages.Reply{}} }

func (t *talk) ask(attempt uint64, data []byte) messages.Ask {
	ask := messages.Ask{Attempt: attempt, Seq: len(t.asks), After: t.recent, Data: data}
	t.asks, t.recent = append(t.asks, ask), nil
	return ask
}

// hear takes a reply, and returns those that the session is to get now: in the order in
// which the owner gave them, and one for each ask. If word that nothing is in flight
// overtook an answer, a component would be closed before it had acted on that answer.
func (t *talk) hear(reply messages.Reply) (due []messages.Reply) {
	if reply.Seq >= t.heard {
		t.early[reply.Seq] = reply
	}
	for {
		next, ok := t.early[t.heard]
		if !ok {
			return due
		}
		delete(t.early, t.heard)
		t.heard++
		if !t.answered[next.Ask] {
			t.answered[next.Ask] = true
			t.recent = append(t.recent, next.Ask)
			due = append(due, next)
		}
	}
}
