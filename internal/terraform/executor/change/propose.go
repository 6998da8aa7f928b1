// Package change holds the rules of a resource's change that need no provider:
// what to propose to it, what to ignore, and whether its answers are allowed.
// All values are unmarked, and conform to their schema.
package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// object is the schema of one object, whether a block or of a nested type.
type object struct {
	attributes map[string]*schema.Attribute
	blocks     map[string]*schema.NestedBlock
}

func ofBlock(b *schema.Block) object   { return object{b.Attributes, b.Blocks} }
func ofNested(o *schema.Object) object { return object{attributes: o.Attributes} }

func present(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

var absent = cty.NullVal(cty.DynamicPseudoType)

// attribute is v's attribute, or null if v is.
func attribute(v cty.Value, name string) cty.Value {
	if !present(v) || !v.Type().IsObjectType() || !v.Type().HasAttribute(name) {
		return absent
	}
	return v.GetAttr(name)
}

// counterpart is the element of v under the key of an element of like, or null.
func counterpart(v, like, key cty.Value) cty.Value {
	if element, ok := (schema.Path{schema.ElementStep(like, key)}).Get(v); ok {
		return element
	}
	return absent
}

// Propose merges the prior value into a configuration: a computed attribute that
// the configuration leaves null keeps its prior value. The provider plans from that.
func Propose(b *schema.Block, prior, config cty.Value) cty.Value {
	return ofBlock(b).propose(prior, config)
}

func (o object) propose(prior, config cty.Value) cty.Value {
	if !present(prior) || !present(config) || config.LengthInt() == 0 {
		return config
	}
	values := config.AsValueMap()
	for name, a := range o.attributes {
		was := prior.GetAttr(name)
		switch {
		case a.Computed && values[name].IsNull():
			if !wasConfigured(a, was) {
				values[name] = was
			}
		case a.Nested != nil:
			values[name] = ofNested(a.Nested).proposeNested(a.Nested.Nesting, was, values[name])
		}
	}
	for name, n := range o.blocks {
		values[name] = ofBlock(n.Block).proposeNested(n.Nesting, prior.GetAttr(name), values[name])
	}
	return cty.ObjectVal(values)
}

func (o object) proposeNested(nesting schema.Nesting, prior, config cty.Value) cty.Value {
	if !present(prior) {
		return config
	}
	var unmatched []cty.Value
	if nesting == schema.NestingSet {
		unmatched = prior.AsValueSlice()
	}
	return nesting.Map(config, func(key, element cty.Value) cty.Value {
		if nesting.Single() {
			return o.propose(prior, element)
		}
		if nesting != schema.NestingSet {
			return o.propose(counterpart(prior, config, key), element)
		}
		// An element of a set has no key: it is paired with the first prior element
		// that it could have given rise to.
		i := slices.IndexFunc(unmatched, func(was cty.Value) bool { return o.couldBecome(element, was) })
		if i < 0 {
			return element
		}
		was := unmatched[i]
		unmatched = slices.Delete(unmatched, i, i+1)
		return o.propose(was, element)
	})
}

// wasConfigured reports whether an optional nested value holds something that only
// a configuration can have set. Its absence now then means removal.
func wasConfigured(a *schema.Attribute, prior cty.Value) bool {
	return a.Optional && a.Nested != nil && holdsUncomputed(a.Nested, prior)
}

func holdsUncomputed(o *schema.Object, v cty.Value) bool {
	if !present(v) {
		return false
	}
	objects := []cty.Value{v}
	if !o.Nesting.Single() {
		objects = v.AsValueSlice()
	}
	for _, element := range objects {
		for name, a := range o.Attributes {
			inner := attribute(element, name)
			if !inner.IsNull() && (!a.Computed || a.Nested != nil && holdsUncomputed(a.Nested, inner)) {
				return true
			}
		}
	}
	return false
}

// couldBecome reports whether prior is config but for what a provider may fill in.
func (o object) couldBecome(config, prior cty.Value) bool {
	if !present(config) || !present(prior) {
		return config.RawEquals(prior)
	}
	for name, a := range o.attributes {
		c, p := config.GetAttr(name), prior.GetAttr(name)
		switch {
		case a.Computed && c.IsNull() && a.Nested == nil, c.RawEquals(p):
		case a.Nested == nil || !ofNested(a.Nested).nestedCouldBecome(a.Nested.Nesting, c, p):
			return false
		}
	}
	for name, n := range o.blocks {
		if !ofBlock(n.Block).nestedCouldBecome(n.Nesting, config.GetAttr(name), prior.GetAttr(name)) {
			return false
		}
	}
	return true
}

func (o object) nestedCouldBecome(nesting schema.Nesting, config, prior cty.Value) bool {
	switch {
	case nesting == schema.NestingSet:
		return config.RawEquals(prior)
	case prior.IsNull():
		return true
	case nesting.Single() || !present(prior):
		return o.couldBecome(config, prior)
	}
	for key, was := range prior.Elements() {
		if !o.couldBecome(counterpart(config, prior, key), was) {
			return false
		}
	}
	return true
}

// FillBlocks gives a value in which lists and sets of blocks are empty rather
// than null. The legacy SDK does not tell the two apart when it reads an object.
func FillBlocks(b *schema.Block, v cty.Value) cty.Value {
	if len(b.Blocks) == 0 || !present(v) {
		return v
	}
	values := v.AsValueMap()
	for name, n := range b.Blocks {
		switch {
		case n.Nesting == schema.NestingMap || n.Block.ImpliedType().HasDynamicTypes():
		case values[name].IsNull():
			values[name] = n.EmptyValue()
		case len(n.Block.Blocks) > 0:
			values[name] = n.Nesting.Map(values[name], func(_, element cty.Value) cty.Value { return FillBlocks(n.Block, element) })
		}
	}
	return cty.ObjectVal(values)
}

// Without gives v with null for the attributes that pass the test, at any depth.
func Without(b *schema.Block, v cty.Value, test func(*schema.Attribute) bool) cty.Value {
	return ofBlock(b).without(v, test)
}

func (o object) without(v cty.Value, test func(*schema.Attribute) bool) cty.Value {
	if !present(v) || v.LengthInt() == 0 {
		return v
	}
	values := v.AsValueMap()
	nested := func(name string, inner object, nesting schema.Nesting) {
		values[name] = nesting.Map(values[name], func(_, element cty.Value) cty.Value { return inner.without(element, test) })
	}
	for name, a := range o.attributes {
		if test(a) {
			values[name] = cty.NullVal(a.ImpliedType())
		} else if a.Nested != nil {
			nested(name, ofNested(a.Nested), a.Nested.Nesting)
		}
	}
	for name, n := range o.blocks {
		nested(name, ofBlock(n.Block), n.Nesting)
	}
	return cty.ObjectVal(values)
}
