package config

import (
	"cmp"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// sources is where modules come from: the disk or a bundle.
type sources interface {
	files(dir string) ([]File, diag.List)
	// locate is given a node that has its Parent and Call, but no Module yet.
	locate(c *Config) (Origin, diag.List)
}

type treeBuilder struct {
	report
	from    sources
	static  *staticInputs
	modules map[string]*Module // nil for a folder with errors
	checked map[callOf]bool
	calls   int
	stopped bool // a limit was reached
}

type callOf struct {
	call   *ModuleCall
	module *Module
}

func buildTree(from sources, rootDir string, static *staticInputs) (*Config, diag.List) {
	b := treeBuilder{from: from, static: static, modules: map[string]*Module{}, checked: map[callOf]bool{}}
	root := &Config{Origin: Origin{Dir: cmp.Or(rootDir, ".")}}
	b.fill(root, 0)
	if diags := distinct(b.diags); diags.HasErrors() {
		return nil, diags
	}
	return root, distinct(b.diags)
}

func (b *treeBuilder) fill(c *Config, depth int) {
	if c.Module = b.module(c); c.Module == nil {
		return
	}
	if b.static != nil {
		c.static = &staticScope{inputs: b.static, config: c}
		b.addList(c.static.check())
	}
	if c.Parent != nil {
		b.checkChild(c)
	}
	b.checkProviders(c)
	c.Children = make(map[string]*Config, len(c.Module.Calls))
	for _, call := range inOrder(c.Module.Calls) {
		if !b.withinLimits(call, depth+1) {
			return
		}
		child := &Config{Path: c.Path.Child(call.Name), Parent: c, Call: call}
		origin, diags := b.from.locate(child)
		if b.addList(diags.At(call.Source.Range())) {
			child.Origin, c.Children[call.Name] = origin, child
			b.fill(child, depth+1)
		}
	}
}

func (b *treeBuilder) withinLimits(call *ModuleCall, depth int) bool {
	switch b.calls++; {
	case b.stopped:
	case depth > MaxModuleDepth:
		b.errorf(call.DeclRange, "Modules are nested too deeply", "The limit is %d levels. A module may be calling itself.", MaxModuleDepth)
	case b.calls > MaxModuleCalls:
		b.errorf(call.DeclRange, "Too many module calls", "The limit is %d in the whole tree, before count and for_each.", MaxModuleCalls)
	default:
		return true
	}
	b.stopped = true
	return false
}

// module parses each folder once, however often it is called.
func (b *treeBuilder) module(c *Config) *Module {
	dir := c.Origin.Dir
	if m, ok := b.modules[dir]; ok {
		return m
	}
	b.modules[dir] = nil
	files, diags := b.from.files(dir)
	if c.Call != nil {
		diags = diags.At(c.Call.Source.Range())
	}
	if !b.addList(diags) {
		return nil
	}
	if m, diags := sharedModule(dir, files); b.addList(diags) {
		b.modules[dir] = m
	}
	return b.modules[dir]
}

func (b *treeBuilder) checkChild(c *Config) {
	if b.checked[callOf{c.Call, c.Module}] {
		return
	}
	b.checked[callOf{c.Call, c.Module}] = true
	b.checkArguments(c.Call, c.Module)
	if backend := c.Module.Backend; backend != nil {
		b.warnf(backend.DeclRange, "Backend configuration ignored", "Only the root module's backend or cloud block has any effect.")
	}
	if encryption := c.Module.Encryption; encryption != nil {
		b.warnf(encryption.DeclRange, "Encryption configuration ignored", "Only the root module's encryption block has any effect.")
	}
	for _, i := range c.Module.Imports {
		b.errorf(i.DeclRange, "Invalid import configuration", "An import block was found in %s. Import blocks are only allowed in the root module.", c.Path)
	}
}

// distinct drops what a module that is called many times says many times.
func distinct(diags diag.List) diag.List {
	type key struct {
		summary, detail, file string
		start                 diag.Position
	}
	seen := map[key]bool{}
	var out diag.List
	for _, d := range diags {
		if k := (key{d.Summary, d.Detail, d.File, d.Start}); !seen[k] {
			seen[k] = true
			out = append(out, d)
		}
	}
	return out
}
