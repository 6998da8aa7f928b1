package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// query implements both data sources.
type query struct {
	provider *simProvider
	name     string
	op       simcloud.Op
	schema   schema.Schema
}

func lookupSchema() schema.Schema {
	return schema.Schema{Attributes: map[string]schema.Attribute{
		"name":  schema.StringAttribute{Required: true},
		"id":    schema.StringAttribute{Computed: true},
		"value": schema.StringAttribute{Computed: true},
		"size":  schema.Int64Attribute{Computed: true},
		"token": schema.StringAttribute{Computed: true, Sensitive: true},
	}}
}

func echoSchema() schema.Schema {
	return schema.Schema{Attributes: map[string]schema.Attribute{
		"name":   schema.StringAttribute{Required: true},
		"value":  schema.StringAttribute{Optional: true},
		"output": schema.StringAttribute{Computed: true},
		"region": schema.StringAttribute{Computed: true},
	}}
}

func (q query) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = q.name
}

func (q query) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = q.schema
}

func (q query) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	asked := simcloud.Split(q.name, attributes(req.Config.Raw))
	answer, err := q.provider.client.Do(ctx, simcloud.Request{Op: q.op, Object: asked})
	if err == nil {
		resp.State.Raw, err = typed(answer.Object.Values(), q.schema.Type().TerraformType(ctx))
	}
	if err != nil {
		resp.Diagnostics.AddError("Cannot read "+asked.Name, err.Error())
	}
}
