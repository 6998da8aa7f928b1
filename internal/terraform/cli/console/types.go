package console

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

var typeCapsule = cty.Capsule("type", reflect.TypeFor[cty.Type]())

var typeFunction = map[string]function.Function{"type": function.New(&function.Spec{
	Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}},
	Type:   function.StaticReturnType(typeCapsule),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		return cty.CapsuleVal(typeCapsule, new(args[0].Type())), nil
	},
})}

func holdsType(value cty.Value) bool {
	value, _ = value.UnmarkDeep()
	for _, part := range cty.DeepValues(value) {
		if part.Type() == typeCapsule {
			return true
		}
	}
	return false
}

func showType(value cty.Value) (string, diag.List) {
	if value.Type() != typeCapsule || value.IsMarked() || !value.IsKnown() || value.IsNull() {
		return "", diag.Errorf("Invalid use of type function", "A call of type must be the whole expression.")
	}
	return spell(*value.EncapsulatedValue().(*cty.Type), ""), nil
}

func spell(ty cty.Type, indent string) string {
	inner := indent + "    "
	var items []string
	switch {
	case ty.IsObjectType():
		for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
			items = append(items, name+": "+spell(ty.AttributeType(name), inner))
		}
		return "object({" + listed(items, indent) + "})"
	case ty.IsTupleType():
		for _, element := range ty.TupleElementTypes() {
			items = append(items, spell(element, inner))
		}
		return "tuple([" + listed(items, indent) + "])"
	case !ty.IsCollectionType():
		return ty.FriendlyName()
	}
	kind, _, _ := strings.Cut(ty.FriendlyName(), " ")
	element := ty.ElementType()
	if element.IsObjectType() || element.IsTupleType() {
		return kind + "(" + listed([]string{spell(element, inner)}, indent) + ")"
	}
	return kind + "(" + spell(element, indent) + ")"
}

// listed puts each item on a line of its own.
func listed(items []string, indent string) string {
	if len(items) == 0 {
		return ""
	}
	start := "\n    " + indent
	return start + strings.Join(items, ","+start) + ",\n" + indent
}
