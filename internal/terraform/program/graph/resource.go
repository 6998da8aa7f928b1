package graph

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

func (b *builder) resource(m *Module, addr addrs.ConfigResource, p addrs.Provider, at hcl.Range) *Node {
	n := b.node(Resource, m, addr.Resource.Name, at)
	if addr.Resource.Mode == addrs.Ephemeral {
		n.Kind = Ephemeral
	}
	if m.Config.Path == addr.Module {
		b.within(m, n)
	}
	n.Resource = &ResourceBlock{Addr: addr, Spelling: addr.String(), Schema: b.schemas[p].Of(addr.Resource)}
	return n
}

func (b *builder) defineResource(n *Node) {
	m, r, c := n.Module, n.Resource, n.Resource.Config
	b.useProvider(n, m.Config.ResolveProvider(c.ProviderRef.Addr))
	b.linkExpr(site{node: n, module: m, check: c.Check}, n.Repeat.Expr)
	n.Repeats = slices.Clone(n.Needs)

	at := site{node: n, module: m, repeat: n.Repeat.Kind, check: c.Check}
	n.Body = b.body(at, c.Config, r.Schema.Block, c.DeclRange)
	n.Rules = b.rules(at, c.Preconditions)
	if c.Addr.Mode != addrs.Managed {
		for _, need := range n.Needs {
			if need.Managed() {
				r.dependsOn = append(r.dependsOn, need)
			}
		}
	}
	withSiblings := at
	withSiblings.own = true
	others := slices.DeleteFunc(b.dependOn(withSiblings, c.DependsOn), func(other *Node) bool { return other == n })
	r.dependsOn = append(r.dependsOn, others...)
	b.defineLifecycle(at)
	b.defineProviderKey(at)

	at.self, at.own, at.aside = r.Schema, true, true
	r.Postconditions = b.rules(at, c.Postconditions)
	r.Provisioners = b.provisioners(at, c.Provisioners)
	if c.Connection != nil && len(c.Provisioners) == 0 {
		b.linkValid(at, c.Connection, schema.Connection)
	}
}

func (b *builder) useProvider(n *Node, addr addrs.ProviderConfig) {
	r, c := n.Resource, n.Module.Config
	r.Provider = b.provider(addr)
	n.Needs = append(n.Needs, r.Provider)
	meta := c.Module.ProviderMetas[c.Module.LocalName(addr.Provider)]
	switch block := b.schemas[addr.Provider].Meta; {
	case meta == nil || c.Path != r.Addr.Module:
	case block == nil:
		b.errorf(meta.DeclRange, "Provider does not support provider_meta", "The provider %s takes no provider_meta block.", addr.Provider.Short())
	default:
		r.Meta = b.body(site{node: n, module: n.Module, aside: true}, meta.Config, block, meta.DeclRange)
	}
}

func (b *builder) defineProviderKey(at site) {
	r := at.node.Resource
	key, called := at.module.Config.ProviderKey(r.Config.ProviderRef)
	at.aside = true
	if key != nil && called != nil {
		r.KeyedCall = b.nearest(called.Path)
		at.module = r.KeyedCall.Parent
		at.repeat = r.KeyedCall.Expand.Repeat.Kind
	}
	r.ProviderKey = b.expr(at, key)
}

func (b *builder) provisioners(at site, blocks []*config.Provisioner) (out []Provisioner) {
	for _, p := range blocks {
		next := Provisioner{Provisioner: p, Body: b.body(at, p.Config, schema.Provisioners[p.Type], p.DeclRange)}
		for _, connection := range p.Connections {
			next.Connections = append(next.Connections, b.body(at, connection, schema.Connection, p.DeclRange))
		}
		out = append(out, next)
	}
	return out
}

