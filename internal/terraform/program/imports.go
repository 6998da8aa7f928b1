package program

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// checkImportTargets refuses a plan that would have to import to a resource without a block.
func (p *planner) checkImportTargets() bool {
	if p.plan.Mode != plan.Normal {
		return true
	}
	for _, block := range p.graph.Homeless {
		p.report(graph.NoImportTarget(block.Resource.String()).At(block.DeclRange))
	}
	return len(p.graph.Homeless) == 0
}

// imports evaluates the import blocks of a resource, to what they name by address.
func (p *planner) imports(n *graph.Node, declared expanded) (map[addrs.Instance]engine.Locator, bool) {
	if len(n.Resource.Imports) == 0 {
		return nil, true
	}
	ids := map[addrs.Instance]engine.Locator{}
	for _, block := range n.Resource.Imports {
		scope := p.values.First(p.graph.Root).Scope()
		all, diags := scope.Iterate(block.Repeat)
		if all == nil && !diags.HasErrors() {
			diags = block.Repeat.Unknown()
		}
		if !p.report(diags) {
			return nil, false
		}
		for scope.Each = range all {
			addr, id, diags := evaluateImport(scope, n, block)
			if objects, _ := declared.find(addr); !diags.HasErrors() && objects == nil && p.selection.Has(n, addr) {
				diags = graph.NoImportTarget(addr.String())
			} else if !ids[addr].IsZero() {
				diags = diag.Errorf("Duplicate import configuration", "There is more than one import to %s.", addr)
			}
			if !p.report(diags.At(block.DeclRange)) {
				return nil, false
			}
			ids[addr] = id
		}
	}
	return ids, true
}

func evaluateImport(scope eval.Scope, n *graph.Node, block *graph.Import) (addrs.Instance, engine.Locator, diag.List) {
	addr, problems := block.Instance(scope.Context(block.Keys))
	l, diags := importLocator(scope, n, block)
	diags = append(diags, diag.FromHCL(problems)...)
	if l.IsZero() && !diags.HasErrors() {
		diags = invalidImport(block, "depends on resource attributes that cannot be determined until apply")
	}
	return addr, l, diags
}

// importLocator is zero while the id or identity is not known.
func importLocator(scope eval.Scope, n *graph.Node, block *graph.Import) (l engine.Locator, _ diag.List) {
	value, diags := scope.Value(block.ID)
	if diags.HasErrors() {
		return l, diags
	}
	ty := cty.String
	if block.ByIdentity {
		ty = cty.DynamicPseudoType
	}
	value, why := plainValue(value, ty)
	switch s := n.Resource.Schema; {
	case why != "":
	case block.ByIdentity && len(s.Identity) == 0:
		why = "cannot be used, since " + n.Resource.Addr.Resource.Type + " has no resource identity. Import it by id"
	case block.ByIdentity:
		var err error
		if l.Identity, err = s.Identify(value); err != nil {
			why = "is unsuitable: " + err.Error()
		}
	case value.RawEquals(cty.StringVal("")):
		why = "cannot be empty"
	case value.IsKnown():
		l.ID = value.AsString()
	}
	if why != "" {
		return l, invalidImport(block, why)
	}
	return l, diags
}

func invalidImport(block *graph.Import, why string) diag.List {
	if block.ByIdentity {
		return eval.ErrorAt(block.ID.Range(), "Invalid import identity argument", "The identity %s.", why)
	}
	return eval.ErrorAt(block.ID.Range(), "Invalid import id argument", "The import ID %s.", why)
}

// checkImport finds what is wrong with an import block whatever the variables are.
func (v *validator) checkImport(n *graph.Node, block *graph.Import) diag.List {
	scope := v.values.First(v.graph.Root).Scope()
	all, diags := scope.Iterate(block.Repeat)
	if all == nil {
		return diags
	}
	for scope.Each = range all {
		if _, diags := importLocator(scope, n, block); diags.HasErrors() {
			return diags
		}
	}
	return nil
}

// importObject is the import command, and the resolving of a pending create. It
// evaluates, from the state as it is, only what the object's provider and its
// count or for_each need.
func (r *run) importObject() {
	in, diags := r.importTarget()
	if !r.report(diags) {
		r.finish(false)
		return
	}
	if r.pending[in.addr.String()].Action.Provisioner() != "" {
		r.resolveProvisioner(in.addr)
		return
	}
	p := r.newEvaluator(r.graph.Where(func(n *graph.Node) bool { return n == in.node }))
	var writes []engine.Write
	p.visitAll(func(n *graph.Node, priority int, done func(bool)) {
		if n != in.node {
			p.visit(n, priority, done)
			return
		}
		_, declared, ok := p.expand(n, p.selection)
		in.objects, in.index = declared.find(in.addr)
		// A pending object is adopted even if it is no longer wanted, so that it can be deleted.
		if siblings := declared[in.addr.Module]; ok && in.objects == nil && !r.input.Resolve && (siblings == nil || !siblings.Unknown) {
			ok = r.report(graph.NoImportTarget(in.addr.String()))
		}
		if ok {
			// The walk's ephemeral resources may hold the provider's credentials open.
			p.adopt(in, &writes, done)
		} else {
			done(false)
		}
	}, r.then(func() { p.commitImport(in.addr, writes) }))
}

