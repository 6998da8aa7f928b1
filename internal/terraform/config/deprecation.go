package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// The topics of the warnings about deprecated variables and outputs.
const (
	DeprecatedLocally   = "deprecated locally"
	DeprecatedInPackage = "deprecated in a package"
)

// isLocalSource reports whether a module's source is a relative path.
func isLocalSource(source string) bool {
	slashed := strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(slashed, "./") || strings.HasPrefix(slashed, "../")
}

// Deprecation is a warning whose topic says whether only relative paths lead to the module.
func (c *Config) Deprecation(at hcl.Range, summary, detail string, args ...any) diag.List {
	warning := diag.Warningf(summary, detail, args...).At(at)
	warning[0].Topic = DeprecatedLocally
	for ; c.Parent != nil; c = c.Parent {
		if !isLocalSource(c.Origin.Source) {
			warning[0].Topic = DeprecatedInPackage
		}
	}
	return warning
}

// DeprecatedVariable warns that one of the module's variables is given a value.
func (c *Config) DeprecatedVariable(at hcl.Range, v *Variable) diag.List {
	return c.Deprecation(at, "Variable marked as deprecated by the module author",
		"Variable %q is marked as deprecated with the following message:\n%s", v.Name, v.Deprecated)
}
