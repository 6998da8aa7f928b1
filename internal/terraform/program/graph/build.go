package graph

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

// Schemas holds the schemas of all the providers and types in use.
type Schemas map[addrs.Provider]*schema.Provider

type builder struct {
	*Graph
	schemas  Schemas
	analyser eval.Analyser
	// exprs spares a module that is called many times from being analysed as often.
	exprs   map[hcl.Expression]*eval.Expr
	members [][]*Node
	removed []removal
	diags   diag.List
}

// Build makes the graph, and checks every reference. It is nil if there are errors.
func Build(root *config.Config, schemas Schemas, leftovers []Leftover) (*Graph, diag.List) {
	b := &builder{schemas: schemas, exprs: map[hcl.Expression]*eval.Expr{}, Graph: &Graph{
		resources: map[addrs.ConfigResource]*Node{},
		providers: map[addrs.ProviderConfig]*Node{},
		leftovers: map[Leftover]*Node{},
	}}
	b.Root = b.declare(root, nil)
	for _, m := range b.Modules {
		b.defineModule(m)
	}
	b.defineImports()
	b.checkRemoved()
	for _, l := range leftovers {
		b.leftover(l)
	}
	for _, m := range b.Modules[1:] {
		// Checks come after all changes, so nothing may wait for them.
		m.Close.Needs = append(slices.DeleteFunc(b.members[m.ID], (*Node).InCheck), m.Expand)
	}
	if !b.diags.HasErrors() {
		b.diags = append(b.diags, b.order()...)
	}
	if b.diags.HasErrors() {
		return nil, b.diags
	}
	b.recordDependencies()
	return b.Graph, b.diags
}

func (b *builder) report(diags diag.List) { b.diags = append(b.diags, diags...) }

func (b *builder) errorf(at hcl.Range, summary, detail string, args ...any) {
	b.report(eval.ErrorAt(at, summary, detail, args...))
}

func (b *builder) node(kind Kind, m *Module, name string, at hcl.Range) *Node {
	n := &Node{ID: len(b.Nodes), Kind: kind, Module: m, Name: name, Range: at}
	b.Nodes = append(b.Nodes, n)
	return n
}

