package main

import (
	"context"
	"os/exec"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// command runs a program from inside the provider, as the external provider and
// credential helpers do.
func command() *schema.Resource {
	return &schema.Resource{
		Schema: map[string]*schema.Schema{
			"command": {Type: schema.TypeString, Required: true},
			"output":  {Type: schema.TypeString, Computed: true},
		},
		ReadContext: func(ctx context.Context, d *schema.ResourceData, _ any) diag.Diagnostics {
			output, err := exec.CommandContext(ctx, "/bin/sh", "-c", d.Get("command").(string)).CombinedOutput()
			if err != nil {
				return diag.Errorf("%v: %s", err, output)
			}
			d.SetId("-")
			return diag.FromErr(d.Set("output", strings.TrimSpace(string(output))))
		},
	}
}
