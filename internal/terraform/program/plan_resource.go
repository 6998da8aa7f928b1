package program

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// expanded is the instances of a resource, by module instance.
type expanded map[addrs.ModuleInstance]*values.Objects

// expand works out the instances of a resource that the selection may cover.
func (w *walk) expand(n *graph.Node, s *graph.Selection) ([]*values.Objects, expanded, bool) {
	if n.Resource.Config == nil {
		return nil, nil, true
	}
	all, diags := w.values.Expand(n, func(m *values.Instance) bool { return s.HasAny(n, m.Addr) })
	byModule := make(expanded, len(all))
	for _, objects := range all {
		byModule[objects.Module.Addr] = objects
	}
	return all, byModule, w.report(diags)
}

// find gives the place of an instance; objects is nil if it is not declared.
func (e expanded) find(addr addrs.Instance) (objects *values.Objects, index int) {
	if objects = e[addr.Module]; objects != nil {
		if i, ok := objects.Index(addr.Key); ok {
			return objects, i
		}
	}
	return nil, 0
}

// keep leaves a stored object in the value of its resource.
func (e expanded) keep(module addrs.ModuleInstance, key addrs.Key) {
	if objects := e[module]; objects != nil {
		objects.Keep(key)
	}
}

// resource plans all the instances that a node declares, and all its stored objects.
func (p *planner) resource(n *graph.Node, priority int, done func(ok bool)) {
	if !p.selection.Nodes[n.ID] {
		p.deposedOnly(n, priority, done)
		return
	}
	all, declared, ok := p.expand(n, p.selection)
	var imports map[addrs.Instance]engine.Locator
	if ok && p.plan.Mode == plan.Normal {
		imports, ok = p.imports(n, declared)
	}
	if !ok {
		done(false)
		return
	}
	// starts numbers the declared instances across module instances.
	starts := []int{0}
	for i, objects := range all {
		p.expansions[addrs.AbsResource{Module: objects.Module.Addr, Resource: n.Resource.Addr.Resource}] = objects.Keys()
		starts = append(starts, starts[i]+objects.Len)
		p.warnUnkeyedReplace(n, objects)
	}
	total := starts[len(all)]
	extra := p.undeclared(n, declared)
	for _, id := range extra {
		if id.deposed == "" && (p.plan.Mode == plan.RefreshOnly || !p.covers(n, id)) {
			declared.keep(id.addr.Module, id.addr.Key)
		}
	}
	schedule.Spread(total+len(extra), func(i int, done func(bool)) {
		in := &instance{node: n, priority: priority}
		if i < total {
			at, _ := slices.BinarySearch(starts, i+1)
			in.objects, in.index = all[at-1], i-starts[at-1]
			in.addr = in.objects.Address(in.index)
		} else {
			in.objectID = extra[i-total]
			in.stranded = n.Resource.Config != nil && in.deposed == "" && declared[in.addr.Module] == nil
		}
		switch {
		case p.host.Cancelled():
			done(false)
		case !selects(p.selection, n, in.objectID) && !in.stranded:
			done(true)
		case !n.Managed():
			p.dataSource(in, declared, done)
		case in.objects != nil && p.plan.Mode == plan.Normal:
			p.declared(in, imports[in.addr], done)
		case in.objects != nil && p.plan.Mode == plan.Destroy && p.rehearsed[n.ID] && p.refreshes(in) && p.adoption(in.objectID).IsZero():
			p.rehearse(in, declared, done)
		default:
			p.storedOnly(in, declared, done)
		}
	}, done)
}

// deposedOnly plans the deposed objects of a resource that is itself left out.
func (p *planner) deposedOnly(n *graph.Node, priority int, done func(ok bool)) {
	ids := slices.DeleteFunc(p.stored[n], func(id objectID) bool { return id.deposed == "" || !p.covers(n, id) })
	schedule.Spread(len(ids), func(i int, done func(bool)) {
		p.storedOnly(&instance{objectID: ids[i], node: n, priority: priority}, nil, done)
	}, done)
}

