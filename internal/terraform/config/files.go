package config

import (
	"cmp"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var fileSchema = schemaOf("", "terraform", "required_providers", "provider name", "variable name", "locals", "output name",
	"module name", "resource type name", "data type name", "ephemeral type name", "moved", "removed", "import", "check name",
	"language", "action type name")

// splitName takes the extension off the name of a configuration file. It gives no
// extension for any other file, or for what editors leave behind.
func splitName(name string) (stem, extension string) {
	for _, extension := range []string{".tf", ".tf.json", ".tofu", ".tofu.json"} {
		if stem, ok := strings.CutSuffix(name, extension); ok && !strings.HasPrefix(name, ".") {
			return stem, extension
		}
	}
	return name, ""
}

// configNames picks the configuration files from a folder's sorted names. A .tofu file hides its .tf twin.
func configNames(names []string) []string {
	var picked []string
	for _, name := range names {
		stem, extension := splitName(name)
		if extension == "" {
			continue
		}
		twin := stem + strings.Replace(extension, ".tf", ".tofu", 1)
		if _, hidden := slices.BinarySearch(names, twin); twin == name || !hidden {
			picked = append(picked, name)
		}
	}
	return picked
}

func isOverride(name string) bool {
	stem, _ := splitName(name)
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// parseFiles gives each file's top-level blocks.
func parseFiles(dir string, files []File) ([]hcl.Blocks, diag.List) {
	blocks := make([]hcl.Blocks, len(files))
	reports := make([]diag.List, len(files))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i, f := range files {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			var d decoder
			if file, diags := syntax.Parse(path.Join(dir, f.Name), f.Data); d.addList(diags) {
				blocks[i] = d.content(file.Body, fileSchema).Blocks
			}
			reports[i] = d.diags
		})
	}
	wg.Wait()
	return blocks, slices.Concat(reports...)
}

// parseModule gives as much of the module as it could read, even with errors.
func parseModule(dir string, files []File) (*Module, diag.List) {
	d := decoder{module: newModule(dir)}
	parsed, diags := parseFiles(dir, files)
	var primary, overrides hcl.Blocks
	for i, f := range files {
		d.module.Files = append(d.module.Files, f.Name)
		if isOverride(f.Name) {
			overrides = append(overrides, parsed[i]...)
		} else {
			primary = append(primary, parsed[i]...)
		}
	}
	// A module for a later version is likely to have other errors, which would only mislead.
	if d.checkVersion(primary, overrides); d.diags.HasErrors() {
		return d.module, d.diags
	}
	if !d.addList(diags) {
		return d.module, d.diags
	}
	d.settings(primary.OfType("terraform"), overrides.OfType("terraform"))
	for _, block := range d.override(primary, overrides) {
		d.block(block)
	}
	for _, block := range overrides.OfType("locals") {
		d.overrideLocals(block)
	}
	d.bindImports()
	return d.module, d.diags
}

func newModule(dir string) *Module {
	return &Module{
		Dir:               dir,
		RequiredProviders: map[string]*RequiredProvider{},
		ProviderMetas:     map[string]*ProviderMeta{},
		Providers:         map[addrs.LocalProviderConfig]*Provider{},
		Variables:         map[string]*Variable{},
		Locals:            map[string]*Local{},
		Outputs:           map[string]*Output{},
		Resources:         map[addrs.Resource]*Resource{},
		Calls:             map[string]*ModuleCall{},
		Checks:            map[string]*Check{},
	}
}

func (d *decoder) block(block *hcl.Block) {
	switch block.Type {
	case "required_providers":
		d.errorf(block.TypeRange, "Invalid required_providers block", `A "required_providers" block must be nested inside a "terraform" block.`)
	case "provider":
		d.provider(block)
	case "variable":
		d.variable(block)
	case "locals":
		d.locals(block)
	case "output":
		d.output(block)
	case "module":
		d.call(block)
	case "resource", "data", "ephemeral":
		d.resource(block)
	case "action":
		// An action does nothing unless a resource triggers it; see Resource.ActionTrigger.
	case "moved":
		d.moved(block)
	case "removed":
		d.removed(block)
	case "import":
		d.importBlock(block)
	case "check":
		d.check(block)
	}
}

type declaration interface{ declared() hcl.Range }

func (x *RequiredProvider) declared() hcl.Range { return x.DeclRange }
func (x *ProviderMeta) declared() hcl.Range     { return x.DeclRange }
func (x *Provider) declared() hcl.Range         { return x.DeclRange }
func (x *Variable) declared() hcl.Range         { return x.DeclRange }
func (x *Local) declared() hcl.Range            { return x.DeclRange }
func (x *Output) declared() hcl.Range           { return x.DeclRange }
func (x *Resource) declared() hcl.Range         { return x.DeclRange }
func (x *ModuleCall) declared() hcl.Range       { return x.DeclRange }
func (x *Check) declared() hcl.Range            { return x.DeclRange }

// declare adds to one of a module's tables, unless the name is taken.
func declare[K comparable, V declaration](d *decoder, table map[K]V, name K, v V, what string) {
	if first, taken := table[name]; taken {
		d.errorf(v.declared(), "Duplicate "+what, "%v was already declared at %s. Names must be unique within a module.", name, first.declared())
		return
	}
	table[name] = v
}

// inOrder lists a table as it was written, so that diagnostics come in a fixed order.
func inOrder[K comparable, V declaration](table map[K]V) []V {
	list := make([]V, 0, len(table))
	for _, v := range table {
		list = append(list, v)
	}
	slices.SortFunc(list, func(a, b V) int { return compareRanges(a.declared(), b.declared()) })
	return list
}

func attributesInOrder(attrs hcl.Attributes) []*hcl.Attribute {
	list := make([]*hcl.Attribute, 0, len(attrs))
	for _, attr := range attrs {
		list = append(list, attr)
	}
	slices.SortFunc(list, func(a, b *hcl.Attribute) int { return compareRanges(a.Range, b.Range) })
	return list
}

func compareRanges(a, b hcl.Range) int {
	return cmp.Or(strings.Compare(a.Filename, b.Filename), cmp.Compare(a.Start.Byte, b.Start.Byte))
}
