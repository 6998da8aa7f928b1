package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// override lays the blocks of override files over those that they name.
// Settings and local values are overridden one by one, elsewhere.
func (d *decoder) override(primary, overrides hcl.Blocks) hcl.Blocks {
	if len(overrides) == 0 {
		return primary
	}
	index := map[string]int{}
	for i, block := range primary {
		index[identity(block)] = i
	}
	for _, block := range overrides {
		switch block.Type {
		case "terraform", "language", "locals":
			continue
		case "moved", "removed", "import", "check":
			d.errorf(block.DefRange, "Cannot override '"+block.Type+"' blocks", "A %s block can appear only in a normal file, not in an override file.", block.Type)
			continue
		}
		d.checkOverride(block)
		id := identity(block)
		i, found := index[id]
		switch {
		case found:
			merged := *primary[i]
			merged.Body = overlay{base: merged.Body, top: block.Body}
			primary[i] = &merged
		case block.Type == "provider" && !strings.Contains(id, ".") || block.Type == "required_providers":
			// A default provider configuration exists without being declared.
			index[id] = len(primary)
			primary = append(primary, block)
		default:
			d.errorf(block.DefRange, "Missing base block to override",
				"There is no %s. An override file can only override what a normal configuration file declares.", id)
		}
	}
	return primary
}

var aliasSchema = schemaOf("alias")

func identity(block *hcl.Block) string {
	id := block.Type + " " + strings.Join(block.Labels, ".")
	if block.Type != "provider" {
		return id
	}
	content, _, _ := block.Body.PartialContent(aliasSchema)
	if expr := expression(content, "alias"); expr != nil {
		if alias, _ := expr.Value(nil); alias.Type() == cty.String && alias.IsKnown() && !alias.IsNull() {
			id += "." + alias.AsString()
		}
	}
	return id
}

var (
	fixedSchema          = schemaOf("depends_on", "validation", "precondition", "lifecycle")
	fixedLifecycleSchema = schemaOf("", "precondition", "postcondition")
)

// checkOverride refuses the parts of a block that cannot be overridden.
func (d *decoder) checkOverride(block *hcl.Block) {
	content, _, _ := block.Body.PartialContent(fixedSchema)
	if deps := d.list(content, "depends_on"); len(deps) > 0 {
		d.errorf(deps[0].Range(), "Unsupported override", "The depends_on argument may not be overridden.")
	}
	var fixed hcl.Blocks
	if block.Type == "variable" || block.Type == "output" {
		fixed = content.Blocks
	} else if lifecycle := content.Blocks.OfType("lifecycle"); len(lifecycle) > 0 {
		inner, _, _ := lifecycle[0].Body.PartialContent(fixedLifecycleSchema)
		fixed = inner.Blocks
	}
	for _, b := range fixed {
		d.errorf(b.DefRange, "Can't override "+b.Type+" blocks", "Override files cannot override %q blocks.", b.Type)
	}
}

// overlay is a body in which top's attributes replace base's of the same name, and
// top's blocks replace all of base's of the same type. Lifecycle blocks are overlaid in turn.
type overlay struct {
	base, top hcl.Body
	lifecycle bool
	// rest is set once the meta-arguments are out. OpenTofu passes over whatever the
	// provider does not know in such a body, so here that is only a warning.
	rest bool
}

func (o overlay) Content(s *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, rest, diags := o.PartialContent(s)
	for _, body := range []hcl.Body{rest.(overlay).base, rest.(overlay).top} {
		_, unknown := body.Content(&hcl.BodySchema{})
		for _, d := range unknown {
			if o.rest {
				d.Severity = hcl.DiagWarning
			}
			diags = append(diags, d)
		}
	}
	return content, diags
}

func (o overlay) PartialContent(s *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	relaxed := withoutRequired(s)
	base, baseRest, baseDiags := o.base.PartialContent(relaxed)
	top, topRest, topDiags := o.top.PartialContent(relaxed)
	content, diags := o.combine(s, base, top)
	return content, overlay{base: baseRest, top: topRest, rest: true}, slices.Concat(baseDiags, topDiags, diags)
}

func (o overlay) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	base, baseDiags := o.base.JustAttributes()
	top, topDiags := o.top.JustAttributes()
	return overlaid(base, top), slices.Concat(baseDiags, topDiags)
}

func (o overlay) MissingItemRange() hcl.Range { return o.base.MissingItemRange() }

func (o overlay) combine(s *hcl.BodySchema, base, top *hcl.BodyContent) (*hcl.BodyContent, hcl.Diagnostics) {
	var diags hcl.Diagnostics
	if o.lifecycle {
		diags = dropIneffective(top.Attributes)
	}
	out := &hcl.BodyContent{Attributes: overlaid(base.Attributes, top.Attributes), MissingItemRange: o.MissingItemRange()}
	replaced := map[string]*hcl.Block{}
	for _, block := range top.Blocks {
		replaced[generatedType(block)] = block
	}
	lifecycle := hcl.EmptyBody()
	for _, block := range base.Blocks {
		if replaced[generatedType(block)] == nil {
			out.Blocks = append(out.Blocks, block)
		} else if block.Type == "lifecycle" {
			lifecycle = block.Body
		}
	}
	for _, block := range top.Blocks {
		if block.Type == "lifecycle" && !o.rest {
			merged := *block
			merged.Body = overlay{base: lifecycle, top: block.Body, lifecycle: true}
			block = &merged
		}
		out.Blocks = append(out.Blocks, block)
	}
	return out, append(diags, missingRequired(s, out)...)
}

func missingRequired(s *hcl.BodySchema, out *hcl.BodyContent) (diags hcl.Diagnostics) {
	for _, attr := range s.Attributes {
		if attr.Required && out.Attributes[attr.Name] == nil {
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagError, Summary: "Missing required argument", Subject: &out.MissingItemRange,
				Detail: `The argument "` + attr.Name + `" is required, but no definition was found.`,
			})
		}
	}
	return diags
}

// dropIneffective removes the lifecycle arguments that OpenTofu does not take from an
// override file. To honour them would destroy or replace objects that OpenTofu keeps.
func dropIneffective(attrs hcl.Attributes) (diags hcl.Diagnostics) {
	for _, attr := range attributesInOrder(attrs) {
		list, notList := hcl.ExprList(attr.Expr)
		if attr.Name == "enabled" || attr.Name == "replace_triggered_by" || attr.Name == "ignore_changes" && notList == nil && len(list) == 0 {
			delete(attrs, attr.Name)
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagWarning, Summary: "Override has no effect", Subject: &attr.Range,
				Detail: "As under OpenTofu, this " + attr.Name + " argument counts only in a normal file.",
			})
		}
	}
	return diags
}

func overlaid(base, top hcl.Attributes) hcl.Attributes {
	attrs := hcl.Attributes{}
	maps.Copy(attrs, base)
	maps.Copy(attrs, top)
	return attrs
}

// generatedType sees through a dynamic block.
func generatedType(block *hcl.Block) string {
	if block.Type == "dynamic" && len(block.Labels) > 0 {
		return block.Labels[0]
	}
	return block.Type
}

func withoutRequired(s *hcl.BodySchema) *hcl.BodySchema {
	relaxed := &hcl.BodySchema{Attributes: slices.Clone(s.Attributes), Blocks: s.Blocks}
	for i := range relaxed.Attributes {
		relaxed.Attributes[i].Required = false
	}
	return relaxed
}