// undeclared lists the deposed objects of a node, and the others that it does not declare.
func (p *planner) undeclared(n *graph.Node, declared expanded) []objectID {
	ids := slices.Concat(p.stored[n], p.makeWayForAdoptions(n))
	delete(p.stored, n)
	ids = slices.DeleteFunc(ids, func(id objectID) bool {
		objects, _ := declared.find(id.addr)
		return objects != nil && id.deposed == ""
	})
	slices.SortFunc(ids, objectID.compare)
	return slices.Compact(ids)
}

func (p *planner) warnUnkeyedReplace(n *graph.Node, objects *values.Objects) {
	whole := addrs.Instance{Module: objects.Module.Addr, Resource: n.Resource.Addr.Resource}
	if p.options.replace[whole] && objects.Kind.KeyKind() != addrs.NoKeyKind {
		p.report(diag.Warningf("Incompletely-matched force-replace resource instance",
			"Your request to replace %s matches no instance, because it lacks a key. Name each instance, as in -replace='%s[KEY]'.", whole, whole))
	}
}

// declared plans an instance that the configuration asks for.
func (p *planner) declared(in *instance, imported engine.Locator, done func(ok bool)) {
	config := p.config(in)
	triggered, ok := p.triggered(in)
	if config == nil || !ok {
		done(false)
		return
	}
	requested := p.options.replace[in.addr]
	request := &step.Plan{Config: config.Encoded, Ignore: in.node.Resource.Ignore, Import: imported, ForceReplace: requested || triggered}
	request.Batched = p.host.Batched(in.addr.Resource.Type)
	validated := config.Value.IsWhollyKnown() && !config.Ephemeral
	p.ask(in, request, func(c *plan.Change, planned *step.Planned) {
		if c == nil {
			done(false)
			return
		}
		c.Validated = validated
		switch planned.Action {
		case step.NoOp:
			c.After = c.Before
		case step.Create:
			if c.Action = plan.Create; triggered {
				c.Reason = plan.ReplaceByTriggers
			}
		case step.Update:
			c.Action = plan.Update
		default:
			c.Action, c.Reason = plan.DeleteThenCreate, p.replaceReason(in, triggered, requested)
			if p.keeps(in) != "" {
				c.Action = plan.ForgetThenCreate
			} else if in.node.Resource.CreateBeforeDestroy {
				c.Action = plan.CreateThenDelete
			}
		}
		in.imported = c.ImportID != ""
		p.awaitProvisioners(in, c)
		p.recordOrder(in, c.Action == plan.NoOp)
		if !p.doubts(in, c) {
			done(p.add(in, c) && p.settle(in, c.After))
			return
		}
		p.checkCreate(in, c, *request, func(found bool) {
			if found {
				p.declared(in, engine.Locator{}, done)
			} else {
				done(p.add(in, c) && p.settle(in, c.After))
			}
		})
	})
}

func (p *planner) replaceReason(in *instance, triggered, requested bool) plan.Reason {
	switch prior := p.stack.objects[in.objectID]; {
	case triggered:
		return plan.ReplaceByTriggers
	case prior != nil && prior.Tainted:
		return plan.ReplaceBecauseTainted
	case requested:
		return plan.ReplaceByRequest
	}
	return plan.ReplaceBecauseCannotUpdate
}

