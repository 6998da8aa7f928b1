package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// folder writes a txtar archive, in which the text before the first file is main.tf.
func folder(t testing.TB, files string) string {
	dir, archive := t.TempDir(), txtar.Parse([]byte(files))
	archive.Files = append(archive.Files, txtar.File{Name: "main.tf", Data: archive.Comment})
	must(t, txtar.Write(archive, dir))
	return dir
}

// load returns the tree as a coordinator gets it: from the bundle alone.
func load(t *testing.T, dir string, o config.Options) *config.Config {
	t.Helper()
	_, bundle, diags := config.Collect(dir, o)
	must(t, diags.Err())
	data, err := wire.Marshal(bundle)
	must(t, err)
	var received config.Bundle
	must(t, wire.Unmarshal(data, &received))
	c, diags := config.Load(received)
	must(t, diags.Err())
	return c
}

func wantError(t *testing.T, diags diag.List, want string) {
	t.Helper()
	if err := diags.Err(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func toJSON(t *testing.T, v cty.Value) string {
	t.Helper()
	data, err := ctyjson.Marshal(v, v.Type())
	must(t, err)
	return string(data)
}

func constant(t *testing.T, expr hcl.Expression) string {
	t.Helper()
	v, diags := expr.Value(nil)
	must(t, diag.FromHCL(diags).Err())
	return toJSON(t, v)
}

var thing = addrs.Resource{Type: "x_thing", Name: "a"}

func TestWhichFilesAreRead(t *testing.T) {
	dir := folder(t, `
-- a.tf --
broken
-- a.tofu --
-- a.tf.json --
{}
-- b.tf.json --
broken
-- b.tofu.json --
{}
-- .hidden.tf --
broken
-- #main.tf# --
broken
-- main.tf~ --
broken
-- folder.tf/c.tf --
broken
`)
	must(t, os.Symlink("user@host.123", filepath.Join(dir, ".#main.tf")))
	equal(t, load(t, dir, config.Options{}).Module.Files, []string{"a.tf.json", "a.tofu", "b.tofu.json", "main.tf"})
}

func TestOverrides(t *testing.T) {
	m := load(t, folder(t, `
terraform {
  required_version = "< 1"
  required_providers { x = { source = "old/x" } }
  backend "s3" {}
}
variable "v" { default = 1 }
locals {
  kept     = 1
  replaced = 1
}
resource "x_thing" "a" {
  kept     = 1
  replaced = 1
  rule { n = 1 }
  dynamic "rule" {}
  other {}
  lifecycle { prevent_destroy = true }
}
-- a_override.tf --
terraform {
  required_version = ">= 1"
  required_providers { x = { source = "new/x" } }
  backend "local" {}
}
variable "v" { type = string }
locals { replaced = 2 }
resource "x_thing" "a" {
  replaced = 2
  rule { n = 2 }
}
-- override.tf.json --
{"resource": {"x_thing": {"a": {"replaced": 3, "lifecycle": {"create_before_destroy": true}}}}}
`), config.Options{}).Module
	r := m.Resources[thing]
	content, diags := r.Config.Content(&hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "kept", Required: true}, {Name: "replaced"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "rule"}, {Type: "other"}, {Type: "dynamic", LabelNames: []string{"type"}}},
	})
	must(t, diag.FromHCL(diags).Err())
	var blocks []string
	for _, b := range content.Blocks {
		blocks = append(blocks, b.Type+" in "+b.DefRange.Filename)
	}
	equal(t, blocks, []string{"other in main.tf", "rule in a_override.tf"})
	equal(t, []any{constant(t, content.Attributes["kept"].Expr), constant(t, content.Attributes["replaced"].Expr)}, []any{"1", "3"})
	equal(t, []any{constant(t, m.Locals["kept"].Expr), constant(t, m.Locals["replaced"].Expr)}, []any{"1", "2"})
	equal(t, []any{constant(t, r.PreventDestroy), r.CreateBeforeDestroy, r.Provider.Short(), m.Backend.Type, toJSON(t, m.Variables["v"].Default)},
		[]any{"true", true, "new/x", "local", `"1"`})
}

func TestComputedAddresses(t *testing.T) {
	m := load(t, folder(t, `
-- a.tf.json --
{
  "resource": {"x_thing": {"a": {"for_each": {}, "lifecycle": {"replace_triggered_by": ["x_thing.b[each.key].id"]}}}},
  "import": {"for_each": {}, "id": "1", "to": "module.m[each.key].x_thing.a[0]"}
}
`), config.Options{}).Module
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal("k")})}}
	ref, _ := m.Resources[thing].ReplaceTriggeredBy[0].Reference(ctx)
	to, _ := m.Imports[0].Instance(ctx)
	equal(t, []any{ref.String(), len(ref.Remaining), to.String(), m.Imports[0].Resource.String()},
		[]any{`x_thing.b["k"]`, 1, `module.m["k"].x_thing.a[0]`, "module.m.x_thing.a"})
}

