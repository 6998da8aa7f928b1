package program

import (
	"cmp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// tally is what a deployment has to tell the user.
type tally struct {
	steps         []task.Step
	counts        map[task.Op]int
	outputChanges []task.Change
	// omitted counts the diagnostics for which there was no room.
	omitted int
}

// count leaves out default providers, as Pulumi does: the program does not mention them.
func (t *tally) count(u string, op task.Op) {
	if !urn.IsDefaultProvider(u) {
		t.counts[op]++
	}
}

func (d *deployment) changes() bool {
	return (&task.Report{Counts: d.counts}).Changed() || len(d.outputChanges) > 0
}

func (d *deployment) report() *task.Report {
	r := &task.Report{Operation: d.in.Operation, Preview: d.preview, Failed: d.diags.HasErrors(), Counts: d.counts}
	if d.preview {
		// What is deleted comes last, where it is seen before the question.
		slices.SortStableFunc(d.steps, func(a, b task.Step) int {
			return cmp.Or(cmp.Compare(rank(a.Op), rank(b.Op)), cmp.Compare(a.URN, b.URN))
		})
		r.Steps, r.Outputs = d.steps, d.outputChanges
	} else if d.root != nil && d.deleting {
		r.Outputs = changes(nil, d.root.res.Outputs, nil)
	}
	return r
}

func rank(op task.Op) int {
	return slices.Index([]task.Op{task.OpDrift, task.OpVanish, task.OpImport, task.OpCreate, task.OpUpdate, task.OpDiscard, task.OpReplace, task.OpDelete}, op)
}

func (d *deployment) add(step task.Step) {
	if d.preview && !urn.IsDefaultProvider(step.URN) {
		d.steps = append(d.steps, step)
	}
}

// changes lists differences for the user. replaces are the paths that force a replacement.
func changes(olds, news value.Map, replaces []string) []task.Change {
	var out []task.Change
	for _, c := range value.Changes(olds, news) {
		change := task.Change{Path: c.Path.String(), Replace: c.Path.Covered(replaces)}
		if c.Old != nil {
			change.Old = value.Format(c.Old)
		}
		if c.New != nil {
			change.New = value.Format(c.New)
		}
		// Such properties are bookkeeping of Pulumi's or of a provider's.
		if name := c.Path[0].(string); len(name) < 2 || name[:2] != "__" {
			out = append(out, change)
		}
	}
	return out
}

func (d *deployment) describe(n *node, plan *task.Plan) {
	if !d.preview || plan.Op == task.OpSame && n.adopted == "" {
		return
	}
	step := task.Step{Op: plan.Op, URN: n.res.URN, Note: plan.Reason}
	var olds value.Map
	if n.old != nil {
		olds, step.ID = n.old.Inputs, n.old.ID
	}
	if plan.Op != task.OpSame {
		step.Changes = changes(olds, plan.Inputs, plan.Replaces)
	}
	// The provider may see a difference that the inputs do not show, as after a refresh.
	for _, path := range distinct(plan.Changed, plan.Replaces) {
		if v, ok := plan.Inputs[path]; ok && n.old != nil && value.Equal(value.Map{path: v}, value.Map{path: olds[path]}) {
			step.Changes = append(step.Changes, task.Change{Path: path, Old: value.Format(n.old.Outputs[path]), New: value.Format(v),
				Replace: slices.Contains(plan.Replaces, path)})
		}
	}
	if n.adopted != "" {
		step.Op = task.OpImport
	} else if plan.Op == task.OpReplace && step.Note == "" && n.deletesFirst(plan) {
		step.Note = "it is deleted first"
	}
	d.add(step)
}

func (d *deployment) describeDelete(o *object) {
	step := task.Step{Op: task.OpDelete, URN: o.URN, ID: o.ID}
	switch {
	case o.External:
		step.Op, step.Note = task.OpDiscard, "it was only read, and is not deleted"
	case o.RetainOnDelete && o.Custom:
		step.Note = "retainOnDelete keeps the object"
	case o.Replaced != "":
		step.Note = "an earlier run replaced it"
	}
	d.count(o.URN, step.Op)
	d.add(step)
}

// refreshed tells what a refresh has found, if it read the object.
func (d *deployment) refreshed(o *object, reading *task.Reading) {
	step := task.Step{Op: task.OpSame, URN: o.URN, ID: o.ID}
	switch {
	case reading == nil:
	case reading.Gone:
		step.Op = task.OpVanish
	default:
		step.Changes = changes(o.Outputs, reading.Over(o.Resource).Outputs, nil)
		if reading.Drifted || o.External && len(step.Changes) > 0 {
			step.Op = task.OpDrift
		}
	}
	if step.Op != task.OpSame {
		d.add(step)
	}
	if step.Op != task.OpSame || d.in.Operation == task.Refresh {
		d.count(o.URN, step.Op)
	}
}
