package config

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
)

var (
	versionSchema    = schemaOf("required_version")
	languageSchema   = schemaOf("edition experiments", "compatible_with")
	compatibleSchema = schemaOf("opentofu")
)

// checkVersion holds a module's constraints against LanguageVersion. The last override file
// that has any replaces all others.
func (d *decoder) checkVersion(primary, overrides hcl.Blocks) {
	var exprs []hcl.Expression
	for i, block := range slices.Concat(primary, overrides) {
		for _, expr := range d.versionConstraints(block) {
			if i >= len(primary) && len(exprs) > 0 && exprs[0].Range().Filename != expr.Range().Filename {
				exprs = nil
			}
			exprs = append(exprs, expr)
		}
	}
	ours := version.Must(version.NewVersion(LanguageVersion))
	for _, expr := range exprs {
		text, constraints := d.constraint(expr)
		if !constraints.Check(ours) || slices.ContainsFunc(constraints, (*version.Constraint).Prerelease) {
			d.errorf(expr.Range(), "Unsupported OpenTofu Core version",
				"Flotilla runs the language of OpenTofu %s, which the constraint %q does not allow.", LanguageVersion, text)
		}
	}
}

// versionConstraints gives what a top-level block demands of OpenTofu's version. In a .tf
// file, required_version is about Terraform's, and does not count.
func (d *decoder) versionConstraints(block *hcl.Block) []hcl.Expression {
	_, extension := splitName(path.Base(block.DefRange.Filename))
	var exprs []hcl.Expression
	switch {
	case block.Type == "terraform" && strings.HasPrefix(extension, ".tofu"):
		content, _, _ := block.Body.PartialContent(versionSchema)
		exprs = append(exprs, expression(content, "required_version"))
	case block.Type == "language":
		for _, compatible := range d.language(block).Blocks {
			// Its other arguments are for other software.
			content, _, _ := compatible.Body.PartialContent(compatibleSchema)
			exprs = append(exprs, expression(content, "opentofu"))
		}
	}
	return slices.DeleteFunc(exprs, func(expr hcl.Expression) bool { return expr == nil })
}

func (d *decoder) language(block *hcl.Block) *hcl.BodyContent {
	content := d.content(block.Body, languageSchema)
	if expr := expression(content, "edition"); expr != nil && hcl.ExprAsKeyword(expr) != "tofu2024" {
		d.errorf(expr.Range(), "Unsupported language edition", "The only edition is the keyword tofu2024.")
	}
	for _, expr := range d.list(content, "experiments") {
		d.errorf(expr.Range(), "Module uses experimental features", "Flotilla has no language experiments.")
	}
	return content
}
