package program

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/moves"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// planner walks the graph and works out a plan. It edits the run's stack, in
// memory, into the plan's prior state.
type planner struct {
	walk
	plan      *plan.Plan
	selection *graph.Selection
	// skipRefresh also holds for an import, which plans only to evaluate.
	skipRefresh bool
	// minimal is nil unless this walk may leave objects unread.
	minimal *minimal
	// stored lists the objects that the state had of each node.
	stored map[*graph.Node][]objectID
	// previous gives the old address of each instance that has moved.
	previous map[addrs.Instance]addrs.Instance
	// doomed holds what a partial destroy is to delete; nil stands for everything.
	doomed map[objectID]bool
	// refreshed is what a destroy reads again, and rehearsed what it first plans as if it were to stay.
	refreshed *graph.Selection
	rehearsed graph.Set
	// settings holds what providers are configured from, once that has been asked.
	settings graph.Set

	// changes holds all but the creates, for replace_triggered_by.
	changes map[addrs.Instance]*plan.Change
	// changing says, for each resource, in which module instances it has changes.
	changing map[*graph.Node]map[addrs.ModuleInstance]bool
	// unsettled holds the variables that have unknown parts.
	unsettled map[*graph.Node]bool
	// replaced holds the resources with an instance that is updated or replaced.
	replaced   map[addrs.AbsResource]bool
	expansions map[addrs.AbsResource]*eval.Expansion
	awaited    map[*graph.Node][]*graph.Node
	sources    map[*graph.Node][]*graph.Node

	pendingByNode map[*graph.Node][]addrs.Instance
	// found and absent hold, by address, the pending creates that a look has settled.
	found  map[string]engine.Locator
	absent map[string]bool
}

// plan validates and plans. next gets a plan without errors.
func (r *run) plan(next func(*plan.Plan)) {
	next = r.noting(next)
	previous, ok := r.moveObjects()
	if !ok {
		r.finish(false)
		return
	}
	r.prepare(func() {
		r.validate(func() {
			p := r.newPlanner(r.input.Mode)
			p.previous = previous
			if !p.choose() || !p.checkImportTargets() {
				r.finish(false)
				return
			}
			p.values = p.planValues()
			// A destroy would change all that it reads.
			if r.input.MinimalRefresh && p.plan.Mode == plan.Normal {
				p.walkMinimal(graph.NewReferents(), 0, next)
			} else {
				p.walkAll(next)
			}
		})
	})
}

func (p *planner) planValues() *values.Values {
	return p.newValues(values.Plan, p.visited(), p.plan.Mode != plan.Normal)
}

func (p *planner) walkAll(next func(*plan.Plan)) {
	p.visitAll(p.visit, func(ok bool) { p.conclude(ok, next) })
}

func (r *run) newPlanner(mode plan.Mode) *planner {
	p := &planner{
		walk: walk{run: r}, skipRefresh: r.input.SkipRefresh,
		plan: &plan.Plan{
			Mode: mode, Timestamp: r.timestamp, Full: r.input.Full, Schemas: r.schemas(),
			Known: map[string]schema.Value{},
		},
		stored: map[*graph.Node][]objectID{}, changes: map[addrs.Instance]*plan.Change{},
		changing: map[*graph.Node]map[addrs.ModuleInstance]bool{}, replaced: map[addrs.AbsResource]bool{},
		expansions: map[addrs.AbsResource]*eval.Expansion{}, awaited: map[*graph.Node][]*graph.Node{}, sources: map[*graph.Node][]*graph.Node{},
		found: map[string]engine.Locator{}, absent: map[string]bool{},
	}
	for id := range r.stack.objects {
		n := r.owner(id)
		p.stored[n] = append(p.stored[n], id)
	}
	return p
}

// moveObjects applies the moved blocks, and maps new addresses to old.
func (r *run) moveObjects() (map[addrs.Instance]addrs.Instance, bool) {
	instances := make([]addrs.Instance, 0, len(r.stack.objects))
	for id := range r.stack.objects {
		instances = append(instances, id.addr)
	}
	moved, diags := moves.Apply(r.root, instances)
	previous := make(map[addrs.Instance]addrs.Instance, len(moved))
	for from, to := range moved {
		previous[to] = from
	}
	if len(moved) > 0 {
		r.stack.move(moved)
	}
	return previous, r.report(diags)
}

