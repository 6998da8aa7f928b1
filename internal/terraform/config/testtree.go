package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// TestSetting is the run block under which a bundle is loaded.
type TestSetting struct {
	File File `msgpack:"file"`
	Run  int  `msgpack:"run"`
	// Names holds the values that the file's provider blocks see besides the module's own.
	Names schema.Value `msgpack:"names"`
}

// UnderTest gives the bundle as a run block has it: with the file's providers, mocks and overrides.
func (b Bundle) UnderTest(file *TestFile, run *TestRun, names Names) (Bundle, error) {
	encoded, err := schema.Encode(cty.ObjectVal(names), cty.DynamicPseudoType)
	b.Test = &TestSetting{File: file.File, Run: run.index, Names: encoded}
	return b, err
}

// mocks is what stands in for real objects in a tree.
type mocks struct {
	overrides overrides
	providers map[addrs.ProviderConfig]*mockProvider
}

// Mocked reports whether a test has put a mock in the place of a provider configuration.
// It works on the root.
func (c *Config) Mocked(provider addrs.ProviderConfig) bool {
	return c.mocks.providers[provider.Block()] != nil
}

// Mock reports whether a test keeps an instance from its provider, and gives an object
// with the attributes that the test has chosen for it. It works on the root.
func (c *Config) Mock(instance addrs.Instance, provider addrs.ProviderConfig) (cty.Value, bool) {
	if o := c.mocks.overrides.closest(instance); o != nil {
		return o.values, true
	}
	mock := c.mocks.providers[provider.Block()]
	if mock == nil {
		return cty.NilVal, false
	}
	if o := mock.overrides.closest(instance); o != nil {
		return o.values, true
	}
	if defaults, ok := mock.defaults[addrs.Resource{Mode: instance.Resource.Mode, Type: instance.Resource.Type}]; ok {
		return defaults, true
	}
	return cty.EmptyObjectVal, true
}

// apply changes a tree that has just been built. Its modules are shared, and so are copied first.
func (s *TestSetting) apply(root *Config) diag.List {
	file, diags := parseTestFile(s.File)
	if diags.HasErrors() {
		return diags
	}
	names, err := s.Names.Decode(cty.DynamicPseudoType)
	if err != nil || !names.Type().IsObjectType() || s.Run < 0 || s.Run >= len(file.Runs) {
		return diag.Errorf("Invalid configuration bundle", "Its run block of %s cannot be read.", s.File.Name)
	}
	var r report
	run := file.Runs[s.Run]
	r.replaceProviders(root, file, run, names.AsValueMap())
	all := r.mergeOverrides(file.overrides, run.overrides)
	// Targets are checked in the whole tree, before modules are emptied.
	for _, o := range all {
		r.checkTarget(root, o)
	}
	for _, o := range all {
		if !o.target.IsModule() {
			root.mocks.overrides = append(root.mocks.overrides, o)
		} else if c := root.Descendant(o.target.Module.Module()); c != nil {
			r.overrideModule(c, o)
		}
	}
	return r.diags
}

func (r *report) replaceProviders(root *Config, file *TestFile, run *TestRun, names Names) {
	chosen := file.providers
	if len(run.providers) > 0 {
		chosen = map[addrs.LocalProviderConfig]*testProvider{}
	}
	for _, passed := range run.providers {
		switch p := file.providers[passed.InParent.Addr]; {
		case p == nil:
			r.errorf(passed.InParent.Range, "Missing provider definition for "+passed.InParent.Addr.String(), "The test file has no provider or mock_provider block of this name.")
		case p.mock == nil && passed.InParent.Key != nil:
			r.errorf(passed.InParent.Range, "Unsupported provider instance key", "A run block is passed a whole provider block. Write one for this instance.")
		default:
			chosen[passed.InChild.Addr] = p
		}
	}
	root.Module = new(*root.Module)
	root.Module.Providers = maps.Clone(root.Module.Providers)
	root.mocks.providers = map[addrs.ProviderConfig]*mockProvider{}
	required := root.Requirements()
	for addr, p := range chosen {
		block := *p.Provider
		block.Addr = addr
		block.Source = root.Module.Provider(addr.Name)
		block.Config = boundBody{p.Config, names}
		if own := root.Module.Providers[addr]; p.mock != nil && (own == nil || own.ForEach == nil) {
			// The module asks for one instance, and those of a mock are all alike.
			block.ForEach = nil
		} else if p.ForEach != nil {
			block.ForEach = names.Bind(p.ForEach)
		}
		// A file's providers may be meant for its other modules, and need not even be installed for this one.
		if _, used := required[block.Source.String()]; !used && !block.Source.IsBuiltIn() {
			continue
		}
		root.Module.Providers[addr] = &block
		root.mocks.providers[root.ResolveProvider(addr)] = p.mock
	}
}

func (r *report) mergeOverrides(ofFile, ofRun overrides) overrides {
	all := slices.Clone(ofRun)
	for _, o := range ofFile {
		if ofRun.of(o.target) == nil {
			all = append(all, o)
		} else {
			r.warnf(o.at, "Overridden twice", "The run block overrides %s too, and counts in place of this one.", o.target)
		}
	}
	return all
}

func (r *report) checkTarget(root *Config, o *override) {
	switch path := o.target.Module.Module(); {
	case root.Descendant(path) == nil:
		r.errorf(o.at, "Module not found: "+path.String(), "The module under test has no such call.")
	case !o.target.IsModule() && root.Resource(o.target.Instance().Config()) == nil:
		r.errorf(o.at, "Resource not found: "+o.target.String(), "The module under test has no such block.")
	}
}

// overrideModule leaves of a module only its variables, and outputs that are constants.
func (r *report) overrideModule(c *Config, o *override) {
	stub := newModule(c.Module.Dir)
	stub.RequiredProviders = c.Module.RequiredProviders
	for name, v := range c.Module.Variables {
		kept := *v
		kept.Validations = slices.DeleteFunc(slices.Clone(v.Validations), needsMoreThanVariables)
		stub.Variables[name] = &kept
	}
	given := o.values.AsValueMap()
	for name, output := range c.Module.Outputs {
		value, ok := given[name]
		if !ok {
			value = cty.NullVal(cty.DynamicPseudoType)
		}
		stub.Outputs[name] = &Output{
			Name: name, Expr: hcl.StaticExpr(value, o.at), Type: output.Type, Defaults: output.Defaults,
			Sensitive: output.Sensitive, Ephemeral: output.Ephemeral, DeclRange: output.DeclRange,
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if stub.Outputs[name] == nil {
			r.warnf(o.at, "Output not found: "+name, "%s has no such output, so its value is dropped.", c.Path)
		}
	}
	c.Module = stub
	c.Children = nil
}

func needsMoreThanVariables(rule *CheckRule) bool {
	uses := slices.Concat(rule.Condition.Variables(), rule.ErrorMessage.Variables())
	return slices.ContainsFunc(uses, func(t hcl.Traversal) bool { return t.RootName() != "var" })
}
