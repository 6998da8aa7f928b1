package values

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// Give sets the instances of a resource in a module instance outright, in place of Expand.
// One whose value is zero has that of its stored object.
func (v *Values) Give(n *graph.Node, in *Instance, instances map[addrs.Key]schema.Value) {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(instances)), func(key addrs.Key) bool {
		return key.Kind() == addrs.IntKeyKind && key.Int() >= MaxResourceInstances
	})
	objects := &Objects{Expansion: eval.Listed(n.Repeat.Kind, keys), Module: in, node: n}
	for i := range objects.Len {
		objects.Give(i, instances[objects.Key(i)])
	}
	state := &v.nodes[n.ID]
	if state.objects == nil {
		state.objects = make([]*Objects, len(v.Instances(n.Module)))
	}
	state.objects[in.index] = objects
}

// Give is like Set, but keeps the value even if nothing in the configuration uses it.
func (o *Objects) Give(i int, value schema.Value) { o.cell(i).encoded = value }

// Drawn holds, by address, the values that an apply took from the clock or from chance. A test's
// assertions must see the very ones that its resources were given.
type Drawn = map[string]schema.Value

// NoteDrawn adds those of a node that has just been evaluated, unless they are ephemeral.
func (v *Values) NoteDrawn(n *graph.Node, drawn Drawn) {
	if n.Expr == nil || !n.Expr.Impure {
		return
	}
	for i, in := range v.Instances(n.Module) {
		value := v.at(n, i)
		if encoded, err := schema.Encode(value, cty.DynamicPseudoType); err == nil && !value.HasMarkDeep(funcs.Ephemeral) {
			drawn[n.In(in.Addr)] = encoded
		}
	}
}

// UseDrawn puts those of a node in the place of what it has just been evaluated to.
func (v *Values) UseDrawn(n *graph.Node, drawn Drawn) {
	if n.Expr == nil || !n.Expr.Impure {
		return
	}
	var all []cty.Value
	for i, in := range v.Instances(n.Module) {
		encoded, found := drawn[n.In(in.Addr)]
		value, err := encoded.Decode(cty.DynamicPseudoType)
		if !found || err != nil {
			value = v.at(n, i)
		}
		all = append(all, value)
	}
	v.nodes[n.ID].values = all
}