// choose works out what the plan covers.
func (p *planner) choose() bool {
	if p.plan.Mode == plan.Destroy {
		p.chooseDoomed()
	} else {
		p.selection = p.selected()
	}
	if p.partial() {
		p.report(diag.Warningf("Resource targeting is in effect", "This plan is limited by -target or -exclude, so it may not hold all the changes that the configuration asks for.\n\n"+
			"These options are for exceptional cases, such as recovering from errors."))
	}
	var missed []string
	for to, from := range p.previous {
		named := func(targets []addrs.Target, i addrs.Instance) bool {
			return slices.ContainsFunc(targets, func(t addrs.Target) bool { return t.Contains(i) })
		}
		for _, i := range []addrs.Instance{from, to} {
			if len(p.options.targets) > 0 && !named(p.options.targets, i) || named(p.options.excludes, i) {
				missed = append(missed, "  "+i.String())
			}
		}
	}
	if len(missed) == 0 {
		return true
	}
	slices.Sort(missed)
	return p.report(diag.Errorf("Moved resource instances excluded by targeting", "Instances in the state have new addresses in the configuration. "+
		"A plan must cover both the old and the new ones, but -target or -exclude leaves out:\n%s", strings.Join(missed, "\n")))
}

// visited gives the nodes to walk: those that are selected, and any other that has
// deposed objects which are.
func (p *planner) visited() graph.Set {
	set, providers := slices.Clone(p.selection.Nodes), make(graph.Set, len(p.graph.Nodes))
	for n, ids := range p.stored {
		if !set[n.ID] && slices.ContainsFunc(ids, func(id objectID) bool { return id.deposed != "" && p.covers(n, id) }) {
			set[n.ID], providers[n.Resource.Provider.ID] = true, true
		}
	}
	for id, needed := range p.graph.AddNeeds(providers) {
		set[id] = set[id] || needed
	}
	p.dropIdleProviders(set)
	return set
}

// selects reports whether a selection holds an object.
func selects(s *graph.Selection, n *graph.Node, id objectID) bool {
	if id.deposed != "" {
		return s.HasDeposed(n, id.addr)
	}
	return s.Has(n, id.addr)
}

// selected gives what -target and -exclude leave, and settles the order of its replacements.
func (r *run) selected() *graph.Selection {
	s := r.graph.Select(r.options.targets, r.options.excludes)
	r.graph.SpreadCreateBeforeDestroy(s.Nodes)
	return s
}

func (r *run) partial() bool { return len(r.options.targets)+len(r.options.excludes) > 0 }

// dropIdleProviders takes out the providers that no resource of the set uses.
func (r *run) dropIdleProviders(set graph.Set) {
	used := map[*graph.Node]bool{}
	for _, n := range r.graph.Nodes {
		if set[n.ID] && n.Resource != nil {
			used[n.Resource.Provider] = true
		}
	}
	for _, n := range r.graph.Nodes {
		if n.Kind == graph.Provider && !used[n] {
			set[n.ID] = false
		}
	}
}

func (p *planner) visit(n *graph.Node, priority int, done func(ok bool)) {
	switch n.Kind {
	case graph.Provider:
		p.configure(n, done)
	case graph.Resource:
		p.findPending(n, priority, func() { p.resource(n, priority, done) })
	case graph.Ephemeral:
		p.open(n, priority, func(in *instance, config *values.Config) bool { return p.reasonToWait(in, config) != "" }, done)
	case graph.Variable:
		ok := p.report(p.values.Evaluate(n))
		p.noteUnsettled(n)
		done(ok)
	case graph.Output:
		done(p.report(p.values.Evaluate(n)) && p.keepKnown(n) && (!n.IsRootOutput() || p.output(n)))
	default:
		done(p.report(p.values.Evaluate(n)))
	}
}

