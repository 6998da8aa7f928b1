package schema

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"
)

// Body wraps a body, whose dynamic blocks are already expanded, to be read as OpenTofu
// reads those of a schema that the legacy SDK could have declared:
//
//   - An attribute holding a list or set of objects may be written as nested blocks, as
//     the ingress rules of an aws_security_group are.
//   - A sensitive for_each makes sensitive the arguments that a dynamic block sets, and
//     not the block as a whole. States record this, so any other marks are an update.
func (b *Block) Body(body hcl.Body) hcl.Body {
	_, expanded := body.(hcldec.MarkedBody)
	if b == nil || b.derive().modern || !b.derive().blockLike && !expanded {
		return body
	}
	return lenientBody{Body: body, block: b}
}

func (a *Attribute) modern() bool {
	ty := a.Type
	switch {
	case a.Nested != nil, ty.IsObjectType(), ty.IsTupleType():
		return true
	case !ty.IsCollectionType():
		return false
	}
	element := ty.ElementType()
	if element.IsCollectionType() {
		return !element.ElementType().IsPrimitiveType()
	}
	return ty.IsMapType() && element.IsObjectType()
}

func (a *Attribute) blockLike() bool {
	return a.Nested == nil && (a.Type.IsListType() || a.Type.IsSetType()) && a.Type.ElementType().IsObjectType()
}

// elementBlock is the schema of one block that stands for an element of a.
func (a *Attribute) elementBlock() *Block {
	a.elementOnce.Do(func() {
		a.element = &Block{Attributes: map[string]*Attribute{}}
		for name, ty := range a.Type.ElementType().AttributeTypes() {
			a.element.Attributes[name] = &Attribute{Type: ty, Optional: true}
		}
	})
	return a.element
}

// lenientBody hides from hcldec the marks that a dynamic block puts on its whole body.
type lenientBody struct {
	hcl.Body
	block *Block
	// inherited goes on every argument. See handedDown.
	inherited cty.ValueMarks
}

// Unknown passes on what a dynamic block tells hcldec.
func (b lenientBody) Unknown() bool {
	u, ok := b.Body.(hcldec.UnknownBody)
	return ok && u.Unknown()
}

// handedDown gives the marks for the arguments of nested blocks, which may use the
// iterator of a dynamic block around them. OpenTofu hands down none. All but Sensitive
// must be, or an ephemeral for_each would end in the state.
func (b lenientBody) handedDown() cty.ValueMarks {
	body, ok := b.Body.(hcldec.MarkedBody)
	if !ok || len(body.BodyValueMarks()) == 0 {
		return b.inherited
	}
	marks := cty.NewValueMarks(b.inherited, body.BodyValueMarks())
	delete(marks, Sensitive)
	return marks
}

// markedExpr adds marks to the value of an expression.
type markedExpr struct {
	hcl.Expression
	marks cty.ValueMarks
}

func (e markedExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := e.Expression.Value(ctx)
	return value.WithMarks(e.marks), diags
}

func (b lenientBody) Content(want *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(b.asWritten(want))
	return b.fold(content), diags
}

func (b lenientBody) PartialContent(want *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(b.asWritten(want))
	return b.fold(content), lenientBody{rest, b.block, b.inherited}, diags
}

// asWritten asks for blocks in place of each block-like attribute that the body
// does not set. It may have a dynamic block that expands to none. Attributes are
// tried first because JSON can be read either way.
func (b lenientBody) asWritten(want *hcl.BodySchema) *hcl.BodySchema {
	var probe hcl.BodySchema
	for _, w := range want.Attributes {
		if a := b.block.Attributes[w.Name]; a != nil && a.blockLike() {
			probe.Attributes = append(probe.Attributes, hcl.AttributeSchema{Name: w.Name})
		}
	}
	if len(probe.Attributes) == 0 {
		return want
	}
	found, _, _ := b.Body.PartialContent(&probe)
	out := &hcl.BodySchema{Blocks: slices.Clone(want.Blocks)}
	for _, w := range want.Attributes {
		a := b.block.Attributes[w.Name]
		if a != nil && a.blockLike() && found.Attributes[w.Name] == nil && (!w.Required || b.hasBlocks(w.Name)) {
			out.Blocks = append(out.Blocks, hcl.BlockHeaderSchema{Type: w.Name})
		} else {
			out.Attributes = append(out.Attributes, w)
		}
	}
	return out
}

func (b lenientBody) hasBlocks(name string) bool {
	found, _, _ := b.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: name}}})
	return len(found.Blocks) > 0
}

// fold turns blocks that stand for an attribute into that attribute.
func (b lenientBody) fold(content *hcl.BodyContent) *hcl.BodyContent {
	if content == nil {
		return nil
	}
	out := &hcl.BodyContent{Attributes: content.Attributes, MissingItemRange: content.MissingItemRange}
	if len(b.inherited) > 0 {
		for name, attr := range out.Attributes {
			marked := *attr
			marked.Expr = markedExpr{attr.Expr, b.inherited}
			out.Attributes[name] = &marked
		}
	}
	folded := map[string]*blocksExpr{}
	for _, block := range content.Blocks {
		if n := b.block.Blocks[block.Type]; n != nil {
			wrapped := *block
			wrapped.Body = lenientBody{block.Body, n.Block, b.handedDown()}
			out.Blocks = append(out.Blocks, &wrapped)
			continue
		}
		a := b.block.Attributes[block.Type]
		if a == nil {
			out.Blocks = append(out.Blocks, block)
			continue
		}
		expr := folded[block.Type]
		if expr == nil {
			if out.Attributes == nil { // The body of a dynamic block with an unknown for_each may have none.
				out.Attributes = hcl.Attributes{}
			}
			expr = &blocksExpr{attribute: a, inherited: b.handedDown()}
			folded[block.Type] = expr
			out.Attributes[block.Type] = &hcl.Attribute{Name: block.Type, Expr: expr, Range: block.DefRange, NameRange: block.TypeRange}
		}
		expr.blocks = append(expr.blocks, block)
	}
	return out
}

// blocksExpr evaluates one or more blocks to the list of their values.
type blocksExpr struct {
	attribute *Attribute
	blocks    hcl.Blocks
	inherited cty.ValueMarks
}

func (e *blocksExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	element := e.attribute.elementBlock()
	var diags hcl.Diagnostics
	values := make([]cty.Value, len(e.blocks))
	for i, block := range e.blocks {
		body := lenientBody{block.Body, element, e.inherited}
		if body.Unknown() {
			return cty.UnknownVal(e.attribute.Type), diags
		}
		value, more := hcldec.Decode(body, element.DecoderSpec(), ctx)
		values[i] = value
		diags = append(diags, more...)
	}
	if diags.HasErrors() {
		return cty.UnknownVal(e.attribute.Type), diags
	}
	return cty.TupleVal(values), diags
}

func (e *blocksExpr) Variables() []hcl.Traversal {
	element := e.attribute.elementBlock()
	var all []hcl.Traversal
	for _, block := range e.blocks {
		all = append(all, hcldec.Variables(element.Body(block.Body), element.DecoderSpec())...)
	}
	return all
}

func (e *blocksExpr) Range() hcl.Range      { return e.blocks[0].DefRange }
func (e *blocksExpr) StartRange() hcl.Range { return e.blocks[0].DefRange }
