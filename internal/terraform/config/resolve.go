package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// ResolveProvider finds the configuration that a name stands for in this module: one
// that the caller passes, the module's own, or a default one that it inherits. The
// root's default configurations exist without a block.
func (c *Config) ResolveProvider(local addrs.LocalProviderConfig) addrs.ProviderConfig {
	return c.resolve(c.Module.Provider(local.Name), local.Alias)
}

func (c *Config) resolve(source addrs.Provider, alias string) addrs.ProviderConfig {
	here := addrs.ProviderConfig{Module: c.Path, Provider: source, Alias: alias}
	if c.Parent == nil {
		return here
	}
	if passed := c.passed(source, alias); passed != nil {
		return c.Parent.ResolveProvider(passed.Addr)
	}
	if alias != "" || c.Module.providerBlock(source, alias) != nil {
		return here
	}
	return c.Parent.resolve(source, "")
}

// ProviderKey finds what picks the instance of a mentioned configuration, if that has for_each.
// The key is in the mention itself, and called is nil, or else in the call that leads to called.
func (c *Config) ProviderKey(ref ProviderRef) (key hcl.Expression, called *Config) {
	source := c.Module.Provider(ref.Addr.Name)
	for ; ref.Key == nil && c.Parent != nil; c = c.Parent {
		if passed := c.passed(source, ref.Addr.Alias); passed != nil {
			ref = *passed
			called = c
		} else if ref.Addr.Alias != "" || c.Module.providerBlock(source, "") != nil {
			break
		}
	}
	return ref.Key, called
}

// passed finds what the caller passes under a name, or nil.
func (c *Config) passed(source addrs.Provider, alias string) *ProviderRef {
	for _, passed := range c.Call.Providers {
		if in := passed.InChild.Addr; in.Alias == alias && c.Module.Provider(in.Name) == source {
			return &passed.InParent
		}
	}
	return nil
}

// ProviderBlock finds the block of a configuration anywhere in the tree, or nil.
func (c *Config) ProviderBlock(addr addrs.ProviderConfig) *Provider {
	if c = c.Root().Descendant(addr.Module); c == nil {
		return nil
	}
	return c.Module.providerBlock(addr.Provider, addr.Alias)
}

func (m *Module) providerBlock(source addrs.Provider, alias string) *Provider {
	var found *Provider
	for _, p := range m.Providers {
		if p.Source == source && p.Addr.Alias == alias && (found == nil || p.Addr.Name < found.Addr.Name) {
			found = p
		}
	}
	return found
}

// Requirements maps the source address of each provider that the tree needs installed
// to its version constraints, as written.
func (c *Config) Requirements() map[string][]string {
	constraints := map[addrs.Provider][]string{}
	need := func(p addrs.Provider, constraint string) {
		list := constraints[p]
		if constraint != "" && !slices.Contains(list, constraint) {
			list = append(list, constraint)
		}
		constraints[p] = list
	}
	seen := map[*Module]bool{}
	for node := range c.All() {
		if !seen[node.Module] {
			seen[node.Module] = true
			node.Module.requirements(need)
		}
	}
	all := map[string][]string{}
	for p, list := range constraints {
		if !p.IsBuiltIn() {
			slices.Sort(list)
			all[p.String()] = list
		}
	}
	return all
}

func (m *Module) requirements(need func(addrs.Provider, string)) {
	for _, required := range m.RequiredProviders {
		need(required.Source, required.Version)
	}
	for _, p := range m.Providers {
		need(p.Source, p.Version)
	}
	for _, r := range m.Resources {
		need(r.Provider, "")
	}
	// The block of an import's resource may be yet to write, with the provider's help.
	for _, i := range m.Imports {
		switch r := i.Resource.Resource; {
		case !i.Resource.Module.IsRoot() || m.Resources[r] != nil:
		case i.ProviderRef != nil:
			need(m.Provider(i.ProviderRef.Addr.Name), "")
		default:
			need(m.Provider(r.ImpliedProvider()), "")
		}
	}
	for _, call := range m.Calls {
		for _, passed := range call.Providers {
			need(m.Provider(passed.InParent.Addr.Name), "")
		}
	}
}

// checkProviders checks how a module comes by its provider configurations.
func (r *report) checkProviders(c *Config) {
	if c.Parent != nil {
		r.checkOwnProviders(c)
		r.checkPassedProviders(c)
	}
	var aliased []*Resource
	for _, resource := range c.Module.Resources {
		if resource.ProviderRef.Addr.Alias != "" {
			aliased = append(aliased, resource)
		}
	}
	slices.SortFunc(aliased, func(a, b *Resource) int { return compareRanges(a.DeclRange, b.DeclRange) })
	for _, resource := range aliased {
		if c.provides(resource.ProviderRef.Addr) {
			r.checkProviderKey(c.Module, resource.ProviderRef, resource.ForEach)
		} else {
			r.missingProvider(c, resource.ProviderRef)
		}
	}
}

