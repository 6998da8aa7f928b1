package lifecycle

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Configure validates a configuration and gives it to the provider. No step may run meanwhile.
func (p *Provider) Configure(ctx context.Context, config schema.Value) engine.Result {
	p.settings = configured{p.Catalog.Config, config}
	return p.task(ctx, func(t *task) {
		t.place.Provider = true
		encoded := &pb.DynamicValue{Msgpack: config.Data}
		ask(t, p.Plugin.ValidateProvider, &pb.ValidateProviderConfig_Request{Config: encoded})
		ask(t, p.Plugin.Configure, &pb.ConfigureProvider_Request{
			TerraformVersion: tfstate.LanguageVersion, Config: encoded, ClientCapabilities: capabilities,
		})
	})
}

func (t *task) schemas(want *step.Schemas) {
	c := t.Catalog
	missing := false
	pick := func(types plugin.Types, names []string) map[string]*schema.Resource {
		picked := make(map[string]*schema.Resource, len(names))
		for _, name := range names {
			if s := t.lookUp(types, name); s != nil {
				picked[name] = s
			} else {
				missing = true
			}
		}
		return picked
	}
	t.answer.Schemas = &schema.Provider{
		Config: c.Config, Meta: c.Meta, Functions: c.Functions,
		Resources: pick(c.Resources, want.Resources), DataSources: pick(c.DataSources, want.DataSources), Ephemerals: pick(c.Ephemerals, want.Ephemerals),
	}
	if missing {
		t.answer.Known = &step.Schemas{Resources: c.Resources.Names(), DataSources: c.DataSources.Names(), Ephemerals: c.Ephemerals.Names()}
	}
}

func (t *task) lookUp(types plugin.Types, name string) *schema.Resource {
	s, err := types.Get(name)
	if err != nil {
		t.fail("Invalid provider schema", "Provider %s: %s.", t.Source, err)
	}
	return s
}

// validateAll goes on after an item's errors, so that the user sees all at once.
func (t *task) validateAll(items []step.Validate) {
	for i, item := range items {
		t.place = step.Place{Item: i}
		t.validate(item.Subject, item.Type, item.Config)
	}
}

func (t *task) validate(subject step.Subject, typeName string, config schema.Value) {
	encoded := &pb.DynamicValue{Msgpack: config.Data}
	var answer response
	var err error
	switch subject {
	case step.OfProvider:
		answer, err = t.Plugin.ValidateProvider(t.ctx, &pb.ValidateProviderConfig_Request{Config: encoded})
	case step.OfEphemeral:
		answer, err = t.newer().ValidateEphemeral(t.ctx, &pb.ValidateEphemeralResourceConfig_Request{TypeName: typeName, Config: encoded})
	case step.OfDataSource:
		answer, err = t.Plugin.ValidateDataSource(t.ctx, &pb.ValidateDataResourceConfig_Request{TypeName: typeName, Config: encoded})
	default:
		answer, err = t.Plugin.ValidateResource(t.ctx, &pb.ValidateResourceConfig_Request{
			TypeName: typeName, Config: encoded, ClientCapabilities: capabilities,
		})
	}
	t.answered(err)
	t.report(answer.GetDiagnostics())
}

func (t *task) function(f *step.Function) {
	signature := t.Catalog.Functions[f.Name]
	if signature == nil {
		t.fail("Function not found in provider", "Provider %s has no function named %q.", t.Source, f.Name)
	}
	request := &pb.CallFunction_Request{Name: f.Name}
	for _, argument := range f.Arguments {
		request.Arguments = append(request.Arguments, &pb.DynamicValue{Msgpack: argument.Data})
	}
	answer, err := t.Plugin.CallFunction(t.ctx, request)
	t.answered(err)
	if problem := answer.Error; problem != nil {
		var argument schema.Path
		if problem.FunctionArgument != nil {
			argument = schema.Path{{Kind: schema.StepIndex, Index: *problem.FunctionArgument}}
		}
		t.errorf(argument, "Error in function call", "%s", problem.Text)
		return
	}
	t.answer.Value.Data = t.encoded(t.received(answer.Result, signature.Return), signature.Return).Msgpack
}
