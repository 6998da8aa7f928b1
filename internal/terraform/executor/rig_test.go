package executor

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig plays the planner's part against one executor and real plugins.
type rig struct {
	t        testing.TB
	cloud    *simcloud.Cloud
	site     engine.Site
	executor engine.Executor
	spec     step.Spec
	schemas  *schema.Provider
	seat     engine.Seat
	target   step.Target
	// unsure goes into the next job.
	unsure bool
}

// newRig opens a seat for the provider of a resource's address.
func newRig(t testing.TB, address string) *rig {
	r := &rig{t: t, cloud: simcloud.Start(t)}
	instance := must(addrs.ParseInstance(address))
	provider := addrs.ImpliedProvider(instance.Resource.ImpliedProvider())
	r.target = step.Target{Address: instance, Provider: addrs.ProviderConfig{Provider: provider}.String(), Dependencies: []string{"a_b.c"}}
	r.spec = step.Spec{Source: provider.String()}
	if program, ok := map[string]harness.Program{"sim": harness.SimProvider, "simsdk": harness.SimSDKProvider}[provider.Type]; ok {
		r.spec.Override = filepath.Dir(harness.Binary(t, program))
	}
	r.site = engine.Site{Dir: t.TempDir(), Local: true, CacheDir: t.TempDir(), Env: []string{r.cloud.Env()}}
	r.executor = New(r.site)
	t.Cleanup(r.executor.Close)

	r.seat = r.open(r.spec)
	names := []string{instance.Resource.Type}
	r.schemas = r.ok(step.Request{Schemas: &step.Schemas{Resources: names, DataSources: names}}).Schemas
	r.spec.Config = encode(r.schemas.Config, "")
	r.seat = r.open(r.spec)
	return r
}

// eachProtocol runs a test against the thing of each provider.
func eachProtocol(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, name := range []string{"sim", "simsdk"} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, name+"_thing.a")) })
	}
}

func (r *rig) open(spec step.Spec) engine.Seat {
	r.t.Helper()
	seat, err := r.executor.Open(r.t.Context(), spec.Encode())
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(seat.Close)
	return seat
}

type reply struct {
	engine.Result
	*step.Answer
}

func (r *rig) run(request step.Request) reply {
	result := r.seat.Run(r.t.Context(), engine.Job{Payload: request.Encode(), Unsure: r.unsure})
	r.unsure = false
	return reply{result, must(step.DecodeAnswer(result.Data))}
}

// want runs a request that must end with a status, and say some things.
func (r *rig) want(status engine.Status, request step.Request, says ...string) reply {
	r.t.Helper()
	got := r.run(request)
	if got.Status != status {
		r.t.Fatalf("status %d, want %d: %v", got.Status, status, got.Diags)
	}
	for _, text := range says {
		if err := got.Diags.Err(); err == nil || !strings.Contains(err.Error(), text) {
			r.t.Errorf("%v does not say %q", got.Diags, text)
		}
	}
	return got
}

func (r *rig) ok(request step.Request) reply {
	r.t.Helper()
	return r.want(engine.OK, request)
}

// encode decodes a body written with semicolons for line ends.
func encode(b *schema.Block, source string) schema.Value {
	file, diags := hclsyntax.ParseConfig([]byte(strings.ReplaceAll(source, ";", "\n")), "test", hcl.InitialPos)
	v, more := hcldec.Decode(file.Body, b.DecoderSpec(), &hcl.EvalContext{Variables: map[string]cty.Value{
		"later":  cty.UnknownVal(cty.String),
		"secret": cty.StringVal("hush").Mark(schema.Sensitive),
	}})
	if diags = append(diags, more...); diags.HasErrors() {
		panic(diags)
	}
	return must(schema.Encode(v, b.ImpliedType()))
}

func (r *rig) block() *schema.Block {
	resource := r.target.Address.Resource
	if resource.Mode == addrs.Data {
		return r.schemas.DataSources[resource.Type].Block
	}
	return r.schemas.Resources[resource.Type].Block
}

func (r *rig) config(source string) schema.Value { return encode(r.block(), source) }

// get gives an attribute of a value as JSON without quotes, or "?" if it is unknown.
func (r *rig) get(v schema.Value, name string) string {
	attribute := must(v.DecodeUnmarked(r.block().ImpliedType())).GetAttr(name)
	if !attribute.IsKnown() {
		return "?"
	}
	return strings.ReplaceAll(string(must(schema.PlainJSON(attribute))), `"`, "")
}

// plan plans a step that must have a certain action.
func (r *rig) plan(want step.Action, p step.Plan) *step.Planned {
	r.t.Helper()
	p.Target = r.target
	planned := r.ok(step.Request{Plan: &p}).Planned
	if planned.Action != want {
		r.t.Fatalf("planned %s, want %s", planned.Action, want)
	}
	return planned
}

// change plans a create or an update, and returns the request that applies it.
func (r *rig) change(prior *tfstate.Object, source string) step.Request {
	r.t.Helper()
	a := &step.Apply{Target: r.target, Action: step.Create, Prior: prior, Config: r.config(source)}
	if prior != nil {
		a.Action = step.Update
	}
	planned := r.plan(a.Action, step.Plan{Prior: prior, Config: a.Config})
	if a.Planned = planned.After; planned.Refreshed != nil {
		a.Prior = planned.Refreshed
	}
	return step.Request{Apply: a}
}

func (r *rig) deletion(prior *tfstate.Object) step.Request {
	r.t.Helper()
	planned := r.plan(step.Delete, step.Plan{Prior: prior})
	return step.Request{Apply: &step.Apply{Target: r.target, Action: step.Delete, Prior: prior, Private: planned.Private}}
}

// written is the current object that a reply stores.
func (r *rig) written(got reply) *tfstate.Object {
	r.t.Helper()
	o := must(step.Written(got.Result, r.target.Address))
	if o == nil {
		r.t.Fatalf("no object was written: %v", got.Diags)
	}
	return o
}

func (r *rig) create(source string) *tfstate.Object {
	r.t.Helper()
	return r.written(r.ok(r.change(nil, source)))
}

func (r *rig) calls(op simcloud.Op) simcloud.Ledger {
	return r.cloud.Ledger().Matching(simcloud.Match{Op: op})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
