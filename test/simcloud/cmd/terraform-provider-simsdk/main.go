// Command terraform-provider-simsdk is the simulated cloud's provider for
// protocol 5. Package simcloud describes its resources.
package main

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func main() {
	plugin.Serve(&plugin.ServeOpts{ProviderAddr: "registry.opentofu.org/hashicorp/simsdk", ProviderFunc: newProvider})
}

func newProvider() *schema.Provider {
	p := &schema.Provider{
		Schema: map[string]*schema.Schema{
			"endpoint": {Type: schema.TypeString, Optional: true},
			"region":   {Type: schema.TypeString, Optional: true},
			"token":    {Type: schema.TypeString, Optional: true, Sensitive: true},
		},
		ResourcesMap:         map[string]*schema.Resource{"simsdk_thing": thing(), "simsdk_vm": vm(), "simsdk_database": database()},
		DataSourcesMap:       map[string]*schema.Resource{"simsdk_echo": echo(), "simsdk_command": command()},
		ConfigureContextFunc: configure,
	}
	if os.Getenv(simcloud.EnvAccountRequired) != "" {
		p.Schema["account"] = &schema.Schema{Type: schema.TypeString, Required: true, DefaultFunc: schema.EnvDefaultFunc(simcloud.EnvAccount, nil)}
	}
	return p
}

func configure(ctx context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
	client := simcloud.NewClient(d.Get("endpoint").(string), d.Get("region").(string))
	_, err := client.Do(ctx, simcloud.Request{Op: simcloud.Configure})
	return client, diag.FromErr(err)
}

func echo() *schema.Resource {
	fields := map[string]*schema.Schema{
		"name":   {Type: schema.TypeString, Required: true},
		"value":  {Type: schema.TypeString, Optional: true},
		"output": {Type: schema.TypeString, Computed: true},
		"region": {Type: schema.TypeString, Computed: true},
	}
	return &schema.Resource{Schema: fields, ReadContext: call(simcloud.Echo, "simsdk_echo", fields)}
}

// call makes the function that sends a resource to the cloud and stores the answer.
func call(op simcloud.Op, resourceType string, fields map[string]*schema.Schema) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(ctx context.Context, d *schema.ResourceData, client any) diag.Diagnostics {
		answer, err := client.(*simcloud.Client).Do(ctx, simcloud.Request{Op: op, Object: simcloud.Split(resourceType, load(d, fields))})
		switch {
		case answer.Object != nil:
			return append(diag.FromErr(err), store(d, fields, *answer.Object)...)
		case err == nil:
			d.SetId("")
		default:
			// Without this the SDK would store the planned values of a failed update.
			d.Partial(true)
		}
		return diag.FromErr(err)
	}
}

func load(d *schema.ResourceData, fields map[string]*schema.Schema) map[string]any {
	values := map[string]any{"id": d.Id()}
	for name, field := range fields {
		value, ok := d.GetOk(name)
		if !ok {
			continue
		}
		if set, ok := value.(*schema.Set); ok {
			value = set.List()
		}
		if field.StateFunc != nil {
			value = field.StateFunc(value)
		}
		values[name] = value
	}
	return values
}

// store sets every field, so that an absent one becomes "" or empty where the
// plan had null: the sloppiness that the legacy type system is excused for.
func store(d *schema.ResourceData, fields map[string]*schema.Schema, o simcloud.Object) diag.Diagnostics {
	d.SetId(o.ID)
	values := o.Values()
	for name := range fields {
		if err := d.Set(name, values[name]); err != nil {
			return diag.FromErr(err)
		}
	}
	return nil
}
