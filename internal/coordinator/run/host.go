package run

import (
	"runtime/debug"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// host implements engine.Host. Only the program's goroutine touches it.
type host struct {
	r       *Run
	request *engine.Request
	rules   *policy.Policy
	found   journal.Stack
	trace   *telemetry.Run

	// owed counts the callbacks that the program still waits for.
	owed     int
	finished bool
	// outbox holds what the loop has not been told yet.
	outbox []func(*loop)
	// cause is the key of the change whose outcome the program is acting on.
	cause string

	providers map[string]*sched.Provider
	// accounts holds the verdicts of checkAccount.
	accounts map[string]diag.List
	edits    map[string]func()
	batches  batches
	// sessions holds the worker of each session that has made an ask.
	sessions map[string]string
	barriers map[string]*barrier
	// answer takes the user's answer, while there is a question.
	answer func(approved bool)
}

func newHost(r *Run, request *engine.Request, rules *policy.Policy, found journal.Stack) *host {
	return &host{
		r: r, request: request, rules: rules, found: found, trace: telemetry.NewRun(telemetry.RunInfo{ID: r.info.ID, Stack: r.info.Stack, Trace: r.info.Trace, Started: r.info.Started, Epoch: r.epoch}),
		providers: map[string]*sched.Provider{}, accounts: map[string]diag.List{}, edits: map[string]func(){}, batches: newBatches(),
		sessions: map[string]string{}, barriers: map[string]*barrier{}, answer: func(bool) {},
	}
}

func (h *host) serve(program engine.Program) {
	// A bug in a program must not take other runs down, nor lose what is in flight.
	defer func() {
		if p := recover(); p != nil {
			h.r.log.Error("a program panicked", "stack", string(debug.Stack()))
			h.r.fail(diag.Errorf("Internal error in the coordinator", "%v\n\n%s", p, debug.Stack()))
			h.Finish(engine.Summary{})
		}
	}()
	program(h)
	for !h.finished {
		h.outbox = append(h.outbox, h.batches.leaving()...)
		h.flush()
		if h.owed == 0 {
			h.Finish(engine.Summary{Diags: diag.Errorf("Internal error in the coordinator", "The run has nothing left to wait for, and has not finished.")})
			return
		}
		select {
		case <-h.r.ctx.Done():
			return
		case <-h.r.tasks.Ready():
		}
		for _, task := range h.r.tasks.Take() {
			if !h.finished {
				task(h)
			}
		}
	}
}

// tell passes an event to the loop: soon, so that workers have work while the
// program is still evaluating, but in lumps, so that the scheduler has a choice.
func (h *host) tell(event func(*loop)) {
	if h.outbox = append(h.outbox, event); len(h.outbox) >= 128 {
		h.flush()
	}
}

func (h *host) flush() {
	if len(h.outbox) > 0 {
		h.r.events.Put(h.outbox...)
		h.outbox = h.outbox[:0]
	}
}

// owe returns done, counted as a callback that the program waits for.
func (h *host) owe(done func()) func() {
	h.owed++
	return func() {
		h.owed--
		done()
	}
}

// background does a write for the run, and then runs done.
func (h *host) background(write func() error, done func()) {
	done = h.owe(done)
	h.tell(func(l *loop) { l.background(write, done) })
}

func (h *host) Run() engine.Run {
	info := h.r.info
	return engine.Run{
		ID: info.ID, Stack: info.Stack, Started: info.Started, Input: h.request.Input, Ephemeral: h.request.Ephemeral,
		Fleet: !h.r.shared.Embedded, Settle: h.rules.Settle, Grace: h.rules.Grace,
	}
}

func (h *host) Records() map[string][]byte { return h.found.Records }
func (h *host) Pending() []engine.Pending  { return h.found.PendingList() }
func (h *host) Files() engine.Files        { return h.r.files }
func (h *host) Cancelled() bool            { return h.r.halted() }
func (h *host) Batched(typ string) bool    { return h.rules.Batched(typ) }

func (h *host) ReadStack(name string) (map[string][]byte, error) {
	stack, err := h.r.shared.Store.Read(h.r.ctx, name, 0)
	if err != nil || stack.Revision == 0 {
		return nil, err
	}
	return stack.Records, nil
}

func (h *host) Commit(key string, e engine.Edit, done func()) {
	if !h.r.info.Changes || key == "" || h.edits[key] != nil {
		panic("a commit needs a run that may write, and a key of its own: " + key)
	}
	h.edits[key] = h.owe(done)
	h.tell(func(l *loop) { l.sched.Edit(key, e) })
}

func (h *host) After(d time.Duration, f func()) {
	f = h.owe(f)
	time.AfterFunc(d, func() { h.r.tasks.Put(func(*host) { f() }) })
}

func (h *host) Save(name string, encode func() []byte, done func()) {
	if h.r.shared.Embedded {
		h.After(0, done)
		return
	}
	value := encode()
	h.background(func() error { return h.r.hold.Save(h.r.ctx, "program-"+name, value) }, done)
}

func (h *host) Saved(name string) []byte {
	if h.r.epoch == 1 {
		return nil
	}
	value, err := h.r.hold.Saved(h.r.ctx, "program-"+name)
	if err != nil {
		// Going on without it could apply a plan that nobody has seen.
		h.r.quit(err)
	}
	return value
}

func (h *host) Show(once string, message []byte) {
	// Through the loop, so that it keeps its place among the progress events.
	h.tell(func(l *loop) { l.feed.add(messages.Event{Message: message, Once: once}) })
}

func (h *host) Approve(local bool, done func(approved bool)) {
	r := h.r
	switch {
	case !r.info.Approved.IsZero():
		h.proceed(local, done)
	case r.halted():
		h.After(0, func() { done(false) })
	case h.request.Approved:
		h.grant(local, done)
	default:
		h.owed++
		h.answer = func(approved bool) {
			h.owed--
			h.answer = func(bool) {}
			r.feed.withdrawQuestion()
			if approved && !r.halted() {
				h.grant(local, done)
			} else {
				done(false)
			}
		}
		h.background(func() error {
			return r.hold.Update(r.ctx, func(run *journal.Run) {
				if run.Status == journal.Planning {
					run.Status, run.Asked = journal.Waiting, time.Now().UTC()
				}
			})
		}, func() {})
		h.tell(func(l *loop) { l.feed.add(messages.Event{Question: true}) })
	}
}

// grant records the approval, with all that the run needs to outlive its CLI.
func (h *host) grant(local bool, done func(bool)) {
	r := h.r
	h.background(func() error {
		// The files of a run with ephemeral values may hold them, and its CLI stays anyway.
		if !r.shared.Embedded && len(h.request.Ephemeral) == 0 {
			whole, err := r.files.Keep()
			if err != nil {
				r.log.Warn("the workspace was not stored", "error", err)
			}
			local = local || !whole
		}
		return r.hold.Update(r.ctx, func(run *journal.Run) { run.Status, run.Approved = journal.Applying, time.Now().UTC() })
	}, func() { h.proceed(local, done) })
}

func (h *host) proceed(local bool, done func(bool)) {
	local = local || len(h.request.Ephemeral) > 0
	for _, p := range h.providers {
		local = local || p.Pool == messages.LocalPool && !p.Local
	}
	h.tell(func(l *loop) {
		l.approved = true
		l.feed.add(messages.Event{Approved: true, Local: local})
	})
	h.After(0, func() { done(true) })
}

func (h *host) Finish(s engine.Summary) {
	if h.finished {
		return
	}
	h.finished = true
	h.outbox = append(h.outbox, h.batches.all()...)
	h.tell(func(l *loop) { l.summary, l.trace = &s, h.trace })
	h.flush()
}