// storedOnly refreshes an object, if there is one, and plans its deletion if it is not to stay.
func (p *planner) storedOnly(in *instance, declared expanded, done func(ok bool)) {
	if p.stack.objects[in.objectID] == nil && p.adoption(in.objectID).IsZero() {
		done(true)
		return
	}
	action := p.fate(in)
	if in.objects != nil && p.plan.Mode == plan.RefreshOnly && !p.about(in, in.objects.Preconditions(in.index)) {
		done(false)
		return
	}
	p.ask(in, &step.Plan{RefreshOnly: action != plan.Delete}, func(c *plan.Change, _ *step.Planned) {
		if c == nil || c.Before.IsZero() {
			done(c != nil && (in.deposed == "" || p.plan.Mode != plan.Normal || p.add(in, c)))
			return
		}
		if in.objects != nil {
			p.recordOrder(in, false)
			in.objects.Set(in.index, c.Before)
		}
		if action == plan.NoOp {
			done(in.objects == nil || p.plan.Mode == plan.Destroy || p.about(in, in.objects.Postconditions(in.index)))
			return
		}
		if c.Action = action; p.plan.Mode == plan.Normal && in.deposed == "" {
			c.Reason = deleteReason(in, declared[in.addr.Module], c.Moved())
		}
		c.Reason = cmp.Or(p.keeps(in), c.Reason)
		done(p.add(in, c))
	})
}

// fate says what becomes of a stored object that is not planned from a configuration.
func (p *planner) fate(in *instance) plan.Action {
	removed := in.node.Resource.Removed
	switch {
	case p.plan.Mode == plan.RefreshOnly, !selects(p.selection, in.node, in.objectID), p.doomed != nil && !p.doomed[in.objectID]:
		return plan.NoOp
	case removed != nil && !removed.Destroy, p.keeps(in) != "":
		return plan.Forget
	}
	return plan.Delete
}

func deleteReason(in *instance, siblings *values.Objects, moved bool) plan.Reason {
	switch kind := in.node.Repeat.Kind; {
	case in.node.Resource.Config == nil && moved:
		return plan.DeleteBecauseNoMoveTarget
	case in.node.Resource.Config == nil:
		return plan.DeleteBecauseNoResourceConfig
	case siblings == nil:
		return plan.DeleteBecauseNoModule
	case in.addr.Key.Kind() != kind.KeyKind():
		return plan.DeleteBecauseWrongRepetition
	case kind == eval.Count:
		return plan.DeleteBecauseCountIndex
	case kind == eval.ForEach:
		return plan.DeleteBecauseEachKey
	}
	return plan.DeleteBecauseEnabledFalse
}

// ask has a worker bring an object up to date and plan it. done gets a change
// with no action yet, or nil after an error.
func (p *planner) ask(in *instance, request *step.Plan, done func(*plan.Change, *step.Planned)) {
	target, ok := p.target(in)
	if !ok {
		done(nil, nil)
		return
	}
	request.Target, request.Prior, request.SkipRefresh = target, p.stack.objects[in.objectID], in.fresh || !p.refreshes(in)
	adopted := p.adoption(in.objectID)
	var call engine.Call
	switch {
	case request.Prior != nil:
		request.Import = engine.Locator{}
		if !request.SkipRefresh {
			call.Action, call.ID = engine.ActionRefresh, request.Prior.ShownID()
		}
	case !adopted.IsZero():
		request.Import, call.Action = adopted, engine.ActionImport
		request.Made = true
	case !request.Import.IsZero():
		call.Action = engine.ActionImport
	}
	importID := request.Import.String()
	p.callPlan(in, call, request, func(r seats.Reply) {
		planned := r.Answer.Planned
		if !r.OK() || planned == nil {
			done(nil, nil)
			return
		}
		if importID != "" && p.isOpen(in.addr) {
			p.plan.Edit.Resolves = append(p.plan.Edit.Resolves, in.addr.String())
		}
		c := p.newChange(in)
		p.noteRefresh(in, *c, planned)
		c.Before, c.After, c.ReplacePaths, c.Private, c.ImportID = planned.Before, planned.After, planned.RequiresReplace, planned.Private, importID
		c.ByIdentity = request.Import.Identity != ""
		done(c, planned)
	})
}

func (p *planner) newChange(in *instance) *plan.Change {
	c := &plan.Change{Address: in.addr, Deposed: in.deposed, Provider: p.stack.word(in.provider().String())}
	// A destroy takes its moves for part of the refresh.
	if p.plan.Mode != plan.Destroy || p.skipRefresh {
		c.Previous = p.previous[in.addr]
	}
	return c
}

