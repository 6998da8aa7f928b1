package program

import (
	"crypto/sha256"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The phases, with which the keys of seats and sessions begin.
const (
	previewPhase = "preview"
	updatePhase  = "update"
)

type stage uint8

const (
	// registering lasts until the program has ended well.
	registering stage = iota
	deleting
	ended
)

// work makes a deployment's calls and commits, and counts those under way.
//
// Invariants:
//   - A preview commits and records nothing.
//   - Once halted, no change starts, not even one that the host already has.
//   - advance runs after every callback from the host.
type work struct {
	host    engine.Host
	in      *task.Input
	report  *report
	events  *events
	preview bool
	// rehearsal says that it is a preview which the user has not asked for, and is not shown.
	rehearsal bool
	phase     string
	advance   func()

	stage stage
	// halted says that the deployment has failed or was cancelled.
	halted bool
	// busy counts the calls and commits that are under way. Sessions are not among them.
	busy int
}

func newWork(host engine.Host, in *task.Input, report *report, preview bool, advance func()) *work {
	w := &work{host: host, in: in, report: report, events: newEvents(host, in, preview), preview: preview, phase: updatePhase, advance: advance}
	report.pulumiCounts = w.events.counts
	if preview {
		w.phase = previewPhase
		w.rehearsal = in.SkipPreview && !in.PreviewOnly
		w.events.wanted = in.Events && !w.rehearsal
	}
	return w
}

// fail stops the deployment. Requests are left unanswered, as their senders are about to be stopped.
func (w *work) fail(diags diag.List) {
	w.report.note(diags)
	if !w.halted && !w.preview {
		w.host.StopChanges(w.report.diags)
	}
	w.halted = true
}

// failStep is fail for the step of one resource, after which the others may go on.
func (w *work) failStep(diags diag.List) {
	switch {
	case !diags.HasErrors():
	case w.in.ContinueOnError:
		w.report.note(diags)
	default:
		w.fail(diags)
	}
}

func (w *work) failf(address, summary, detail string, args ...any) {
	w.fail(diag.Errorf(summary, detail, args...).About(address))
}

// track counts something as under way until the function that it returns is called.
func (w *work) track(then func()) func() {
	w.busy++
	return func() {
		then()
		w.busy--
		w.advance()
	}
}

// commit makes an edit, except in a preview.
func (w *work) commit(key string, edit engine.Edit, then func()) {
	if w.preview || len(edit.Writes)+len(edit.Resolves) == 0 {
		then()
		return
	}
	w.host.Commit(key, edit, w.track(then))
}

// call sends a provider a job, and hands on its outcome whatever it is.
func (w *work) call(p *provider, c engine.Call, job task.Job, done func(engine.Outcome)) {
	var outcome engine.Outcome
	then := w.track(func() { done(outcome) })
	if p.builtins != nil {
		outcome.Result = p.builtins.run(&job)
		w.host.After(0, func() { w.commit(c.Key, engine.Edit{Writes: outcome.Writes}, then) })
		return
	}
	c.Provider = p.seat
	c.Payload = task.Encode(job)
	c.Harmless = p.harmless()
	c.Vital = !w.preview && w.endsIfFailed(&job)
	if w.preview {
		c.Key = ""
	}
	w.host.Call(c, func(o engine.Outcome) {
		outcome = o
		then()
	})
}

// endsIfFailed reports whether it is certain that the deployment cannot go on if a job fails.
// The program may handle the failure of a function, and a look that fails leaves its create pending.
func (w *work) endsIfFailed(job *task.Job) bool {
	switch {
	case job.Apply != nil:
		return !w.in.ContinueOnError && len(job.Apply.New.Hooks(record.OnError)) == 0
	case job.Delete != nil:
		return !w.in.ContinueOnError && len(job.Delete.Old.Hooks(record.OnError)) == 0
	case job.Read != nil:
		return !w.in.ContinueOnError
	}
	return job.Plan != nil || job.Probe != nil
}

// hear notes an outcome's diagnostics, and fails the deployment unless it is good.
func (w *work) hear(o engine.Outcome, address string) {
	switch o.Status {
	case engine.OK:
		w.report.note(o.Diags.About(address))
	case engine.NotStarted:
		// Its diagnostics are those of the step that stopped the run.
		w.fail(o.Diags)
	default:
		w.fail(o.Diags.About(address))
	}
}

// query makes a call that changes nothing, and hands on its answer. If there is none, the deployment fails.
func query[T any](w *work, p *provider, c engine.Call, job task.Job, then func(*T)) {
	try(w, p, c, job, func(why diag.List, _ []byte) { w.fail(why) }, then)
}

// try is query for a caller that deals with the provider's refusal, and any data that came with it.
func try[T any](w *work, p *provider, c engine.Call, job task.Job, failed func(why diag.List, data []byte), then func(*T)) {
	w.call(p, c, job, func(o engine.Outcome) {
		if o.Status == engine.Failed {
			failed(o.Diags.About(c.Address), o.Data)
			return
		}
		w.hear(o, c.Address)
		if o.Status != engine.OK {
			return
		}
		answer, err := task.Decode[T](o.Data)
		if err != nil {
			w.failf(c.Address, "A worker's answer cannot be read", "%v", err)
			return
		}
		then(answer)
	})
}

// recorded gives every owner of an update the value that the first one took.
func recorded[T any](w *work, key string, take func() T) T {
	if w.preview {
		return take()
	}
	return engine.Recorded(w.host, key, take)
}

// seed is random, but the same for a URN in the preview, the update and after a takeover.
func (w *work) seed(purpose, u string) []byte {
	run := w.host.Run()
	sum := sha256.Sum256([]byte(run.ID + "\x00" + run.Started.UTC().String() + "\x00" + purpose + "\x00" + u))
	return sum[:]
}

func (w *work) newID(u string) string {
	if w.preview {
		return value.Unknown
	}
	return uuid.NewSHA1(uuid.Nil, w.seed("id", u)).String()
}

// joint runs a function once several pieces of work have all ended.
type joint struct {
	left int
	then func()
}

// join returns a joint, which must be closed when all its work has been added.
func join(then func()) *joint { return &joint{left: 1, then: then} }

// add returns the function that ends one more piece of work.
func (j *joint) add() (done func()) {
	j.left++
	return j.close
}

func (j *joint) close() {
	j.left--
	if j.left == 0 {
		j.then()
	}
}