func (b *builder) defineLifecycle(at site) {
	r, c := at.node.Resource, at.node.Resource.Config
	r.CreateBeforeDestroy, r.Ignore.All = c.CreateBeforeDestroy, c.IgnoreAllChanges
	for _, t := range c.IgnoreChanges {
		path := eval.Path(t)
		r.Ignore.Paths = append(r.Ignore.Paths, path)
		if !b.checkTraversal(r.Schema.Block, t) || len(path) != 1 {
			continue
		}
		if a := r.Schema.Block.Attributes[path[0].Name]; a != nil && a.Computed && !a.Optional {
			b.report(diag.Warningf("Redundant ignore_changes element", "The attribute %s is decided by the provider alone, "+
				"so there is no configured value to ignore changes of. Remove it from ignore_changes.", path[0].Name).At(t.SourceRange()))
		}
	}
	// It is asked of instances that are no longer declared, so it cannot use count or each.
	r.PreventDestroy = b.expr(site{node: at.node, module: at.module, aside: true}, c.PreventDestroy)
	var keys []hcl.Traversal
	for _, trigger := range c.ReplaceTriggeredBy {
		watched := addrs.Reference{Subject: addrs.Subject{Resource: trigger.Resource}, Range: trigger.Expr.Range()}
		other := at.module.Resources[trigger.Resource]
		keyed := other != nil && other.Repeat.Kind.KeyKind() != addrs.NoKeyKind
		for _, t := range trigger.Expr.Variables() {
			if t.RootName() == "count" || t.RootName() == "each" {
				keys = append(keys, t)
			} else if ref, diags := addrs.ParseReference(t); keyed && !diags.HasErrors() {
				watched.Key = ref.Key
			}
		}
		b.dependOn(at, []addrs.Reference{watched})
	}
	if len(c.ReplaceTriggeredBy) > 0 {
		r.TriggerKeys, _ = eval.NewUses(keys)
	}
}

func (b *builder) defineImports() {
	for _, c := range b.Root.Config.Module.Imports {
		n := b.resources[c.Resource]
		if n == nil {
			b.Homeless = append(b.Homeless, c)
			continue
		}
		i := &Import{Import: c, Repeat: b.repeat(config.Repetition{ForEach: c.ForEach})}
		at := site{node: n, module: b.Root, aside: true}
		b.linkExpr(at, i.Repeat.Expr)
		at.repeat = i.Repeat.Kind
		i.ID = b.expr(at, c.ID)
		var diags diag.List
		i.Keys, diags = eval.NewUses(c.Variables())
		b.report(diags)
		b.link(at, i.Keys)
		n.Resource.Imports = append(n.Resource.Imports, i)
	}
}

// NoImportTarget is the error for an import to an address that is not declared.
func NoImportTarget(address string) diag.List {
	return diag.Errorf("Configuration for import target does not exist",
		"The configuration for the given import %s does not exist. All target instances must have an associated configuration to be imported.", address)
}

// removal is a removed block and where it was written.
type removal struct {
	module *Module
	*config.Removed
}

func (r removal) target() addrs.Target {
	t := r.From
	t.Module = r.module.Config.Path.Unkeyed().Join(t.Module)
	return t
}

func (b *builder) checkRemoved() {
	for _, r := range b.removed {
		t := r.target()
		if t.IsModule() && b.Root.Config.Descendant(t.Module.Module()) != nil {
			b.errorf(r.DeclRange, "Removed module block still exists", "This statement declares a removal of the module %s, but the module block still exists in the configuration. Please remove the module block.", t)
		} else if !t.IsModule() && b.resources[t.Instance().Config()] != nil {
			b.errorf(r.DeclRange, "Removed resource block still exists", "This statement declares a removal of the resource %s, but the resource block still exists in the configuration. Please remove the resource block.", t)
		}
	}
}

func (b *builder) leftover(l Leftover) {
	addr := l.Provider
	if c := b.Root.Config.Descendant(addr.Module); c != nil && addr.Alias == "" && c.ProviderBlock(addr) == nil && !addr.Module.IsRoot() {
		addr = c.ResolveProvider(addrs.LocalProviderConfig{Name: c.Module.LocalName(addr.Provider)})
	}
	n := b.resource(b.nearest(l.Addr.Module), l.Addr, addr.Provider, hcl.Range{})
	// Once refreshed, its objects name the configuration that they were read with.
	b.leftovers[l], b.leftovers[Leftover{l.Addr, addr}] = n, n
	if l.Addr.Resource.Mode == addrs.Data {
		return
	}
	if (addr.Alias != "" || !addr.Module.IsRoot()) && b.Root.Config.ProviderBlock(addr) == nil {
		b.report(diag.Errorf("Provider configuration not present", "To work with %s its original provider configuration at %s is required, but it has been removed. "+
			"This occurs when a provider configuration is removed while objects created by that provider still exist in the state. "+
			"Re-add the provider configuration to destroy %s, after which you can remove the provider configuration again.", l.Addr, l.Provider, l.Addr))
		return
	}
	b.useProvider(n, addr)
	var found *removal
	for i, r := range b.removed {
		// The block that names it most closely wins.
		if t := r.target(); t.ContainsConfig(l.Addr) && (found == nil || len(t.String()) > len(found.target().String())) {
			found = &b.removed[i]
		}
	}
	if found != nil {
		n.Resource.Removed = found.Removed
		at := site{node: n, module: n.Module, self: n.Resource.Schema, anyKey: true, aside: true}
		n.Resource.Provisioners = b.provisioners(at, found.Provisioners)
	}
}
