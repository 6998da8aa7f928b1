package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// reviewed holds an update to the preview that a second person has approved. The program
// runs again for the update, on the submitter's machine, and may have been edited meanwhile.
// A nil *reviewed allows all.
type reviewed struct {
	// Steps holds the preview's changes by URN.
	Steps map[string]reviewedStep `msgpack:"steps"`
}

type reviewedStep struct {
	Op     task.Op   `msgpack:"op"`
	Inputs value.Map `msgpack:"inputs"`
	// Import is the id of the object that it adopts.
	Import string `msgpack:"import,omitempty"`
}

// check notes a step of the preview, and gives an error for one of the update that goes beyond it.
func (r *reviewed) check(preview bool, n *node, plan *task.Plan) diag.List {
	if r == nil || plan.Op == task.OpSame && n.adopted == "" {
		return nil
	}
	step := reviewedStep{Op: plan.Op, Inputs: value.RevealAll(plan.Inputs), Import: n.res.ImportID}
	if preview {
		r.Steps[n.res.URN] = step
		return nil
	}
	shown, has := r.Steps[n.res.URN]
	// An unknown value may make a preview fear a replacement that turns out to be an update.
	milder := shown.Op == task.OpReplace && step.Op == task.OpUpdate
	// An object that a batch or a lost create has made is planned once more.
	again := n.adopted != "" && shown.Op != task.OpUpdate
	if has && (shown.Op == step.Op || milder || again) && shown.Import == step.Import && fulfils(step.Inputs, shown.Inputs) {
		return nil
	}
	return diag.Errorf("The update differs from the approved preview",
		"The program now asks for a change of this resource that the preview did not show, so it is not made. Run the command again, for a new approval.").About(n.res.URN)
}

// fulfils reports whether a value is what was shown, wherever that was known.
func fulfils(now, shown any) bool {
	if value.IsUnknown(shown) {
		return true
	}
	switch shown := shown.(type) {
	case value.Map:
		object, ok := now.(value.Map)
		return ok && !slices.ContainsFunc(value.Keys(object, shown), func(key string) bool { return !fulfils(object[key], shown[key]) })
	case []any:
		list, ok := now.([]any)
		return ok && slices.EqualFunc(list, shown, fulfils)
	}
	return value.Equal(value.Map{"": now}, value.Map{"": shown})
}
