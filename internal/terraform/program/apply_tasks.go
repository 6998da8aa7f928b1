package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/values"
)

// resourceTasks is how a resource takes part in an apply. start works out its
// instances, the changes that make something follow, and end waits for those.
// Deletions wait for neither: they need no configuration.
type resourceTasks struct {
	start, end schedule.ID
	declared   expanded
	// makes lists the tasks that make something, by the instances' keys.
	makes map[addrs.Key][]schedule.ID
	// made holds their addresses, if the resource has conditions.
	made    map[addrs.Instance]bool
	changed bool
}

type label struct {
	node *graph.Node
	id   *objectID
	verb string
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
	var cycle diag.List
	// A deletion cannot precede the making of what its own provider is configured from.
	for _, reach := range []providerReach{ifMade, always} {
		a := &applier{
			walk: walk{run: r}, plan: p, tasks: schedule.New(r.host),
			resources: map[*graph.Node]*resourceTasks{}, labels: map[schedule.ID]label{}, held: map[string]bool{},
		}
		for _, pending := range r.unresolved(p) {
			a.hold(pending.Address, pending.Holds)
		}
		a.choose(owners)
		a.build(owners, reach)
		if cycle = a.cycle(); cycle == nil {
			return a, true
		}
	}
	return nil, r.report(cycle)
}

func makes(c *plan.Change) bool {
	return c.Action != plan.NoOp && c.Action != plan.Delete && c.Action != plan.Forget
}

// choose works out which nodes must be evaluated.
func (a *applier) choose(owners []*graph.Node) {
	a.selection = a.graph.Select(nil, nil)
	if a.plan.Mode == plan.Normal {
		a.selection = a.graph.Select(a.options.targets, a.options.excludes)
	}
	needed := a.graph.Where(func(n *graph.Node) bool {
		return a.plan.Mode == plan.Normal && a.selection.Nodes[n.ID] && (isRootOutput(n) || n.Checked())
	})
	var providers []*graph.Node
	for i, c := range a.plan.Changes {
		n := owners[i]
		if !makes(c) && !deletes(c) {
			continue
		}
		needed[n.ID] = needed[n.ID] || makes(c)
		if a.resources[n] == nil {
			a.resources[n] = &resourceTasks{changed: true}
			providers = append(providers, n.Resource.Provider)
			needed[n.Resource.Provider.ID] = true
		}
	}
	// Nothing waits for a provider that has no change to make, nor for what it needs.
	idle := a.graph.Where(func(n *graph.Node) bool { return n.Kind == graph.Provider })
	for _, n := range providers {
		idle[n.ID] = false
	}
	for _, n := range slices.Backward(a.graph.Nodes) {
		for _, need := range n.Needs {
			needed[need.ID] = needed[need.ID] || needed[n.ID] && !idle[need.ID]
		}
	}
	a.values = a.newValues(values.Apply, needed, a.plan.Mode != plan.Normal)
}

func (a *applier) build(owners []*graph.Node, reach providerReach) {
	// starts and ends are the same for all nodes but resources.
	starts, ends := make([]schedule.ID, len(a.graph.Nodes)), make([]schedule.ID, len(a.graph.Nodes))
	for _, n := range a.graph.Nodes {
		if a.values.Nodes[n.ID] {
			starts[n.ID], ends[n.ID] = a.addNode(n)
			a.labels[starts[n.ID]] = label{node: n}
		}
	}
	var steps []schedule.Step
	for i, c := range a.plan.Changes {
		steps = a.addChange(steps, owners[i], c, ends)
	}
	for _, n := range a.graph.Nodes {
		for _, need := range n.Needs {
			if a.values.Nodes[n.ID] && a.values.Nodes[need.ID] {
				a.connect(starts[n.ID], ends[need.ID], a.resources[need], n.Keys[need])
			}
		}
	}
	a.order(steps, reach)
	a.checkLast(steps)
}

// connect makes a task wait for a node: for only the instances that it names, if
// all of those change.
func (a *applier) connect(task, end schedule.ID, resource *resourceTasks, keys []addrs.Key) {
	if keys == nil || slices.ContainsFunc(keys, func(key addrs.Key) bool { return resource.makes[key] == nil }) {
		a.tasks.Need(task, end)
		return
	}
	for _, key := range keys {
		for _, id := range resource.makes[key] {
			a.tasks.Need(task, id)
		}
	}
}

func (a *applier) addNode(n *graph.Node) (start, end schedule.ID) {
	if n.Kind != graph.Resource {
		id := a.tasks.Add(0, func(t schedule.Turn) {
			a.evaluate(n, func(ok bool) {
				a.values.Done(n)
				t.End(ok)
			})
		})
		return id, id
	}
	if a.resources[n] == nil {
		a.resources[n] = &resourceTasks{}
	}
	r := a.resources[n]
	r.start = a.tasks.Add(0, func(t schedule.Turn) {
		var ok bool
		_, r.declared, ok = a.expand(n, a.selection)
		t.End(ok)
	})
	r.end = a.tasks.Add(0, func(t schedule.Turn) {
		ok := a.checkUnchanged(n, r)
		r.declared = nil
		a.values.Done(n)
		t.End(ok)
	})
	a.tasks.Need(r.end, r.start)
	return r.start, r.end
}

func (a *applier) evaluate(n *graph.Node, done func(ok bool)) {
	if n.Kind == graph.Provider {
		a.configure(n, done)
		return
	}
	ok := a.report(a.values.Evaluate(n))
	if ok && isRootOutput(n) {
		w, stored := a.outputRecord(n)
		if ok = stored; ok {
			a.last = append(a.last, w)
		}
	}
	done(ok)
}

