package funcs

import (
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func stringFunctions() table {
	return table{
		"startswith":  define(cty.Bool, startsWith, function.Parameter{Name: "str", Type: cty.String, AllowUnknown: true}, text("prefix")),
		"endswith":    predicate("suffix", strings.HasSuffix),
		"strcontains": predicate("substr", strings.Contains),
		"replace":     define(cty.String, replace, text("str"), text("substr"), text("replace")),
	}
}

func predicate(second string, f func(a, b string) bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(f(args[0].AsString(), args[1].AsString())), nil
	}, text("str"), text(second))
}

// startsWith can answer for an unknown string whose beginning is known.
func startsWith(args []cty.Value) (cty.Value, error) {
	prefix := args[1].AsString()
	if args[0].IsKnown() {
		return cty.BoolVal(strings.HasPrefix(args[0].AsString(), prefix)), nil
	}
	if start := args[0].Range().StringPrefix(); len(start) >= len(prefix) {
		return cty.BoolVal(strings.HasPrefix(start, prefix)), nil
	}
	return cty.UnknownVal(cty.Bool), nil
}

func replace(args []cty.Value) (cty.Value, error) {
	s, old, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	if len(old) < 2 || old[0] != '/' || old[len(old)-1] != '/' {
		if err := checkSize(float64(strings.Count(s, old)) * float64(len(replacement)-len(old))); err != nil {
			return cty.NilVal, err
		}
		return cty.StringVal(strings.ReplaceAll(s, old, replacement)), nil
	}
	pattern, err := regexp.Compile(old[1 : len(old)-1])
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	if checkSize(float64(len(s)+1)*float64(len(replacement))) != nil {
		growth, groups := 0.0, strings.Count(replacement, "$")
		pattern.ReplaceAllStringFunc(s, func(match string) string {
			growth += float64(len(replacement) + (groups-1)*len(match))
			return ""
		})
		if err := checkSize(growth); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.StringVal(pattern.ReplaceAllString(s, replacement)), nil
}