// within puts a node between the start and the end of a module.
func (b *builder) within(m *Module, n *Node) *Node {
	if m.Parent != nil {
		n.Needs = append(n.Needs, m.Expand)
		b.members[m.ID] = append(b.members[m.ID], n)
	}
	return n
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func resourcesOf(m *config.Module) []addrs.Resource {
	return slices.SortedFunc(maps.Keys(m.Resources), addrs.Resource.Compare)
}

// declare makes the nodes that can be referred to, in a module and below it.
func (b *builder) declare(c *config.Config, parent *Module) *Module {
	m := &Module{
		ID: len(b.Modules), Config: c, Parent: parent,
		Variables: map[string]*Node{}, Locals: map[string]*Node{}, Outputs: map[string]*Node{},
		Resources: map[addrs.Resource]*Node{}, Children: map[string]*Module{},
	}
	b.Modules, b.members = append(b.Modules, m), append(b.members, nil)
	if parent != nil {
		m.Expand = b.within(parent, b.node(Expand, m, c.Call.Name, c.Call.DeclRange))
		m.Close = b.within(parent, b.node(Close, m, c.Call.Name, c.Call.DeclRange))
	}
	for _, name := range sorted(c.Module.Variables) {
		v := c.Module.Variables[name]
		n := b.within(m, b.node(Variable, m, name, v.DeclRange))
		m.Variables[name], n.Variable = n, v
	}
	for _, name := range sorted(c.Module.Locals) {
		m.Locals[name] = b.within(m, b.node(Local, m, name, c.Module.Locals[name].DeclRange))
	}
	for _, addr := range resourcesOf(c.Module) {
		r := c.Module.Resources[addr]
		n := b.resource(m, addrs.ConfigResource{Module: c.Path, Resource: addr}, r.Provider, r.DeclRange)
		m.Resources[addr], b.resources[n.Resource.Addr], n.Resource.Config = n, n, r
		n.Repeat = b.repeat(r.Repetition)
	}
	for _, name := range sorted(c.Module.Outputs) {
		o := c.Module.Outputs[name]
		n := b.within(m, b.node(Output, m, name, o.DeclRange))
		m.Outputs[name], n.Output = n, o
	}
	for _, name := range sorted(c.Children) {
		child := b.declare(c.Children[name], m)
		m.Children[name], child.Expand.Repeat = child, b.repeat(child.Config.Call.Repetition)
	}
	return m
}

func (b *builder) repeat(r config.Repetition) eval.Repeat {
	repeat, diags := eval.NewRepeat(r)
	b.report(diags)
	return repeat
}

// defineModule gives a module's nodes their expressions and edges.
func (b *builder) defineModule(m *Module) {
	c := m.Config.Module
	if m.Parent != nil {
		at := site{node: m.Expand, module: m.Parent}
		b.linkExpr(at, m.Expand.Repeat.Expr)
		m.dependsOn = b.dependOn(at, m.Config.Call.DependsOn)
	}
	for _, name := range sorted(m.Variables) {
		b.defineVariable(m.Variables[name])
	}
	for _, name := range sorted(m.Locals) {
		n := m.Locals[name]
		n.Expr = b.expr(site{node: n, module: m}, c.Locals[name].Expr)
	}
	for _, name := range sorted(m.Outputs) {
		n := m.Outputs[name]
		at := site{node: n, module: m}
		n.Expr, n.Rules = b.expr(at, n.Output.Expr), b.rules(at, n.Output.Preconditions)
		b.dependOn(at, n.Output.DependsOn)
	}
	for _, addr := range resourcesOf(c) {
		b.defineResource(m.Resources[addr])
	}
	for _, name := range sorted(c.Checks) {
		check := c.Checks[name]
		n := b.within(m, b.node(Check, m, name, check.DeclRange))
		n.Rules = b.rules(site{node: n, module: m, check: name}, check.Asserts)
		if check.Data != nil {
			data := m.Resources[check.Data.Addr]
			n.Needs, data.Resource.Check = append(n.Needs, data), n
		}
	}
	for _, r := range c.Removed {
		b.removed = append(b.removed, removal{m, r})
	}
}

func (b *builder) defineVariable(n *Node) {
	m := n.Module
	if m.Parent != nil && m.Config.Call.Arguments[n.Name] != nil {
		argument := m.Config.Call.Arguments[n.Name]
		n.Range = argument.NameRange
		n.Expr = b.expr(site{node: n, module: m.Parent, repeat: m.Expand.Repeat.Kind}, argument.Expr)
		if n.Variable.Deprecated != "" {
			b.report(m.Config.DeprecatedVariable(argument.Expr.Range(), n.Variable))
		}
	}
	n.Rules = b.rules(site{node: n, module: m, own: true}, n.Variable.Validations)
}

// provider returns the node of a configuration, which is empty if it has no block.
// A block that no resource uses gets no node: OpenTofu does not look into it.
func (b *builder) provider(addr addrs.ProviderConfig) *Node {
	if n := b.providers[addr]; n != nil {
		return n
	}
	m := b.nearest(addr.Module)
	block, body, header := m.Config.ProviderBlock(addr), hcl.EmptyBody(), hcl.Range{}
	if block != nil {
		body, header = block.Config, block.DeclRange
	}
	n := b.within(m, b.node(Provider, m, addr.Provider.Type, header))
	n.Provider = &ProviderBlock{Addr: addr, Spelling: addr.String(), Implied: block == nil}
	b.providers[addr] = n
	if block != nil {
		n.Repeat = b.repeat(config.Repetition{ForEach: block.ForEach})
		b.linkExpr(site{node: n, module: m}, n.Repeat.Expr)
	}
	n.Body = b.body(site{node: n, module: m, repeat: n.Repeat.Kind}, body, b.schemas[addr.Provider].Config, header)
	return n
}

// nearest returns the module at a path, or its nearest ancestor that is still called.
func (b *builder) nearest(path addrs.Module) *Module {
	m := b.Root
	for _, name := range path.Names() {
		if m.Children[name] == nil {
			break
		}
		m = m.Children[name]
	}
	return m
}

func (b *builder) expr(at site, expr hcl.Expression) *eval.Expr {
	e := b.exprs[expr]
	if e == nil && expr != nil {
		var diags diag.List
		e, diags = eval.NewExpr(expr)
		b.exprs[expr] = e
		b.report(diags)
	}
	b.linkExpr(at, e)
	return e
}

func (b *builder) body(at site, body hcl.Body, block *schema.Block, header hcl.Range) *eval.Body {
	analysed, diags := b.analyser.Body(body, block, header)
	b.report(diags)
	b.link(at, &analysed.Uses)
	return analysed
}

func (b *builder) rules(at site, rules []*config.CheckRule) []eval.Rule {
	analysed, diags := eval.NewRules(rules)
	b.report(diags)
	at.aside = true
	for _, r := range analysed {
		b.linkExpr(at, r.Condition)
		b.linkExpr(at, r.Message)
	}
	return analysed
}