// newEvaluator prepares a walk over some nodes and what they need, which reads no object again.
func (r *run) newEvaluator(nodes graph.Set) *planner {
	p := r.newPlanner(plan.RefreshOnly)
	p.skipRefresh = true
	p.selection = r.graph.Select(nil, nil)
	p.selection.Nodes = r.graph.AddNeeds(nodes)
	r.dropIdleProviders(p.selection.Nodes)
	p.values = r.newValues(values.Plan, p.selection.Nodes, true)
	return p
}

func (r *run) importTarget() (*instance, diag.List) {
	addr, err := addrs.ParseInstance(r.input.Address)
	if err != nil {
		return nil, diag.Errorf("Invalid address", "%s", err)
	}
	in := &instance{objectID: objectID{addr: addr}}
	in.node = r.owner(in.objectID)
	switch pending := r.isPending(addr); {
	case addr.Resource.Mode != addrs.Managed:
		return nil, diag.Errorf("Invalid address", "Only a managed resource can be imported, and %s is a data source.", addr)
	case r.input.ID == "":
		return nil, diag.Errorf("Invalid import id", "The id of the object must not be empty.")
	case r.input.Resolve && !pending:
		return nil, diag.Errorf("Nothing to resolve", "%s is not pending. \"flotilla state pending\" lists what is.", addr)
	case !r.input.Resolve && pending:
		return nil, pendingError(r.pending[addr.String()])
	case in.node == nil || !pending && in.node.Resource.Config == nil:
		return nil, diag.Errorf("Resource address does not exist in the configuration",
			"Before importing %s, write its block. For example:\n\nresource %q %q {\n  # (resource arguments)\n}", addr, addr.Resource.Type, addr.Resource.Name)
	case !pending && r.stack.current(addr) != nil:
		return nil, diag.Errorf("Resource already managed", "The state already has an object for %s. To import to this address, first remove that with \"flotilla state rm\".", addr)
	}
	return in, nil
}

// adopt imports an object, and leaves in writes what stores it.
func (p *planner) adopt(in *instance, writes *[]engine.Write, done func(ok bool)) {
	target, ok := p.target(in)
	if !ok {
		done(false)
		return
	}
	request := &step.Plan{Target: withOrder(target, in.node, in.node.Resource.CreateBeforeDestroy), Import: engine.Locator{ID: p.input.ID}, RefreshOnly: true}
	if p.input.Resolve && in.objects != nil && p.host.Batched(in.addr.Resource.Type) {
		config, diags := in.objects.Config(in.index)
		if !p.about(in, diags) {
			done(false)
			return
		}
		request.Config = config.Encoded
		request.Ignore = in.node.Resource.Ignore
		request.Made = true
	}
	p.call(in, engine.Call{Action: engine.ActionImport}, step.Request{Plan: request}, func(r seats.Reply) {
		if !r.OK() || r.Answer.Planned == nil || r.Answer.Planned.Refreshed == nil {
			done(false)
			return
		}
		o := r.Answer.Planned.Refreshed
		if o.Tainted = p.input.Resolve && len(provisioners(in.node, false)) > 0; o.Tainted {
			p.report(diag.Warningf("Provisioners have not run", "%s is stored as tainted, because its provisioners did not run. The next apply will replace it.", in.addr))
		}
		*writes = []engine.Write{o.Put()}
		// An object that is there already was being replaced by this one.
		if old, _ := tfstate.DecodeObject(p.stack.records[o.Key()]); old != nil {
			old.Deposed = p.deposedKey(in.addr)
			*writes = append(*writes, old.Put())
		}
		done(true)
	})
}

// resolveProvisioner takes the user's word that a provisioner ran. That makes the
// object whole if it was the only one to run on creation.
func (r *run) resolveProvisioner(addr addrs.Instance) {
	var writes []engine.Write
	if o := r.stack.current(addr); o != nil && o.Tainted {
		if len(provisioners(r.owner(objectID{addr: addr}), false)) > 1 {
			r.report(diag.Warningf("Provisioners may not have run", "%s stays tainted, because it has more than one provisioner. The next apply will replace it.", addr))
		} else {
			o.Tainted = false
			writes = append(writes, o.Put())
		}
	}
	r.commitImport(addr, writes)
}

func (r *run) commitImport(addr addrs.Instance, writes []engine.Write) {
	edit := engine.Edit{Writes: slices.Concat(writes, r.nextSerial())}
	if r.input.Resolve {
		edit.Resolves = []string{addr.String()}
	}
	commit := func() {
		r.host.Commit("import", edit, func() {
			r.summary.Applied, r.summary.Done.Import = true, 1
			r.finish(true)
		})
	}
	if !r.host.Run().Protected {
		commit()
		return
	}
	proposal := diag.Warningf("This changes the state", "It takes %s to be the object with the id %q.", addr, r.input.ID)
	r.host.Show("import", job.Message{Warnings: proposal}.Encode())
	r.host.Approve(true, func(approved bool) {
		if approved {
			commit()
		} else {
			r.fail(diag.Errorf("Import cancelled", "It was not approved, and nothing was changed."))
		}
	})
}
