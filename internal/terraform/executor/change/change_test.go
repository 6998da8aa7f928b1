package change

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

var inner = map[string]*schema.Attribute{
	"id":   {Type: cty.String, Computed: true},
	"name": {Type: cty.String, Optional: true},
}

var block = &schema.Block{
	Attributes: map[string]*schema.Attribute{
		"id":   inner["id"],
		"name": inner["name"],
		"size": {Type: cty.Number, Optional: true, Computed: true},
		"tags": {Type: cty.Map(cty.String), Optional: true},
		"ips":  {Type: cty.Set(cty.String), Optional: true},
		"any":  {Type: cty.DynamicPseudoType, Optional: true},
		"disk": {Optional: true, Computed: true, Nested: &schema.Object{Nesting: schema.NestingSingle, Attributes: inner}},
	},
	Blocks: map[string]*schema.NestedBlock{
		"list": {Nesting: schema.NestingList, Block: &schema.Block{Attributes: inner}},
		"set":  {Nesting: schema.NestingSet, Block: &schema.Block{Attributes: inner}},
	},
}

// val decodes a body written with semicolons for line ends.
func val(source string) cty.Value {
	file, diags := hclsyntax.ParseConfig([]byte(strings.ReplaceAll(source, ";", "\n")), "test", hcl.InitialPos)
	later := cty.UnknownVal(cty.String)
	v, more := hcldec.Decode(file.Body, block.DecoderSpec(), &hcl.EvalContext{Variables: map[string]cty.Value{"later": later}})
	if diags = append(diags, more...); diags.HasErrors() {
		panic(diags)
	}
	return v
}

func describe(faults []Fault, sensitive ...schema.Path) string {
	var lines []string
	for _, f := range faults {
		lines = append(lines, f.Describe(sensitive))
	}
	return strings.Join(lines, "; ")
}

func TestPropose(t *testing.T) {
	for _, c := range []struct{ prior, config, want string }{
		{`id = 1; name = "a"; size = 2`, ``, `id = 1; size = 2`},
		{`size = 2`, `size = 3; name = later`, `size = 3; name = later`},
		{`list { id = 1 }; list { id = 2 }`, `list { name = "a" }`, `list {; id = 1; name = "a"; }`},
		{`list { id = 1 }`, `list {}; list {}`, `list { id = 1 }; list {}`},
		{`set {; id = 1; name = "a"; }; set {; id = 2; name = "b"; }`, `set { name = "b" }; set { name = "c" }`, `set {; id = 2; name = "b"; }; set { name = "c" }`},
		{`disk = { id = 1 }`, ``, `disk = { id = 1 }`},
		{`disk = { id = 1, name = "a" }`, ``, ``},
		{`disk = { id = 1, name = "a" }`, `disk = { name = "b" }`, `disk = { id = 1, name = "b" }`},
	} {
		if got := Propose(block, val(c.prior), val(c.config)); !got.RawEquals(val(c.want)) {
			t.Errorf("%s -> %s: got %s", c.prior, c.config, quote(got))
		}
	}
}

// The cases are as OpenTofu 1.11 decides them.
func TestIgnore(t *testing.T) {
	key := func(name, key string) schema.Path {
		return schema.Attr(name).With(schema.Step{Kind: schema.StepKey, Name: key})
	}
	attr := func(name, inner string) schema.Path { return schema.Attr(name).With(schema.Step{Name: inner}) }
	first := schema.Attr("list").With(schema.Step{Kind: schema.StepIndex}).With(schema.Step{Name: "name"})
	for _, c := range []struct {
		path                schema.Path
		prior, config, want string
	}{
		{schema.Attr("name"), `name = "a"`, `name = later; size = 1`, `name = "a"; size = 1`},
		{key("tags", "a"), `tags = { a = 1, b = 1 }`, `tags = { a = 2, b = 2 }`, `tags = { a = 1, b = 2 }`},
		{key("tags", "a"), `tags = { a = 1 }`, ``, `tags = { a = 1 }`},
		{key("tags", "a"), ``, `tags = { a = 2 }`, `tags = {}`},
		{key("tags", "a"), ``, ``, ``},
		{attr("tags", "a"), `tags = { a = 1 }`, `tags = { a = 2 }`, `tags = { a = 2 }`},
		{attr("any", "a"), `any = { a = 1, b = 1 }`, `any = { a = "x", b = 2 }`, `any = { a = 1, b = 2 }`},
		{attr("any", "a"), `any = { a = 1 }`, `any = { b = 2 }`, `any = { b = 2 }`},
		{key("any", "a"), `any = { a = 1, b = 1 }`, `any = { a = 2, b = 2 }`, `any = { a = 1, b = 1 }`},
		{first, `list { name = "a" }`, `list { name = "b" }; list {}`, `list { name = "a" }; list {}`},
		{first, `list { name = "a" }`, ``, ``},
	} {
		if got := Ignore([]schema.Path{c.path}, val(c.prior), val(c.config)); !got.RawEquals(val(c.want)) {
			t.Errorf("%s in %s -> %s: got %s", c.path, c.prior, c.config, quote(got))
		}
	}
}

