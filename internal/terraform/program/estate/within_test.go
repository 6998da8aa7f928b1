package estate

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestAValueMayOnlyFillInWhatWasUnknown(t *testing.T) {
	a, b, unknown, null := cty.StringVal("a"), cty.StringVal("b"), cty.UnknownVal(cty.String), cty.NullVal(cty.String)
	list := func(values ...cty.Value) cty.Value { return cty.ListVal(values) }
	set := func(values ...cty.Value) cty.Value { return cty.SetVal(values) }
	keyed := func(key string, value cty.Value) cty.Value { return cty.MapVal(map[string]cty.Value{key: value}) }
	for _, c := range []struct {
		was, now cty.Value
		want     bool
	}{
		{a, a, true}, {unknown, a, true}, {unknown, null, true},
		{a, b, false}, {a, unknown, false}, {a, null, false}, {null, a, false},
		{list(a, unknown), list(a, b), true}, {list(a, unknown), list(b, a), false}, {list(unknown), list(a, b), false},
		{set(b, unknown), set(a, b), true}, {set(a, unknown), set(a), true}, {set(a, unknown), set(b), false}, {set(unknown), set(a, b), false},
		{keyed("k", unknown), keyed("k", a), true}, {keyed("k", unknown), keyed("l", a), false},
	} {
		if got := fills(c.was, c.now); got != c.want {
			t.Errorf("from %#v to %#v: got %t", c.was, c.now, got)
		}
	}
}