// noteRefresh takes what a refresh found into the stack and the plan's drift.
func (p *planner) noteRefresh(in *instance, drift plan.Change, planned *step.Planned) {
	if old, now := p.stack.objects[in.objectID], planned.Refreshed; planned.Gone || !planned.Stored.IsZero() || old != nil && now != nil &&
		(!bytes.Equal(old.Private, now.Private) || len(old.Sensitive) != len(now.Sensitive)) {
		p.plan.Revised = true
	}
	switch {
	case planned.Gone:
		p.stack.remove(in.objectID)
	case planned.Refreshed != nil:
		p.stack.put(planned.Refreshed)
	}
	drift.Before, drift.After = planned.Stored, planned.Before
	switch {
	case in.deposed != "", p.plan.Mode == plan.Destroy, drift.Moved() && drift.Previous.Resource.Type != in.addr.Resource.Type:
		return
	case planned.Gone:
		drift.Action = plan.Delete
	case !planned.Stored.IsZero():
		drift.Action = plan.Update
	case drift.Moved() && p.plan.Mode == plan.RefreshOnly:
		drift.Before = planned.Before
	default:
		return
	}
	p.plan.Drift = append(p.plan.Drift, &drift)
}

// recordOrder brings up to date what an object's record says of the order of
// changes. Until the object matches its configuration it may still depend on what
// it used to, so the old dependencies are kept beside the new.
func (p *planner) recordOrder(in *instance, matches bool) {
	o, r := p.stack.objects[in.objectID], in.node.Resource
	// OpenTofu leaves an imported object's to its first change, unless it has dependencies and needs none.
	early := in.imported && !p.skipRefresh && (!matches || len(r.Dependencies) == 0)
	if o == nil || early || p.plan.Mode == plan.Destroy && !p.refreshes(in) {
		return
	}
	dependencies := r.Dependencies
	switch {
	case matches, slices.Equal(o.Dependencies, dependencies):
	case !p.refreshes(in):
		dependencies = o.Dependencies
	default:
		dependencies = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Dependencies, dependencies))))
	}
	if o.CreateBeforeDestroy != r.CreateBeforeDestroy || o.SkipDestroy != r.Config.SkipDestroy || !slices.Equal(o.Dependencies, dependencies) {
		o, p.plan.Revised = o.Clone(), true
		o.Dependencies, o.CreateBeforeDestroy = dependencies, r.CreateBeforeDestroy
		o.SkipDestroy = r.Config.SkipDestroy
		p.stack.put(o)
	}
}

// add puts a change into the plan, and reports whether it is allowed.
func (p *planner) add(in *instance, c *plan.Change) bool {
	if !c.Unchanged() || p.plan.Full {
		p.plan.Changes = append(p.plan.Changes, c)
	} else if in.node.Checked() {
		p.plan.Changes = append(p.plan.Changes, &plan.Change{Address: c.Address, Deposed: c.Deposed, Provider: c.Provider})
	}
	if c.Action == plan.NoOp {
		return true
	}
	c.Pending = c.ImportID == "" && c.Action != plan.Update && (p.isOpen(in.addr) || p.movedPending[in.addr])
	if in.deposed != "" {
		return true
	}
	if p.plan.Mode == plan.Normal || in.objects == nil {
		p.markChanging(in)
	}
	if c.Action != plan.Create {
		p.changes[in.addr] = c
	}
	if c.Action == plan.Update || c.Action.Replaces() {
		p.replaced[in.addr.Abs()] = true
	}
	return p.allows(in, c)
}

func (p *planner) markChanging(in *instance) {
	if p.changing[in.node] == nil {
		p.changing[in.node] = map[addrs.ModuleInstance]bool{}
	}
	p.changing[in.node][in.addr.Module] = true
}

func deletes(c *plan.Change) bool { return c.Action.Deletes() }

func (p *planner) unchanged(n *graph.Node) bool { return p.changing[n] == nil }
