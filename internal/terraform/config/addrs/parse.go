package addrs

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ParseTarget reads the address of a module, a resource or an instance.
func ParseTarget(s string) (Target, error) {
	if t, ok := parseCanonical(s); ok {
		return t, nil
	}
	traversal, diags := parseTraversal(s)
	var t Target
	if !diags.HasErrors() {
		t, diags = TargetFromTraversal(traversal)
	}
	if diags.HasErrors() {
		return Target{}, fmt.Errorf("invalid address %q: %s", s, diags[0].Detail)
	}
	return t, nil
}

// ParseInstance reads the address of a resource instance.
func ParseInstance(s string) (Instance, error) {
	t, err := ParseTarget(s)
	if err == nil && t.IsModule() {
		return Instance{}, fmt.Errorf("invalid address %q: a resource instance is required here, not a module", s)
	}
	return t.Instance(), err
}

// ParseConfigResource reads the address of a resource, and drops any keys.
func ParseConfigResource(s string) (ConfigResource, error) {
	i, err := ParseInstance(s)
	return i.Config(), err
}

// ParseModuleInstance reads the address of a module instance. The root's is empty.
func ParseModuleInstance(s string) (ModuleInstance, error) {
	if s == "" {
		return RootInstance, nil
	}
	t, err := ParseTarget(s)
	if err == nil && !t.IsModule() {
		return "", fmt.Errorf("invalid address %q: a module is required here, not a resource", s)
	}
	return t.Module, err
}

// parseCanonical reads what String wrote, if it is ASCII, many times faster than HCL.
func parseCanonical(s string) (Target, bool) {
	if strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) {
		return Target{}, false
	}
	var t Target
	rest := s
	for strings.HasPrefix(rest, modulePrefix) {
		step, after, ok := cutStep(rest)
		if !ok || !plainName(step.Name) || step.Key.index < 0 {
			return Target{}, false
		}
		t.Module, rest = t.Module.Child(step.Name, step.Key), after
	}
	if rest == "" {
		return t, s != "" && t.String() == s
	}
	if after, ok := strings.CutPrefix(rest, "data."); ok {
		t.Resource.Mode, rest = Data, after
	}
	t.Resource.Type, rest = cutName(rest)
	t.Resource.Name, rest = cutName(strings.TrimPrefix(rest, "."))
	t.Key, _, _ = cutKey(rest)
	r := t.Resource
	return t, plainName(r.Type) && plainName(r.Name) && r.Type != "ephemeral" && t.Key.index >= 0 && t.String() == s
}

func plainName(s string) bool {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && (i == 0 || c != '-' && (c < '0' || c > '9')) {
			return false
		}
	}
	return s != ""
}

func parseTraversal(s string) (hcl.Traversal, hcl.Diagnostics) {
	return hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
}

// TargetFromTraversal is ParseTarget for an address in a configuration.
func TargetFromTraversal(t hcl.Traversal) (Target, hcl.Diagnostics) {
	whole := t.SourceRange()
	fail := func(detail string) (Target, hcl.Diagnostics) {
		return Target{}, invalid("Invalid address", detail, whole)
	}
	module, t, diags := cutModule(t)
	if diags.HasErrors() || len(t) == 0 {
		return Target{Module: module}, diags
	}
	target := Target{Module: module}
	target.Resource.Mode = ModeOf(stepName(t[0]))
	if target.Resource.Mode != Managed {
		t = t[1:]
	}
	if len(t) < 2 || stepName(t[0]) == "" || stepName(t[1]) == "" {
		return fail("Resource specification must include a resource type and name.")
	}
	target.Resource.Type, target.Resource.Name = stepName(t[0]), stepName(t[1])
	if len(t) > 3 {
		return fail("Unexpected extra operators after address.")
	}
	if len(t) == 3 {
		if target.Key, diags = stepKey(t[2]); target.Key == NoKey && diags == nil {
			return fail("Resource instance key must be given in square brackets.")
		}
	}
	return target, diags
}

func cutModule(t hcl.Traversal) (m ModuleInstance, rest hcl.Traversal, diags hcl.Diagnostics) {
	for len(t) > 0 && stepName(t[0]) == "module" {
		if len(t) < 2 || stepName(t[1]) == "" {
			return "", nil, invalid("Invalid address operator", `Prefix "module." must be followed by a module name.`, t.SourceRange())
		}
		name := stepName(t[1])
		var key Key
		if key, t, diags = cutStepKey(t[2:]); diags.HasErrors() {
			return "", nil, diags
		}
		m = m.Child(name, key)
	}
	return m, t, nil
}

// stepName is empty for a step that is not a name.
func stepName(step hcl.Traverser) string {
	switch s := step.(type) {
	case hcl.TraverseRoot:
		return s.Name
	case hcl.TraverseAttr:
		return s.Name
	}
	return ""
}

// stepKey is NoKey for a step that is not an index.
func stepKey(step hcl.Traverser) (Key, hcl.Diagnostics) {
	index, ok := step.(hcl.TraverseIndex)
	if !ok {
		return NoKey, nil
	}
	key, err := KeyFromValue(index.Key)
	if err != nil {
		return NoKey, invalid("Invalid index key", fmt.Sprintf("Invalid instance key: %s.", err), index.SrcRange)
	}
	return key, nil
}

// cutStepKey takes an index off the front of t, if there is one.
func cutStepKey(t hcl.Traversal) (Key, hcl.Traversal, hcl.Diagnostics) {
	if len(t) == 0 {
		return NoKey, t, nil
	}
	key, diags := stepKey(t[0])
	if key != NoKey {
		t = t[1:]
	}
	return key, t, diags
}

func invalid(summary, detail string, at hcl.Range) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}
