package outside

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Body makes a body tell the door which of its arguments is being evaluated. HCL takes
// them in no fixed order, so calls of uuid can be counted only within one.
func (d *Door) Body(b hcl.Body) hcl.Body { return body{Body: b, door: d} }

type body struct {
	hcl.Body
	door *Door
}

func (b body) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(schema)
	return b.wrap(content), diags
}

func (b body) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(schema)
	return b.wrap(content), b.door.Body(rest), diags
}

func (b body) wrap(content *hcl.BodyContent) *hcl.BodyContent {
	if content == nil {
		return nil
	}
	wrapped := &hcl.BodyContent{Attributes: hcl.Attributes{}, MissingItemRange: content.MissingItemRange}
	for name, original := range content.Attributes {
		attribute := *original
		attribute.Expr = argument{Expression: original.Expr, door: b.door}
		wrapped.Attributes[name] = &attribute
	}
	for _, original := range content.Blocks {
		block := *original
		block.Body = b.door.Body(original.Body)
		wrapped.Blocks = append(wrapped.Blocks, &block)
	}
	return wrapped
}

type argument struct {
	hcl.Expression
	door *Door
}

func (a argument) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	a.door.argument = a.Range()
	return a.Expression.Value(ctx)
}

// UnwrapExpression lets HCL read the argument as a name, as a dynamic block's iterator is.
func (a argument) UnwrapExpression() hcl.Expression { return a.Expression }
