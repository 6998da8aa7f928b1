package schema

import "github.com/zclconf/go-cty/cty"

// SensitivePaths returns, sorted, the parts of an unmarked value of the block
// that the schema calls sensitive, together with those of also that the value has.
func (b *Block) SensitivePaths(v cty.Value, also ...[]Path) []Path {
	var paths []Path
	if b.derive().sensitive {
		paths = find(b.Attributes, b.Blocks, v, nil, func(a *Attribute, _ cty.Value) bool { return a.Sensitive })
	}
	for _, list := range also {
		for _, p := range list {
			if _, ok := p.Get(v); ok {
				paths = append(paths, p)
			}
		}
	}
	return SortPaths(paths)
}

// MarkSensitive adds to a value of the block the marks that the schema asks for.
func (b *Block) MarkSensitive(v cty.Value) cty.Value {
	if !b.derive().sensitive {
		return v
	}
	v, marked := Unmark(v)
	return Mark(v, b.SensitivePaths(v, marked))
}

// MarkSecrets is MarkSensitive that also marks what is write-only, and so may be ephemeral.
func (b *Block) MarkSecrets(v cty.Value) cty.Value {
	if d := b.derive(); v.Type() == cty.NilType || !d.sensitive && !d.writeOnly {
		return v
	}
	v, marked := Unmark(v)
	return Mark(v, b.SensitivePaths(v, marked, b.WriteOnlyPaths(v)))
}

// WriteOnlyPaths returns, sorted, the write-only attributes that are not null in
// an unmarked value of the block.
func (b *Block) WriteOnlyPaths(v cty.Value) []Path {
	if !b.derive().writeOnly {
		return nil
	}
	return SortPaths(find(b.Attributes, b.Blocks, v, nil, func(a *Attribute, v cty.Value) bool {
		return a.WriteOnly && !v.IsNull()
	}))
}

type attributeTest func(*Attribute, cty.Value) bool

// find lists the attributes of an object that pass the test.
func find(attributes map[string]*Attribute, blocks map[string]*NestedBlock, v cty.Value, at Path, test attributeTest) []Path {
	if v.IsNull() || !v.IsKnown() {
		return nil
	}
	var paths []Path
	for name, a := range attributes {
		if test(a, v.GetAttr(name)) {
			paths = append(paths, at.With(Step{Name: name}))
		} else if a.Nested != nil {
			paths = append(paths, findIn(a.Nested.Attributes, nil, a.Nested.Nesting, v.GetAttr(name), at.With(Step{Name: name}), test)...)
		}
	}
	for name, n := range blocks {
		paths = append(paths, findIn(n.Block.Attributes, n.Block.Blocks, n.Nesting, v.GetAttr(name), at.With(Step{Name: name}), test)...)
	}
	return paths
}

// findIn is find for nested objects. No path leads into a set, so the set stands
// for what is found in it.
func findIn(attributes map[string]*Attribute, blocks map[string]*NestedBlock, nesting Nesting, v cty.Value, at Path, test attributeTest) []Path {
	if nesting.Single() {
		return find(attributes, blocks, v, at, test)
	}
	if v.IsNull() || !v.IsKnown() {
		return nil
	}
	var paths []Path
	for key, element := range v.Elements() {
		if nesting == NestingSet {
			if len(find(attributes, blocks, element, at, test)) > 0 {
				return []Path{at}
			}
			continue
		}
		paths = append(paths, find(attributes, blocks, element, at.With(ElementStep(v, key)), test)...)
	}
	return paths
}

// ElementStep is the step from a list, tuple, map or object to its element.
func ElementStep(collection, key cty.Value) Step {
	switch {
	case collection.Type().IsObjectType():
		return Step{Name: key.AsString()}
	case collection.Type().IsMapType():
		return Step{Kind: StepKey, Name: key.AsString()}
	}
	index, _ := key.AsBigFloat().Int64()
	return Step{Kind: StepIndex, Index: index}
}
