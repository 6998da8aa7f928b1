package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Format gives a value on one line for the user, with its secrets hidden.
func Format(v any) string {
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		if v == Unknown {
			return "[unknown]"
		}
		return strconv.Quote(v)
	case []any:
		parts := make([]string, len(v))
		for i, e := range v {
			parts[i] = Format(e)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Map:
		return formatMap(v)
	}
	return "null"
}

func formatMap(m Map) string {
	switch Sig(m) {
	case SigSecret:
		return Hidden
	case SigReference:
		return "resource(" + Text(m, "urn") + ")"
	case SigAsset, SigArchive:
		kind := "asset"
		if Sig(m) == SigArchive {
			kind = "archive"
		}
		hash := Text(m, "hash")
		return kind + "(" + strings.TrimSpace(Text(m, "path")+Text(m, "uri")+" "+hash[:min(len(hash), 7)]) + ")"
	}
	var parts []string
	for _, k := range Keys(m) {
		parts = append(parts, Path{k}.String()+": "+Format(m[k]))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

type secretMark struct{}

// Cty converts a value for the policy's expressions. Secrets are marked.
func Cty(v any) cty.Value {
	if inner, secret := Reveal(v); secret {
		return Cty(inner).Mark(secretMark{})
	}
	switch v := v.(type) {
	case bool:
		return cty.BoolVal(v)
	case float64:
		if !math.IsNaN(v) {
			return cty.NumberFloatVal(v)
		}
	case string:
		return cty.StringVal(v)
	case []any:
		list := make([]cty.Value, len(v))
		for i, e := range v {
			list[i] = Cty(e)
		}
		return cty.TupleVal(list)
	case Map:
		attributes := make(map[string]cty.Value, len(v))
		for k, e := range v {
			attributes[k] = Cty(e)
		}
		return cty.ObjectVal(attributes)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}
