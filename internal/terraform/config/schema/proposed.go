package schema

import "github.com/zclconf/go-cty/cty"

// UnknownComputed returns a configuration, which may have marks, with every
// computed attribute that it leaves null made unknown. That is the planned value
// of a data source whose reading must wait.
func (b *Block) UnknownComputed(config cty.Value) cty.Value {
	config, marked := Unmark(config)
	v := unknownComputed(b.Attributes, b.Blocks, config)
	return Mark(v, b.SensitivePaths(v, marked))
}

func unknownComputed(attributes map[string]*Attribute, blocks map[string]*NestedBlock, v cty.Value) cty.Value {
	if v.IsNull() || !v.IsKnown() || len(attributes)+len(blocks) == 0 {
		return v
	}
	values := v.AsValueMap()
	for name, a := range attributes {
		if a.Computed && values[name].IsNull() {
			values[name] = cty.UnknownVal(a.ImpliedType())
		} else if a.Nested != nil {
			values[name] = a.Nested.Nesting.Map(values[name], func(_, element cty.Value) cty.Value {
				return unknownComputed(a.Nested.Attributes, nil, element)
			})
		}
	}
	for name, n := range blocks {
		values[name] = n.Nesting.Map(values[name], func(_, element cty.Value) cty.Value {
			return unknownComputed(n.Block.Attributes, n.Block.Blocks, element)
		})
	}
	return cty.ObjectVal(values)
}

// Map replaces each object of an unmarked nested value with what f makes of it.
// A single object has no key. Null and unknown values are returned as they are.
func (n Nesting) Map(v cty.Value, f func(key, element cty.Value) cty.Value) cty.Value {
	switch {
	case v.IsNull() || !v.IsKnown():
		return v
	case n.Single():
		return f(cty.NilVal, v)
	}
	return MapElements(v, f)
}

// MapElements replaces each element of a known, unmarked collection, tuple or
// object. A list or map whose elements come to differ in type becomes a tuple or object.
func MapElements(v cty.Value, f func(key, element cty.Value) cty.Value) cty.Value {
	ty := v.Type()
	if v.LengthInt() == 0 {
		return v
	}
	if ty.IsMapType() || ty.IsObjectType() {
		elements := make(map[string]cty.Value, v.LengthInt())
		for key, element := range v.Elements() {
			elements[key.AsString()] = f(key, element)
		}
		if ty.IsMapType() && cty.CanMapVal(elements) {
			return cty.MapVal(elements)
		}
		return cty.ObjectVal(elements)
	}
	elements := make([]cty.Value, 0, v.LengthInt())
	for key, element := range v.Elements() {
		elements = append(elements, f(key, element))
	}
	switch {
	case ty.IsSetType() && cty.CanSetVal(elements):
		return cty.SetVal(elements)
	case ty.IsListType() && cty.CanListVal(elements):
		return cty.ListVal(elements)
	}
	return cty.TupleVal(elements)
}
