package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Body is an analysed block body.
type Body struct {
	Uses
	Schema *schema.Block
	// Range is that of the block's header.
	Range hcl.Range

	body    hcl.Body
	dynamic bool
}

var dynamicSchema = &hcl.BodySchema{
	Attributes: []hcl.AttributeSchema{{Name: "for_each"}, {Name: "iterator"}, {Name: "labels"}},
	Blocks:     []hcl.BlockHeaderSchema{{Type: "content"}},
}

// Analyser analyses bodies, and remembers what it has derived from their schemas.
// The zero value is ready for use.
type Analyser struct {
	shapes map[*schema.Block]*shape
}

// shape is all that a body may hold, with nothing required.
type shape struct {
	content hcl.BodySchema
	nested  map[string]*schema.Block
}

// Body analyses a body, and may rewrite its expressions into equivalent ones. What
// does not fit the schema is reported on evaluation.
func (a *Analyser) Body(body hcl.Body, block *schema.Block, header hcl.Range) (*Body, diag.List) {
	if block == nil {
		block = &schema.Block{}
	}
	b := &Body{Schema: block, Range: header, body: body}
	diags := a.walk(b, body, block, nil)
	b.merge()
	return b, diags
}

func (a *Analyser) walk(b *Body, body hcl.Body, block *schema.Block, iterators []string) (diags diag.List) {
	s := a.shape(block)
	content, _, _ := body.PartialContent(&s.content)
	for _, attr := range inOrder(content.Attributes) {
		diags = append(diags, b.addExpr(attr.Expr, iterators)...)
		if native, ok := body.(*hclsyntax.Body); ok {
			native.Attributes[attr.Name].Expr = hoist(native.Attributes[attr.Name].Expr, iterators)
		}
	}
	for _, nested := range content.Blocks {
		if nested.Type != "dynamic" {
			diags = append(diags, a.walk(b, nested.Body, s.nested[nested.Type], iterators)...)
			continue
		}
		b.dynamic = true
		if inner := s.nested[nested.Labels[0]]; inner != nil {
			diags = append(diags, a.walkDynamic(b, nested, inner, iterators)...)
		}
	}
	return diags
}

func (a *Analyser) walkDynamic(b *Body, dynamic *hcl.Block, block *schema.Block, outer []string) (diags diag.List) {
	content, _, _ := dynamic.Body.PartialContent(dynamicSchema)
	name := dynamic.Labels[0]
	if attr := content.Attributes["iterator"]; attr != nil {
		name = hcl.ExprAsKeyword(attr.Expr)
	}
	inner := append(slices.Clip(outer), name)
	if attr := content.Attributes["for_each"]; attr != nil {
		diags = b.addExpr(attr.Expr, outer)
	}
	if attr := content.Attributes["labels"]; attr != nil {
		diags = append(diags, b.addExpr(attr.Expr, inner)...)
	}
	for _, c := range content.Blocks {
		diags = append(diags, a.walk(b, c.Body, block, inner)...)
	}
	return diags
}

func (a *Analyser) shape(block *schema.Block) *shape {
	if s := a.shapes[block]; s != nil {
		return s
	}
	s := &shape{nested: map[string]*schema.Block{}}
	header := func(name string, inner *schema.Block, labels ...string) {
		s.nested[name] = inner
		s.content.Blocks = append(s.content.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: labels})
	}
	header("dynamic", nil, "type")
	for name, attr := range block.Attributes {
		s.content.Attributes = append(s.content.Attributes, hcl.AttributeSchema{Name: name})
		if inner := asBlock(attr); inner != nil {
			header(name, inner)
		}
	}
	for name, nested := range block.Blocks {
		if nested.Nesting == schema.NestingMap {
			header(name, nested.Block, "key")
		} else {
			header(name, nested.Block)
		}
	}
	if a.shapes == nil {
		a.shapes = map[*schema.Block]*shape{}
	}
	a.shapes[block] = s
	return s
}

// asBlock gives the schema of the blocks that may stand for an attribute, or nil.
func asBlock(attr *schema.Attribute) *schema.Block {
	ty := attr.Type
	if attr.Nested != nil || !ty.IsListType() && !ty.IsSetType() || !ty.ElementType().IsObjectType() {
		return nil
	}
	block := &schema.Block{Attributes: map[string]*schema.Attribute{}}
	for name, inner := range ty.ElementType().AttributeTypes() {
		block.Attributes[name] = &schema.Attribute{Type: inner}
	}
	return block
}

func inOrder(attrs hcl.Attributes) []*hcl.Attribute {
	list := make([]*hcl.Attribute, 0, len(attrs))
	for _, attr := range attrs {
		list = append(list, attr)
	}
	slices.SortFunc(list, func(a, b *hcl.Attribute) int { return a.Range.Start.Byte - b.Range.Start.Byte })
	return list
}

// Locate finds where the part of the value at a path was written. It gives the
// nearest enclosing block if that part was left out or generated.
func (b *Body) Locate(path schema.Path) hcl.Range {
	var a Analyser
	body, block, at := b.body, b.Schema, b.Range
	for len(path) > 0 && block != nil {
		name := path[0].Name
		s := a.shape(block)
		content, _, _ := body.PartialContent(&s.content)
		if attr := content.Attributes[name]; attr != nil {
			return attr.Expr.Range()
		}
		var found *hcl.Block
		if found, path = pick(content.Blocks.OfType(name), path[1:]); found == nil {
			break
		}
		body, block, at = found.Body, s.nested[name], found.DefRange
	}
	return at
}

// pick chooses among blocks of one type by the step that follows their name.
func pick(blocks hcl.Blocks, path schema.Path) (*hcl.Block, schema.Path) {
	if len(blocks) == 0 {
		return nil, nil
	}
	if len(path) == 0 || path[0].Kind == schema.StepAttribute {
		return blocks[0], path
	}
	for i, block := range blocks {
		if path[0].Kind == schema.StepIndex && int64(i) == path[0].Index || slices.Equal(block.Labels, []string{path[0].Name}) {
			return block, path[1:]
		}
	}
	return nil, nil
}

// Empty reports whether nothing is written in the body.
func (b *Body) Empty() bool {
	_, diags := b.body.Content(&hcl.BodySchema{})
	return len(diags) == 0
}
