package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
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

// fires looks for an update or a replacement. A plain create is neither.
func (p *planner) fires(n *graph.Node, module addrs.ModuleInstance, ref addrs.Reference) (bool, diag.List) {
	addr := addrs.Instance{Module: module, Resource: ref.Resource, Key: ref.Key}
	whole := ref.Key == addrs.NoKey && len(ref.Remaining) == 0
	x := p.expansions[addr.Abs()]
	if _, declared := x.Index(ref.Key); !declared && (!whole || x.Len == 0) && !p.changing[n][module] && !x.Unknown {
		return false, diag.Errorf("Invalid replace_triggered_by reference", "No change was found for %s, because there is no such instance.", addr)
	}
	if whole {
		return p.replaced[addr.Abs()], nil
	}
	c := p.changes[addr]
	if c == nil || len(ref.Remaining) == 0 {
		return c != nil, nil
	}
	var sides [2]cty.Value
	for i, encoded := range []schema.Value{c.Before, c.After} {
		value, err := encoded.DecodeUnmarked(n.Resource.Schema.Block.ImpliedType())
		if err != nil {
			return false, diag.FromError(err)
		}
		var ok bool
		if sides[i], ok = eval.Path(ref.Remaining).Get(value); !ok {
			sides[i] = cty.NullVal(cty.DynamicPseudoType)
		}
	}
	return !sides[0].RawEquals(sides[1]), nil
}
