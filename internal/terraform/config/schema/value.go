package schema

import (
	"encoding/json"
	"errors"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"
)

type mark string

// Sensitive is the mark of a value that must not be shown.
const Sensitive = mark("sensitive")

// Value is an encoded cty value, which may hold unknowns. Its type is not part
// of it. The zero Value is no value at all, and decodes as null.
type Value struct {
	// Data is in the msgpack form of the plugin protocol.
	Data []byte `msgpack:"d,omitempty"`
	// Sensitive is sorted.
	Sensitive []Path `msgpack:"s,omitempty"`
}

// IsZero reports whether there is no value.
func (v Value) IsZero() bool { return len(v.Data) == 0 }

// Encode encodes a value of type ty, in which any mark stands for Sensitive. With
// cty.DynamicPseudoType the value's own type is encoded too.
func Encode(v cty.Value, ty cty.Type) (Value, error) {
	v, paths := Unmark(v)
	data, err := ctymsgpack.Marshal(v, ty)
	return Value{Data: data, Sensitive: paths}, err
}

// Decode returns the value with its marks. ty is what it was encoded with.
func (v Value) Decode(ty cty.Type) (cty.Value, error) {
	value, err := v.DecodeUnmarked(ty)
	if err != nil {
		return cty.NilVal, err
	}
	return Mark(value, v.Sensitive), nil
}

// DecodeUnmarked is Decode without the marks.
func (v Value) DecodeUnmarked(ty cty.Type) (value cty.Value, err error) {
	if v.IsZero() {
		return cty.NullVal(ty), nil
	}
	// cty panics on a collection whose elements come with different types.
	defer func() {
		if recover() != nil {
			value, err = cty.NilVal, errors.New("the value does not fit its type")
		}
	}()
	return ctymsgpack.Unmarshal(v.Data, ty)
}

// Unmark takes all marks off a value, and says where they were.
func Unmark(v cty.Value) (cty.Value, []Path) {
	v, marks := v.UnmarkDeepWithPaths()
	var paths []Path
	for _, m := range marks {
		paths = append(paths, PathFrom(m.Path))
	}
	return v, SortPaths(paths)
}

// Mark marks the parts of a value that the paths lead to as Sensitive.
func Mark(v cty.Value, paths []Path) cty.Value {
	if len(paths) == 0 {
		return v
	}
	marks := make([]cty.PathValueMarks, len(paths))
	for i, p := range paths {
		marks[i] = cty.PathValueMarks{Path: p.Cty(), Marks: cty.NewValueMarks(Sensitive)}
	}
	return v.MarkWithPaths(marks)
}

// PlainJSON gives a value as JSON without types or marks, and null for unknowns.
func PlainJSON(v cty.Value) (json.RawMessage, error) {
	v, _ = v.UnmarkDeep()
	v = cty.UnknownAsNull(v)
	return ctyjson.Marshal(v, v.Type())
}
