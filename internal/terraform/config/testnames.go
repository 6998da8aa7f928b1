package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Names holds the objects that the expressions of a test file can refer to and a module's
// cannot, such as "run". Its "var" adds to the module's variables.
type Names map[string]cty.Value

// Bind gives an expression that brings the names along, and refers only to the rest.
func (n Names) Bind(expr hcl.Expression) hcl.Expression { return boundExpr{expr, n} }

func (n Names) covers(t hcl.Traversal) bool {
	object, ok := n[t.RootName()]
	if !ok || t.RootName() != "var" {
		return ok
	}
	if len(t) < 2 {
		return false
	}
	attr, ok := t[1].(hcl.TraverseAttr)
	return ok && object.Type().HasAttribute(attr.Name)
}

// Within gives a context that has the names as well.
func (n Names) Within(ctx *hcl.EvalContext) *hcl.EvalContext {
	inner := ctx.NewChild()
	inner.Variables = maps.Clone(n)
	if declared, diags := (hcl.Traversal{hcl.TraverseRoot{Name: "var"}}).TraverseAbs(inner.Parent()); !diags.HasErrors() {
		all := declared.AsValueMap()
		maps.Copy(all, n["var"].AsValueMap())
		inner.Variables["var"] = cty.ObjectVal(all)
	}
	return inner
}

type boundExpr struct {
	hcl.Expression
	names Names
}

func (e boundExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	return e.Expression.Value(e.names.Within(ctx))
}

func (e boundExpr) Variables() []hcl.Traversal {
	return slices.DeleteFunc(e.Expression.Variables(), e.names.covers)
}

// UnwrapExpression lets HCL read a keyword, such as a dynamic block's iterator.
func (e boundExpr) UnwrapExpression() hcl.Expression { return e.Expression }

// boundBody binds every expression of a body, and of the blocks in it.
type boundBody struct {
	hcl.Body
	names Names
}

func (b boundBody) Content(s *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(s)
	return b.bindContent(content), diags
}

func (b boundBody) PartialContent(s *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(s)
	return b.bindContent(content), boundBody{rest, b.names}, diags
}

func (b boundBody) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	attrs, diags := b.Body.JustAttributes()
	return b.bindAttributes(attrs), diags
}

func (b boundBody) bindContent(content *hcl.BodyContent) *hcl.BodyContent {
	bound := &hcl.BodyContent{Attributes: b.bindAttributes(content.Attributes), MissingItemRange: content.MissingItemRange}
	for _, block := range content.Blocks {
		block = new(*block)
		block.Body = boundBody{block.Body, b.names}
		bound.Blocks = append(bound.Blocks, block)
	}
	return bound
}

func (b boundBody) bindAttributes(attrs hcl.Attributes) hcl.Attributes {
	bound := make(hcl.Attributes, len(attrs))
	for name, attr := range attrs {
		bound[name] = new(*attr)
		bound[name].Expr = b.names.Bind(attr.Expr)
	}
	return bound
}

// WithValue adds a value that has been worked out already.
func (in Inputs) WithValue(name string, value cty.Value) (Inputs, error) {
	encoded, err := schema.Encode(value, cty.DynamicPseudoType)
	if err != nil {
		return in, err
	}
	text, err := wire.Marshal(encoded)
	return append(slices.Clip(in), Input{FromValue, name, text}), err
}

func (input Input) value() (cty.Value, diag.List) {
	var encoded schema.Value
	if err := wire.Unmarshal(input.Text, &encoded); err != nil {
		return cty.DynamicVal, diag.FromError(err)
	}
	value, err := encoded.Decode(cty.DynamicPseudoType)
	return value, diag.FromError(err)
}

// Given gives the values that the inputs assign, as they are written, whether or not
// the module declares their variables.
func (in Inputs) Given(root *Module) (map[string]cty.Value, diag.List) {
	all, diags := in.winners()
	values := make(map[string]cty.Value, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		v := root.Variables[name]
		if v == nil {
			v = &Variable{Name: name, literal: true}
		}
		value, more := all[name].evaluate(v)
		values[name] = value
		diags = append(diags, more...)
	}
	return values, diags
}
