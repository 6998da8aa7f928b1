package tfstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// flatNode is a part of a set of flat attributes. Their keys are paths joined by periods,
// as in "rule.0.port". A list or set has its length under "#", and a map under "%".
type flatNode map[string]string

// children groups the keys by their first step. The key "" holds a node's own text.
func (n flatNode) children() map[string]flatNode {
	children := map[string]flatNode{}
	for key, text := range n {
		name, rest, _ := strings.Cut(key, ".")
		if children[name] == nil {
			children[name] = flatNode{}
		}
		children[name][rest] = text
	}
	return children
}

// value decodes the node, for showing an object that its provider has not yet upgraded.
func (n flatNode) value(ty cty.Type) (cty.Value, error) {
	switch text, ok := n[""]; {
	case len(n) == 0, ty.IsPrimitiveType() && (!ok || text == "" && ty != cty.String):
		return cty.NullVal(ty), nil
	case ty.IsPrimitiveType():
		return convert.Convert(cty.StringVal(text), ty)
	case ty.IsObjectType():
		return n.object(ty)
	case ty.IsCollectionType():
		return n.collection(ty)
	}
	return cty.NilVal, fmt.Errorf("flat attributes cannot hold a %s", ty.FriendlyName())
}

func (n flatNode) object(ty cty.Type) (cty.Value, error) {
	children := n.children()
	attributes := map[string]cty.Value{}
	for name, inner := range ty.AttributeTypes() {
		value, err := children[name].value(inner)
		if err != nil {
			return cty.NilVal, fmt.Errorf("%s: %w", name, err)
		}
		attributes[name] = value
	}
	return cty.ObjectVal(attributes), nil
}

func (n flatNode) collection(ty cty.Type) (cty.Value, error) {
	children := n.children()
	if ty.IsMapType() && ty.ElementType().IsPrimitiveType() {
		// The keys of such a map may have periods of their own.
		clear(children)
		for key, text := range n {
			children[key] = flatNode{"": text}
		}
	}
	delete(children, "#")
	delete(children, "%")
	byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	byKey := map[string]cty.Value{}
	var inOrder []cty.Value
	for _, key := range slices.SortedFunc(maps.Keys(children), byNumber) {
		element, err := children[key].value(ty.ElementType())
		if err != nil {
			return cty.NilVal, err
		}
		byKey[key] = element
		inOrder = append(inOrder, element)
	}
	if ty.IsMapType() {
		return convert.Convert(cty.ObjectVal(byKey), ty)
	}
	return convert.Convert(cty.TupleVal(inOrder), ty)
}