func TestProviders(t *testing.T) {
	c := load(t, folder(t, `
terraform {
  required_providers { mine = { source = "acme/x", version = ">= 1" } }
}
provider "mine" { alias = "west" }
resource "terraform_data" "a" {}
module "inherits" { source = "./m" }
module "passed" {
  source    = "./m"
  providers = { x = mine.west }
}
-- m/main.tf --
terraform {
  required_providers { x = { source = "acme/x", version = "< 2" } }
}
provider "own" { a = 1 }
module "inner" { source = "./inner" }
-- m/inner/main.tf --
terraform {
  required_providers { x = { source = "acme/x" } }
}
`), config.Options{})
	resolve := func(module addrs.Module, name string) string {
		return c.Descendant(module).ResolveProvider(addrs.LocalProviderConfig{Name: name}).String()
	}
	equal(t, resolve("module.inherits.module.inner", "x"), `provider["registry.opentofu.org/acme/x"]`)
	equal(t, resolve("module.passed.module.inner", "x"), `provider["registry.opentofu.org/acme/x"].west`)
	equal(t, resolve("module.passed.module.inner", "own"), `module.passed.provider["registry.opentofu.org/hashicorp/own"]`)
	equal(t, c.Requirements(), map[string][]string{"registry.opentofu.org/acme/x": {"< 2", ">= 1"}, "registry.opentofu.org/hashicorp/own": nil})
	if c.Children["inherits"].Module != c.Children["passed"].Module {
		t.Error("one folder was parsed twice")
	}
}

func TestTreesShareUnchangedModules(t *testing.T) {
	const child = "module \"m\" { source = \"./m\" }\n-- m/main.tf --\n"
	first := load(t, folder(t, child+"locals { a = 1 }"), config.Options{})
	second := load(t, folder(t, child+"locals { a = 2 }"), config.Options{})
	if first.Module != second.Module || constant(t, second.Children["m"].Module.Locals["a"].Expr) != "2" {
		t.Error("want the root shared, and the changed module parsed again")
	}
}

func TestOverridesThatOpenTofuPassesOver(t *testing.T) {
	c, _, diags := config.Collect(folder(t, `
resource "x_thing" "a" {
  lifecycle { ignore_changes = [tags] }
}
-- override.tf --
resource "x_thing" "a" {
  lifecycle {
    enabled              = false
    ignore_changes       = []
    replace_triggered_by = [x_thing.b]
  }
}
`), config.Options{})
	must(t, diags.Err())
	r := c.Module.Resources[thing]
	equal(t, []any{len(diags), r.Enabled == nil, len(r.IgnoreChanges), len(r.ReplaceTriggeredBy)}, []any{3, true, 1, 0})
}

func TestComputedSource(t *testing.T) {
	dir := folder(t, `
variable "name" {}
module "outer" {
  source = "./outer"
  name   = lower(var.name)
  other  = terraform_data.never_evaluated.id
}
-- outer/main.tf --
variable "name" {}
variable "other" {}
locals { source = "../${trimspace(file("${path.module}/prefix"))}-${var.name}-${terraform.workspace}" }
module "inner" { source = local.source }
-- outer/prefix --
p
-- p-b-prod/main.tf --
`)
	c := load(t, dir, config.Options{Workspace: "prod", Inputs: config.Inputs{}.With("name", "B")})
	equal(t, c.Descendant("module.outer.module.inner").Module.Dir, "p-b-prod")
	_, _, diags := config.Collect(dir, config.Options{})
	wantError(t, diags, "main.tf:2: No value for required variable")
}

func TestInstalledModules(t *testing.T) {
	const installed = `
-- data/modules/modules.json --
{"Modules": [{"Key": "m", "Source": "registry.terraform.io/a/b/c", "Version": "1.2.0", "Dir": "data/modules/m"}]}
-- data/modules/m/main.tf --
module "sub" { source = "./sub" }
-- data/modules/m/sub/main.tf --
`
	call := func(name, source, version string) string {
		return folder(t, fmt.Sprintf("module %q {\nsource = %q\nversion = %q\n}", name, source, version)+installed)
	}
	o := config.Options{DataDir: "data"}
	equal(t, load(t, call("m", "a/b/c", "~> 1.0"), o).Descendant("module.m.module.sub").Module.Dir, "data/modules/m/sub")
	for dir, want := range map[string]string{
		call("n", "a/b/c", "1.2.0"):  "main.tf:2: Module not installed",
		call("m", "a/b/d", "1.2.0"):  "Module source has changed",
		call("m", "a/b/c", "~> 2.0"): "Module version requirements have changed",
	} {
		_, _, diags := config.Collect(dir, o)
		wantError(t, diags, want)
	}
}

