package project

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// packageSpec is an entry under `packages`.
type packageSpec struct {
	Source, Version string
	Server          string `yaml:"pluginDownloadURL"`
	Checksums       map[string]yaml.Node
}

func parsePackage(node yaml.Node) (spec packageSpec, err error) {
	if node.Kind != yaml.MappingNode {
		return packageSpec{Source: node.Value}, nil
	}
	err = node.Decode(&spec)
	return spec, err
}

func (p packageSpec) isPath() bool {
	return strings.HasPrefix(p.Source, ".") || filepath.IsAbs(p.Source)
}

// localPackages returns the plugins that `packages` names by path.
func (f *File) localPackages() (plugins []task.Plugin) {
	for _, name := range slices.Sorted(maps.Keys(f.Packages)) {
		spec, _ := parsePackage(f.Packages[name]) // What is not a local path is found as any other plugin is.
		if !spec.isPath() {
			continue
		}
		if info, err := os.Stat(f.path(spec.Source)); err == nil && (info.IsDir() || info.Mode()&0o111 != 0) {
			plugins = append(plugins, task.Plugin{Name: pluginName(name, spec.Source), Path: spec.Source})
		}
	}
	return plugins
}

func pluginName(pkg, source string) string {
	if name, ok := strings.CutPrefix(filepath.Base(source), "pulumi-resource-"); ok {
		return strings.TrimSuffix(name, ".exe")
	}
	return pkg
}

// RemotePackages returns the other plugins that `packages` names.
func (f *File) RemotePackages() (plugins []install.Plugin, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.Packages)) {
		node := f.Packages[name]
		spec, err := parsePackage(node)
		if err == nil && spec.isPath() {
			continue
		}
		var p install.Plugin
		if err == nil {
			p, err = spec.plugin()
		}
		if err != nil {
			return nil, fault(f.Base, &node, "A package cannot be installed", "%s: %v", name, err)
		}
		plugins = append(plugins, p)
	}
	return plugins, nil
}

func (p packageSpec) plugin() (install.Plugin, error) {
	if host, _, hasPath := strings.Cut(p.Source, "/"); hasPath && !strings.ContainsAny(host, ".:") {
		return install.Plugin{}, errors.New("it is in Pulumi Cloud's registry, which is not supported; name its plugin or its git repository")
	}
	source := p.Source
	if p.Version != "" {
		source += "@" + p.Version
	}
	plugin, err := install.Parse("resource", source)
	if err != nil {
		return plugin, err
	}
	plugin.Server = cmp.Or(plugin.Server, p.Server)
	if node, ok := p.Checksums[install.Platform]; ok {
		// Pulumi writes the sum as a list of its bytes.
		var sum []byte
		if plugin.Checksum = node.Value; node.Decode(&sum) == nil && node.Kind == yaml.SequenceNode {
			plugin.Checksum = hex.EncodeToString(sum)
		}
	}
	return plugin, nil
}

// CheckSDKs refuses a project whose `packages` have no generated code yet.
func (f *File) CheckSDKs() error {
	if _, err := os.Stat(f.path("sdks")); err != nil && len(f.Packages) > 0 {
		return fmt.Errorf("%s has `packages` but no folder sdks, and generating their code is not supported; "+
			"run `pulumi install` once with Pulumi's own CLI, and keep that folder with the program", f.Base)
	}
	return nil
}
