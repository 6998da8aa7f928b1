package schema

import (
	"fmt"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// markedByForEach decodes a dynamic block whose for_each has a mark, beside an attribute of
// some type, and says where marks end up.
func markedByForEach(t *testing.T, beside cty.Type, mark any) string {
	t.Helper()
	text := map[string]*Attribute{"name": {Type: cty.String, Optional: true}, "unset": {Type: cty.String, Optional: true}}
	inner := map[string]*NestedBlock{"inner": {Nesting: NestingList, Block: &Block{Attributes: text}}}
	block := &Block{
		Attributes: map[string]*Attribute{"beside": {Type: beside, Optional: true}},
		Blocks:     map[string]*NestedBlock{"b": {Nesting: NestingList, Block: &Block{Attributes: text, Blocks: inner}}},
	}
	file, diags := hclsyntax.ParseConfig([]byte(`dynamic "b" {
  for_each = items
  content {
    name = "constant"
    inner { name = b.value }
  }
}`), "main.tf", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{"items": cty.ListVal([]cty.Value{cty.StringVal("x")}).Mark(mark)}}
	value, diags := hcldec.Decode(block.Body(dynblock.Expand(file.Body, ctx)), block.DecoderSpec(), ctx)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	_, paths := Unmark(value)
	return fmt.Sprint(paths)
}

// The types are as OpenTofu 1.11 sorts them.
func TestTheSchemaDecidesWhatASensitiveForEachMarks(t *testing.T) {
	object := cty.Object(map[string]cty.Type{"a": cty.String})
	for want, types := range map[string][]cty.Type{
		"[.b[0].name]":       {cty.String, cty.DynamicPseudoType, cty.List(object), cty.Map(cty.List(cty.Number))},
		"[.b[0] .b[0].name]": {object, cty.Tuple([]cty.Type{cty.String}), cty.Map(object), cty.List(cty.List(object))},
	} {
		for _, ty := range types {
			if got := markedByForEach(t, ty, Sensitive); got != want {
				t.Errorf("beside a %s: got %s, want %s", ty.FriendlyName(), got, want)
			}
		}
	}
}

func TestAnEphemeralForEachMarksNestedBlocksToo(t *testing.T) {
	if got := markedByForEach(t, cty.String, "ephemeral"); got != "[.b[0].inner[0].name .b[0].name]" {
		t.Errorf("got %s", got)
	}
}
