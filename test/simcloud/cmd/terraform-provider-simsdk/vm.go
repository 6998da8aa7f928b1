package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const (
	placeholder = "not-known-after-import"
	defaultOrg  = "home"
)

// vm is imported as vcd_vapp_vm is. A read sees only name, parent, size and image,
// and finds the object only in its own org.
func vm() *schema.Resource {
	onceImported := func(_, _, _ string, d *schema.ResourceData) bool { return d.Get("imported").(bool) }
	whileUnknown := func(_, old, _ string, _ *schema.ResourceData) bool { return old == placeholder }
	fields := map[string]*schema.Schema{
		"name":     {Type: schema.TypeString, Required: true, ForceNew: true},
		"parent":   {Type: schema.TypeString, Optional: true, ForceNew: true},
		"image":    {Type: schema.TypeString, Optional: true, ForceNew: true},
		"org":      {Type: schema.TypeString, Optional: true, ForceNew: true},
		"template": {Type: schema.TypeString, Optional: true, ForceNew: true, DiffSuppressFunc: whileUnknown},
		"seed":     {Type: schema.TypeString, Optional: true, ForceNew: true},
		"password": {Type: schema.TypeString, Optional: true, Sensitive: true},
		"size":     {Type: schema.TypeInt, Optional: true, Computed: true},
		"power_on": {Type: schema.TypeBool, Optional: true, Default: true, DiffSuppressFunc: onceImported},
		"imported": {Type: schema.TypeBool, Computed: true},
	}
	send := func(op simcloud.Op) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
		return func(ctx context.Context, d *schema.ResourceData, client any) diag.Diagnostics {
			request := simcloud.Request{Op: op, Object: simcloud.Split("simsdk_vm", load(d, fields))}
			if op == simcloud.Delete {
				request.Private = d.Timeout(schema.TimeoutDelete).String()
			}
			answer, err := client.(*simcloud.Client).Do(ctx, request)
			if err != nil {
				d.Partial(true)
				return diag.FromErr(err)
			}
			if answer.Object == nil || orgOf(*answer.Object) != cmp.Or(d.Get("org").(string), defaultOrg) {
				d.SetId("")
				return nil
			}
			d.SetId(answer.Object.ID)
			values := answer.Object.Values()
			seen := map[string]any{"name": values["name"], "parent": values["parent"], "size": values["size"], "image": values["image"]}
			if op == simcloud.Create {
				seen["imported"] = false
			}
			return diag.FromErr(setAll(d, seen))
		}
	}
	return &schema.Resource{
		Schema:        fields,
		CreateContext: send(simcloud.Create),
		ReadContext:   send(simcloud.Read),
		UpdateContext: send(simcloud.Update),
		DeleteContext: send(simcloud.Delete),
		Importer:      &schema.ResourceImporter{StateContext: importVM},
		Timeouts:      &schema.ResourceTimeout{Delete: new(10 * time.Minute)},
	}
}

func orgOf(o simcloud.Object) string {
	org, _ := o.Attrs["org"].(string)
	return cmp.Or(org, defaultOrg)
}

func importVM(ctx context.Context, d *schema.ResourceData, client any) ([]*schema.ResourceData, error) {
	answer, err := client.(*simcloud.Client).Do(ctx, simcloud.Request{Op: simcloud.Read, Object: simcloud.Object{ID: d.Id()}})
	if err != nil {
		return nil, err
	}
	if answer.Object == nil {
		return nil, fmt.Errorf("no VM has the id %s", d.Id())
	}
	filled := map[string]any{"org": orgOf(*answer.Object), "template": placeholder, "power_on": false, "imported": true}
	return []*schema.ResourceData{d}, setAll(d, filled)
}

func setAll(d *schema.ResourceData, values map[string]any) error {
	for name, value := range values {
		if err := d.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
