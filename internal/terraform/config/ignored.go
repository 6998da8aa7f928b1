package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// checkAttributesUsed warns of attributes that are written out in a variable's value,
// but that converting it to ty would drop. Most are misspelt optional ones.
// name is the part of the variable that expr gives, as in var.a.b[0].
func (r *report) checkAttributesUsed(expr hcl.Expression, ty cty.Type, name string) {
	switch e := expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			r.checkItemUsed(item, ty, name)
		}
	case *hclsyntax.TupleConsExpr:
		for i, element := range e.Exprs {
			inner := fmt.Sprintf("%s[%d]", name, i)
			switch {
			case ty.IsListType() || ty.IsSetType():
				r.checkAttributesUsed(element, ty.ElementType(), inner)
			case ty.IsTupleType() && i < ty.Length():
				r.checkAttributesUsed(element, ty.TupleElementType(i), inner)
			}
		}
	case *hclsyntax.ForExpr:
		if ty.IsCollectionType() && !e.Group {
			r.checkAttributesUsed(e.ValExpr, ty.ElementType(), name+"[...]")
		}
	}
}

func (r *report) checkItemUsed(item hclsyntax.ObjectConsItem, ty cty.Type, name string) {
	key, constant := constantKey(item.KeyExpr)
	switch {
	case ty.IsMapType() && constant:
		r.checkAttributesUsed(item.ValueExpr, ty.ElementType(), name+"["+addrs.Quote(key)+"]")
	case ty.IsMapType():
		r.checkAttributesUsed(item.ValueExpr, ty.ElementType(), name+"[...]")
	case !ty.IsObjectType() || !constant:
	case ty.HasAttribute(key):
		r.checkAttributesUsed(item.ValueExpr, ty.AttributeType(key), name+"."+key)
	default:
		known := slices.Sorted(maps.Keys(ty.AttributeTypes()))
		r.warnf(item.KeyExpr.Range(), "Object attribute is ignored",
			"The type of %s has no attribute %q, so its value is dropped.%s", name, key, Suggest(key, known))
	}
}

func constantKey(expr hcl.Expression) (string, bool) {
	key, diags := expr.Value(nil)
	if diags.HasErrors() {
		return "", false
	}
	key, err := convert.Convert(key, cty.String)
	if err != nil || !key.IsKnown() || key.IsNull() {
		return "", false
	}
	return key.AsString(), true
}

// Suggest gives a sentence, with a leading space, that proposes a name close to a
// mistyped one. It is empty if there is none.
func Suggest(given string, names []string) string {
	for _, name := range names {
		if levenshtein.Distance(given, name, nil) < min(3, len(name)) {
			return fmt.Sprintf(" Did you mean %q?", name)
		}
	}
	return ""
}
