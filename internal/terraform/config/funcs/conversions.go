package funcs

import (
	"reflect"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

func conversionFunctions() table {
	return table{
		"convert":         hint(convertTo, anything(param("value", cty.DynamicPseudoType)), param("type", constraintType)),
		"tobool":          converter(cty.Bool),
		"tonumber":        converter(cty.Number),
		"tostring":        converter(cty.String),
		"tolist":          converter(cty.List(cty.DynamicPseudoType)),
		"tomap":           converter(cty.Map(cty.DynamicPseudoType)),
		"toset":           converter(cty.Set(cty.DynamicPseudoType)),
		"sensitive":       onAnyValue(func(v cty.Value) (cty.Value, error) { return v.Mark(schema.Sensitive), nil }),
		"nonsensitive":    onAnyValue(nonsensitive),
		"issensitive":     onAnyValue(isSensitive),
		"ephemeralasnull": onAnyValue(ephemeralAsNull),
	}
}

func onAnyValue(f func(cty.Value) (cty.Value, error)) function.Function {
	return hint(func(args []cty.Value) (cty.Value, error) { return f(args[0]) }, anything(param("value", cty.DynamicPseudoType)))
}

// constraint is the argument of convert that is written as a type.
type constraint struct {
	ty       cty.Type
	defaults *typeexpr.Defaults
}

var constraintType cty.Type

func init() {
	var decode customdecode.CustomExpressionDecoderFunc = func(expr hcl.Expression, _ *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		ty, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
		return cty.CapsuleVal(constraintType, &constraint{ty, defaults}), diags
	}
	constraintType = cty.CapsuleWithOps("type", reflect.TypeFor[constraint](), &cty.CapsuleOps{
		ExtensionData: func(key any) any {
			if key == customdecode.CustomExpressionDecoder {
				return decode
			}
			return nil
		},
	})
}

func convertTo(args []cty.Value) (cty.Value, error) {
	value := args[0]
	want := args[1].EncapsulatedValue().(*constraint)
	if want.defaults != nil && !value.IsNull() {
		value = want.defaults.Apply(value)
	}
	converted, err := convert.Convert(value, want.ty)
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	return converted, nil
}

func converter(want cty.Type) function.Function {
	return onAnyValue(func(v cty.Value) (cty.Value, error) {
		converted, err := convert.Convert(v, want)
		switch {
		case err == nil:
			return converted, nil
		case v.Type() == cty.String && want.IsPrimitiveType():
			return cty.NilVal, function.NewArgErrorf(0, "cannot convert %q to %s", textOf(v), want.FriendlyName())
		}
		return cty.NilVal, function.NewArgErrorf(0, "cannot convert %s to %s", v.Type().FriendlyName(), want.FriendlyNameForConstraint())
	})
}

func nonsensitive(v cty.Value) (cty.Value, error) { return withoutMark(v, schema.Sensitive), nil }

func withoutMark(v cty.Value, mark any) cty.Value {
	marks := v.Marks()
	delete(marks, mark)
	v, _ = v.Unmark()
	return v.WithMarks(marks)
}

func isSensitive(v cty.Value) (cty.Value, error) {
	if !v.IsKnown() {
		return cty.UnknownVal(cty.Bool), nil
	}
	return cty.BoolVal(v.HasMark(schema.Sensitive)), nil
}

func ephemeralAsNull(v cty.Value) (cty.Value, error) {
	return cty.Transform(v, func(_ cty.Path, v cty.Value) (cty.Value, error) {
		if v.HasMark(Ephemeral) {
			return withoutMark(cty.NullVal(v.Type()).WithSameMarks(v), Ephemeral), nil
		}
		return v, nil
	})
}
