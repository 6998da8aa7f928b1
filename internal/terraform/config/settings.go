package config

import (
	"maps"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var settingsSchema = schemaOf("required_version experiments language",
	"backend type", "cloud", "required_providers", "provider_meta provider", "encryption", "state_store type")

// constraint is empty for a null, and after an error.
func (d *decoder) constraint(expr hcl.Expression) (string, version.Constraints) {
	v, diags := expr.Value(nil)
	if !d.add(diags) || v.IsNull() {
		return "", nil
	}
	v, err := convert.Convert(v, cty.String)
	if err != nil {
		d.errorf(expr.Range(), "Invalid version constraint", "A string value is required.")
		return "", nil
	}
	constraints, err := version.NewConstraint(v.AsString())
	if err != nil {
		d.errorf(expr.Range(), "Invalid version constraint", "%q does not use correct version constraint syntax.", v.AsString())
		return "", nil
	}
	return v.AsString(), constraints
}

// settings reads the terraform blocks.
func (d *decoder) settings(primary, overrides hcl.Blocks) {
	nested := &hcl.BodyContent{}
	for _, block := range primary {
		nested.Blocks = append(nested.Blocks, d.terraform(block)...)
	}
	if block := d.single(nested, "required_providers"); block != nil {
		d.module.RequiredProviders = d.requiredProviders(block)
	}
	for _, block := range nested.Blocks {
		switch block.Type {
		case "backend", "cloud":
			if first := d.module.Backend; first != nil {
				d.errorf(block.DefRange, "Duplicate backend configuration",
					"A module may have only one backend or cloud block. There is one at %s.", first.DeclRange)
			}
			d.module.Backend = backend(block)
		case "provider_meta":
			d.providerMeta(block)
		}
	}
	d.encryptionBlocks(nested.Blocks)
	for _, outer := range overrides {
		inside := d.terraform(outer)
		d.encryptionBlocks(inside)
		for _, block := range inside {
			switch block.Type {
			case "required_providers":
				maps.Copy(d.module.RequiredProviders, d.requiredProviders(block))
			case "backend", "cloud":
				d.module.Backend = backend(block)
			}
		}
	}
}

// terraform checks a terraform block and gives the blocks inside it.
func (d *decoder) terraform(block *hcl.Block) hcl.Blocks {
	content := d.content(block.Body, settingsSchema)
	if expr := expression(content, "experiments"); expr != nil {
		d.errorf(expr.Range(), "Module uses experimental features", "Language experiments exist only in alpha releases of OpenTofu.")
	}
	if expr := expression(content, "language"); expr != nil && hcl.ExprAsKeyword(expr) != "TF2021" {
		d.errorf(expr.Range(), "Unsupported language edition", "The only edition is the keyword TF2021.")
	}
	for _, store := range content.Blocks.OfType("state_store") {
		d.errorf(store.DefRange, "Unsupported feature: state_store", "Terraform's state stores are not supported. Use a backend block.")
	}
	return content.Blocks
}

func backend(block *hcl.Block) *Backend {
	b := &Backend{Type: block.Type, Config: block.Body, DeclRange: block.DefRange}
	if len(block.Labels) > 0 {
		b.Type = block.Labels[0]
	}
	return b
}

func (d *decoder) providerMeta(block *hcl.Block) {
	name := block.Labels[0]
	d.checkProviderName(name, block.LabelRanges[0])
	attrs, diags := block.Body.JustAttributes()
	d.add(diags)
	for _, attr := range attributesInOrder(attrs) {
		_, diags := attr.Expr.Value(nil)
		d.add(diags)
	}
	declare(d, d.module.ProviderMetas, name, &ProviderMeta{name, block.Body, block.DefRange}, "provider_meta block")
}

func (d *decoder) requiredProviders(block *hcl.Block) map[string]*RequiredProvider {
	attrs, diags := block.Body.JustAttributes()
	d.add(diags)
	all := map[string]*RequiredProvider{}
	seen := map[addrs.Provider]string{}
	for _, attr := range attributesInOrder(attrs) {
		required := d.requiredProvider(attr)
		if source := required.Source; source.IsBuiltIn() && (source != addrs.BuiltIn || required.Version != "") {
			d.errorf(attr.Range, "Invalid dependency on built-in provider", "The only built-in provider is %s, and it has no versions.", addrs.BuiltIn)
		}
		if other, ok := seen[required.Source]; ok {
			d.warnf(attr.Range, "Duplicate required provider", "Provider %s with the local name %q was previously required as %q. "+
				"A provider can only be required once within required_providers.", required.Source.Short(), attr.Name, other)
		}
		all[attr.Name], seen[required.Source] = required, attr.Name
	}
	return all
}

func (d *decoder) requiredProvider(attr *hcl.Attribute) *RequiredProvider {
	d.checkProviderName(attr.Name, attr.NameRange)
	required := &RequiredProvider{Name: attr.Name, Source: addrs.ImpliedProvider(attr.Name), DeclRange: attr.Expr.Range()}
	if v, _ := attr.Expr.Value(nil); v.Type().IsPrimitiveType() {
		required.Version, _ = d.constraint(attr.Expr)
		return required
	}
	pairs, diags := hcl.ExprMap(attr.Expr)
	if diags.HasErrors() {
		d.errorf(attr.Expr.Range(), "Invalid required_providers object", "required_providers entries must be strings or objects.")
	}
	for _, pair := range pairs {
		key, _ := d.text(pair.Key, "attribute name")
		switch key {
		case "version":
			if _, ok := d.text(pair.Value, "version constraint"); ok {
				required.Version, _ = d.constraint(pair.Value)
			}
		case "source":
			d.providerSource(required, pair.Value)
		case "configuration_aliases":
			d.providerAliases(required, pair.Value)
		default:
			d.errorf(pair.Key.Range(), "Invalid required_providers object", `required_providers objects can only contain "version", `+
				`"source" and "configuration_aliases" attributes. To configure a provider, use a "provider" block.`)
		}
	}
	return required
}

// text evaluates a constant that must be a string without conversion.
func (d *decoder) text(expr hcl.Expression, what string) (string, bool) {
	v, diags := expr.Value(nil)
	if diags.HasErrors() || v.Type() != cty.String || v.IsNull() {
		d.errorf(expr.Range(), "Invalid "+what, "The %s must be a literal string.", what)
		return "", false
	}
	return v.AsString(), true
}

func (d *decoder) providerSource(required *RequiredProvider, expr hcl.Expression) {
	text, ok := d.text(expr, "source")
	if !ok {
		return
	}
	source, err := addrs.ParseProvider(text)
	if err != nil {
		d.errorf(expr.Range(), "Invalid provider source string", "%s.", err)
		return
	}
	if source.IsLegacy() {
		d.errorf(expr.Range(), "Invalid provider source string", "The source %q has no namespace. Write the publisher's, as in hashicorp/%s.", text, source.Type)
		return
	}
	required.Source = source
}

func (d *decoder) providerAliases(required *RequiredProvider, list hcl.Expression) {
	exprs, diags := hcl.ExprList(list)
	d.add(diags)
	for _, expr := range exprs {
		ref, ok := d.providerRef(expr)
		if ok && ref.Addr.Name != required.Name {
			d.errorf(expr.Range(), "Invalid configuration_aliases value",
				"Configuration aliases must be prefixed with the provider name. Expected %q, but found %q.", required.Name, ref.Addr.Name)
		} else if ok {
			required.Aliases = append(required.Aliases, ref.Addr)
		}
	}
}
