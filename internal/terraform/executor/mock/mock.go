// Package mock stands in for a provider in a test, for one resource instance. It makes
// objects up, and reaches nothing outside.
package mock

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// Provider implements plugin.Provider and plugin.Newer. It embeds neither, so that no
// method which they gain can reach the real provider unnoticed.
type Provider struct {
	// Real still validates and upgrades, which it can do without being configured.
	Real plugin.Provider
	// Block is the schema of the instance's type, and Chosen the object of its step.Target.Mock.
	Block  *schema.Block
	Chosen cty.Value
}

func (p Provider) fill(typeName string, config *pb.DynamicValue) (*pb.DynamicValue, []*pb.Diagnostic, error) {
	ty := p.Block.ImpliedType()
	value, err := schema.Value{Data: config.GetMsgpack()}.DecodeUnmarked(ty)
	if err != nil || value.IsNull() {
		return config, nil, err
	}
	f := newFiller(typeName)
	encoded, err := schema.Encode(f.object(p.Block, value, p.Chosen.AsValueMap()), ty)
	return &pb.DynamicValue{Msgpack: encoded.Data}, f.diags, err
}

func unsupported(what string) []*pb.Diagnostic {
	return []*pb.Diagnostic{{Severity: pb.Diagnostic_ERROR, Summary: "Unsupported by a mock", Detail: "A mocked or overridden resource cannot be " + what + "."}}
}

// Plan gives an object that is as well known as its configuration. Like the legacy SDK, it
// is not held to the rules for plans: it keeps nothing of the prior object.
func (p Provider) Plan(_ context.Context, r *pb.PlanResourceChange_Request) (*pb.PlanResourceChange_Response, error) {
	planned, diags, err := p.fill(r.TypeName, r.Config)
	return &pb.PlanResourceChange_Response{PlannedState: planned, Diagnostics: diags, LegacyTypeSystem: true}, err
}

// Apply gives what was planned, marked as made up.
func (Provider) Apply(_ context.Context, r *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error) {
	return &pb.ApplyResourceChange_Response{NewState: r.PlannedState, Private: []byte(step.MockPrivate)}, nil
}

// Read finds what was stored.
func (Provider) Read(_ context.Context, r *pb.ReadResource_Request) (*pb.ReadResource_Response, error) {
	return &pb.ReadResource_Response{NewState: r.CurrentState, Private: r.Private}, nil
}

// ReadDataSource makes a result up.
func (p Provider) ReadDataSource(_ context.Context, r *pb.ReadDataSource_Request) (*pb.ReadDataSource_Response, error) {
	state, diags, err := p.fill(r.TypeName, r.Config)
	return &pb.ReadDataSource_Response{State: state, Diagnostics: diags}, err
}

// OpenEphemeral makes a result up.
func (p Provider) OpenEphemeral(_ context.Context, r *pb.OpenEphemeralResource_Request) (*pb.OpenEphemeralResource_Response, error) {
	result, diags, err := p.fill(r.TypeName, r.Config)
	return &pb.OpenEphemeralResource_Response{Result: result, Diagnostics: diags}, err
}

// RenewEphemeral has nothing to renew.
func (Provider) RenewEphemeral(context.Context, *pb.RenewEphemeralResource_Request) (*pb.RenewEphemeralResource_Response, error) {
	return &pb.RenewEphemeralResource_Response{}, nil
}

// CloseEphemeral has nothing to close.
func (Provider) CloseEphemeral(context.Context, *pb.CloseEphemeralResource_Request) (*pb.CloseEphemeralResource_Response, error) {
	return &pb.CloseEphemeralResource_Response{}, nil
}

// Import refuses.
func (Provider) Import(context.Context, *pb.ImportResourceState_Request) (*pb.ImportResourceState_Response, error) {
	return &pb.ImportResourceState_Response{Diagnostics: unsupported("imported")}, nil
}

// Move refuses.
func (Provider) Move(context.Context, *pb.MoveResourceState_Request) (*pb.MoveResourceState_Response, error) {
	return &pb.MoveResourceState_Response{Diagnostics: unsupported("moved from another type")}, nil
}

// Configure has nothing to set.
func (Provider) Configure(context.Context, *pb.ConfigureProvider_Request) (*pb.ConfigureProvider_Response, error) {
	return &pb.ConfigureProvider_Response{}, nil
}

// ValidateProvider has nothing to judge.
func (Provider) ValidateProvider(context.Context, *pb.ValidateProviderConfig_Request) (*pb.ValidateProviderConfig_Response, error) {
	return &pb.ValidateProviderConfig_Response{}, nil
}

// ValidateResource is the real provider's.
func (p Provider) ValidateResource(ctx context.Context, r *pb.ValidateResourceConfig_Request) (*pb.ValidateResourceConfig_Response, error) {
	return p.Real.ValidateResource(ctx, r)
}

// ValidateDataSource is the real provider's.
func (p Provider) ValidateDataSource(ctx context.Context, r *pb.ValidateDataResourceConfig_Request) (*pb.ValidateDataResourceConfig_Response, error) {
	return p.Real.ValidateDataSource(ctx, r)
}

// Upgrade is the real provider's.
func (p Provider) Upgrade(ctx context.Context, r *pb.UpgradeResourceState_Request) (*pb.UpgradeResourceState_Response, error) {
	return p.Real.Upgrade(ctx, r)
}

// CallFunction is the real provider's.
func (p Provider) CallFunction(ctx context.Context, r *pb.CallFunction_Request) (*pb.CallFunction_Response, error) {
	return p.Real.CallFunction(ctx, r)
}

// ValidateEphemeral is the real provider's.
func (p Provider) ValidateEphemeral(ctx context.Context, r *pb.ValidateEphemeralResourceConfig_Request) (*pb.ValidateEphemeralResourceConfig_Response, error) {
	return p.Real.(plugin.Newer).ValidateEphemeral(ctx, r)
}

// UpgradeIdentity is the real provider's.
func (p Provider) UpgradeIdentity(ctx context.Context, r *pb.UpgradeResourceIdentity_Request) (*pb.UpgradeResourceIdentity_Response, error) {
	return p.Real.(plugin.Newer).UpgradeIdentity(ctx, r)
}
