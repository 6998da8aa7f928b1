package funcs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func collectionFunctions() table {
	anyType, anyList, bools := cty.DynamicPseudoType, cty.List(cty.DynamicPseudoType), cty.List(cty.Bool)
	groups := cty.Map(cty.List(cty.String))
	return table{
		"alltrue":   define(cty.Bool, allTrue, param("list", bools)),
		"anytrue":   define(cty.Bool, anyTrue, param("list", bools)),
		"index":     define(cty.Number, indexOf, param("list", anyType), param("value", anyType)),
		"sum":       define(cty.Number, sum, param("list", anyType)),
		"transpose": define(groups, transpose, param("values", groups)),
		"contains":  define(cty.Bool, contains, param("list", anyType), function.Parameter{Name: "value", Type: anyType, AllowNull: true, AllowDynamicType: true}),
		"length": define(cty.Number, length,
			function.Parameter{Name: "value", Type: anyType, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}),
		"coalesce": function.New(&function.Spec{
			VarParam: &function.Parameter{Name: "vals", Type: anyType, AllowUnknown: true, AllowDynamicType: true, AllowNull: true},
			Type:     commonType, Impl: coalesce, RefineResult: (*cty.RefinementBuilder).NotNull,
		}),
		"lookup": function.New(&function.Spec{
			Params: []function.Parameter{
				{Name: "inputMap", Type: anyType, AllowMarked: true, AllowUnknown: true},
				{Name: "key", Type: cty.String, AllowMarked: true, AllowUnknown: true},
			},
			VarParam: new(anything(param("default", anyType))),
			Type:     lookupType, Impl: lookup,
		}),
		"matchkeys": function.New(&function.Spec{
			Params: []function.Parameter{param("values", anyList), param("keys", anyList), param("searchset", anyList)},
			Type:   matchKeysType, Impl: matchKeys, RefineResult: (*cty.RefinementBuilder).NotNull,
		}),
		"one": function.New(&function.Spec{Params: []function.Parameter{param("list", anyType)}, Type: oneType, Impl: one}),
	}
}

func isSequence(ty cty.Type) bool { return ty.IsListType() || ty.IsSetType() || ty.IsTupleType() }

func length(args []cty.Value) (cty.Value, error) {
	switch v, ty := args[0], args[0].Type(); {
	case ty == cty.DynamicPseudoType:
		return cty.UnknownVal(cty.Number).WithSameMarks(v), nil
	case ty == cty.String:
		return stdlib.Strlen(v)
	case ty.IsObjectType():
		return cty.NumberIntVal(int64(len(ty.AttributeTypes()))).WithSameMarks(v), nil
	case ty.IsTupleType() || ty.IsCollectionType():
		return v.Length(), nil
	}
	return cty.NilVal, errors.New("argument must be a string, a collection type, or a structural type")
}

// contains gives a null a type, without which cty would not look for it.
func contains(args []cty.Value) (cty.Value, error) {
	if args[1].IsNull() {
		return stdlib.Contains(args[0], cty.NullVal(cty.String))
	}
	return stdlib.Contains(args[0], args[1])
}

func allTrue(args []cty.Value) (cty.Value, error) {
	for _, v := range args[0].Elements() {
		if !v.IsKnown() {
			return cty.UnknownVal(cty.Bool), nil
		}
		if v.IsNull() || v.False() {
			return cty.False, nil
		}
	}
	return cty.True, nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	result := cty.False
	for _, v := range args[0].Elements() {
		if !v.IsKnown() {
			result = cty.UnknownVal(cty.Bool)
		} else if !v.IsNull() && v.True() {
			return cty.True, nil
		}
	}
	return result, nil
}

func commonType(args []cty.Value) (cty.Type, error) {
	types := make([]cty.Type, len(args))
	for i, v := range args {
		types[i] = v.Type()
	}
	if ty, _ := convert.UnifyUnsafe(types); ty != cty.NilType {
		return ty, nil
	}
	return cty.NilType, errors.New("all arguments must have the same type")
}

func coalesce(args []cty.Value, ty cty.Type) (cty.Value, error) {
	for i, v := range args {
		v, err := convert.Convert(v, ty)
		switch {
		case err != nil:
			return cty.NilVal, function.NewArgError(i, err)
		case !v.IsKnown():
			return cty.UnknownVal(ty), nil
		case !v.IsNull() && (ty != cty.String || v.AsString() != ""):
			return v, nil
		}
	}
	return cty.NilVal, errors.New("no non-null, non-empty-string arguments")
}

func indexOf(args []cty.Value) (cty.Value, error) {
	if ty := args[0].Type(); !ty.IsListType() && !ty.IsTupleType() {
		return cty.NilVal, errors.New("argument must be a list or tuple")
	}
	for i, v := range args[0].Elements() {
		if equal := v.Equals(args[1]); !equal.IsKnown() {
			return cty.UnknownVal(cty.Number), nil
		} else if equal.True() {
			return i, nil
		}
	}
	return cty.NilVal, errors.New("item not found")
}

