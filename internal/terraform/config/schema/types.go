package schema

import "github.com/zclconf/go-cty/cty"

// derived is what is asked of a block for every resource, and so worked out once.
type derived struct {
	implied   cty.Type
	sensitive bool
	writeOnly bool
	// modern says that an attribute, here or below, has a type that the legacy SDK cannot declare.
	modern bool
	// blockLike says that an attribute, here or below, may be written as blocks.
	blockLike bool
}

func (b *Block) derive() *derived {
	b.deriveOnce.Do(func() {
		d := &b.derived
		types := make(map[string]cty.Type, len(b.Attributes)+len(b.Blocks))
		for name, a := range b.Attributes {
			types[name] = a.ImpliedType()
			d.sensitive = d.sensitive || a.any(func(a *Attribute) bool { return a.Sensitive })
			d.writeOnly = d.writeOnly || a.any(func(a *Attribute) bool { return a.WriteOnly })
			d.modern = d.modern || a.modern()
			d.blockLike = d.blockLike || a.blockLike()
		}
		for name, n := range b.Blocks {
			types[name] = n.ImpliedType()
			inner := n.Block.derive()
			d.sensitive = d.sensitive || inner.sensitive
			d.writeOnly = d.writeOnly || inner.writeOnly
			d.modern = d.modern || inner.modern
			d.blockLike = d.blockLike || inner.blockLike
		}
		d.implied = cty.Object(types)
	})
	return &b.derived
}

// any reports whether the attribute, or one nested in it, passes the test.
func (a *Attribute) any(test func(*Attribute) bool) bool {
	if test(a) {
		return true
	}
	if a.Nested != nil {
		for _, inner := range a.Nested.Attributes {
			if inner.any(test) {
				return true
			}
		}
	}
	return false
}

// ImpliedType is the type of the block's values. A nil block has no attributes.
func (b *Block) ImpliedType() cty.Type {
	if b == nil {
		return cty.EmptyObject
	}
	return b.derive().implied
}

// ImpliedType is the type of the attribute's values.
func (a *Attribute) ImpliedType() cty.Type {
	if a.Nested == nil {
		return a.Type
	}
	return a.specType().WithoutOptionalAttributesDeep()
}

// specType is the type that an expression is converted to, in which nested
// attributes may be left out.
func (a *Attribute) specType() cty.Type {
	if a.Nested == nil {
		return a.Type
	}
	types := make(map[string]cty.Type, len(a.Nested.Attributes))
	var optional []string
	for name, inner := range a.Nested.Attributes {
		types[name] = inner.specType()
		if inner.Optional || inner.Computed {
			optional = append(optional, name)
		}
	}
	return a.Nested.Nesting.collect(cty.ObjectWithOptionalAttrs(types, optional))
}

// ImpliedType is the type of all the blocks together. Blocks that hold dynamic
// types may differ from each other, so a list or map of them has no fixed type.
func (n *NestedBlock) ImpliedType() cty.Type {
	element := n.Block.ImpliedType()
	if (n.Nesting == NestingList || n.Nesting == NestingMap) && element.HasDynamicTypes() {
		return cty.DynamicPseudoType
	}
	return n.Nesting.collect(element)
}

func (n Nesting) collect(element cty.Type) cty.Type {
	switch n {
	case NestingList:
		return cty.List(element)
	case NestingSet:
		return cty.Set(element)
	case NestingMap:
		return cty.Map(element)
	default:
		return element
	}
}

// Single reports whether the nesting holds one object rather than a collection.
func (n Nesting) Single() bool { return n == NestingSingle || n == NestingGroup }

// EmptyValue is the value of a block with nothing in it.
func (b *Block) EmptyValue() cty.Value {
	if b == nil {
		return cty.EmptyObjectVal
	}
	values := make(map[string]cty.Value, len(b.Attributes)+len(b.Blocks))
	for name, a := range b.Attributes {
		values[name] = cty.NullVal(a.ImpliedType())
	}
	for name, n := range b.Blocks {
		values[name] = n.EmptyValue()
	}
	return cty.ObjectVal(values)
}

// EmptyValue is the value when no such block is written.
func (n *NestedBlock) EmptyValue() cty.Value {
	element := n.Block.ImpliedType()
	switch n.Nesting {
	case NestingGroup:
		return n.Block.EmptyValue()
	case NestingList:
		if element.HasDynamicTypes() {
			return cty.EmptyTupleVal
		}
		return cty.ListValEmpty(element)
	case NestingMap:
		if element.HasDynamicTypes() {
			return cty.EmptyObjectVal
		}
		return cty.MapValEmpty(element)
	case NestingSet:
		return cty.SetValEmpty(element)
	default:
		return cty.NullVal(element)
	}
}

// AttributeAt returns the innermost attribute that a path leads to or into, or
// nil if it ends at a block or leaves the schema.
func (b *Block) AttributeAt(path Path) *Attribute {
	var found *Attribute
	attributes, blocks := b.Attributes, b.Blocks
	for _, step := range path {
		if step.Kind != StepAttribute {
			continue
		}
		if a := attributes[step.Name]; a != nil {
			if a.Nested == nil {
				return a
			}
			found, attributes, blocks = a, a.Nested.Attributes, nil
		} else if n := blocks[step.Name]; n != nil {
			attributes, blocks = n.Block.Attributes, n.Block.Blocks
		} else {
			return nil
		}
	}
	return found
}
