package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// database learns its id at once, and then waits for an object that never gets
// ready. Its read in the ledger shows that the wait has begun.
func database() *schema.Resource {
	fields := map[string]*schema.Schema{"name": {Type: schema.TypeString, Required: true, ForceNew: true}}
	create := call(simcloud.Create, "simsdk_database", fields)
	read := call(simcloud.Read, "simsdk_database", fields)
	return &schema.Resource{
		Schema: fields,
		CreateContext: func(ctx context.Context, d *schema.ResourceData, client any) diag.Diagnostics {
			if diags := create(ctx, d, client); diags.HasError() {
				return diags
			}
			diags := read(context.WithoutCancel(ctx), d, client)
			<-ctx.Done()
			return append(diags, diag.FromErr(ctx.Err())...)
		},
		ReadContext:   read,
		DeleteContext: call(simcloud.Delete, "simsdk_database", fields),
	}
}