func lookupType(args []cty.Value) (cty.Type, error) {
	if len(args) > 3 {
		return cty.NilType, fmt.Errorf("lookup() takes two or three arguments, got %d", len(args))
	}
	ty := args[0].Type()
	switch {
	case ty.IsMapType():
		if len(args) == 3 {
			if _, err := convert.Convert(args[2], ty.ElementType()); err != nil {
				return cty.NilType, function.NewArgErrorf(2, "the default value must have the same type as the map elements")
			}
		}
		return ty.ElementType(), nil
	case !ty.IsObjectType():
		return cty.NilType, function.NewArgErrorf(0, "lookup() requires a map as the first argument")
	case !args[1].IsKnown():
		return cty.DynamicPseudoType, nil
	case ty.HasAttribute(textOf(args[1])):
		return ty.AttributeType(textOf(args[1])), nil
	case len(args) == 3:
		return args[2].Type(), nil
	}
	return cty.NilType, function.NewArgErrorf(0, "the given object has no attribute %q", textOf(args[1]))
}

func lookup(args []cty.Value, ty cty.Type) (cty.Value, error) {
	collection, _ := args[0].Unmark()
	key, _ := args[1].Unmark()
	var v cty.Value
	var err error
	switch isObject := collection.Type().IsObjectType(); {
	case !collection.IsKnown() || !key.IsKnown():
		v = cty.UnknownVal(ty)
	case isObject && collection.Type().HasAttribute(key.AsString()):
		v = collection.GetAttr(key.AsString())
	case !isObject && collection.HasIndex(key).True():
		v = collection.Index(key)
	case len(args) == 3:
		v, err = convert.Convert(args[2], ty)
	default:
		err = fmt.Errorf("lookup failed to find key %q", key.AsString())
	}
	if err != nil {
		return cty.NilVal, err
	}
	return v.WithSameMarks(args[0], args[1]), nil
}

func matchKeysType(args []cty.Value) (cty.Type, error) {
	if _, err := commonType(args[1:]); err != nil {
		return cty.NilType, errors.New("keys and searchset must be of the same type")
	}
	return args[0].Type(), nil
}

func matchKeys(args []cty.Value, ty cty.Type) (cty.Value, error) {
	if args[0].LengthInt() != args[1].LengthInt() {
		return cty.NilVal, errors.New("length of keys and values should be equal")
	}
	keyType, _ := commonType(args[1:])
	keys, keysErr := convert.Convert(args[1], keyType)
	wanted, wantedErr := convert.Convert(args[2], keyType)
	if err := errors.Join(keysErr, wantedErr); err != nil {
		return cty.NilVal, err
	}
	none := cty.ListValEmpty(ty.ElementType())
	if wanted.LengthInt() == 0 {
		return none, nil
	}
	if !args[0].IsWhollyKnown() || !keys.IsWhollyKnown() {
		return cty.UnknownVal(ty), nil
	}
	var matched []cty.Value
	candidates := wanted.AsValueSlice()
	for i, key := range keys.Elements() {
		at := slices.IndexFunc(candidates, func(c cty.Value) bool { return !key.Equals(c).RawEquals(cty.False) })
		if at >= 0 && !key.Equals(candidates[at]).IsKnown() {
			return none, nil // as OpenTofu answers, although a later answer may differ
		}
		if at >= 0 {
			matched = append(matched, args[0].Index(i))
		}
	}
	if len(matched) == 0 {
		return none, nil
	}
	return cty.ListVal(matched), nil
}

var errNotOne = function.NewArgErrorf(0, "must be a list, set, or tuple value with either zero or one elements")

func oneType(args []cty.Value) (cty.Type, error) {
	switch ty := args[0].Type(); {
	case ty.IsListType() || ty.IsSetType():
		return ty.ElementType(), nil
	case ty.IsTupleType() && ty.Length() == 0:
		return cty.DynamicPseudoType, nil
	case ty.IsTupleType() && ty.Length() == 1:
		return ty.TupleElementType(0), nil
	}
	return cty.NilType, errNotOne
}

func one(args []cty.Value, ty cty.Type) (cty.Value, error) {
	switch v := args[0]; {
	case !v.Length().IsKnown():
		return cty.UnknownVal(ty), nil
	case v.LengthInt() == 0:
		return cty.NullVal(ty), nil
	case v.LengthInt() == 1:
		return v.AsValueSlice()[0], nil
	}
	return cty.NilVal, errNotOne
}

func sum(args []cty.Value) (cty.Value, error) {
	list := args[0]
	errNotNumbers := function.NewArgErrorf(0, "argument must be list, set, or tuple of number values")
	switch {
	case !isSequence(list.Type()):
		return cty.NilVal, errNotNumbers
	case list.LengthInt() == 0:
		return cty.NilVal, function.NewArgErrorf(0, "cannot sum an empty list")
	case !list.IsWhollyKnown():
		return cty.UnknownVal(cty.Number), nil
	}
	var total cty.Value
	for _, v := range list.Elements() {
		n, err := convert.Convert(v, cty.Number)
		if err != nil || n.IsNull() {
			return cty.NilVal, errNotNumbers
		}
		if total != cty.NilVal {
			n = total.Add(n)
		}
		total = n
	}
	return total, nil
}

func transpose(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.UnknownVal(args[0].Type()), nil
	}
	groups := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() {
			return cty.NilVal, function.NewArgErrorf(0, "the list for %q is null", key.AsString())
		}
		for _, v := range list.Elements() {
			if v.IsNull() {
				return cty.NilVal, function.NewArgErrorf(0, "the list for %q holds a null", key.AsString())
			}
			groups[v.AsString()] = append(groups[v.AsString()], key)
		}
	}
	if len(groups) == 0 {
		return cty.MapValEmpty(cty.List(cty.String)), nil
	}
	lists := make(map[string]cty.Value, len(groups))
	for name, keys := range groups {
		lists[name] = cty.ListVal(keys)
	}
	return cty.MapVal(lists), nil
}