// checkProviderKey demands a key of a mention just if its block has for_each. forEach is the mentioning block's.
func (r *report) checkProviderKey(m *Module, ref ProviderRef, forEach hcl.Expression) {
	block := m.Providers[ref.Addr]
	repeated := block != nil && block.ForEach != nil
	switch {
	case repeated && ref.Key == nil:
		r.errorf(ref.Range, "Invalid provider configuration reference", "%s has for_each, so a key must pick one instance, as in %[1]s[each.key].", ref.Addr)
	case !repeated && ref.Key != nil:
		r.errorf(ref.Range, "Invalid provider configuration reference", "%s has no for_each in this module, so it takes no key.", ref.Addr)
	case repeated && forEach != nil && sameReference(block.ForEach, forEach):
		r.warnf(forEach.Range(), "Provider configuration for_each matches resource", "A provider instance must outlast its objects by one apply, "+
			"so that it can delete them. With the for_each of %s here too, no key can be removed.", ref.Addr)
	}
}

func sameReference(a, b hcl.Expression) bool {
	subject := func(expr hcl.Expression) addrs.Subject {
		traversal, diags := hcl.AbsTraversalForExpr(expr)
		if diags.HasErrors() || len(traversal) != 2 {
			return addrs.Subject{}
		}
		ref, _ := addrs.ParseReference(traversal)
		return ref.Subject
	}
	return subject(a) != addrs.Subject{} && subject(a) == subject(b)
}

// provides reports whether a name leads to a configuration, or to one that
// the root expects of a caller, as when a module is validated by itself.
func (c *Config) provides(local addrs.LocalProviderConfig) bool {
	addr := c.ResolveProvider(local)
	if addr.Alias == "" || c.ProviderBlock(addr) != nil {
		return true
	}
	root := c.Root().Module
	name := root.LocalName(addr.Provider)
	return addr.Module.IsRoot() && root.expects(addrs.LocalProviderConfig{Name: name, Alias: addr.Alias})
}

func (m *Module) expects(local addrs.LocalProviderConfig) bool {
	required, ok := m.RequiredProviders[local.Name]
	return ok && (local.Alias == "" || slices.Contains(required.Aliases, local))
}

func (r *report) missingProvider(c *Config, ref ProviderRef) {
	r.errorf(ref.Range, "Provider configuration not present", "There is no configuration %s. Declare it in a provider block, "+
		"or pass it to the module in the providers argument.", c.ResolveProvider(ref.Addr))
}

func (r *report) checkOwnProviders(c *Config) {
	for _, p := range inOrder(c.Module.Providers) {
		if p.isEmpty() {
			r.warnf(p.DeclRange, "Redundant empty provider block", "A module declares the configurations that it "+
				"expects from its caller in required_providers, with configuration_aliases. Remove this block.")
			continue
		}
		for above := c; above.Parent != nil; above = above.Parent {
			if call := above.Call; call.Count != nil || call.ForEach != nil || call.Enabled != nil || len(call.DependsOn) > 0 {
				r.errorf(call.DeclRange, "Module is incompatible with count, for_each, enabled and depends_on",
					"%s has its own provider configuration at %s, so the calls that lead to it may not use those arguments.", c.Path, p.DeclRange)
				return
			}
		}
	}
}

func (r *report) checkPassedProviders(c *Config) {
	given := map[addrs.LocalProviderConfig]bool{}
	for _, passed := range c.Call.Providers {
		given[passed.InChild.Addr] = true
		r.checkPassed(c, passed)
		r.checkProviderKey(c.Parent.Module, passed.InParent, c.Call.ForEach)
	}
	for _, required := range inOrder(c.Module.RequiredProviders) {
		for _, alias := range required.Aliases {
			if !given[alias] && c.Module.Providers[alias] == nil {
				r.errorf(c.Call.DeclRange, "Missing required provider configuration", "%s requires a configuration of %s under the name %s. "+
					"Add an entry for it to the providers argument.", c.Path, required.Source.Short(), alias)
			}
		}
	}
}

func (r *report) checkPassed(c *Config, passed PassedProvider) {
	inChild, inParent := passed.InChild, passed.InParent
	own := c.Module.Providers[inChild.Addr]
	want, got := c.Module.Provider(inChild.Addr.Name), c.Parent.Module.Provider(inParent.Addr.Name)
	switch {
	case own != nil && !own.isEmpty():
		r.errorf(inChild.Range, "Cannot override provider configuration",
			"%s has its own configuration for %s, and so cannot accept one from its caller.", c.Path, inChild.Addr)
	case want != got:
		r.errorf(inChild.Range, "Provider type mismatch", "The name %q means %s in %s, but %q means %s here. "+
			"Give both the same source in required_providers.", inChild.Addr.Name, want.Short(), c.Path, inParent.Addr.Name, got.Short())
	case !c.Parent.provides(inParent.Addr):
		r.missingProvider(c.Parent, inParent)
	case own == nil && !c.Module.expects(inChild.Addr):
		r.warnf(inChild.Range, "Reference to undefined provider",
			"%s does not declare %s in its required_providers block, so it is taken to be %s.", c.Path, inChild.Addr, want.Short())
	}
}
