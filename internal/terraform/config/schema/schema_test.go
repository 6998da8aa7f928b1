package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func modern() *Block {
	inner := func() map[string]*Attribute {
		return map[string]*Attribute{
			"id":  {Type: cty.String, Computed: true},
			"key": {Type: cty.String, Optional: true, Sensitive: true},
		}
	}
	return &Block{
		Attributes: map[string]*Attribute{
			"disks": {Optional: true, Nested: &Object{Nesting: NestingMap, Attributes: inner()}},
			"once":  {Type: cty.String, Optional: true, WriteOnly: true},
		},
		Blocks: map[string]*NestedBlock{
			"list":  {Nesting: NestingList, MaxItems: 2, Block: &Block{Attributes: inner()}},
			"set":   {Nesting: NestingSet, Block: &Block{Attributes: inner()}},
			"group": {Nesting: NestingGroup, Block: &Block{Attributes: inner()}},
			"any":   {Nesting: NestingList, Block: &Block{Attributes: map[string]*Attribute{"v": {Type: cty.DynamicPseudoType, Optional: true}}}},
		},
	}
}

func legacy() *Block {
	rule := cty.Object(map[string]cty.Type{"port": cty.Number, "peer": cty.List(cty.Object(map[string]cty.Type{"ip": cty.String}))})
	inner := &Block{Attributes: map[string]*Attribute{"rule": {Type: cty.Set(rule), Optional: true}}}
	return &Block{Attributes: inner.Attributes, Blocks: map[string]*NestedBlock{"inner": {Nesting: NestingList, Block: inner}}}
}

func decode(t *testing.T, b *Block, source string) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte(source), "main.tf", hcl.InitialPos)
	if strings.HasPrefix(source, "{") {
		file, diags = hcljson.Parse([]byte(source), "main.tf.json")
	}
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{
		"later":  cty.UnknownVal(cty.List(cty.Number)),
		"secret": cty.NumberIntVal(7).Mark(Sensitive),
	}}
	return hcldec.Decode(b.Body(dynblock.Expand(file.Body, ctx)), b.DecoderSpec(), ctx)
}

func show(t *testing.T, v cty.Value) string {
	t.Helper()
	text, err := PlainJSON(v)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), `"`, "")
}

func TestAttributesMayBeWrittenAsBlocks(t *testing.T) {
	const two = "{inner:[],rule:[{peer:null,port:1},{peer:null,port:2}]}"
	for source, want := range map[string]string{
		"": "{inner:[],rule:null}",
		"dynamic \"rule\" {\nfor_each = []\ncontent {}\n}": "{inner:[],rule:null}",
		"rule = []":                            "{inner:[],rule:[]}",
		`{"rule": []}`:                         "{inner:[],rule:[]}",
		"rule { port = 1 }\nrule { port = 2 }": two,
		"dynamic \"rule\" {\nfor_each = [1, 2]\ncontent { port = rule.value }\n}": two,
		"inner {\nrule {\npeer { ip = \"x\" }\n}\n}":                              "{inner:[{rule:[{peer:[{ip:x}],port:null}]}],rule:null}",
	} {
		v, diags := decode(t, legacy(), source)
		if diags.HasErrors() || show(t, v) != want || !v.Type().Equals(legacy().ImpliedType()) {
			t.Errorf("%q gave %s: %v", source, show(t, v), diags)
		}
	}
	if v, _ := decode(t, legacy(), "dynamic \"rule\" {\nfor_each = later\ncontent { port = 1 }\n}"); v.GetAttr("rule").IsKnown() {
		t.Errorf("an unknown number of blocks gave %#v", v)
	}
	if v, _ := decode(t, legacy(), "rule { port = secret }"); !v.GetAttr("rule").HasMark(Sensitive) {
		t.Errorf("the mark was lost: %#v", v)
	}
	for _, source := range []string{"rule = []\nrule {}", "rule { nope = 1 }"} {
		if _, diags := decode(t, legacy(), source); !diags.HasErrors() {
			t.Errorf("%q was accepted", source)
		}
	}
}

const modernSource = `
disks = { a = { key = "k" } }
once  = "w"
list {}
set { key = "k" }
any { v = secret }
any { v = ["x"] }
`

func TestASchemaMeansTheSameAfterTheWire(t *testing.T) {
	data, err := wire.Marshal(modern())
	if err != nil {
		t.Fatal(err)
	}
	var b *Block
	if err := wire.Unmarshal(data, &b); err != nil {
		t.Fatal(err)
	}
	v, diags := decode(t, b, modernSource)
	want := "{any:[{v:7},{v:[x]}],disks:{a:{id:null,key:k}},group:{id:null,key:null},list:[{id:null,key:null}],once:w,set:[{id:null,key:k}]}"
	if diags.HasErrors() || show(t, v) != want || !b.ImpliedType().Equals(modern().ImpliedType()) {
		t.Errorf("got %s: %v", show(t, v), diags)
	}
	if _, diags := decode(t, b, "list {}\nlist {}\nlist {}"); !diags.HasErrors() {
		t.Error("too many blocks were accepted")
	}
	if empty, _ := decode(t, b, ""); !empty.RawEquals(b.EmptyValue()) {
		t.Errorf("an empty body is %#v, but EmptyValue is %#v", empty, b.EmptyValue())
	}
}

func TestSensitivityAndUnknownsSurviveEncoding(t *testing.T) {
	b := modern()
	config, _ := decode(t, b, modernSource)
	planned := b.UnknownComputed(config)
	encoded, err := Encode(planned, b.ImpliedType())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(encoded.Sensitive), `[.any[0].v .disks["a"].key .group.key .list[0].key .set]`; got != want {
		t.Errorf("sensitive: %s, want %s", got, want)
	}
	if back, err := encoded.Decode(b.ImpliedType()); err != nil || !back.RawEquals(planned) {
		t.Errorf("got %#v: %v", back, err)
	}
	plain, _ := Unmark(planned)
	path := Path{{Name: "disks"}, {Kind: StepKey, Name: "a"}, {Name: "id"}}
	if id, ok := path.Get(plain); !ok || id.IsKnown() || !b.AttributeAt(path).Computed {
		t.Errorf("%s is %#v", path, id)
	}
	if got := fmt.Sprint(b.WriteOnlyPaths(plain)); got != "[.once]" {
		t.Errorf("write-only: %s", got)
	}
}
