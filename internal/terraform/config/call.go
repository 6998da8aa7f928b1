package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var (
	callSchema          = schemaOf("source! version count for_each depends_on providers", "_", "lifecycle", "locals", "provider type")
	callLifecycleSchema = schemaOf("enabled")
)

func (d *decoder) call(block *hcl.Block) {
	content, rest := d.split(block.Body, callSchema)
	d.reserved(content, "module", "locals", "provider")
	call := &ModuleCall{
		Name:       block.Labels[0],
		Repetition: d.repetition(content, d.lifecycle(content, callLifecycleSchema)),
		Source:     expression(content, "source"),
		Version:    expression(content, "version"),
		Arguments:  d.arguments(rest),
		DependsOn:  d.dependsOn(content),
		DeclRange:  block.DefRange,
	}
	d.checkName(call.Name, "module instance name", block.LabelRanges[0])
	if expr := expression(content, "providers"); expr != nil {
		call.Providers = d.passedProviders(expr)
	}
	declare(d, d.module.Calls, call.Name, call, "module call")
}

// arguments is JustAttributes, but for not objecting to blocks that were already taken out.
func (d *decoder) arguments(body hcl.Body) hcl.Attributes {
	attrs, _ := body.JustAttributes()
	s := &hcl.BodySchema{}
	for name := range attrs {
		s.Attributes = append(s.Attributes, hcl.AttributeSchema{Name: name})
	}
	return d.content(body, s).Attributes
}

func (d *decoder) passedProviders(expr hcl.Expression) []PassedProvider {
	pairs, diags := hcl.ExprMap(expr)
	d.add(diags)
	var all []PassedProvider
	seen := map[addrs.LocalProviderConfig]hcl.Range{}
	for _, pair := range pairs {
		inChild, childOK := d.providerRef(written(pair.Key))
		inParent, parentOK := d.providerRef(pair.Value)
		if !childOK || !parentOK {
			continue
		}
		if inChild.Key != nil {
			d.errorf(inChild.Range, "Invalid provider configuration reference", "A module is passed one instance of a provider under each name, so that name has no key.")
		}
		if first, ok := seen[inChild.Addr]; ok {
			d.errorf(inChild.Range, "Duplicate provider address", "A provider configuration was already passed to %s at %s.", inChild.Addr, first)
		}
		seen[inChild.Addr] = inChild.Range
		all = append(all, PassedProvider{inChild, inParent})
	}
	return all
}

// written gives the key of a map's item as it stands in the file, so that a quoted one can be told.
func written(key hcl.Expression) hcl.Expression {
	if native, ok := key.(*hclsyntax.ObjectConsKeyExpr); ok {
		return native.Wrapped
	}
	return key
}

// checkArguments holds a call against the module that it calls.
func (r *report) checkArguments(call *ModuleCall, m *Module) {
	for _, v := range inOrder(m.Variables) {
		if v.Required() && call.Arguments[v.Name] == nil {
			r.errorf(call.DeclRange, "Missing required argument", "The argument %q is required, but no definition was found.", v.Name)
		}
	}
	for _, attr := range attributesInOrder(call.Arguments) {
		v := m.Variables[attr.Name]
		if v == nil {
			r.errorf(attr.NameRange, "Unsupported argument", "An argument named %q is not expected here.", attr.Name)
			continue
		}
		r.checkAttributesUsed(attr.Expr, v.Type, "var."+v.Name)
	}
}
