package funcs

import (
	"errors"
	"math"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

// The assume functions tell a plan something of a value that it does not know yet, and
// hold the value to that once it is known.
func assumeFunctions() table {
	value := anything(param("value", cty.DynamicPseudoType))
	all := table{
		"assumeequal":        hint(assumeEqual, value, anything(param("expected_value", cty.DynamicPseudoType))),
		"assumenotnull":      hint(assumeNotNull, value),
		"assumestringprefix": hint(assumePrefix, anything(text("string")), text("expected_prefix")),
	}
	least := param("min_length", cty.Number)
	most := param("max_length", cty.Number)
	for name, collect := range map[string]func(cty.Type) cty.Type{"list": cty.List, "set": cty.Set, "map": cty.Map} {
		collection := anything(param(name, collect(cty.DynamicPseudoType)))
		all["assume"+name+"length"] = hint(assumeLength, collection, least, most)
		all["assume"+name+"lengthmin"] = hint(func(args []cty.Value) (cty.Value, error) {
			return assumeLength([]cty.Value{args[0], args[1], cty.NumberIntVal(math.MaxInt)})
		}, collection, least)
		all["assume"+name+"lengthmax"] = hint(func(args []cty.Value) (cty.Value, error) {
			return assumeLength([]cty.Value{args[0], cty.Zero, args[1]})
		}, collection, most)
	}
	return all
}

// hint makes a function whose result has the type of an argument.
func hint(impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) function.Function {
	return function.New(&function.Spec{
		Params: params,
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

// refined adds to what is known of a value. cty panics if that contradicts the value.
func refined(v cty.Value, broken string, refine func(*cty.RefinementBuilder) *cty.RefinementBuilder) (result cty.Value, err error) {
	defer func() {
		if recover() != nil {
			err = function.NewArgErrorf(0, "assumption was not upheld: %s", broken)
		}
	}()
	return v.RefineWith(refine), nil
}

func assumeEqual(args []cty.Value) (cty.Value, error) {
	expected, _ := args[1].UnmarkDeep()
	actual, _ := args[0].UnmarkDeep()
	actual, err := convert.Convert(actual, expected.Type())
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "assumption was not upheld: the value is not of the expected type, %s", expected.Type().FriendlyName())
	}
	if actual.Equals(expected).RawEquals(cty.False) {
		return cty.NilVal, function.NewArgErrorf(0, "assumption was not upheld: the value is not the expected one")
	}
	return args[1], nil
}

func assumeNotNull(args []cty.Value) (cty.Value, error) {
	if args[0].Type() == cty.DynamicPseudoType && !args[0].IsKnown() {
		return args[0], nil
	}
	return refined(args[0], "the value is null", (*cty.RefinementBuilder).NotNull)
}

func assumePrefix(args []cty.Value) (cty.Value, error) {
	prefix := args[1].AsString()
	value, _ := args[0].Unmark()
	switch {
	case value.IsNull() || value.Type() != cty.String:
		return args[0], nil
	case value.IsKnown() && !strings.HasPrefix(value.AsString(), prefix):
		return cty.NilVal, function.NewArgErrorf(0, "assumption was not upheld: the string has another prefix")
	}
	return refined(args[0], "the string has another prefix", func(b *cty.RefinementBuilder) *cty.RefinementBuilder { return b.StringPrefixFull(prefix) })
}

func assumeLength(args []cty.Value) (cty.Value, error) {
	var least, most int
	if gocty.FromCtyValue(args[1], &least) != nil || gocty.FromCtyValue(args[2], &most) != nil || least < 0 || most < least {
		return cty.NilVal, errors.New("the bounds must be whole numbers that are not negative, the least first")
	}
	if args[0].IsNull() || !args[0].Type().IsCollectionType() {
		return args[0], nil
	}
	return refined(args[0], "the length is out of bounds", func(b *cty.RefinementBuilder) *cty.RefinementBuilder {
		return b.CollectionLengthLowerBound(least).CollectionLengthUpperBound(most)
	})
}