// conclude completes the plan once the walk has ended.
func (p *planner) conclude(ok bool, next func(*plan.Plan)) {
	ok = ok && p.dropOutputs() && p.keepMoved() && (p.partial() || p.report(moves.CheckSources(p.root, p)))
	p.warnPending()
	byAddress := func(a, b *plan.Change) int {
		return objectID{a.Address, a.Deposed}.compare(objectID{b.Address, b.Deposed})
	}
	slices.SortFunc(p.plan.Changes, byAddress)
	slices.SortFunc(p.plan.Drift, byAddress)
	slices.SortFunc(p.plan.Outputs, func(a, b plan.Output) int { return strings.Compare(a.Name, b.Name) })
	if p.plan.Checks = p.values.Checks(); p.plan.Mode == plan.RefreshOnly {
		p.stack.write(checksRecord(p.plan.Checks))
	}
	if len(p.plan.Drift) > 0 || p.plan.Full && p.plan.Mode != plan.Destroy {
		p.plan.Relevant = p.relevant()
	}
	p.plan.Edit.Writes = p.stack.writes()
	slices.Sort(p.plan.Edit.Resolves)
	if p.plan.Full {
		p.fill()
	}
	if p.plan.Errored = !ok; ok {
		next(p.plan)
	} else {
		p.show(p.plan, false)
	}
}

// keepMoved stores at their new addresses the moved objects that were not planned.
func (p *planner) keepMoved() bool {
	if len(p.previous) == 0 {
		return true
	}
	for id, o := range p.stack.objects {
		if o.Address == id.addr {
			continue
		}
		if o.Address.Resource.Type != id.addr.Resource.Type {
			return p.report(diag.Errorf("Moved resource instances excluded by targeting", "%s moves to %s, which must therefore be part of the plan.", o.Address, id.addr))
		}
		o = o.Clone()
		o.Address = id.addr
		p.stack.put(o)
	}
	return true
}

// fill adds what only a Full plan has.
func (p *planner) fill() {
	p.plan.Prior, p.plan.Basis = p.stack.edited(), p.stack.basis(p.pending)
	p.plan.Variables = map[string]schema.Value{}
	for name, value := range p.variables {
		if encoded, err := schema.Encode(value, cty.DynamicPseudoType); err == nil && !p.graph.Root.Variables[name].Variable.Ephemeral {
			p.plan.Variables[name] = encoded
		}
	}
}

// Instances implements moves.Declarations.
func (p *planner) Instances(path addrs.Module) (all []addrs.ModuleInstance) {
	m := p.graph.Root
	for _, name := range path.Names() {
		if m = m.Children[name]; m == nil {
			return nil
		}
	}
	for _, in := range p.values.Instances(m) {
		all = append(all, in.Addr)
	}
	return all
}

// Has implements moves.Declarations.
func (p *planner) Has(t addrs.Target, keyed bool) bool {
	if t.IsModule() && keyed {
		return slices.Contains(p.Instances(t.Module.Module()), t.Module)
	}
	if t.IsModule() {
		parent := t.Module.Parent()
		return p.root.Descendant(t.Module.Module()) != nil && slices.Contains(p.Instances(parent.Module()), parent)
	}
	x := p.expansions[t.Instance().Abs()]
	if x == nil || !keyed {
		return x != nil
	}
	_, ok := x.Index(t.Key)
	return ok
}

// show ends a run by sending its plan.
func (r *run) show(p *plan.Plan, ok bool) {
	if ok && r.mayHaveCycle(p) {
		_, ok = r.newApplier(p)
		p.Errored = !ok
	}
	if ok || p.Full || len(p.Changes) > 0 && !r.host.Cancelled() {
		ok = r.sendPlan(p) && ok
	}
	r.finish(ok)
}

func (r *run) sendPlan(p *plan.Plan) bool {
	shown := *p
	if !p.Full {
		shown.Edit = engine.Edit{}
		shown.Checks = nil
		shown.Known = nil
	}
	data, err := shown.Encode()
	if err != nil {
		return r.report(diag.FromError(err))
	}
	r.summary.HasChanges = p.HasChanges()
	r.host.Show("plan", job.Message{Plan: data}.Encode())
	return true
}