func TestEndlessTrees(t *testing.T) {
	doubling := "module \"a\" { source = \"./m0\" }\n"
	for i := range 40 {
		doubling += fmt.Sprintf("-- m%d/main.tf --\nmodule \"a\" { source = \"../m%d\" }\nmodule \"b\" { source = \"../m%[2]d\" }\n", i, i+1)
	}
	for files, want := range map[string]string{
		`module "a" { source = "./" }`: "main.tf:1: Module calls itself",
		"module \"a\" { source = \"./a\" }\n-- a/main.tf --\nmodule \"b\" { source = \"../\" }":       "a/main.tf:1: Module calls itself",
		"locals { s = \"./\" }\nmodule \"a\" { source = local.s }\nmodule \"b\" { source = local.s }": "nested too deeply",
		doubling + "-- m40/main.tf --\n": "Too many module calls",
	} {
		_, _, diags := config.Collect(folder(t, files), config.Options{})
		wantError(t, diags, want)
	}
}

func TestRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"terraform {\nstate_store \"a\" {}\n}": "main.tf:2: Unsupported feature: state_store",
	} {
		_, _, diags := config.Collect(folder(t, text), config.Options{})
		wantError(t, diags, want)
	}
}

func rootValues(t *testing.T, files string, env []string, flags ...config.VarFlag) (map[string]cty.Value, diag.List) {
	t.Helper()
	dir := folder(t, files)
	inputs, diags := config.CollectInputs(dir, env, flags)
	if diags.HasErrors() {
		return nil, diags
	}
	return inputs.Values(load(t, dir, config.Options{}).Module)
}

func TestPrecedenceOfValues(t *testing.T) {
	// Source n sets the variables from vn on, so each variable is won by its own source.
	from := func(n int, format string) (all []string) {
		for i := n; i <= 7; i++ {
			all = append(all, fmt.Sprintf(format, i, n))
		}
		return all
	}
	hclFile := func(n int) string { return strings.Join(from(n, "v%d = %d\n"), "") }
	files := strings.Join(from(0, "variable \"v%d\" {\ndefault = %d\ntype = number\n}\n"), "") +
		"-- terraform.tfvars --\n" + hclFile(2) +
		"-- terraform.tfvars.json --\n{" + strings.Join(from(3, `"v%d": %d`), ",") + "}\n" +
		"-- .auto.tfvars --\n" + hclFile(4) + "-- b.auto.tfvars --\n" + hclFile(5) + "-- last --\n" + hclFile(7) +
		"-- .#x.auto.tfvars --\nbroken\n-- other.tfvars --\nbroken\n"
	values, diags := rootValues(t, files, from(1, "TF_VAR_v%d=%d"),
		config.VarFlag{Value: "v6=6"}, config.VarFlag{Value: "v7=6"}, config.VarFlag{File: true, Value: "last"})
	equal(t, diags, diag.List(nil))
	equal(t, toJSON(t, cty.ObjectVal(values)), `{"v0":0,"v1":1,"v2":2,"v3":3,"v4":4,"v5":5,"v6":6,"v7":7}`)
}

func TestValuesFitTheirDeclarations(t *testing.T) {
	for _, c := range []struct{ declaration, flag, want, failure string }{
		{"", `v=[1]`, `"[1]"`, ""},
		{"type = any", `v=[1]`, `[1]`, ""},
		{"type = string", `v=a=b`, `"a=b"`, ""},
		{"type = list(object({a = optional(number, 2)}))", `v=[{}, {a = "1"}]`, `[{"a":2},{"a":1}]`, ""},
		{"type = list(string)\nnullable = false\ndefault = [1]", `v=null`, `["1"]`, ""},
		{"type = list(string)\ndefault = [1]", `v=null`, `null`, ""},
		{"type = list(string)\nnullable = false", `v=null`, "", "may not be set to null"},
		{"type = map(number)", `v={a = "x"}`, "", `["a"]: a number is required`},
		{"type = any", `v=upper("a")`, "", "Function calls not allowed"},
		{"", "v=caf\xe9", "", "0xE9 is not valid UTF-8"},
		{"default = 1", `w=1`, "", "Value for undeclared variable"},
		{"", `v`, "", "Invalid -var option"},
	} {
		values, diags := rootValues(t, "variable \"v\" {\n"+c.declaration+"\n}", nil, config.VarFlag{Value: c.flag})
		if c.failure != "" {
			wantError(t, diags, c.failure)
		} else if must(t, diags.Err()); toJSON(t, values["v"]) != c.want {
			t.Errorf("%s with %s: got %s", c.declaration, c.flag, toJSON(t, values["v"]))
		}
	}
}

func TestUndeclaredValuesInFilesOnlyWarn(t *testing.T) {
	_, diags := rootValues(t, "-- terraform.tfvars --\na = 1\nb = 1\nc = 1\nd = 1\n", []string{"TF_VAR_e=1"})
	if len(diags) != 3 || diags.HasErrors() || !slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return strings.Contains(d.Detail, "2 other") }) {
		t.Error(diags)
	}
}

func BenchmarkLoad(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "resource \"x_thing\" \"r%d\" {\n  name = \"thing-${x_thing.r%d.id}\"\n}\n", i, i/2)
	}
	_, bundle, _ := config.Collect(folder(b, text.String()), config.Options{})
	for b.Loop() {
		runtime.GC() // or the last tree would be shared
		_, diags := config.Load(bundle)
		must(b, diags.Err())
	}
}
