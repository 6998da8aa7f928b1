package executor

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestReplacement(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		prior := r.create(`name = "a"; value = "1"`)
		ignore := step.Ignore{Paths: []schema.Path{schema.Attr("value")}}
		planned := r.plan(step.Replace, step.Plan{Prior: prior, Config: r.config(`name = "b"; value = "2"`), Ignore: ignore})
		equal(t, "the cause", fmt.Sprint(planned.RequiresReplace), "[.name]")
		if r.target.Address.Resource.Type == "sim_thing" {
			equal(t, "the deletion's private data is planned", bytes.Contains(planned.Private, []byte("planned")), true)
		}
		equal(t, "the new id", r.get(planned.After, "id"), "?")
		equal(t, "what was ignored", r.get(planned.After, "value"), "2")

		same := r.config(`name = "a"; value = "1"`)
		equal(t, "a forced id", r.get(r.plan(step.Replace, step.Plan{Prior: prior, Config: same, ForceReplace: true}).After, "id"), "?")
		prior.Tainted = true
		equal(t, "a tainted id", r.get(r.plan(step.Replace, step.Plan{Prior: prior, Config: same}).Before, "id"), "a-1")
	})
}

func TestIgnoredChanges(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		prior := r.create(`name = "a"; tags = { x = "1", y = "1" }`)
		config := r.config(`name = "b"; tags = { x = secret, y = "1" }`)
		r.plan(step.NoOp, step.Plan{Prior: prior, Config: config, Ignore: step.Ignore{All: true}})
		paths := []schema.Path{schema.Attr("name"), schema.Attr("tags").With(schema.Step{Kind: schema.StepKey, Name: "x"})}
		r.plan(step.NoOp, step.Plan{Prior: prior, Config: config, Ignore: step.Ignore{Paths: paths}})
	})
}

func TestDrift(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		config := r.config(`name = "a"; value = "1"`)
		prior := r.create(`name = "a"; value = "1"`)
		r.cloud.Drift("a-1", "value", "2")
		r.plan(step.NoOp, step.Plan{Prior: prior, Config: config, SkipRefresh: true})
		planned := r.plan(step.Update, step.Plan{Prior: prior, Config: config})
		equal(t, "values", r.get(planned.Stored, "value")+r.get(planned.Before, "value")+r.get(planned.After, "value"), "121")
		refreshed := r.plan(step.NoOp, step.Plan{Prior: prior, RefreshOnly: true}).Refreshed
		equal(t, "the record has drifted", bytes.Contains(refreshed.Attributes, []byte(`"value":"2"`)), true)

		r.cloud.Remove("a-1")
		equal(t, "gone", r.plan(step.Create, step.Plan{Prior: prior, Config: config}).Gone, true)
		equal(t, "a gone orphan", r.plan(step.NoOp, step.Plan{Prior: prior}).Gone, true)
	})
}

func TestOldAndNewerSchemas(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		config := r.config(`name = "a"; value = "1"`)
		current := r.create(`name = "a"; value = "1"`)
		old := current.Clone()
		old.SchemaVersion, old.Attributes = 0, bytes.Replace(old.Attributes, []byte(`"value"`), []byte(`"val"`), 1)
		old.Identity = []byte(`{"id":"a-1"}`)
		upgraded := r.plan(step.NoOp, step.Plan{Prior: old, Config: config, SkipRefresh: true}).Refreshed
		equal(t, "version", upgraded.SchemaVersion, 1)
		equal(t, "identity", string(upgraded.Identity), string(old.Identity))

		current.SchemaVersion = 2
		r.want(engine.Failed, step.Request{Plan: &step.Plan{Target: r.target, Prior: current, Config: config}}, "newer provider version")
	})
}

func TestImport(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		r.create(`name = "a"; value = secret`)
		config := r.config(`name = "a"; value = secret`)
		imported := r.plan(step.NoOp, step.Plan{Import: engine.Locator{ID: "a-1"}, Config: config}).Refreshed
		equal(t, "address", imported.Address, r.target.Address)
		r.want(engine.Failed, step.Request{Plan: &step.Plan{Target: r.target, Import: engine.Locator{ID: "b-1"}, Config: config}}, "non-existent")
	})
}

func TestMoveBetweenTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	prior := r.create(`name = "a"`)
	prior.Address = must(addrs.ParseInstance("sim_vm.old"))
	moved := r.plan(step.NoOp, step.Plan{Prior: prior, Config: r.config(`name = "a"`)}).Refreshed
	equal(t, "address", moved.Address, r.target.Address)
}

func TestDiagnosticsKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	got := r.want(engine.Failed, step.Request{Validate: []step.Validate{
		{Subject: step.OfProvider, Config: r.spec.Config},
		{Type: "sim_thing", Config: r.config(`name = later; size = -1`)},
		{Type: "sim_thing", Config: r.config(`name = "a"; warning = "w"`)},
	}}, "Invalid size")
	equal(t, "places", fmt.Sprint(got.Places), "[{1 .size false} {2 .warning false}]")
	equal(t, "the second is a warning", got.Diags[1].Warning, true)
}

func TestOnlyTheTypesAskedForAreSent(t *testing.T) {
	t.Parallel()
	got := newRig(t, "sim_thing.a").ok(step.Request{Schemas: &step.Schemas{Resources: []string{"sim_vault", "sim_nope"}}})
	equal(t, "types", len(got.Schemas.Resources)+len(got.Schemas.DataSources), 1)
	equal(t, "write-only", got.Schemas.Resources["sim_vault"].Block.Attributes["password"].WriteOnly, true)
	equal(t, "known", strings.Join(got.Known.DataSources, " "), "sim_echo sim_thing")
}

func TestDataSources(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"data.sim_echo.e", "data.simsdk_echo.e"} {
		r := newRig(t, address)
		got := r.ok(step.Request{Read: &step.Read{Target: r.target, Config: r.config(`name = "e"; value = secret`)}})
		equal(t, "output", r.get(got.Value, "output"), "hush")
		equal(t, "sensitive", fmt.Sprint(got.Object.Sensitive), "[.value]")
		equal(t, "writes", len(got.Writes), 0)
		equal(t, "calls", len(r.calls(simcloud.Echo)), 1)
	}
}

func (r *rig) function(name string, arguments ...cty.Value) step.Request {
	f := &step.Function{Name: name}
	for i, v := range arguments {
		f.Arguments = append(f.Arguments, must(schema.Encode(v, r.schemas.Functions[name].Parameter(i).Type)))
	}
	return step.Request{Function: f}
}

func TestFunctions(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	got := r.ok(r.function("label", cty.StringVal("a"), cty.StringVal("b"), cty.StringVal("c")))
	equal(t, "result", must(got.Value.Decode(cty.String)).AsString(), "a-b-c")
	got = r.want(engine.Failed, r.function("label", cty.StringVal("")), "must not be empty")
	equal(t, "argument", got.Place(0).Path.String(), "[0]")
}

func TestBuiltInFunctions(t *testing.T) {
	t.Parallel()
	r := newRig(t, "terraform_data.a")
	const text = "a = 1\nbb = {\n  c = [1, \"x\"]\n}\nn = null\n"
	values := must(r.ok(r.function("decode_tfvars", cty.StringVal(text))).Value.Decode(cty.DynamicPseudoType))
	equal(t, "encoded again", must(r.ok(r.function("encode_tfvars", values)).Value.Decode(cty.String)).AsString(), text)
	equal(t, "an expression", must(r.ok(r.function("encode_expr", values.GetAttr("bb").GetAttr("c"))).Value.Decode(cty.String)).AsString(), `[1, "x"]`)
	r.want(engine.Failed, r.function("decode_tfvars", cty.StringVal("a = b")), "Variables not allowed")
	r.want(engine.Failed, r.function("encode_tfvars", cty.True), "expected an object")
}

func TestTerraformData(t *testing.T) {
	t.Parallel()
	r := newRig(t, "terraform_data.a")
	prior := r.create(`input = [1]`)
	r.plan(step.NoOp, step.Plan{Prior: prior, Config: r.config(`input = [1]`)})
	r.plan(step.Replace, step.Plan{Prior: prior, Config: r.config(`input = [1]; triggers_replace = later`)})
	equal(t, "output", r.get(r.ok(r.change(prior, `input = { a = "x" }`)).Value, "output"), "{a:x}")
	r.want(engine.Failed, step.Request{Plan: &step.Plan{Target: r.target, Config: r.config(`id = "x"`)}}, "read-only")

	prior.Attributes = bytes.Replace(prior.Attributes, []byte("{"), []byte(`{"removed":1,`), 1)
	r.plan(step.NoOp, step.Plan{Prior: prior, Config: r.config(`input = [1]`)})

	null := &tfstate.Object{
		Address: must(addrs.ParseInstance("null_resource.a")), Provider: `provider["hashicorp/null"]`,
		Attributes: []byte(`{"id":"7","triggers":{"k":"v"}}`),
	}
	moved := r.plan(step.NoOp, step.Plan{Prior: null, Config: r.config(`triggers_replace = { k = "v" }`)})
	equal(t, "id", r.get(moved.Before, "id"), "7")
	equal(t, "provider", moved.Refreshed.Provider, r.target.Provider)
}
