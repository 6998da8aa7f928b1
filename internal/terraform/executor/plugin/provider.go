// Package plugin starts provider plugins and speaks protocols 5 and 6 to them.
//
// It does go-plugin's handshake itself. That spares each start the keys and the
// TLS handshake of AutoMTLS, and each call its encryption, wherever only the user
// can reach the socket. The socket is unlinked once connected.
package plugin

import (
	"context"

	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// Provider is what a provider can be asked, whatever its protocol. An error means
// that no answer came; what the provider refuses is in the answer's diagnostics.
type Provider interface {
	ValidateProvider(context.Context, *pb.ValidateProviderConfig_Request) (*pb.ValidateProviderConfig_Response, error)
	ValidateResource(context.Context, *pb.ValidateResourceConfig_Request) (*pb.ValidateResourceConfig_Response, error)
	ValidateDataSource(context.Context, *pb.ValidateDataResourceConfig_Request) (*pb.ValidateDataResourceConfig_Response, error)
	Configure(context.Context, *pb.ConfigureProvider_Request) (*pb.ConfigureProvider_Response, error)
	Upgrade(context.Context, *pb.UpgradeResourceState_Request) (*pb.UpgradeResourceState_Response, error)
	Move(context.Context, *pb.MoveResourceState_Request) (*pb.MoveResourceState_Response, error)
	Import(context.Context, *pb.ImportResourceState_Request) (*pb.ImportResourceState_Response, error)
	Read(context.Context, *pb.ReadResource_Request) (*pb.ReadResource_Response, error)
	Plan(context.Context, *pb.PlanResourceChange_Request) (*pb.PlanResourceChange_Response, error)
	Apply(context.Context, *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error)
	ReadDataSource(context.Context, *pb.ReadDataSource_Request) (*pb.ReadDataSource_Response, error)
	CallFunction(context.Context, *pb.CallFunction_Request) (*pb.CallFunction_Response, error)
}

// Newer is what only a provider can be asked whose catalog has identities or ephemeral types.
type Newer interface {
	UpgradeIdentity(context.Context, *pb.UpgradeResourceIdentity_Request) (*pb.UpgradeResourceIdentity_Response, error)
	ValidateEphemeral(context.Context, *pb.ValidateEphemeralResourceConfig_Request) (*pb.ValidateEphemeralResourceConfig_Response, error)
	OpenEphemeral(context.Context, *pb.OpenEphemeralResource_Request) (*pb.OpenEphemeralResource_Response, error)
	RenewEphemeral(context.Context, *pb.RenewEphemeralResource_Request) (*pb.RenewEphemeralResource_Response, error)
	CloseEphemeral(context.Context, *pb.CloseEphemeralResource_Request) (*pb.CloseEphemeralResource_Response, error)
}

// method is the name of one method in protocols 5 and 6.
type method struct{ v5, v6 string }

func named(v5, v6 string) method {
	return method{"/tfplugin5.Provider/" + v5, "/tfplugin6.Provider/" + v6}
}

var (
	getSchema          = named("GetSchema", "GetProviderSchema")
	getIdentities      = named("GetResourceIdentitySchemas", "GetResourceIdentitySchemas")
	validateProvider   = named("PrepareProviderConfig", "ValidateProviderConfig")
	validateResource   = named("ValidateResourceTypeConfig", "ValidateResourceConfig")
	validateDataSource = named("ValidateDataSourceConfig", "ValidateDataResourceConfig")
	configure          = named("Configure", "ConfigureProvider")
	upgrade            = named("UpgradeResourceState", "UpgradeResourceState")
	move               = named("MoveResourceState", "MoveResourceState")
	importState        = named("ImportResourceState", "ImportResourceState")
	read               = named("ReadResource", "ReadResource")
	plan               = named("PlanResourceChange", "PlanResourceChange")
	apply              = named("ApplyResourceChange", "ApplyResourceChange")
	readDataSource     = named("ReadDataSource", "ReadDataSource")
	callFunction       = named("CallFunction", "CallFunction")
	upgradeIdentity    = named("UpgradeResourceIdentity", "UpgradeResourceIdentity")
	validateEphemeral  = named("ValidateEphemeralResourceConfig", "ValidateEphemeralResourceConfig")
	openEphemeral      = named("OpenEphemeralResource", "OpenEphemeralResource")
	renewEphemeral     = named("RenewEphemeralResource", "RenewEphemeralResource")
	closeEphemeral     = named("CloseEphemeralResource", "CloseEphemeralResource")
	stop               = named("Stop", "StopProvider")
)

// ValidateProvider judges the provider's configuration.
func (p *Process) ValidateProvider(ctx context.Context, r *pb.ValidateProviderConfig_Request) (*pb.ValidateProviderConfig_Response, error) {
	return call[pb.ValidateProviderConfig_Response](ctx, p, validateProvider, r)
}

// ValidateResource judges a resource's configuration.
func (p *Process) ValidateResource(ctx context.Context, r *pb.ValidateResourceConfig_Request) (*pb.ValidateResourceConfig_Response, error) {
	return call[pb.ValidateResourceConfig_Response](ctx, p, validateResource, r)
}

// ValidateDataSource judges a data source's configuration.
func (p *Process) ValidateDataSource(ctx context.Context, r *pb.ValidateDataResourceConfig_Request) (*pb.ValidateDataResourceConfig_Response, error) {
	return call[pb.ValidateDataResourceConfig_Response](ctx, p, validateDataSource, r)
}

// Configure configures the provider, which may be done once.
func (p *Process) Configure(ctx context.Context, r *pb.ConfigureProvider_Request) (*pb.ConfigureProvider_Response, error) {
	return call[pb.ConfigureProvider_Response](ctx, p, configure, r)
}

// Upgrade brings stored attributes to the current schema.
func (p *Process) Upgrade(ctx context.Context, r *pb.UpgradeResourceState_Request) (*pb.UpgradeResourceState_Response, error) {
	return call[pb.UpgradeResourceState_Response](ctx, p, upgrade, r)
}

// Move converts the stored attributes of another resource type.
func (p *Process) Move(ctx context.Context, r *pb.MoveResourceState_Request) (*pb.MoveResourceState_Response, error) {
	return call[pb.MoveResourceState_Response](ctx, p, move, r)
}

// Import gives enough of an existing object for Read to find the rest.
func (p *Process) Import(ctx context.Context, r *pb.ImportResourceState_Request) (*pb.ImportResourceState_Response, error) {
	return call[pb.ImportResourceState_Response](ctx, p, importState, r)
}

// Read refreshes an object.
func (p *Process) Read(ctx context.Context, r *pb.ReadResource_Request) (*pb.ReadResource_Response, error) {
	return call[pb.ReadResource_Response](ctx, p, read, r)
}

// Plan plans a change.
func (p *Process) Plan(ctx context.Context, r *pb.PlanResourceChange_Request) (*pb.PlanResourceChange_Response, error) {
	return call[pb.PlanResourceChange_Response](ctx, p, plan, r)
}

// Apply makes a change.
func (p *Process) Apply(ctx context.Context, r *pb.ApplyResourceChange_Request) (*pb.ApplyResourceChange_Response, error) {
	return call[pb.ApplyResourceChange_Response](ctx, p, apply, r)
}

// ReadDataSource reads a data source.
func (p *Process) ReadDataSource(ctx context.Context, r *pb.ReadDataSource_Request) (*pb.ReadDataSource_Response, error) {
	return call[pb.ReadDataSource_Response](ctx, p, readDataSource, r)
}

// CallFunction calls one of the provider's functions.
func (p *Process) CallFunction(ctx context.Context, r *pb.CallFunction_Request) (*pb.CallFunction_Response, error) {
	return call[pb.CallFunction_Response](ctx, p, callFunction, r)
}

// UpgradeIdentity brings a stored identity to the current schema.
func (p *Process) UpgradeIdentity(ctx context.Context, r *pb.UpgradeResourceIdentity_Request) (*pb.UpgradeResourceIdentity_Response, error) {
	return call[pb.UpgradeResourceIdentity_Response](ctx, p, upgradeIdentity, r)
}

// ValidateEphemeral judges an ephemeral resource's configuration.
func (p *Process) ValidateEphemeral(ctx context.Context, r *pb.ValidateEphemeralResourceConfig_Request) (*pb.ValidateEphemeralResourceConfig_Response, error) {
	return call[pb.ValidateEphemeralResourceConfig_Response](ctx, p, validateEphemeral, r)
}

// OpenEphemeral opens an ephemeral resource.
func (p *Process) OpenEphemeral(ctx context.Context, r *pb.OpenEphemeralResource_Request) (*pb.OpenEphemeralResource_Response, error) {
	return call[pb.OpenEphemeralResource_Response](ctx, p, openEphemeral, r)
}

// RenewEphemeral extends the life of an open one.
func (p *Process) RenewEphemeral(ctx context.Context, r *pb.RenewEphemeralResource_Request) (*pb.RenewEphemeralResource_Response, error) {
	return call[pb.RenewEphemeralResource_Response](ctx, p, renewEphemeral, r)
}

// CloseEphemeral ends one. It is sent even after Stop, since a credential must not outlast the run.
func (p *Process) CloseEphemeral(ctx context.Context, r *pb.CloseEphemeralResource_Request) (*pb.CloseEphemeralResource_Response, error) {
	return call[pb.CloseEphemeralResource_Response](ctx, p, closeEphemeral, r)
}
