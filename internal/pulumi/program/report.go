package program

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// report gathers what a deployment has to tell the user. It holds no secret, unless the user asks for the outputs.
type report struct {
	operation task.Operation
	preview   bool

	// steps are kept only in a preview.
	steps  []task.Step
	counts map[task.Op]int
	// pulumiCounts is kept by the deployment's events.
	pulumiCounts map[string]int
	// outputs are the stack's: their changes in a preview, and all of them in an update.
	outputs        []task.Change
	outputsChanged bool

	diags diag.List
	// omitted counts the diagnostics for which there was no room.
	omitted int
	// logged are the errors that user code has logged.
	logged []string
}

func newReport(operation task.Operation, preview bool) *report {
	return &report{operation: operation, preview: preview, counts: map[task.Op]int{}}
}

// mostDiags keeps a run's summary from growing with the stack.
const mostDiags = 50

// note adds diagnostics without stopping anything. There is always room for the first error.
func (r *report) note(diags diag.List) {
	for _, found := range diags {
		switch {
		case slices.Contains(r.diags, found):
		case len(r.diags) < mostDiags, !found.Warning && !r.failed():
			r.diags = append(r.diags, found)
		default:
			r.omitted++
		}
	}
}

func (r *report) log(message string) {
	if len(r.logged) < mostDiags {
		r.logged = append(r.logged, message)
	}
}

// conclude completes the diagnostics. What user code has logged is an error only if the deployment fell short.
func (r *report) conclude(fellShort bool) {
	var logged diag.List
	for _, message := range r.logged {
		logged = append(logged, diag.Diagnostic{Warning: !fellShort, Summary: "The program reported an error", Detail: message})
	}
	r.diags = append(logged, r.diags...)
	if r.omitted > 0 {
		r.diags = append(r.diags, diag.Diagnostic{Warning: !r.failed(), Summary: fmt.Sprintf("%d more errors and warnings are not shown", r.omitted)})
	}
}

func (r *report) failed() bool { return r.diags.HasErrors() }

func (r *report) changes() bool {
	return (&task.Report{Counts: r.counts}).Changed() || r.outputsChanged
}

func (r *report) message() *task.Report {
	message := &task.Report{Operation: r.operation, Preview: r.preview, Failed: r.failed(), Counts: r.counts, PulumiCounts: r.pulumiCounts, Outputs: r.outputs}
	// What is deleted comes last, where it is seen before the question.
	message.Steps = slices.SortedStableFunc(slices.Values(r.steps), func(a, b task.Step) int {
		return cmp.Or(cmp.Compare(rank(a.Op), rank(b.Op)), cmp.Compare(a.URN, b.URN))
	})
	return message
}

func rank(op task.Op) int {
	return slices.Index([]task.Op{task.OpDrift, task.OpVanish, task.OpImport, task.OpCreate, task.OpUpdate, task.OpDiscard, task.OpReplace, task.OpDelete}, op)
}

// count leaves out default providers, as Pulumi does: the program does not mention them.
func (r *report) count(u string, op task.Op) {
	if !urn.IsDefaultProvider(u) {
		r.counts[op]++
	}
}

func (r *report) add(step task.Step) {
	if r.preview && !urn.IsDefaultProvider(step.URN) {
		r.steps = append(r.steps, step)
	}
}

func (r *report) setOutputs(olds, news value.Map, reveal bool) {
	if reveal {
		olds = value.RevealAll(olds)
		news = value.RevealAll(news)
	}
	r.outputs = changes(olds, news, nil)
	r.outputsChanged = len(r.outputs) > 0
	if !r.preview {
		r.outputs = changes(nil, news, nil)
	}
}

