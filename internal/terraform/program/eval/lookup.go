package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// lookup is a call of that function. Any call costs time in proportion to its arguments,
// so this one is given only the element that it asks for.
type lookup struct {
	*hclsyntax.FunctionCallExpr
}

func (l lookup) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection := evaluate(l.Args[0], ctx)
	key := evaluate(l.Args[1], ctx)
	if !collection.diags.HasErrors() && !key.diags.HasErrors() {
		collection.value = narrowed(collection.value, key.value)
	}
	call := *l.FunctionCallExpr
	call.Args = slices.Concat([]hclsyntax.Expression{collection, key}, l.Args[2:])
	return call.Value(ctx)
}

// narrowed is a map or object without the elements of other keys. It is anything else as it is.
func narrowed(whole, key cty.Value) cty.Value {
	collection, marks := whole.Unmark()
	key, _ = key.Unmark()
	key, err := convert.Convert(key, cty.String)
	if err != nil || key.IsNull() || collection.IsNull() || !collection.IsKnown() {
		return whole
	}
	switch ty := collection.Type(); {
	case ty.IsObjectType() && key.IsKnown() && ty.HasAttribute(key.AsString()):
		collection = cty.ObjectVal(map[string]cty.Value{key.AsString(): collection.GetAttr(key.AsString())})
	case ty.IsObjectType():
		collection = cty.EmptyObjectVal
	case ty.IsMapType() && key.IsKnown() && collection.HasIndex(key).True():
		collection = cty.MapVal(map[string]cty.Value{key.AsString(): collection.Index(key)})
	case ty.IsMapType():
		collection = cty.MapValEmpty(ty.ElementType())
	}
	return collection.WithMarks(marks)
}

// evaluated is an argument whose value is at hand.
type evaluated struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) *evaluated {
	value, diags := expr.Value(ctx)
	return &evaluated{expr, value, diags}
}

func (e *evaluated) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return e.value, e.diags }
