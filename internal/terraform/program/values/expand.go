package values

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// The most instances that a configuration may have in all.
const (
	MaxModuleInstances   = 250_000
	MaxResourceInstances = 1_000_000
)

// expand evaluates a repetition in one module instance, and counts its instances
// against a limit before anything is allocated for them.
func (v *Values) expand(n *graph.Node, in *Instance, total *int, limit int) (*eval.Expansion, diag.List) {
	x, diags := in.Scope().Expand(n.Repeat)
	switch {
	case diags.HasErrors():
	case v.Phase == Validate:
		x = &eval.Expansion{Len: 1}
	case x.Unknown && !v.Lenient:
		diags = append(diags, n.Repeat.Unknown()...)
	case x.Len > limit-*total:
		what, at := "resource", n.Range
		if n.Kind == graph.Expand {
			what = "module"
		}
		if n.Repeat.Expr != nil {
			at = n.Repeat.Expr.Range()
		}
		diags = eval.ErrorAt(at, "Too many instances", "With the %d asked for here, the configuration would have more than %d %s instances, which is the limit.", x.Len, limit, what)
	default:
		*total += x.Len
	}
	return x, diags
}

func (v *Values) expandModule(m *graph.Module) (diags diag.List) {
	parents := v.Instances(m.Parent)
	calls, total := make([]call, len(parents)), 0
	for i, parent := range parents {
		x, more := v.expand(m.Expand, parent, &v.moduleInstances, MaxModuleInstances)
		if diags = append(diags, more...); more.HasErrors() {
			return diags
		}
		calls[i] = call{x, total}
		total += x.Len
	}
	instances := make([]*Instance, 0, total)
	for i, parent := range parents {
		for position := range calls[i].Len {
			instances = append(instances, &Instance{
				Addr: parent.Addr.Child(m.Expand.Name, calls[i].Key(position)),
				all:  v, module: m, parent: parent, index: len(instances), position: position,
			})
		}
	}
	v.modules[m.ID].calls, v.modules[m.ID].instances = calls, instances
	return diags
}

func (v *Values) closeModule(m *graph.Module) {
	if !m.Close.Valued || v.Phase == Validate {
		return
	}
	for _, c := range v.modules[m.ID].calls {
		if len(m.Outputs) == 0 && !c.Unknown {
			// OpenTofu knows the instances of a repeated module only by their outputs.
			c.Expansion = eval.Listed(c.Kind, nil)
		}
		whole := c.Collect(func(i int) cty.Value {
			outputs := make(map[string]cty.Value, len(m.Outputs))
			for name, n := range m.Outputs {
				outputs[name] = v.at(n, c.first+i)
			}
			return cty.ObjectVal(outputs)
		})
		v.nodes[m.Close.ID].values = append(v.nodes[m.Close.ID].values, whole)
	}
}

// ExpandIn works out the instances of a declared resource in one instance of its module,
// unless that is done. Where want is false a failure is no error, and leaves them unknown.
func (v *Values) ExpandIn(n *graph.Node, in *Instance, want func(*Instance) bool) (*Objects, diag.List) {
	state := &v.nodes[n.ID]
	if state.objects != nil && state.objects[in.index] != nil {
		return state.objects[in.index], nil
	}
	x, diags := v.expand(n, in, &v.objectInstances, MaxResourceInstances)
	if diags.HasErrors() {
		if want(in) {
			return nil, diags
		}
		x, diags = &eval.Expansion{Kind: n.Repeat.Kind, Unknown: true}, nil
	}
	objects := &Objects{Expansion: x, Module: in, node: n}
	if v.Phase != Validate {
		if state.objects == nil {
			state.objects = make([]*Objects, len(v.Instances(n.Module)))
		}
		state.objects[in.index] = objects
	}
	return objects, diags
}

// Recall gives a resource of the root module the instances that are stored, in place of Expand.
func (v *Values) Recall(n *graph.Node, keys []addrs.Key) {
	keys = slices.DeleteFunc(keys, func(key addrs.Key) bool { return key.Kind() == addrs.IntKeyKind && key.Int() >= MaxResourceInstances })
	v.nodes[n.ID].objects = []*Objects{{Expansion: eval.Listed(n.Repeat.Kind, keys), Module: v.First(n.Module), node: n}}
}

// Expand is ExpandIn for each instance of the module.
func (v *Values) Expand(n *graph.Node, want func(*Instance) bool) (all []*Objects, diags diag.List) {
	for _, in := range v.Instances(n.Module) {
		objects, more := v.ExpandIn(n, in, want)
		if diags = append(diags, more...); objects == nil {
			return nil, diags
		}
		all = append(all, objects)
	}
	if n.Checked() && v.Phase == Plan {
		c := v.checked(n)
		for _, objects := range all {
			for i := range objects.Len {
				c.object(objects.Address(i).String())
			}
		}
	}
	return all, diags
}
