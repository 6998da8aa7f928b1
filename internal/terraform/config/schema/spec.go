package schema

import (
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"
)

// DecoderSpec is the spec that decodes a body into a value of the block. Pass
// the body through [Block.Body] first.
func (b *Block) DecoderSpec() hcldec.Spec {
	if b == nil {
		return hcldec.ObjectSpec{}
	}
	b.specOnce.Do(func() {
		b.spec = make(hcldec.ObjectSpec, len(b.Attributes)+len(b.Blocks))
		for name, a := range b.Attributes {
			b.spec[name] = &hcldec.AttrSpec{Name: name, Type: a.specType(), Required: a.Required}
		}
		for name, n := range b.Blocks {
			b.spec[name] = n.decoderSpec(name)
		}
	})
	return b.spec
}

func (n *NestedBlock) decoderSpec(name string) hcldec.Spec {
	inner := n.Block.DecoderSpec()
	dynamic := n.ImpliedType() == cty.DynamicPseudoType
	switch {
	case n.Nesting == NestingList && dynamic:
		return &hcldec.BlockTupleSpec{TypeName: name, Nested: inner, MinItems: n.MinItems, MaxItems: n.MaxItems}
	case n.Nesting == NestingList:
		return &hcldec.BlockListSpec{TypeName: name, Nested: inner, MinItems: n.MinItems, MaxItems: n.MaxItems}
	case n.Nesting == NestingSet:
		return &hcldec.BlockSetSpec{TypeName: name, Nested: inner, MinItems: n.MinItems, MaxItems: n.MaxItems}
	case n.Nesting == NestingMap && dynamic:
		return &hcldec.BlockObjectSpec{TypeName: name, Nested: inner, LabelNames: []string{"key"}}
	case n.Nesting == NestingMap:
		return &hcldec.BlockMapSpec{TypeName: name, Nested: inner, LabelNames: []string{"key"}}
	}
	single := &hcldec.BlockSpec{TypeName: name, Nested: inner, Required: n.MinItems == 1}
	if n.Nesting == NestingGroup {
		return &hcldec.DefaultSpec{Primary: single, Default: &hcldec.LiteralSpec{Value: n.EmptyValue()}}
	}
	return single
}