// checkUnchanged evaluates the conditions of the instances that have no change,
// since what they refer to may have.
func (a *applier) checkUnchanged(n *graph.Node, r *resourceTasks) bool {
	if !n.Checked() || a.plan.Mode != plan.Normal {
		return true
	}
	ok := true
	for _, m := range a.values.Instances(n.Module) {
		objects := r.declared[m.Addr]
		for i := range objects.Len {
			in := &instance{objectID: objectID{addr: objects.Address(i)}, node: n}
			if !r.made[in.addr] && a.selection.Has(n, in.addr) {
				ok = a.about(in, objects.Preconditions(i)) && a.about(in, objects.Postconditions(i)) && ok
			}
		}
	}
	return ok
}

// addChange adds the one or two tasks of a change.
func (a *applier) addChange(steps []schedule.Step, n *graph.Node, c *plan.Change, ends []schedule.ID) []schedule.Step {
	id := &objectID{c.Address, c.Deposed}
	step := schedule.Step{Resource: n.Resource.Spelling, Module: c.Address.Module, Dependencies: n.Resource.Dependencies}
	prior := a.stack.objects[*id]
	if prior != nil && n.Managed() {
		step.Dependencies = prior.Dependencies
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
	a.labels[step.ID] = label{node: n, id: id, verb: " (destroy)"}
	return append(steps, step)
}

func (a *applier) addMake(n *graph.Node, c *plan.Change) schedule.ID {
	r := a.resources[n]
	id := a.tasks.Add(1, func(t schedule.Turn) {
		in := &instance{objectID: objectID{addr: c.Address}, node: n, priority: t.Priority()}
		in.objects, in.index = r.declared.find(c.Address)
		a.make(in, c, t.End)
	})
	a.tasks.Need(id, r.start)
	a.tasks.Need(r.end, id)
	if r.makes == nil {
		r.makes, r.made = map[addrs.Key][]schedule.ID{}, map[addrs.Instance]bool{}
	}
	r.makes[c.Address.Key] = append(r.makes[c.Address.Key], id)
	if n.Checked() {
		r.made[c.Address] = true
	}
	return id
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

// providerReach says when a deletion is not ordered against a resource that its
// provider is configured from.
type providerReach uint8

const (
	ifMade providerReach = iota
	always
)

// order adds the edges that come from the dependencies in the state.
func (a *applier) order(steps []schedule.Step, reach providerReach) {
	if !slices.ContainsFunc(a.plan.Changes, deletes) {
		return
	}
	sources := map[*graph.Node]map[string]bool{}
	far := a.farDependencies(steps)
	var given, used []string
	var last *graph.Node
	for i, step := range steps {
		provider := a.labels[step.ID].node.Resource.Provider
		if step.Kind == schedule.Make {
			provider = nil
		} else if sources[provider] == nil {
			sources[provider] = a.providerSources(provider, reach)
		}
		if i == 0 || provider != last || !slices.Equal(given, step.Dependencies) {
			given, used, last = step.Dependencies, far(step.Dependencies), provider
			if skip := sources[provider]; len(skip) > 0 {
				used = slices.DeleteFunc(slices.Clone(used), func(name string) bool { return skip[name] })
			}
		}
		steps[i].Dependencies = used
	}
	a.tasks.Order(steps)
}

func (a *applier) providerSources(provider *graph.Node, reach providerReach) map[string]bool {
	names := map[string]bool{}
	set := a.graph.AddNeeds(a.graph.Where(func(n *graph.Node) bool { return n == provider }))
	for n, r := range a.resources {
		if set[n.ID] && a.plan.Mode == plan.Normal && (reach == always || r.makes != nil) {
			names[n.Resource.Spelling] = true
		}
	}
	return names
}

// farDependencies returns a function that completes a list which may have been cut
// short. It need not look behind an object that is deleted, which has edges of its own.
func (a *applier) farDependencies(steps []schedule.Step) func([]string) []string {
	var behind map[string][]string
	return func(names []string) []string {
		if len(names) < graph.MaxDependencies {
			return names
		}
		if behind == nil {
			behind = map[string][]string{}
			for id, o := range a.stack.objects {
				if block := id.addr.Config().String(); len(o.Dependencies) > len(behind[block]) {
					behind[block] = o.Dependencies
				}
			}
			for _, step := range steps {
				if step.Kind != schedule.Make {
					delete(behind, step.Resource)
				}
			}
		}
		names = slices.Clone(names)
		seen := map[string]bool{}
		for _, name := range names {
			seen[name] = true
		}
		for i := 0; i < len(names); i++ {
			for _, name := range behind[names[i]] {
				if !seen[name] {
					seen[name], names = true, append(names, name)
				}
			}
		}
		return names
	}
}

func (a *applier) cycle() diag.List {
	var names, lines []string
	for _, id := range a.tasks.Cycle() {
		l, ok := a.labels[id]
		if !ok {
			continue
		}
		name := l.node.String()
		if l.id != nil {
			name = l.id.addr.String() + l.verb
		}
		names, lines = append(names, name), append(lines, fmt.Sprintf("  %s%s", name, l.node.Place()))
	}
	if names == nil {
		return nil
	}
	return diag.Errorf("Cycle: "+strings.Join(names, ", "), "Each of these changes must wait for the next, and the last for the first:\n\n%s\n\n"+
		"The order of deletions comes from the dependencies and create_before_destroy settings in the state. Apply a part of the changes first, with -target.", strings.Join(lines, "\n"))
}
