package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var (
	resourceSchema = schemaOf("count for_each provider depends_on", "locals", "lifecycle", "connection", "provisioner type", "_")
	dataSchema     = schemaOf("count for_each provider depends_on", "locals", "lifecycle", "_")

	lifecycleSchema = schemaOf("create_before_destroy prevent_destroy ignore_changes replace_triggered_by enabled destroy",
		"precondition", "postcondition", "action_trigger")
	checkSchema = schemaOf("", "data type name", "assert")
)

func (d *decoder) resource(block *hcl.Block) *Resource {
	r := &Resource{
		Addr:      addrs.Resource{Mode: addrs.ModeOf(block.Type), Type: block.Labels[0], Name: block.Labels[1]},
		DeclRange: block.DefRange,
		TypeRange: block.LabelRanges[0],
	}
	s := resourceSchema
	if r.Addr.Mode != addrs.Managed {
		s = dataSchema
	}
	d.checkName(r.Addr.Type, block.Type+" type name", block.LabelRanges[0])
	d.checkName(r.Addr.Name, block.Type+" name", block.LabelRanges[1])
	content, rest := d.split(block.Body, s)
	d.reserved(content, block.Type, "locals")
	lifecycle := d.lifecycle(content, lifecycleSchema)
	r.Config = rest
	r.Repetition = d.repetition(content, lifecycle)
	r.DependsOn = d.dependsOn(content)
	r.Preconditions = d.rules(lifecycle, "precondition")
	r.Postconditions = d.rules(lifecycle, "postcondition")
	d.resourceProvider(r, content)
	d.checkSelfReferences(r)
	if r.Addr.Mode == addrs.Managed {
		d.managed(r, content, lifecycle)
	} else {
		d.unmanagedLifecycle(r.Addr.Mode, lifecycle)
	}
	declare(d, d.module.Resources, r.Addr, r, block.Type+" configuration")
	return r
}

func (d *decoder) resourceProvider(r *Resource, content *hcl.BodyContent) {
	if expr := expression(content, "provider"); expr != nil {
		r.ProviderRef, _ = d.providerRef(expr)
	} else {
		name := r.Addr.ImpliedProvider()
		if _, err := tfaddr.ParseProviderPart(name); err != nil {
			d.errorf(r.TypeRange, "Invalid provider local name", "The type %q implies the provider %q, which is not a valid name: %s.", r.Addr.Type, name, err)
		}
		r.ProviderRef = ProviderRef{Addr: addrs.LocalProviderConfig{Name: strings.ToLower(name)}, Range: r.TypeRange}
	}
	r.Provider = d.module.Provider(r.ProviderRef.Addr.Name)
}

func (d *decoder) checkSelfReferences(r *Resource) {
	for _, rule := range slices.Concat(r.Preconditions, r.Postconditions) {
		refs, _ := addrs.ParseReferences(append(rule.Condition.Variables(), rule.ErrorMessage.Variables()...))
		for _, ref := range refs {
			if ref.Kind == addrs.RefResource && ref.Resource == r.Addr {
				d.errorf(ref.Range, "Invalid reference in condition", "Configuration for %s may not refer to itself. A postcondition can use self.", r.Addr)
			}
		}
	}
}

func (d *decoder) unmanagedLifecycle(mode addrs.Mode, lifecycle *hcl.BodyContent) {
	d.reserved(lifecycle, mode.String(), "action_trigger")
	for _, attr := range attributesInOrder(lifecycle.Attributes) {
		if attr.Name != "enabled" {
			d.errorf(attr.NameRange, "Invalid "+mode.String()+" resource lifecycle argument",
				`The lifecycle argument %q is defined only for managed resources ("resource" blocks).`, attr.Name)
		}
	}
}

func (d *decoder) managed(r *Resource, content, lifecycle *hcl.BodyContent) {
	r.CreateBeforeDestroySet = d.constant(lifecycle, "create_before_destroy", &r.CreateBeforeDestroy)
	r.PreventDestroy = expression(lifecycle, "prevent_destroy")
	destroy := true
	d.constant(lifecycle, "destroy", &destroy)
	r.SkipDestroy = !destroy
	if triggers := lifecycle.Blocks.OfType("action_trigger"); len(triggers) > 0 {
		r.ActionTrigger = &triggers[0].DefRange
	}
	d.ignoreChanges(r, lifecycle)
	for _, expr := range d.list(lifecycle, "replace_triggered_by") {
		if trigger := d.trigger(expr); trigger != nil {
			r.ReplaceTriggeredBy = append(r.ReplaceTriggeredBy, trigger)
		}
	}
	r.Provisioners = d.provisioners(content)
	if blocks := content.Blocks.OfType("connection"); len(blocks) > 0 {
		r.Connection = blocks[0].Body
	}
}

func (d *decoder) ignoreChanges(r *Resource, lifecycle *hcl.BodyContent) {
	if expr := expression(lifecycle, "ignore_changes"); expr != nil && hcl.ExprAsKeyword(expr) == "all" {
		r.IgnoreAllChanges = true
		return
	}
	for _, expr := range d.list(lifecycle, "ignore_changes") {
		if traversal, diags := hcl.RelTraversalForExpr(d.unquoted(expr)); d.add(diags) {
			r.IgnoreChanges = append(r.IgnoreChanges, traversal)
		}
	}
}

func (d *decoder) check(block *hcl.Block) {
	content := d.content(block.Body, checkSchema)
	c := &Check{Name: block.Labels[0], Asserts: d.rules(content, "assert"), DeclRange: block.DefRange}
	d.checkName(c.Name, "check block name", block.LabelRanges[0])
	if len(content.Blocks.OfType("assert")) == 0 {
		d.errorf(block.DefRange, "Zero assert blocks", "Check blocks must have at least one assert block.")
	}
	if data := d.single(content, "data"); data != nil {
		c.Data = d.resource(data)
		c.Data.Check = c.Name
		meta, _, _ := data.Body.PartialContent(dataSchema)
		if c.Data.Count != nil || c.Data.ForEach != nil || len(meta.Blocks.OfType("lifecycle")) > 0 {
			d.errorf(data.DefRange, "Invalid nested data block", "A data block inside a check block may not have count, for_each or lifecycle.")
		}
	}
	declare(d, d.module.Checks, c.Name, c, "check block")
}
