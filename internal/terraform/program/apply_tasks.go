package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

type label struct {
	node *graph.Node
	// id is set for a change.
	id      *objectID
	deletes bool
}

// newApplier builds the tasks of a plan, and starts none.
func (r *run) newApplier(p *plan.Plan) (*applier, bool) {
	owners := make([]*graph.Node, len(p.Changes))
	for i, c := range p.Changes {
		id := objectID{c.Address, c.Deposed}
		owners[i] = r.owner(id)
		if owners[i] == nil || r.stack.objects[id] == nil && (deletes(c) || c.Action == plan.Update) {
			return nil, r.report(diag.Errorf("Invalid plan", "The plan changes %s, which is not in its configuration or state.", c.Address))
		}
	}
	// The plan has changed the objects since these were built.
	r.owned = nil
	r.firstStored = nil
	loose := map[schedule.Link]bool{}
	for {
		a := &applier{
			walk: walk{run: r}, plan: p, tasks: schedule.New(r.host),
			resources: map[*graph.Node]*resourceTasks{}, labels: map[schedule.ID]label{}, held: map[string]bool{},
			createFirst: map[schedule.ID]bool{}, witnesses: map[witnessKey]engine.Locator{},
		}
		for _, pending := range r.unresolved(p) {
			a.hold(pending.Address, pending.Holds)
		}
		for addr := range r.movedPending {
			a.hold(addr.String(), nil)
		}
		if len(a.held) > 0 {
			a.tasks.Track()
		}
		a.choose(owners)
		a.build(owners, loose)
		cycle := a.cycle()
		if cycle == nil {
			return a, true
		}
		if !a.loosen(loose, cycle) {
			return nil, r.report(cycleError(cycle))
		}
	}
}

func makes(c *plan.Change) bool {
	return c.Action != plan.NoOp && c.Action != plan.Delete && c.Action != plan.Forget
}

// rechecks reports whether an instance stays as it is but has its conditions evaluated
// again, since what they refer to may change.
func (a *applier) rechecks(n *graph.Node, c *plan.Change) bool {
	return c.Action == plan.NoOp && c.Deposed == "" && n.Managed() && n.Checked() && a.plan.Mode == plan.Normal
}

// beforeForgetting lists what a change waits for if it forgets an object.
func (a *applier) beforeForgetting(n *graph.Node, c *plan.Change) []*graph.Node {
	if c.Action != plan.Forget || a.plan.Mode != plan.Normal {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Needs), func(need *graph.Node) bool { return need != n.Resource.Provider && need != n.Module.Expand })
}

func (a *applier) build(owners []*graph.Node, loose map[schedule.Link]bool) {
	lanes := a.lanes(owners)
	// starts and ends are the same for all nodes but resources.
	starts, ends := make([]schedule.ID, len(a.graph.Nodes)), make([]schedule.ID, len(a.graph.Nodes))
	for _, n := range a.graph.Nodes {
		switch {
		case !a.values.Nodes[n.ID]:
			continue
		case n.Kind == graph.Resource:
			starts[n.ID], ends[n.ID] = a.addResource(n, lanes[n.Module])
		default:
			starts[n.ID] = a.addValue(n)
			ends[n.ID] = starts[n.ID]
		}
		a.labels[starts[n.ID]] = label{node: n}
	}
	var steps []schedule.Step
	for i, c := range a.plan.Changes {
		steps = a.addChange(steps, owners[i], c, ends)
	}
	for _, n := range a.graph.Nodes {
		if !a.values.Nodes[n.ID] {
			continue
		}
		if n.Kind == graph.Resource {
			a.orderSiblings(n)
		}
		for _, need := range a.outline.Needs(n) {
			if a.values.Nodes[need.ID] && !a.connectLanes(n, need) {
				a.connect(starts[n.ID], ends[need.ID], n, need)
			}
		}
	}
	a.inherit()
	a.order(steps, loose)
	a.checkLast(steps)
	a.holdReplacements(steps)
}

func (a *applier) addValue(n *graph.Node) schedule.ID {
	return a.tasks.Add(0, func(t schedule.Turn) {
		a.evaluate(n, func(ok bool) {
			a.values.Done(n)
			t.End(ok)
		})
	})
}

func (a *applier) evaluate(n *graph.Node, done func(ok bool)) {
	if a.busy[n] {
		a.configure(n, done)
		return
	}
	if n.Kind == graph.Ephemeral {
		// One that is still not known stays unknown, and so fails whatever is to be changed with it.
		a.open(n, 0, func(_ *instance, config *values.Config) bool { return !config.Value.IsWhollyKnown() }, done)
		return
	}
	ok := a.report(a.values.Evaluate(n))
	a.noteDrawn(n)
	if ok && n.IsRootOutput() {
		w, stored := a.outputRecord(n)
		if ok = stored; ok {
			a.last = append(a.last, w)
		}
	}
	done(ok)
}

// addChange adds the one or two tasks of a change.
func (a *applier) addChange(steps []schedule.Step, n *graph.Node, c *plan.Change, ends []schedule.ID) []schedule.Step {
	id := &objectID{c.Address, c.Deposed}
	step := schedule.Step{Resource: n.Resource.Spelling, Module: c.Address.Module, Dependencies: n.Resource.Declared}
	prior := a.stack.objects[*id]
	if prior != nil && n.Managed() {
		step.Dependencies = a.storedDependencies(*id)
	}
	if c.Action == plan.Forget {
		task := a.tasks.Add(0, func(t schedule.Turn) { a.forget(*id, t.End) })
		for _, need := range a.beforeForgetting(n, c) {
			a.tasks.Need(task, ends[need.ID])
		}
	}
	if a.rechecks(n, c) && a.reached[n.ID] {
		a.addMake(n, c)
	}
	var made schedule.ID
	if makes(c) {
		made = a.addMake(n, c)
		step.ID, step.Kind = made, schedule.Make
		steps, a.labels[made] = append(steps, step), label{node: n, id: id}
	}
	if !deletes(c) {
		return steps
	}
	step.ID = a.tasks.Add(1, func(t schedule.Turn) { a.delete(&instance{objectID: *id, node: n, priority: t.Priority()}, c, t.End) })
	a.tasks.Need(step.ID, ends[n.Resource.Provider.ID])
	step.Kind = schedule.Delete
	switch {
	case c.Action == plan.DeleteThenCreate:
		a.tasks.Need(made, step.ID)
	case c.Action == plan.CreateThenDelete:
		a.tasks.Need(step.ID, made)
		step.Kind = schedule.DeleteLast
	case c.Deposed != "" || prior.CreateBeforeDestroy:
		step.Kind = schedule.DeleteLast
	}
	// An object that was deposed earlier outlives the change of the current one.
	for i := len(steps) - 1; c.Deposed != "" && i >= 0 && a.labels[steps[i].ID].id.addr == c.Address; i-- {
		if steps[i].Kind == schedule.Make {
			a.tasks.Need(step.ID, steps[i].ID)
		}
	}
	a.labels[step.ID] = label{node: n, id: id, deletes: true}
	return append(steps, step)
}

// checkLast makes check blocks wait for every change.
func (a *applier) checkLast(steps []schedule.Step) {
	var changed *schedule.ID
	for n, r := range a.resources {
		if !n.InCheck() || !a.values.Nodes[n.ID] {
			continue
		}
		if changed == nil {
			changed = new(a.tasks.Join())
			for _, step := range steps {
				if !a.labels[step.ID].node.InCheck() {
					a.tasks.Need(*changed, step.ID)
				}
			}
		}
		a.tasks.Need(r.start, *changed)
	}
}
