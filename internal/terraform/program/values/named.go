package values

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// Evaluate works out, for all instances of its module, a node that is neither a
// provider nor a resource.
func (v *Values) Evaluate(n *graph.Node) diag.List {
	switch n.Kind {
	case graph.Variable:
		return v.variable(n)
	case graph.Local:
		return v.store(n, v.uniform(n.Module, n.Expr), func(in *Instance) (cty.Value, diag.List) { return in.Scope().Value(n.Expr) })
	case graph.Output:
		return v.output(n)
	case graph.Expand:
		return v.expandModule(n.Module)
	case graph.Close:
		v.closeModule(n.Module)
	case graph.Check:
		return v.judgeAll(n, CheckFailed)
	}
	return nil
}

// store computes a node's value in each module instance, or in only the first.
func (v *Values) store(n *graph.Node, once bool, compute func(*Instance) (cty.Value, diag.List)) (diags diag.List) {
	instances := v.Instances(n.Module)
	if once {
		instances = instances[:min(1, len(instances))]
	}
	values := make([]cty.Value, len(instances))
	for i, in := range instances {
		var more diag.List
		values[i], more = compute(in)
		if diags = append(diags, more...); more.HasErrors() {
			return diags
		}
	}
	v.nodes[n.ID].values = values
	return diags
}

// steady reports whether evaluating again in the same scope gives the same value.
func (v *Values) steady(u *eval.Uses) bool { return !u.Repeats && (!u.Impure || v.Phase != Apply) }

// uniform reports whether an expression has one value in all instances of a module.
func (v *Values) uniform(m *graph.Module, e *eval.Expr) bool {
	if !v.steady(&e.Uses) {
		return false
	}
	return len(v.Instances(m)) == 1 || !slices.ContainsFunc(e.List, func(use eval.Use) bool {
		switch use.Kind {
		case addrs.RefVar:
			return len(v.nodes[m.Variables[use.Name].ID].values) != 1
		case addrs.RefLocal:
			return len(v.nodes[m.Locals[use.Name].ID].values) != 1
		}
		return use.Kind != addrs.RefPath && use.Kind != addrs.RefTerraform
	})
}

func (v *Values) variable(n *graph.Node) diag.List {
	once := n.Expr == nil || v.uniform(n.Module.Parent, n.Expr)
	var memo *eval.Memo
	diags := v.store(n, once, func(in *Instance) (cty.Value, diag.List) {
		if in.position == 0 {
			memo = &eval.Memo{}
		}
		value, diags := in.argument(n, memo)
		return marked(n, value), diags
	})
	if diags.HasErrors() {
		return diags
	}
	v.validating = n
	defer func() { v.validating = nil }()
	return append(diags, v.judgeAll(n, VariableFailed)...)
}

func (in *Instance) argument(n *graph.Node, memo *eval.Memo) (cty.Value, diag.List) {
	switch {
	case in.parent == nil && in.all.Phase == Validate:
		return cty.UnknownVal(n.Variable.Type.WithoutOptionalAttributesDeep()), nil
	case in.parent == nil:
		return in.all.Variables[n.Name], nil
	case n.Expr == nil:
		return n.Variable.Prepare(cty.NilVal, n.Range)
	}
	scope := in.callScope()
	scope.Memo = memo
	given, diags := scope.Value(n.Expr)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if !n.Variable.Ephemeral && given.HasMarkDeep(funcs.Ephemeral) {
		return cty.DynamicVal, eval.ErrorAt(n.Expr.Range(), "Variable does not allow ephemeral value",
			"The value for %q is ephemeral, but the variable is not declared with ephemeral = true.", n.Name)
	}
	value, more := n.Variable.Prepare(given, n.Expr.Range())
	return value, append(diags, more...)
}

func marked(n *graph.Node, value cty.Value) cty.Value {
	if n.Variable.Sensitive {
		value = value.Mark(schema.Sensitive)
	}
	if n.Variable.Ephemeral {
		value = value.Mark(funcs.Ephemeral)
	}
	return value
}

func (v *Values) output(n *graph.Node) diag.List {
	diags := v.judgeAll(n, OutputFailed)
	if diags.HasErrors() {
		return diags
	}
	return append(diags, v.store(n, v.uniform(n.Module, n.Expr), func(in *Instance) (cty.Value, diag.List) { return in.output(n) })...)
}

func (in *Instance) output(n *graph.Node) (cty.Value, diag.List) {
	if len(in.all.Known) > 0 {
		if known, ok := in.all.Known[n.In(in.Addr)]; ok {
			value, err := known.Decode(cty.DynamicPseudoType)
			return value, diag.FromError(err)
		}
	}
	value, diags := in.Scope().Value(n.Expr)
	if !diags.HasErrors() {
		var more diag.List
		value, more = n.Output.Convert(value)
		diags = append(diags, more...)
	}
	switch marks := !diags.HasErrors() && value.ContainsMarked(); {
	case marks && (!n.Output.Ephemeral || in.parent == nil) && value.HasMarkDeep(funcs.Ephemeral):
		return value, eval.ErrorAt(n.Range, "Output does not allow ephemeral value",
			"The value is ephemeral. Only an output of a child module, declared with ephemeral = true, may have such a value.")
	case marks && in.parent == nil && !n.Output.Sensitive:
		return value, eval.ErrorAt(n.Range, "Output refers to sensitive values",
			"To reduce the risk of accidentally exporting sensitive data that was intended to be only internal, "+
				"any root module output containing sensitive data must be explicitly marked as sensitive.\n\n"+
				"If you do intend to export this data, add the following argument to the output:\n    sensitive = true")
	}
	if n.Output.Sensitive {
		value = value.Mark(schema.Sensitive)
	}
	if n.Output.Ephemeral {
		value = value.Mark(funcs.Ephemeral)
	}
	return value, diags
}
