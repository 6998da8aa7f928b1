// Package builtin is the provider that needs no plugin: terraform_data and the
// provider::terraform functions. terraform_remote_state is read by the planner,
// which can reach the user's files and other stacks.
package builtin

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

var (
	schemas  = schema.Builtin()
	dataType = schemas.Resources["terraform_data"].Block.ImpliedType()
	nothing  = cty.NullVal(cty.DynamicPseudoType)
)

// Provider implements plugin.Provider.
type Provider struct{}

// data is the attributes of a terraform_data; nil if there is no object.
type data map[string]cty.Value

func decode(v *pb.DynamicValue) (data, error) {
	value, err := schema.Value{Data: v.GetMsgpack()}.DecodeUnmarked(dataType)
	if err != nil || value.IsNull() {
		return nil, err
	}
	return value.AsValueMap(), nil
}

func (d data) encode() (*pb.DynamicValue, error) {
	return encode(cty.ObjectVal(d), dataType)
}

func encode(v cty.Value, ty cty.Type) (*pb.DynamicValue, error) {
	encoded, err := schema.Encode(v, ty)
	return &pb.DynamicValue{Msgpack: encoded.Data}, err
}

func blank(id cty.Value) data {
	return data{"id": id, "input": nothing, "output": nothing, "triggers_replace": nothing}
}

func refuse(summary, detail string, args ...any) []*pb.Diagnostic {
	return []*pb.Diagnostic{{Severity: pb.Diagnostic_ERROR, Summary: summary, Detail: fmt.Sprintf(detail, args...)}}
}

func attributePath(name string) *pb.AttributePath {
	return &pb.AttributePath{Steps: []*pb.AttributePath_Step{{Selector: &pb.AttributePath_Step_AttributeName{AttributeName: name}}}}
}

// ValidateProvider has nothing to judge.
func (Provider) ValidateProvider(context.Context, *pb.ValidateProviderConfig_Request) (*pb.ValidateProviderConfig_Response, error) {
	return &pb.ValidateProviderConfig_Response{}, nil
}

// Configure has nothing to set.
func (Provider) Configure(context.Context, *pb.ConfigureProvider_Request) (*pb.ConfigureProvider_Response, error) {
	return &pb.ConfigureProvider_Response{}, nil
}

// ValidateDataSource leaves terraform_remote_state to the planner.
func (Provider) ValidateDataSource(context.Context, *pb.ValidateDataResourceConfig_Request) (*pb.ValidateDataResourceConfig_Response, error) {
	return &pb.ValidateDataResourceConfig_Response{}, nil
}

// ReadDataSource refuses.
func (Provider) ReadDataSource(_ context.Context, r *pb.ReadDataSource_Request) (*pb.ReadDataSource_Response, error) {
	return &pb.ReadDataSource_Response{Diagnostics: refuse("Unsupported data source", "A worker cannot read %s.", r.TypeName)}, nil
}

// ValidateResource refuses values for the computed attributes.
func (Provider) ValidateResource(_ context.Context, r *pb.ValidateResourceConfig_Request) (*pb.ValidateResourceConfig_Response, error) {
	config, err := decode(r.Config)
	response := &pb.ValidateResourceConfig_Response{}
	for _, name := range []string{"id", "output"} {
		if config != nil && !config[name].IsNull() {
			response.Diagnostics = append(response.Diagnostics, &pb.Diagnostic{
				Severity: pb.Diagnostic_ERROR, Summary: fmt.Sprintf("%q attribute is read-only", name), Attribute: attributePath(name),
			})
		}
	}
	return response, err
}

// Upgrade has only one schema to read.
func (Provider) Upgrade(_ context.Context, r *pb.UpgradeResourceState_Request) (*pb.UpgradeResourceState_Response, error) {
	v, err := ctyjson.Unmarshal(r.RawState.GetJson(), dataType)
	if err != nil {
		return &pb.UpgradeResourceState_Response{Diagnostics: refuse("Invalid stored object", "Its attributes cannot be read: %s.", err)}, nil
	}
	state, err := encode(v, dataType)
	return &pb.UpgradeResourceState_Response{UpgradedState: state}, err
}

