package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const (
	hiddenValue = "(sensitive value)"
	longValue   = "(too long to show)"
	// Every create's intent holds its values, so they are cut to what tells objects apart.
	maxShownText  = 200
	maxShownValue = 512
	maxShownInAll = 2048
)

// ShownValues gives Self as a JSON object for people. What is sensitive is hidden, what
// is null, empty or unknown is left out, and what is long is cut.
func (s Scope) ShownValues() json.RawMessage {
	attributes, ok := plain(s.Self, maxShownText).(map[string]any)
	if !ok {
		return nil
	}
	// Pulumi keeps its own bookkeeping under such names.
	maps.DeleteFunc(attributes, func(name string, _ any) bool { return strings.HasPrefix(name, "__") })
	shown := make(map[string]json.RawMessage, len(attributes))
	for name, attribute := range attributes {
		shown[name], _ = json.Marshal(attribute) // plain gives only what JSON can hold
	}
	names := slices.Sorted(maps.Keys(shown))
	// Short values get their room first: names and ids are among them.
	slices.SortStableFunc(names, func(a, b string) int { return len(shown[a]) - len(shown[b]) })
	size := 0
	for _, name := range names {
		size += len(name) + len(shown[name])
		if len(shown[name]) > maxShownValue || size > maxShownInAll {
			shown[name] = json.RawMessage(`"` + longValue + `"`)
		}
	}
	data, _ := json.Marshal(shown)
	return data
}

// ProviderDigest sums up the provider's configuration, without its sensitive values.
func (s Scope) ProviderDigest() string {
	data, _ := json.Marshal(plain(s.Provider, math.MaxInt))
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// plain gives a value for encoding/json, or nil if it has nothing to show.
func plain(v cty.Value, maxText int) any {
	if v.Type() == cty.NilType || v.IsNull() || !v.IsKnown() {
		return nil
	}
	switch ty := v.Type(); {
	case v.IsMarked():
		return hiddenValue
	case ty == cty.String:
		return cut(v.AsString(), maxText)
	case ty == cty.Bool:
		return v.True()
	case ty == cty.Number && v.AsBigFloat().IsInf():
		return v.AsBigFloat().String()
	case ty == cty.Number:
		return json.Number(v.AsBigFloat().Text('f', -1))
	case !v.CanIterateElements() || v.LengthInt() == 0:
		return nil
	case ty.IsObjectType() || ty.IsMapType():
		fields := map[string]any{}
		for key, element := range v.Elements() {
			if field := plain(element, maxText); field != nil {
				fields[key.AsString()] = field
			}
		}
		return fields
	}
	var list []any
	for _, element := range v.Elements() {
		list = append(list, plain(element, maxText))
	}
	return list
}

func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
