package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

const bundleVersion = 1

// Limits on the tree of module calls, which a few lines could make endless.
const (
	MaxModuleDepth = 64
	MaxModuleCalls = 50_000
)

// Bundle is the source of a whole configuration, as plain data.
type Bundle struct {
	Version int `msgpack:"version"`
	// Dirs maps each Module.Dir to its files, in order of name.
	Dirs map[string][]File `msgpack:"dirs"`
	// Root is the root module's Module.Dir, if that is not ".".
	Root string `msgpack:"root,omitempty"`
	// Calls says where each call leads, by its names joined with periods.
	Calls map[string]Origin `msgpack:"calls,omitempty"`
	// Withheld is set by WithoutKeys.
	Withheld Withheld `msgpack:"withheld,omitempty"`
	// Test is set by UnderTest.
	Test *TestSetting `msgpack:"test,omitempty"`
}

// File is a configuration file, with the bytes that were on disk.
type File struct {
	Name string `msgpack:"name"`
	Data []byte `msgpack:"data"`
}

// Origin is where a module call leads.
type Origin struct {
	Source string `msgpack:"source"`
	// Version is the one installed, for a module from a registry.
	Version string `msgpack:"version,omitempty"`
	// Dir is like Module.Dir.
	Dir string `msgpack:"dir"`
}

// File finds the bytes of the file that a diagnostic names, or nil.
func (b Bundle) File(name string) []byte {
	for _, f := range b.Dirs[path.Dir(name)] {
		if f.Name == path.Base(name) {
			return f.Data
		}
	}
	return nil
}

// With gives a bundle whose root module has one more file.
func (b Bundle) With(f File) Bundle {
	b.Dirs = maps.Clone(b.Dirs)
	b.Dirs["."] = append(slices.Clip(b.Dirs["."]), f)
	return b
}

// Load parses a bundle. The tree is nil if there are errors.
func Load(b Bundle) (*Config, diag.List) {
	if b.Version != bundleVersion {
		return nil, diag.Errorf("Unsupported configuration bundle",
			"It has format version %d, and this version of Flotilla reads %d.", b.Version, bundleVersion)
	}
	root, diags := buildTree(b, b.Root, nil)
	if root != nil {
		b.Withheld.forget(root)
	}
	if root != nil && b.Test != nil {
		diags = append(diags, b.Test.apply(root)...)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return root, diags
}

func (b Bundle) files(dir string) ([]File, diag.List) {
	files, ok := b.Dirs[dir]
	if !ok {
		return nil, diag.Errorf("Incomplete configuration bundle", "It lacks the folder %s.", dir)
	}
	return files, nil
}

func (b Bundle) locate(c *Config) (Origin, diag.List) {
	origin, ok := b.Calls[callKey(c.Path)]
	if !ok {
		return origin, diag.Errorf("Incomplete configuration bundle", "It lacks %s.", c.Path)
	}
	return origin, nil
}

// callKey is how modules.json names a call.
func callKey(m addrs.Module) string { return strings.Join(m.Names(), ".") }
