package main

import (
	"encoding/json"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// attributes gives an object's attributes as JSON would; unknown becomes nil.
func attributes(object tftypes.Value) map[string]any {
	values, _ := plain(object).(map[string]any)
	return values
}

// plain tells a value's kind by the Go type that it converts to.
func plain(v tftypes.Value) any {
	var (
		text   string
		number big.Float
		list   []tftypes.Value
		fields map[string]tftypes.Value
	)
	switch {
	case v.IsNull() || !v.IsKnown():
		return nil
	case v.As(&text) == nil:
		return text
	case v.As(&number) == nil:
		return json.Number(number.Text('f', -1))
	case v.As(&list) == nil:
		values := make([]any, len(list))
		for i, element := range list {
			values[i] = plain(element)
		}
		return values
	case v.As(&fields) == nil:
		values := make(map[string]any, len(fields))
		for name, field := range fields {
			values[name] = plain(field)
		}
		return values
	}
	panic("no schema has the type " + v.Type().String())
}

// typed undoes attributes, dropping the values that the type has no place for.
func typed(values map[string]any, t tftypes.Type) (tftypes.Value, error) {
	text, err := json.Marshal(values)
	if err != nil {
		return tftypes.Value{}, err
	}
	return tftypes.ValueFromJSONWithOpts(text, t, tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true})
}