func TestCheckPlan(t *testing.T) {
	for _, c := range []struct{ prior, config, planned, want string }{
		{``, `name = later`, `name = later; id = later; size = 1`, ``},
		{`name = "A"`, `name = "a"`, `name = "A"`, ``},
		{``, `name = "a"`, `name = "b"`, `.name: planned value "b" does not match config value "a"`},
		{``, `size = 1`, `size = later`, `.size: planned value (known after apply) does not match config value 1`},
		{`name = "a"`, ``, `name = "a"`, `.name: planned value "a" for a non-computed attribute`},
		{``, `list {}`, `list { id = later }`, ``},
		{``, `list {}`, `list { name = "a" }`, `.list[0].name: planned value "a" for a non-computed attribute`},
		{``, `set {}`, ``, `.set: has 0 elements in the plan, but 1 in the configuration`},
		{``, `disk = {}`, ``, `.disk: is planned for absence, but the configuration wants it`},
	} {
		if got := describe(CheckPlan(block, val(c.prior), val(c.config), val(c.planned))); got != c.want {
			t.Errorf("%s planned as %s: got %q", c.config, c.planned, got)
		}
	}
}

func TestCheckOutcome(t *testing.T) {
	for _, c := range []struct{ planned, actual, want string }{
		{`id = later; tags = { a = later }`, `id = 1; tags = { a = 1 }`, ``},
		{`name = "a"`, ``, `.name: was "a", but now null`},
		{`name = "a"`, `name = later`, `.name: was known, but now unknown`},
		{`name = "a-${later}"`, `name = "b"`, `.name: is now "b", which is outside what the plan allowed`},
		{`tags = { a = 1 }`, `tags = { b = 1 }`, `.tags["a"]: has vanished; .tags["b"]: has appeared`},
		{`ips = [later, "a"]`, `ips = ["a"]`, ``},
		{`ips = [later]`, `ips = ["a", "b"]`, `.ips: has grown from 1 to 2 elements`},
		{`ips = [later, "a"]`, `ips = ["b"]`, `.ips: planned set element "a" does not correlate with any element in actual`},
		{`set {; id = later; name = "a"; }`, `set {; id = 1; name = "a"; }`, ``},
		{`any = [1]`, `any = "x"`, `.any: was [1], but now "x"`},
	} {
		if got := describe(CheckOutcome(val(c.planned), val(c.actual))); got != c.want {
			t.Errorf("%s became %s: got %q", c.planned, c.actual, got)
		}
	}
}

func TestFaultsKeepSecrets(t *testing.T) {
	faults := CheckOutcome(val(`tags = { hush = 1 }; disk = { name = "hush" }`), val(`tags = {}`))
	got := describe(faults, schema.Attr("tags"), schema.Attr("disk").With(schema.Step{Name: "name"}))
	if len(faults) != 2 || strings.Contains(got, "hush") {
		t.Errorf("got %q", got)
	}
}

func TestFillBlocks(t *testing.T) {
	values := val(``).AsValueMap()
	values["set"] = cty.NullVal(values["set"].Type())
	if got := FillBlocks(block, cty.ObjectVal(values)); !got.RawEquals(val(``)) {
		t.Errorf("got %s", quote(got))
	}
}
