package simulation

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/builtin"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/lifecycle"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	thingType  = "sim_thing"
	legacyType = "simsdk_thing"
)

var (
	thingSchema = &schema.Resource{Block: &schema.Block{Attributes: map[string]*schema.Attribute{
		"name":   {Type: cty.String, Required: true},
		"value":  {Type: cty.String, Optional: true},
		"image":  {Type: cty.String, Optional: true},
		"tags":   {Type: cty.Map(cty.String), Optional: true},
		"id":     {Type: cty.String, Computed: true},
		"output": {Type: cty.String, Computed: true},
	}, Blocks: map[string]*schema.NestedBlock{
		"rule":  {Nesting: schema.NestingList, Block: &schema.Block{Attributes: map[string]*schema.Attribute{"port": {Type: cty.Number, Required: true}}}},
		"label": {Nesting: schema.NestingSet, Block: &schema.Block{Attributes: map[string]*schema.Attribute{"key": {Type: cty.String, Required: true}}}},
	}}}
	namedSchema = &schema.Resource{Block: thingSchema.Block, Identity: map[string]schema.IdentityAttribute{"name": {Type: cty.String, Required: true}}}
	thingValue  = thingSchema.Block.ImpliedType()
	simCatalog  = plugin.CatalogOf(&schema.Provider{
		Config:      &schema.Block{Attributes: map[string]*schema.Attribute{"region": {Type: cty.String, Optional: true}}},
		Resources:   map[string]*schema.Resource{thingType: namedSchema, legacyType: thingSchema},
		DataSources: map[string]*schema.Resource{"sim_echo": thingSchema},
		Functions:   map[string]*schema.Function{"fresh": {Parameters: []schema.Parameter{{Name: "of", Type: cty.String}}, Return: cty.String}},
	})
	builtinCatalog = plugin.CatalogOf(schema.Builtin())
	dataValue      = schema.Builtin().Resources["terraform_data"].Block.ImpliedType()
)

// execute takes a call through the real lifecycle, to a model of its provider.
func (p *terraformProject) execute(c *call) engine.Result {
	var spec step.Spec
	var request step.Request
	check(wire.Unmarshal(c.Seat.Spec, &spec))
	check(wire.Unmarshal(c.Task.Payload, &request))
	var address string
	switch {
	case request.Ready:
		return engine.Result{}
	case request.Provision != nil:
		return provision(c, request.Provision)
	case request.Apply != nil:
		address = request.Apply.Target.Address.String()
	case request.Look != nil && !request.Look.First:
		c.w.seen["terraform search"]++
	}
	provider := lifecycle.Provider{Source: spec.Source, Plugin: simProvider{call: c, address: address}, Catalog: simCatalog}
	if spec.Source == addrs.BuiltIn.String() {
		provider.Plugin = dataProvider{id: "data-" + c.idFor(address)}
		provider.Catalog = builtinCatalog
	}
	return provider.Run(context.Background(), &request, engine.Job{Unsure: c.Task.Unsure, Log: func(string) {}})
}

func provision(c *call, p *step.Provision) engine.Result {
	command := must(p.Config.DecodeUnmarked(schema.LocalExec.ImpliedType())).GetAttr("command").AsString()
	// Each generated command writes a file that is named for its resource.
	arguments, file, _ := strings.Cut(command, " > ")
	if c.provision(file, arguments) != nil {
		return noAnswer()
	}
	return engine.Result{Writes: p.OnSuccess}
}

// attributes are those of an object. They are nil if there is none.
type attributes map[string]cty.Value

func decode(v *pb.DynamicValue, ty cty.Type) attributes {
	value := must(schema.Value{Data: v.GetMsgpack()}.DecodeUnmarked(ty))
	if value.IsNull() {
		return nil
	}
	return value.AsValueMap()
}

func encode(v cty.Value, ty cty.Type) *pb.DynamicValue {
	return &pb.DynamicValue{Msgpack: must(schema.Encode(v, ty)).Data}
}

func (a attributes) text(name string) string {
	if a[name].IsNull() {
		return ""
	}
	return a[name].AsString()
}

// of gives the state of an object, which may be nil. Its tags and blocks are those of a.
func (a attributes) of(o *object) *pb.DynamicValue {
	if o == nil {
		return encode(cty.NullVal(thingValue), thingValue)
	}
	state := maps.Clone(a)
	for name, text := range map[string]string{"id": o.id, "name": o.Name, "value": o.Value, "image": o.Image, "output": o.output()} {
		state[name] = cty.NullVal(cty.String)
		if text != "" {
			state[name] = cty.StringVal(text)
		}
	}
	return encode(cty.ObjectVal(state), thingValue)
}

// dataProvider is the built-in provider, with an id that is not left to chance.
type dataProvider struct {
	builtin.Provider
	id string
}