// changes lists differences for the user. replaces are the paths that force a replacement.
func changes(olds, news value.Map, replaces []string) []task.Change {
	var out []task.Change
	for _, c := range value.Changes(olds, news) {
		// Such properties are bookkeeping of Pulumi's or of a provider's.
		if strings.HasPrefix(c.Path[0].(string), "__") {
			continue
		}
		change := task.Change{Path: c.Path.String(), Replace: c.Path.Covered(replaces)}
		if c.Old != nil {
			change.Old = value.Format(c.Old)
		}
		if c.New != nil {
			change.New = value.Format(c.New)
		}
		out = append(out, change)
	}
	return out
}

func (r *report) planned(n *node, plan *task.Plan) {
	if !r.preview || plan.Op == task.OpSame && n.adopted == "" {
		return
	}
	step := task.Step{Op: plan.Op, URN: n.res.URN, Note: plan.Reason}
	var olds value.Map
	if n.old != nil {
		olds = n.old.Inputs
		step.ID = n.old.ID
	}
	if plan.Op != task.OpSame {
		step.Changes = changes(olds, plan.Inputs, plan.Replaces)
	}
	// The provider may see a difference that the inputs do not show, as after a refresh.
	for _, name := range distinct(plan.Changed, plan.Replaces) {
		if v, ok := plan.Inputs[name]; ok && n.old != nil && value.Equal(value.Map{name: v}, value.Map{name: olds[name]}) {
			step.Changes = append(step.Changes, task.Change{Path: name, Old: value.Format(n.old.Outputs[name]), New: value.Format(v),
				Replace: slices.Contains(plan.Replaces, name)})
		}
	}
	step.Changes = hideDiffs(step.Changes, n.res.HideDiffs())
	if n.adopted != "" {
		step.Op = task.OpImport
	} else if plan.Op == task.OpReplace && step.Note == "" && n.deletesFirst(plan) {
		step.Note = "it is deleted first"
	}
	r.add(step)
}

// hideDiffs folds the changes at or below each of the paths into one that shows no value.
func hideDiffs(all []task.Change, paths []string) []task.Change {
	for _, text := range paths {
		hidden := task.Change{Path: text, Old: "[hidden]", New: "[hidden]"}
		outer, _ := value.ParsePath(text)
		before := len(all)
		all = slices.DeleteFunc(all, func(c task.Change) bool {
			// A change above the path would show the value too.
			path, _ := value.ParsePath(c.Path)
			hides := outer.Covers(path) || len(path) < len(outer) && outer[:len(path)].Covers(path)
			hidden.Replace = hidden.Replace || hides && c.Replace
			return hides
		})
		if len(all) < before {
			all = append(all, hidden)
		}
	}
	return all
}

func (r *report) deleted(o *object) {
	step := task.Step{Op: task.OpDelete, URN: o.URN, ID: o.ID}
	switch {
	case o.External:
		step.Op = task.OpDiscard
		step.Note = "it was only read, and is not deleted"
	case o.RetainOnDelete && o.Custom:
		step.Note = "retainOnDelete keeps the object"
	case o.Replaced != "":
		step.Note = "an earlier run replaced it"
	}
	r.count(o.URN, step.Op)
	r.add(step)
}

// refreshed tells what a refresh has found. reading is nil for an object that was not read.
// It returns the step that would have had that effect.
func (r *report) refreshed(o *object, reading *task.Reading) (found task.Op) {
	step := task.Step{Op: task.OpSame, URN: o.URN, ID: o.ID}
	found = task.OpSame
	switch {
	case reading == nil:
	case reading.Gone:
		step.Op = task.OpVanish
		found = task.OpDelete
	default:
		step.Changes = hideDiffs(changes(o.Outputs, reading.Over(o.Resource).Outputs, nil), o.HideDiffs())
		if reading.Drifted || o.External && len(step.Changes) > 0 {
			step.Op = task.OpDrift
			found = task.OpUpdate
		}
	}
	if step.Op != task.OpSame {
		r.add(step)
	}
	if step.Op != task.OpSame || r.operation == task.Refresh {
		r.count(o.URN, step.Op)
	}
	return found
}
