package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var providerSchema = schemaOf("alias version for_each count depends_on source", "_", "lifecycle", "locals")

func (d *decoder) provider(block *hcl.Block) {
	name := block.Labels[0]
	d.checkProviderName(name, block.LabelRanges[0])
	content, rest := d.split(block.Body, providerSchema)
	p := &Provider{Addr: addrs.LocalProviderConfig{Name: name}, Source: d.module.Provider(name), Config: rest, DeclRange: block.DefRange}
	if d.constant(content, "alias", &p.Addr.Alias) {
		d.checkName(p.Addr.Alias, "provider configuration alias", content.Attributes["alias"].Range)
	}
	if expr := expression(content, "version"); expr != nil {
		d.warnf(expr.Range(), "Version constraints inside provider configuration blocks are deprecated",
			"Move the constraint into the required_providers block.")
		p.Version, _ = d.constraint(expr)
	}
	p.ForEach = expression(content, "for_each")
	if p.ForEach != nil && p.Addr.Alias == "" {
		d.errorf(p.ForEach.Range(), `Alias required when using "for_each"`, "Only a provider configuration with an alias may have for_each.")
	}
	d.reserved(content, "provider", "count", "depends_on", "source", "lifecycle", "locals")
	declare(d, d.module.Providers, p.Addr, p, "provider configuration")
}

func (d *decoder) checkProviderName(name string, at hcl.Range) {
	normal, err := tfaddr.ParseProviderPart(name)
	if err != nil {
		d.errorf(at, "Invalid provider local name", "%s is an invalid provider local name: %s.", name, err)
	} else if normal != name {
		d.errorf(at, "Invalid provider local name", "Provider names must be normalized. Replace %q with %q.", name, normal)
	}
}

// providerRef reads "name", "name.alias" or "name.alias[key]".
func (d *decoder) providerRef(expr hcl.Expression) (ProviderRef, bool) {
	ref := ProviderRef{Range: expr.Range()}
	if expr = d.native(d.unquoted(expr)); expr == nil {
		return ref, false
	}
	if indexed, ok := expr.(*hclsyntax.IndexExpr); ok {
		expr = indexed.Collection
		ref.Key = indexed.Key
	}
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if len(traversal) == 3 && ref.Key == nil && isIndex(traversal[2]) {
		ref.Key = &hclsyntax.LiteralValueExpr{Val: traversal[2].(hcl.TraverseIndex).Key, SrcRange: traversal[2].SourceRange()}
		traversal = traversal[:2]
	}
	if diags.HasErrors() || len(traversal) > 2 || isIndex(traversal[len(traversal)-1]) || ref.Key != nil && len(traversal) == 1 {
		d.errorf(ref.Range, "Invalid provider configuration reference",
			"A provider configuration is named by a provider's local name, optionally followed by a period and an alias, and then a key in brackets.")
		return ref, false
	}
	ref.Addr.Name = traversal.RootName()
	d.checkProviderName(ref.Addr.Name, ref.Range)
	if alias, ok := traversal[len(traversal)-1].(hcl.TraverseAttr); ok {
		ref.Addr.Alias = alias.Name
	}
	return ref, true
}

func isIndex(step hcl.Traverser) bool {
	_, ok := step.(hcl.TraverseIndex)
	return ok
}

// isEmpty reports whether the block only stands in for a configuration that the caller passes.
func (p *Provider) isEmpty() bool {
	_, diags := p.Config.Content(&hcl.BodySchema{})
	return len(diags) == 0 && p.Version == "" && p.ForEach == nil
}