func (p dataProvider) Apply(ctx context.Context, r *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error) {
	if planned := decode(r.PlannedState, dataValue); planned != nil && !planned["id"].IsKnown() {
		planned["id"] = cty.StringVal(p.id)
		r.PlannedState = encode(cty.ObjectVal(planned), dataValue)
	}
	return p.Provider.Apply(ctx, r)
}

// simProvider serves one call. It has from the built-in provider what needs no answer.
type simProvider struct {
	builtin.Provider
	call    *call
	address string
}

func (simProvider) ValidateResource(context.Context, *pb.ValidateResourceConfig_Request) (*pb.ValidateResourceConfig_Response, error) {
	return &pb.ValidateResourceConfig_Response{}, nil
}

func (simProvider) Upgrade(_ context.Context, r *pb.UpgradeResourceState_Request) (*pb.UpgradeResourceState_Response, error) {
	return &pb.UpgradeResourceState_Response{UpgradedState: encode(must(ctyjson.Unmarshal(r.RawState.GetJson(), thingValue)), thingValue)}, nil
}

func (simProvider) Import(_ context.Context, r *pb.ImportResourceState_Request) (*pb.ImportResourceState_Response, error) {
	id := r.Id
	if r.Identity != nil {
		id = byName + decode(r.Identity.IdentityData, namedSchema.IdentityType()).text("name")
	}
	state := attributes{
		"tags":  cty.NullVal(cty.Map(cty.String)),
		"rule":  cty.ListValEmpty(thingValue.AttributeType("rule").ElementType()),
		"label": cty.SetValEmpty(thingValue.AttributeType("label").ElementType()),
	}.of(&object{id: id})
	return &pb.ImportResourceState_Response{ImportedResources: []*pb.ImportResourceState_ImportedResource{{TypeName: r.TypeName, State: state}}}, nil
}

func (p simProvider) Read(_ context.Context, r *pb.ReadResource_Request) (*pb.ReadResource_Response, error) {
	current := decode(r.CurrentState, thingValue)
	return &pb.ReadResource_Response{NewState: current.of(p.call.read(r.TypeName, current.text("id")))}, nil
}

func (simProvider) Plan(_ context.Context, r *pb.PlanResourceChange_Request) (*pb.PlanResourceChange_Response, error) {
	response := &pb.PlanResourceChange_Response{PlannedState: r.ProposedNewState}
	prior := decode(r.PriorState, thingValue)
	planned := decode(r.ProposedNewState, thingValue)
	if planned == nil {
		return response, nil
	}
	for _, name := range []string{"name", "image"} {
		if prior != nil && !prior[name].RawEquals(planned[name]) {
			attribute := &pb.AttributePath_Step{Selector: &pb.AttributePath_Step_AttributeName{AttributeName: name}}
			response.RequiresReplace = append(response.RequiresReplace, &pb.AttributePath{Steps: []*pb.AttributePath_Step{attribute}})
		}
	}
	if prior == nil {
		planned["id"] = cty.UnknownVal(cty.String)
	}
	if prior == nil || !prior["value"].RawEquals(planned["value"]) {
		planned["output"] = cty.UnknownVal(cty.String)
	}
	response.PlannedState = encode(cty.ObjectVal(planned), thingValue)
	return response, nil
}

func (p simProvider) Apply(_ context.Context, r *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error) {
	prior := decode(r.PriorState, thingValue)
	planned := decode(r.PlannedState, thingValue)
	var left *object
	var err error
	switch {
	case prior == nil:
		left, err = p.call.create(r.TypeName, p.address, fields{planned.text("name"), planned.text("value"), planned.text("image")})
	case planned == nil:
		err = p.call.delete(prior.text("id"))
	default:
		left, err = p.call.update(prior.text("id"), planned.text("value"))
	}
	switch {
	case errors.Is(err, errNoAnswer):
		return nil, plugin.ErrCrashed
	case err != nil:
		return &pb.ApplyResourceChange_Response{NewState: r.PriorState, Diagnostics: []*pb.Diagnostic{{Severity: pb.Diagnostic_ERROR, Summary: err.Error()}}}, nil
	}
	return &pb.ApplyResourceChange_Response{NewState: planned.of(left)}, nil
}

// ReadDataSource never gives one output twice.
func (p simProvider) ReadDataSource(_ context.Context, r *pb.ReadDataSource_Request) (*pb.ReadDataSource_Response, error) {
	state := decode(r.Config, thingValue)
	state["output"] = cty.StringVal(state.text("value") + "~" + p.call.w.outside.text())
	return &pb.ReadDataSource_Response{State: encode(cty.ObjectVal(state), thingValue)}, nil
}

func (p simProvider) CallFunction(context.Context, *pb.CallFunction_Request) (*pb.CallFunction_Response, error) {
	return &pb.CallFunction_Response{Result: encode(cty.StringVal(p.call.w.outside.text()), cty.String)}, nil
}
