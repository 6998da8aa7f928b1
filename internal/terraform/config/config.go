// Package config reads the static form of a Terraform configuration.
//
// The CLI calls [Collect], which reads the disk and gives a [Bundle] of sources. The
// coordinator calls [Load] on that bundle and gets the same tree. Nothing in a tree
// changes once it is returned. Bodies that need a provider's schema are left undecoded,
// with their meta-arguments taken out.
package config

import (
	"iter"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// LanguageVersion is the version of OpenTofu whose language this package reads.
const LanguageVersion = "1.13.0"

// Config is one place in the tree of module calls.
type Config struct {
	Path addrs.Module
	// Module is shared by all the places that call one folder.
	Module *Module
	// Parent and Call are nil at the root.
	Parent *Config
	Call   *ModuleCall
	// Origin says where the module came from. The root has only a Dir.
	Origin   Origin
	Children map[string]*Config

	static *staticScope
	mocks  mocks
}

// Root is the top of the tree.
func (c *Config) Root() *Config {
	for c.Parent != nil {
		c = c.Parent
	}
	return c
}

// Descendant follows a path down from c, and is nil if there is no such module.
func (c *Config) Descendant(path addrs.Module) *Config {
	for _, name := range path.Names() {
		if c = c.Children[name]; c == nil {
			return nil
		}
	}
	return c
}

// Resource finds a block below c, or nil.
func (c *Config) Resource(addr addrs.ConfigResource) *Resource {
	if c = c.Descendant(addr.Module); c == nil {
		return nil
	}
	return c.Module.Resources[addr.Resource]
}

// All yields c and everything below it, parents first and in order of name.
func (c *Config) All() iter.Seq[*Config] {
	return func(yield func(*Config) bool) { c.walk(yield) }
}

func (c *Config) walk(yield func(*Config) bool) bool {
	if !yield(c) {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(c.Children)) {
		if !c.Children[name].walk(yield) {
			return false
		}
	}
	return true
}
