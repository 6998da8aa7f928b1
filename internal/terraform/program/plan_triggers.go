package program

import (
	"errors"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// triggered reports whether replace_triggered_by asks for an instance's replacement.
func (p *planner) triggered(in *instance) (replace, ok bool) {
	r := in.node.Resource
	for _, trigger := range r.Config.ReplaceTriggeredBy {
		ref, diags := trigger.Reference(in.objects.Scope(in.index).Context(r.TriggerKeys))
		if !p.about(in, diag.FromHCL(diags)) {
			return false, false
		}
		fires, problems := p.fires(in.node.Module.Resources[ref.Resource], in.addr.Module, ref)
		if !p.about(in, problems.At(trigger.Expr.Range())) {
			return false, false
		}
		if fires {
			return true, true
		}
	}
	return false, true
}

// fires looks for an update or a replacement. A plain create or delete is neither.
func (p *planner) fires(n *graph.Node, module addrs.ModuleInstance, ref addrs.Reference) (bool, diag.List) {
	addr := addrs.Instance{Module: module, Resource: ref.Resource, Key: ref.Key}
	whole := ref.Key == addrs.NoKey && len(ref.Remaining) == 0
	if !n.Managed() && p.changes[addr] == nil && (!whole || !p.changing[n][module]) {
		return false, diag.Errorf("Invalid replace_triggered_by reference", "No change was found for %s, because a data source has none. "+
			"Give its value to the input of a terraform_data, and name that.", addr)
	}
	if !p.plansFor(n, addr, whole) {
		return false, diag.Errorf("Invalid replace_triggered_by reference", "No change was found for %s, because the plan has no such instance. "+
			"Name one that count or for_each gives, by its key, and that -target or -exclude does not leave out.", addr)
	}
	if whole {
		return p.replaced[addr.Abs()], nil
	}
	c := p.changes[addr]
	switch {
	case c == nil || c.Action != plan.Update && !c.Action.Replaces():
		return false, nil
	case len(ref.Remaining) == 0:
		return true, nil
	}
	ty := n.Resource.Schema.Block.ImpliedType()
	before, errBefore := c.Before.DecodeUnmarked(ty)
	after, errAfter := c.After.DecodeUnmarked(ty)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return false, diag.FromError(err)
	}
	return differsAt(eval.Path(ref.Remaining).Cty(), before, after), nil
}

// plansFor reports whether the plan covers an instance, if only to delete it or to leave it
// as it is. With whole, any instance of its resource will do.
func (p *planner) plansFor(n *graph.Node, addr addrs.Instance, whole bool) bool {
	x := p.expansions[addr.Abs()]
	switch {
	case x.Unknown:
		return true
	case whole:
		return x.Len > 0 && p.selection.HasAny(n, addr.Module) || p.changing[n][addr.Module]
	}
	_, declared := x.Index(addr.Key)
	return declared && p.selection.Has(n, addr) || p.changes[addr] != nil
}

// differsAt compares the parts of two values at a path, which must be spelled as their
// types are. As under OpenTofu, a map's key after a period, or an object's attribute in
// brackets, is in neither value, and so never differs.
func differsAt(path cty.Path, before, after cty.Value) bool {
	was, errBefore := path.Apply(before)
	now, errAfter := path.Apply(after)
	if errBefore != nil || errAfter != nil {
		return errBefore == nil || errAfter == nil
	}
	return !was.RawEquals(now)
}
