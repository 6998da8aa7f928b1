// Package value works on Pulumi property values in the form they have on the
// wire: JSON-like data in which a map with a signature stands for a secret, an
// asset, a resource reference or an output, and a sentinel string for an unknown.
//
// No function here changes its arguments, so values may be shared.
package value

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"
)

// Map is a set of properties.
type Map = map[string]any

// The protocol's signatures, and the key under which a map carries one.
const (
	SigKey       = "4dabf18193072939515e22adb298388d"
	SigSecret    = "1b47061264138c4ac30d75fd1eb44270"
	SigReference = "5cf8f73096256a8f31e491e813e4eb8e"
	SigOutput    = "d0e6a833031e9bbcd3f4e8bde6ca49a4"
	SigAsset     = "c44067f5952c0a294b673a41bacd8c17"
	SigArchive   = "0def7320c3a5731c473e5ecbe6d01bc7"
)

// Unknown is a value that only an update can tell.
const Unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

// typedUnknowns are the sentinels of other types, which no SDK tells apart.
var typedUnknowns = []string{
	"1c4a061d-8072-4f0a-a4cb-0ff528b18fe7", "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
	"6a19a0b0-7e62-4c92-b797-7f8e31da9cc2", "030794c1-ac77-496b-92df-f27374a8bd58",
	"e48ece36-62e2-4504-bad9-02848725956a", "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
}

// Sig returns the signature of a value, or "" if it is plain.
func Sig(v any) string {
	m, _ := v.(Map)
	sig, _ := m[SigKey].(string)
	return sig
}

// IsMark reports whether a text is one of the protocol's signatures, or stands for an unknown.
func IsMark(text string) bool {
	return slices.Contains([]string{Unknown, SigSecret, SigReference, SigOutput, SigAsset, SigArchive}, text)
}

// Object returns v as a map if it is one without a signature.
func Object(v any) (Map, bool) {
	m, ok := v.(Map)
	return m, ok && Sig(m) == ""
}

// IsUnknown reports whether v itself is unknown.
func IsUnknown(v any) bool {
	s, _ := v.(string)
	return s == Unknown
}

// FromStruct converts a message's properties. A missing struct gives nil.
func FromStruct(s *structpb.Struct) Map {
	if s == nil {
		return nil
	}
	m := make(Map, len(s.Fields))
	for k, v := range s.Fields {
		m[k] = FromProto(v)
	}
	// A reference spells an unknown id as an empty one.
	if Sig(m) == SigReference && IsUnknown(m["id"]) {
		m["id"] = ""
	}
	return m
}

// FromProto converts one value.
func FromProto(v *structpb.Value) any {
	switch k := v.GetKind().(type) {
	case *structpb.Value_BoolValue:
		return k.BoolValue
	case *structpb.Value_NumberValue:
		return k.NumberValue
	case *structpb.Value_StringValue:
		if slices.Contains(typedUnknowns, k.StringValue) {
			return Unknown
		}
		return k.StringValue
	case *structpb.Value_ListValue:
		list := make([]any, len(k.ListValue.GetValues()))
		for i, e := range k.ListValue.GetValues() {
			list[i] = FromProto(e)
		}
		return list
	case *structpb.Value_StructValue:
		return FromStruct(k.StructValue)
	}
	return nil
}

// ToStruct is the inverse of FromStruct, but gives an empty struct for nil.
func ToStruct(m Map) *structpb.Struct {
	s := &structpb.Struct{Fields: make(map[string]*structpb.Value, len(m))}
	for k, v := range m {
		s.Fields[k] = ToProto(v)
	}
	return s
}

// ToProto is the inverse of FromProto.
func ToProto(v any) *structpb.Value {
	switch v := v.(type) {
	case bool:
		return structpb.NewBoolValue(v)
	case float64:
		return structpb.NewNumberValue(v)
	case string:
		return structpb.NewStringValue(v)
	case []any:
		list := &structpb.ListValue{Values: make([]*structpb.Value, len(v))}
		for i, e := range v {
			list.Values[i] = ToProto(e)
		}
		return structpb.NewListValue(list)
	case Map:
		return structpb.NewStructValue(ToStruct(v))
	}
	return structpb.NewNullValue()
}

// dropped is what a Rewrite function returns to leave a property out.
type dropped struct{}

// Rewrite returns a copy of v in which f has replaced each value, innermost first.
func Rewrite(v any, f func(any) any) any {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, e := range v {
			if e = Rewrite(e, f); e != (dropped{}) {
				list[i] = e
			}
		}
		return f(list)
	case Map:
		return f(RewriteMap(v, f))
	}
	return f(v)
}

// RewriteMap applies Rewrite to each property. It keeps nil as nil.
func RewriteMap(m Map, f func(any) any) Map {
	if m == nil {
		return nil
	}
	out := make(Map, len(m))
	for k, e := range m {
		if e = Rewrite(e, f); e != (dropped{}) {
			out[k] = e
		}
	}
	return out
}

// Any reports whether f holds for v or anything in it.
func Any(v any, f func(any) bool) bool {
	if f(v) {
		return true
	}
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, func(e any) bool { return Any(e, f) })
	case Map:
		for _, e := range v {
			if Any(e, f) {
				return true
			}
		}
	}
	return false
}

// HasUnknown reports whether any part of v is unknown.
func HasUnknown(v any) bool { return Any(v, IsUnknown) }

// Keys returns the names of the properties of all the maps, sorted.
func Keys(all ...Map) []string {
	var keys []string
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// With returns a copy of m with the properties of more laid over it.
func With(m, more Map) Map {
	out := make(Map, len(m)+len(more))
	maps.Copy(out, m)
	maps.Copy(out, more)
	return out
}

// Text returns a property that is a string, secret or not, and else "".
func Text(m Map, key string) string {
	v, _ := Reveal(m[key])
	s, _ := v.(string)
	return s
}
