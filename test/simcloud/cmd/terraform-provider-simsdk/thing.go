package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func thing() *schema.Resource {
	fields := thingFields()
	first := thingFields()
	first["val"] = first["value"]
	delete(first, "value")
	return &schema.Resource{
		Schema:        fields,
		SchemaVersion: 1,
		StateUpgraders: []schema.StateUpgrader{{
			Type:    (&schema.Resource{Schema: first}).CoreConfigSchema().ImpliedType(),
			Upgrade: renameVal,
		}},
		CreateContext: call(simcloud.Create, "simsdk_thing", fields),
		ReadContext:   call(simcloud.Read, "simsdk_thing", fields),
		UpdateContext: call(simcloud.Update, "simsdk_thing", fields),
		DeleteContext: call(simcloud.Delete, "simsdk_thing", fields),
		CustomizeDiff: recompute,
		Importer:      &schema.ResourceImporter{StateContext: schema.ImportStatePassthroughContext},
		// The SDK keeps timeouts in private data.
		Timeouts: &schema.ResourceTimeout{Create: new(10 * time.Minute), Delete: new(10 * time.Minute)},
	}
}

func thingFields() map[string]*schema.Schema {
	text := &schema.Schema{Type: schema.TypeString}
	return map[string]*schema.Schema{
		"name":   {Type: schema.TypeString, Required: true, ForceNew: true},
		"parent": {Type: schema.TypeString, Optional: true, ForceNew: true},
		"image":  {Type: schema.TypeString, Optional: true, ForceNew: true},
		"value":  {Type: schema.TypeString, Optional: true},
		"size":   {Type: schema.TypeInt, Optional: true, Computed: true},
		"tier":   {Type: schema.TypeString, Optional: true, Default: "basic"},
		"zone":   {Type: schema.TypeString, Optional: true, StateFunc: func(v any) string { return strings.ToLower(v.(string)) }},
		"tags":   {Type: schema.TypeMap, Optional: true, Elem: text},
		"items":  {Type: schema.TypeList, Optional: true, Elem: text},
		"secret": {Type: schema.TypeString, Optional: true, Sensitive: true},
		"rule": {Type: schema.TypeList, Optional: true, Elem: &schema.Resource{Schema: map[string]*schema.Schema{
			"port":     {Type: schema.TypeInt, Required: true},
			"protocol": {Type: schema.TypeString, Optional: true, Default: "tcp"},
		}}},
		"label": {Type: schema.TypeSet, Optional: true, Elem: &schema.Resource{Schema: map[string]*schema.Schema{
			"key":  {Type: schema.TypeString, Required: true},
			"text": {Type: schema.TypeString, Optional: true},
		}}},
		"token":    {Type: schema.TypeString, Computed: true, Sensitive: true},
		"region":   {Type: schema.TypeString, Computed: true},
		"revision": {Type: schema.TypeInt, Computed: true},
		"output":   {Type: schema.TypeString, Computed: true},
	}
}

func renameVal(_ context.Context, state map[string]any, _ any) (map[string]any, error) {
	state["value"] = state["val"]
	delete(state, "val")
	return state, nil
}

// recompute owns up only to a change of value. Any other update raises revision
// against the plan, as real providers on this SDK often do.
func recompute(_ context.Context, d *schema.ResourceDiff, _ any) error {
	if d.Id() == "" || !d.HasChange("value") && d.NewValueKnown("value") {
		return nil
	}
	return errors.Join(d.SetNewComputed("output"), d.SetNewComputed("revision"))
}
