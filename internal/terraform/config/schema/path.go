package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Path leads to a part of a value. The empty path is the whole value.
type Path []Step

// Step is one step of a Path.
type Step struct {
	Kind StepKind `msgpack:"k,omitempty"`
	// Name is the attribute's name or the map's key.
	Name  string `msgpack:"n,omitempty"`
	Index int64  `msgpack:"i,omitempty"`
}

// StepKind says what a Step selects.
type StepKind uint8

// The kinds of step: an object's attribute, a map's element, a list's element.
const (
	StepAttribute StepKind = iota
	StepKey
	StepIndex
)

// Attr is the path of a top-level attribute.
func Attr(name string) Path { return Path{{Name: name}} }

// PathFrom converts a cty path. It stops before a step whose key is neither a
// string nor a number, which leaves the path of the set that holds the element.
func PathFrom(path cty.Path) Path {
	out := make(Path, 0, len(path))
	for _, step := range path {
		switch s := step.(type) {
		case cty.GetAttrStep:
			out = append(out, Step{Name: s.Name})
		case cty.IndexStep:
			key, _ := s.Key.Unmark()
			switch {
			case !key.IsKnown() || key.IsNull():
				return out
			case key.Type() == cty.String:
				out = append(out, Step{Kind: StepKey, Name: key.AsString()})
			case key.Type() == cty.Number:
				index, _ := key.AsBigFloat().Int64()
				out = append(out, Step{Kind: StepIndex, Index: index})
			default:
				return out
			}
		}
	}
	return out
}

// Cty converts the path to a cty path.
func (p Path) Cty() cty.Path {
	out := make(cty.Path, len(p))
	for i, s := range p {
		switch s.Kind {
		case StepAttribute:
			out[i] = cty.GetAttrStep{Name: s.Name}
		case StepKey:
			out[i] = cty.IndexStep{Key: cty.StringVal(s.Name)}
		default:
			out[i] = cty.IndexStep{Key: cty.NumberIntVal(s.Index)}
		}
	}
	return out
}

// With returns a longer path that shares no memory with p.
func (p Path) With(s Step) Path { return append(slices.Clip(p), s) }

// HasPrefix reports whether p is prefix, or leads into it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// In reports whether p is one of the paths.
func (p Path) In(paths []Path) bool {
	return slices.ContainsFunc(paths, func(q Path) bool { return slices.Equal(p, q) })
}

// String gives the path as in `.tags["a"]`.
func (p Path) String() string {
	var b strings.Builder
	for _, s := range p {
		switch s.Kind {
		case StepAttribute:
			b.WriteString("." + s.Name)
		case StepKey:
			b.WriteString("[" + strconv.Quote(s.Name) + "]")
		default:
			b.WriteString("[" + strconv.FormatInt(s.Index, 10) + "]")
		}
	}
	return b.String()
}

// Get returns the part of an unmarked value that the path leads to. It takes an
// attribute for a key and a key for an attribute, as the language does. Inside an
// unknown value everything is unknown.
func (p Path) Get(v cty.Value) (part cty.Value, ok bool) {
	for _, s := range p {
		if !v.IsKnown() {
			return cty.DynamicVal, true
		}
		if v, ok = s.get(v); !ok {
			return cty.NilVal, false
		}
	}
	return v, true
}

func (s Step) get(v cty.Value) (cty.Value, bool) {
	var key cty.Value
	switch ty := v.Type(); {
	case v.IsNull():
		return cty.NilVal, false
	case s.Kind != StepIndex && ty.IsObjectType() && ty.HasAttribute(s.Name):
		return v.GetAttr(s.Name), true
	case s.Kind != StepIndex && ty.IsMapType():
		key = cty.StringVal(s.Name)
	case s.Kind == StepIndex && (ty.IsListType() || ty.IsTupleType()):
		key = cty.NumberIntVal(s.Index)
	default:
		return cty.NilVal, false
	}
	if !v.HasIndex(key).True() {
		return cty.NilVal, false
	}
	return v.Index(key), true
}

// SortPaths orders paths in place and drops repeats, so that equal sets of paths
// are equal slices.
func SortPaths(paths []Path) []Path {
	slices.SortFunc(paths, func(a, b Path) int {
		return slices.CompareFunc(a, b, func(a, b Step) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Index, b.Index))
		})
	})
	return slices.CompactFunc(paths, slices.Equal)
}

// EqualPaths reports whether two sorted lists of paths are the same.
func EqualPaths(a, b []Path) bool { return slices.EqualFunc(a, b, slices.Equal) }