// Move takes over a null_resource, whose triggers become triggers_replace.
func (Provider) Move(_ context.Context, r *pb.MoveResourceState_Request) (*pb.MoveResourceState_Response, error) {
	source, _ := addrs.ParseProvider(r.SourceProviderAddress)
	if r.SourceTypeName != "null_resource" || source.Type != "null" {
		return &pb.MoveResourceState_Response{Diagnostics: refuse("Unsupported move", "Only a null_resource can be moved to terraform_data, not %s.", r.SourceTypeName)}, nil
	}
	v, err := ctyjson.Unmarshal(r.SourceState.GetJson(), cty.Object(map[string]cty.Type{"id": cty.String, "triggers": cty.Map(cty.String)}))
	if err != nil {
		return &pb.MoveResourceState_Response{Diagnostics: refuse("Invalid stored object", "Its attributes cannot be read: %s.", err)}, nil
	}
	moved := blank(v.GetAttr("id"))
	if triggers := v.GetAttr("triggers"); !triggers.IsNull() {
		// An object is what the same braces give in the new block.
		moved["triggers_replace"] = cty.ObjectVal(triggers.AsValueMap())
	}
	state, err := moved.encode()
	return &pb.MoveResourceState_Response{TargetState: state}, err
}

// Import gives an object with that id and nothing else.
func (Provider) Import(_ context.Context, r *pb.ImportResourceState_Request) (*pb.ImportResourceState_Response, error) {
	state, err := blank(cty.StringVal(r.Id)).encode()
	return &pb.ImportResourceState_Response{ImportedResources: []*pb.ImportResourceState_ImportedResource{{TypeName: r.TypeName, State: state}}}, err
}

// Read finds what was stored, since there is nothing else.
func (Provider) Read(_ context.Context, r *pb.ReadResource_Request) (*pb.ReadResource_Response, error) {
	return &pb.ReadResource_Response{NewState: r.CurrentState}, nil
}

// Plan makes output unknown whenever it is to be set.
func (Provider) Plan(_ context.Context, r *pb.PlanResourceChange_Request) (*pb.PlanResourceChange_Response, error) {
	response := &pb.PlanResourceChange_Response{PlannedState: r.ProposedNewState}
	prior, err := decode(r.PriorState)
	if err != nil {
		return nil, err
	}
	planned, err := decode(r.ProposedNewState)
	if planned == nil {
		return response, err
	}
	input := planned["input"]
	switch {
	case prior == nil || !prior["triggers_replace"].RawEquals(planned["triggers_replace"]):
		if prior != nil {
			response.RequiresReplace = []*pb.AttributePath{attributePath("triggers_replace")}
		}
		planned["id"], planned["output"] = cty.UnknownVal(cty.String).RefineNotNull(), nothing
		if !input.IsNull() {
			planned["output"] = cty.UnknownVal(input.Type())
		}
	case !prior["input"].RawEquals(input):
		planned["output"] = cty.UnknownVal(input.Type())
	default:
		return response, nil
	}
	response.PlannedState, err = planned.encode()
	return response, err
}

// Apply fills in what Plan left unknown.
func (Provider) Apply(_ context.Context, r *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error) {
	planned, err := decode(r.PlannedState)
	if planned == nil {
		return &pb.ApplyResourceChange_Response{NewState: r.PlannedState}, err
	}
	if !planned["output"].IsKnown() {
		planned["output"] = planned["input"]
	}
	if !planned["id"].IsKnown() {
		planned["id"] = cty.StringVal(uuid.NewString())
	}
	state, err := planned.encode()
	return &pb.ApplyResourceChange_Response{NewState: state}, err
}
