package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// named is an object whose name is its identity.
type named struct{ object }

func (named) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{
		"name":    identityschema.StringAttribute{RequiredForImport: true},
		"account": identityschema.StringAttribute{OptionalForImport: true},
	}
}

func identify(ctx context.Context, identity *tfsdk.ResourceIdentity, state tftypes.Value) diag.Diagnostics {
	name, ok := attributes(state)["name"].(string)
	if !ok {
		return nil
	}
	return identity.SetAttribute(ctx, path.Root("name"), name)
}

func (r named) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.object.Create(ctx, req, resp)
	resp.Diagnostics.Append(identify(ctx, resp.Identity, resp.State.Raw)...)
}

func (r named) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	resp.Diagnostics.Append(identify(ctx, resp.Identity, req.State.Raw)...)
	r.object.Read(ctx, req, resp)
	resp.Diagnostics.Append(identify(ctx, resp.Identity, resp.State.Raw)...)
}

func (r named) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.object.Update(ctx, req, resp)
	resp.Diagnostics.Append(identify(ctx, resp.Identity, resp.State.Raw)...)
}

func (r named) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	id := req.ID
	if id == "" {
		var name string
		resp.Diagnostics.Append(req.Identity.GetAttribute(ctx, path.Root("name"), &name)...)
		id = simcloud.ByName + name
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), id)...)
}
