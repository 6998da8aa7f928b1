package program

import (
	"cmp"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// events tells of each step as Pulumi's engine would, and counts the steps as it does.
// What it sends holds no secret.
type events struct {
	host engine.Host
	in   *task.Input
	// wanted is false if the steps are only to be counted.
	wanted  bool
	preview bool
	redact  func(string) string

	counts map[string]int
	unsent []task.Event
}

func newEvents(host engine.Host, in *task.Input, preview bool) *events {
	return &events{host: host, in: in, wanted: in.Events, preview: preview, redact: value.Redactor(in.Project.Secrets), counts: map[string]int{}}
}

func (e *events) begin(step *task.Event) { e.send(task.Began, step) }

func (e *events) end(step *task.Event) {
	r := step.Subject()
	// A refresh that only comes before another operation counts for nothing.
	if e.in.Operation != task.Refresh {
		step.Found = ""
	}
	op := cmp.Or(step.Found, step.Op)
	// A read counts only if it finds a change.
	idle := op == task.OpRead && (step.Old == nil || value.Equal(step.Old.Outputs, r.Outputs))
	if op.Logical() && !idle && !urn.IsDefaultProvider(r.URN) {
		e.counts[string(op)]++
	}
	// In an update, a component's step ends with its outputs.
	if r.Custom || e.preview || step.Op == task.OpDelete || step.Op == task.OpRefresh {
		e.send(task.Ended, step)
	}
}

// pass tells of a step that takes no time.
func (e *events) pass(step *task.Event) {
	e.begin(step)
	e.end(step)
}

// untouched tells of a stored resource that the run has no step for.
func (e *events) untouched(o *object) {
	e.pass(&task.Event{Op: task.OpSame, Old: o.Resource, New: o.Resource})
}

func (e *events) fail(step *task.Event, why diag.List) {
	step.Errors = why
	e.send(task.Failed, step)
}

const (
	// eventDelay lets events gather, so that a busy run costs few messages.
	eventDelay = 20 * time.Millisecond
	mostEvents = 500
)

func (e *events) send(moment task.Moment, step *task.Event) {
	if !e.wanted {
		return
	}
	event := *step
	event.Moment = moment
	event.Old = e.blind(step.Old)
	event.New = e.blind(step.New)
	e.unsent = append(e.unsent, event)
	switch len(e.unsent) {
	case 1:
		e.host.After(eventDelay, e.flush)
	case mostEvents:
		e.flush()
	}
}

func (e *events) flush() {
	if len(e.unsent) > 0 {
		e.host.Show("", task.Encode(task.Report{Preview: e.preview, Events: e.unsent}))
		e.unsent = nil
	}
}

// blind copies a resource without its secrets and the text of its assets.
func (e *events) blind(r *record.Resource) *record.Resource {
	if r == nil {
		return nil
	}
	shown := *r
	shown.Inputs = value.RewriteMap(r.Inputs, e.blindValue)
	shown.Outputs = value.RewriteMap(r.Outputs, e.blindValue)
	shown.Foreign = value.RewriteMap(r.Foreign, e.blindValue)
	shown.ID = e.redact(r.ID)
	shown.InitErrors = nil
	for _, text := range r.InitErrors {
		shown.InitErrors = append(shown.InitErrors, value.Redactor(e.in.Project.Secrets, r.Inputs, r.Outputs)(text))
	}
	return &shown
}

func (e *events) blindValue(v any) any {
	if inner, secret := value.Reveal(v); secret {
		if e.in.ShowSecrets && value.IsUnknown(inner) {
			return v
		}
		return value.Secret(value.Hidden)
	}
	switch v := v.(type) {
	case string:
		// A signature must survive a secret that happens to be part of it.
		if !value.IsMark(v) {
			return e.redact(v)
		}
	case value.Map:
		if value.Sig(v) == value.SigAsset && v["text"] != nil {
			return value.With(v, value.Map{"text": "<contents elided>"})
		}
	}
	return v
}

// open begins a node's step. A replacement is told as the create of the new object, and
// as the replacement itself: before the create if the old object has gone, and else after it.
func (e *events) open(n *node, op task.Op, diff task.Diff) {
	n.step = &task.Event{Op: op, Old: n.oldResource(), New: n.res, Diff: diff}
	if op == task.OpReplace {
		if n.old.Missing {
			e.pass(n.step)
		}
		n.step.Op = task.OpCreateReplacement
	}
	e.begin(n.step)
}

// close ends the step that a node has open, if any.
func (e *events) close(n *node) { e.closeAs(n, n.res) }

// closeAs is close for a step whose result is not yet the node's.
func (e *events) closeAs(n *node, result *record.Resource) {
	step := n.step
	if step == nil {
		return
	}
	n.step = nil
	step.New = result
	e.end(step)
	if step.Op == task.OpCreateReplacement && !step.Old.Missing {
		step.Op = task.OpReplace
		e.pass(step)
	}
}

func (e *events) gaveOutputs(n *node) {
	e.send(task.GaveOutputs, &task.Event{Op: n.op, Old: n.oldResource(), New: n.res})
}

// deleteStep returns the step that deletes an object. early says that its replacement is to follow.
func deleteStep(o *object, early bool) *task.Event {
	step := &task.Event{Op: task.OpDelete, Old: o.Resource}
	switch replaced := early || o.Replaced != ""; {
	case o.External && replaced:
		step.Op = task.OpDiscardReplaced
	case o.External:
		step.Op = task.OpDiscard
	case replaced:
		step.Op = task.OpDeleteReplaced
	}
	return step
}
