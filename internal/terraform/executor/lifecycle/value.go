package lifecycle

import (
	"bytes"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// value is an unmarked value and, once it has one, its encoding. Most values
// pass from one call to the next unchanged, and are not encoded again.
type value struct {
	cty.Value
	data []byte
}

// null is how every type encodes null.
var null = []byte{0xc0}

func nullOf(ty cty.Type) *value { return &value{cty.NullVal(ty), null} }

func (v *value) equalBytes(w *value) bool { return v.data != nil && bytes.Equal(v.data, w.data) }

// equals is false if either value has an unknown part.
func (v *value) equals(w *value) bool {
	if v == w || v.equalBytes(w) {
		return v.IsWhollyKnown()
	}
	return v.Equals(w.Value).RawEquals(cty.True)
}

// becomes gives w, with the encoding of v if the two are the same.
func (v *value) becomes(w cty.Value) *value {
	if v.RawEquals(w) {
		return v
	}
	return &value{Value: w}
}

func (t *task) encoded(v *value, ty cty.Type) *pb.DynamicValue {
	if v.data == nil {
		var err error
		if v.data, err = ctymsgpack.Marshal(v.Value, ty); err != nil {
			t.fail("Invalid value", "A value does not fit the schema of provider %s: %s.", t.Source, err)
		}
	}
	return &pb.DynamicValue{Msgpack: v.data}
}

// given decodes a value from the request.
func (t *task) given(v schema.Value, ty cty.Type) *value {
	decoded, err := v.DecodeUnmarked(ty)
	if err != nil {
		t.fail("Invalid value", "A value does not fit the schema that provider %s has on this worker: %s.", t.Source, err)
	}
	return &value{decoded, v.Data}
}

// received decodes a value from the provider. No value at all is null.
func (t *task) received(v *pb.DynamicValue, ty cty.Type) *value {
	out := &value{}
	var err error
	switch {
	case len(v.GetMsgpack()) > 0:
		out.data = v.Msgpack
		out.Value, err = schema.Value{Data: v.Msgpack}.DecodeUnmarked(ty)
	case len(v.GetJson()) > 0:
		out.Value, err = ctyjson.Unmarshal(v.Json, ty)
	default:
		return nullOf(ty)
	}
	if err != nil {
		t.blame("Provider produced invalid object", "produced a value that does not fit its own schema: %s", err)
		panic(halt{})
	}
	return out
}
