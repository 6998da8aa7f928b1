package jsonplan

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

type object = map[string]any

func isMapping(ty cty.Type) bool { return ty.IsObjectType() || ty.IsMapType() }

func isSequence(ty cty.Type) bool { return ty.IsListType() || ty.IsSetType() || ty.IsTupleType() }

// mirror builds the JSON shape of a known collection from what f makes of its
// elements. A mapping leaves out those for which f says so.
func mirror(v cty.Value, f func(cty.Value) (part any, keep bool)) any {
	if isSequence(v.Type()) {
		parts := make([]any, 0, v.LengthInt())
		for _, element := range v.Elements() {
			part, _ := f(element)
			parts = append(parts, part)
		}
		return parts
	}
	parts := object{}
	for key, element := range v.Elements() {
		if part, keep := f(element); keep {
			parts[key.AsString()] = part
		}
	}
	return parts
}

// plain is a value without its marks and unknown parts.
func plain(v cty.Value) (part any, known bool) {
	v, _ = v.Unmark()
	switch ty := v.Type(); {
	case !v.IsKnown():
		return nil, false
	case v.IsNull():
		return nil, true
	case ty == cty.String:
		return v.AsString(), true
	case ty == cty.Bool:
		return v.True(), true
	case ty == cty.Number:
		return json.Number(v.AsBigFloat().Text('f', -1)), true
	}
	return mirror(v, plain), true
}

func plainOrNull(v cty.Value) any {
	part, _ := plain(v)
	return part
}

// unknowns has true where a value is unknown.
func unknowns(v cty.Value) (part any, keep bool) {
	v, _ = v.Unmark()
	switch {
	case !v.IsKnown():
		return true, true
	case v.IsNull() || v.Type().IsPrimitiveType():
		return false, false
	}
	return mirror(v, unknowns), true
}

// secrets has true where a value is sensitive.
func secrets(v cty.Value) (part any, keep bool) {
	switch ty := v.Type(); {
	case v.IsMarked():
		return true, true
	case v.IsNull() || !isMapping(ty) && !isSequence(ty):
		return false, false
	case v.IsKnown():
		return mirror(v, secrets), true
	case isMapping(ty):
		return object{}, true
	}
	return []any{}, true
}

func secretsOf(v cty.Value) any {
	part, _ := secrets(v)
	return part
}

func steps(path schema.Path) []any {
	out := make([]any, len(path))
	for i, step := range path {
		if out[i] = step.Name; step.Kind == schema.StepIndex {
			out[i] = step.Index
		}
	}
	return out
}

// put sets a field that is left out when it is zero.
func put[T comparable](o object, name string, value T) {
	var zero T
	if value != zero {
		o[name] = value
	}
}

// putAll sets a field that is left out when it is empty.
func putAll[T any](o object, name string, values []T) {
	if len(values) > 0 {
		o[name] = values
	}
}

// putEach is putAll for a mapping.
func putEach(o object, name string, values object) {
	if len(values) > 0 {
		o[name] = values
	}
}
