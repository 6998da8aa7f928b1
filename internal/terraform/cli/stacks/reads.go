package stacks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
)

// mostInstances bounds the instances of a block that are told apart before planning.
const mostInstances = 10_000

// Reads is what a configuration takes from outside its own state, going by its source.
type Reads struct {
	// States holds the configuration of each terraform_remote_state.
	States []cty.Value
	// Unsure says that there may be others, whose configuration only a plan can tell.
	Unsure bool
	// Looks says that it has some other way to see what the world is like before it makes anything.
	Looks bool
}

// ReadsOf takes a tree that config.Collect has returned.
func ReadsOf(root *config.Config) (r Reads) {
	r.add(root, true)
	return r
}

// add is told whether the module is sure to have an instance.
func (r *Reads) add(c *config.Config, sure bool) {
	r.Looks = r.Looks || len(c.Module.Imports) > 0
	for _, addr := range slices.SortedFunc(maps.Keys(c.Module.Resources), addrs.Resource.Compare) {
		switch {
		case addr.Mode == addrs.Managed:
		case addr.Type != remotestate.Type:
			r.Looks = true
		case !sure || !r.addState(c, c.Module.Resources[addr]):
			r.Unsure = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Children)) {
		child := c.Children[name]
		if all, known := instances(c, child.Call.Repetition); len(all) > 0 || !known {
			r.add(child, sure && known)
		}
	}
}

var stateSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "backend", Required: true}, {Name: "config"}, {Name: "workspace"}}}

// addState reports whether all the block's instances can be told.
func (r *Reads) addState(c *config.Config, block *config.Resource) bool {
	content, _, diags := block.Config.PartialContent(stateSchema)
	all, known := instances(c, block.Repetition)
	if diags.HasErrors() || !known {
		return false
	}
	for _, instance := range all {
		none := cty.NullVal(cty.DynamicPseudoType)
		arguments := map[string]cty.Value{"config": none, "defaults": none, "workspace": cty.NullVal(cty.String)}
		for name, attribute := range content.Attributes {
			value, known := evaluate(c, attribute.Expr, instance)
			var err error
			if known && name != "config" {
				value, err = convert.Convert(value, cty.String)
			}
			if !known || err != nil {
				return false
			}
			arguments[name] = value
		}
		r.States = append(r.States, cty.ObjectVal(arguments))
	}
	return true
}

// instances gives the values of count or each, if they are known before planning.
func instances(c *config.Config, r config.Repetition) (all []map[string]cty.Value, known bool) {
	expr := cmp.Or(r.Count, r.ForEach, r.Enabled)
	if expr == nil {
		return []map[string]cty.Value{nil}, true
	}
	value, known := evaluate(c, expr, nil)
	var count int
	switch {
	case !known || value.IsNull():
		return nil, false
	case r.ForEach != nil && value.CanIterateElements():
		for key, element := range value.Elements() {
			all = append(all, map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": key, "value": element})})
		}
	case r.Count != nil && gocty.FromCtyValue(value, &count) == nil && count <= mostInstances:
		for i := range count {
			all = append(all, map[string]cty.Value{"count": cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})})
		}
	case r.Enabled != nil && value.Type() == cty.Bool:
		if value.True() {
			all = append(all, nil)
		}
	default:
		return nil, false
	}
	return all, true
}

// evaluate gives an expression's value without marks, if it is known before planning.
func evaluate(c *config.Config, expr hcl.Expression, instance map[string]cty.Value) (value cty.Value, known bool) {
	value, diags := c.Evaluate(inInstance{expr, instance})
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, _ = value.UnmarkDeep()
	return value, value.IsWhollyKnown()
}

// inInstance is an expression that brings its own count or each.
type inInstance struct {
	hcl.Expression
	values map[string]cty.Value
}

func (e inInstance) Variables() []hcl.Traversal {
	return slices.DeleteFunc(e.Expression.Variables(), func(t hcl.Traversal) bool {
		_, own := e.values[t.RootName()]
		return own
	})
}

func (e inInstance) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	ctx = ctx.NewChild()
	ctx.Variables = e.values
	return e.Expression.Value(ctx)
}
