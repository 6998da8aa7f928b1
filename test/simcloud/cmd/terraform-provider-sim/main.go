// Command terraform-provider-sim is the simulated cloud's provider for protocol 6.
// Package simcloud describes its resources.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func main() {
	p := &simProvider{}
	err := providerserver.Serve(context.Background(), func() provider.Provider { return p },
		providerserver.ServeOpts{Address: "registry.opentofu.org/hashicorp/sim", ProtocolVersion: 6})
	if err != nil {
		log.Fatal(err)
	}
}

type simProvider struct {
	client  *simcloud.Client // nil until configured
	parents parentLocks
}

func (*simProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "sim"
}

func (*simProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"endpoint": schema.StringAttribute{Optional: true},
		"region":   schema.StringAttribute{Optional: true},
		"token":    schema.StringAttribute{Optional: true, Sensitive: true},
	}
}

// Configure takes an unknown argument for an absent one, as most providers do.
func (p *simProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	config := attributes(req.Config.Raw)
	endpoint, _ := config["endpoint"].(string)
	region, _ := config["region"].(string)
	p.client = simcloud.NewClient(endpoint, region)
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	if _, err := p.client.Do(ctx, simcloud.Request{Op: simcloud.Configure}); err != nil {
		resp.Diagnostics.AddError("Cannot reach the cloud", err.Error())
	}
}

func (p *simProvider) Resources(context.Context) []func() resource.Resource {
	var makers []func() resource.Resource
	for _, r := range []object{
		{name: "sim_thing", schema: thingSchema()},
		{name: "sim_ipset", schema: baseSchema(), serialised: true},
		{name: "sim_vm", schema: baseSchema(), serialised: true},
		{name: "sim_file", schema: fileSchema()},
		{name: "sim_vault", schema: vaultSchema()},
	} {
		r.provider = p
		makers = append(makers, func() resource.Resource { return r })
	}
	return append(makers, func() resource.Resource { return named{object{provider: p, name: "sim_named", schema: thingSchema()}} })
}

func (p *simProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return query{p, "sim_thing", simcloud.Lookup, lookupSchema()} },
		func() datasource.DataSource { return query{p, "sim_echo", simcloud.Echo, echoSchema()} },
	}
}

func (p *simProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return lease{p} }}
}

func (*simProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return label{} }}
}
