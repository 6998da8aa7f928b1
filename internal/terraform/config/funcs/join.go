package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// joinFunc converts its lists by itself. The library would compare the type of each
// element of a tuple with that of every other.
var joinFunc = function.New(&function.Spec{
	Params:   []function.Parameter{anything(param("separator", cty.String))},
	VarParam: new(anything(param("lists", cty.DynamicPseudoType))),
	Type:     function.StaticReturnType(cty.String),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		args = slices.Clone(args)
		for i := 1; i < len(args); i++ {
			var err error
			args[i], err = listOfStrings(args[i])
			if err != nil {
				return cty.NilVal, function.NewArgError(i, err)
			}
		}
		return stdlib.JoinFunc.Call(args)
	},
})

func listOfStrings(v cty.Value) (cty.Value, error) {
	tuple, ok := peek(v)
	if !ok || !tuple.Type().IsTupleType() || tuple.LengthInt() == 0 {
		return convert.Convert(v, cty.List(cty.String))
	}
	elements := tuple.AsValueSlice()
	for i, element := range elements {
		var err error
		elements[i], err = convert.Convert(element, cty.String)
		if err != nil {
			// This error says which element it is.
			return convert.Convert(v, cty.List(cty.String))
		}
	}
	return cty.ListVal(elements).WithSameMarks(v), nil
}
