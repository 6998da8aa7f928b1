package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// location is a plugin's executable, or else its source folder.
type location struct {
	executable, dir string
	// inProject says that Pulumi.yaml names it.
	inProject bool
}

// find looks where Pulumi does: among the project's plugins, on PATH, and in
// the plugin cache. kind is "resource" or "language".
func (l *Launcher) find(local []task.Plugin, kind, name, version string) (location, error) {
	file := "pulumi-" + kind + "-" + name
	if p := choose(local, name, version); p != nil {
		dir := l.abs(p.Path)
		if path := cmp.Or(executable(dir, file), executable(dir, "")); path != "" {
			return location{executable: path, dir: filepath.Dir(path), inProject: true}, nil
		}
		if exists(filepath.Join(dir, pluginManifest)) {
			return location{dir: dir, inProject: true}, nil
		}
		return location{}, fmt.Errorf("the folder %s, which Pulumi.yaml names for the plugin %s, holds neither %s nor %s", p.Path, name, file, pluginManifest)
	}
	if path := l.onPath(file); path != "" && !truthy(l.getenv("PULUMI_IGNORE_AMBIENT_PLUGINS")) {
		return location{executable: path, dir: filepath.Dir(path)}, nil
	}
	if dir := l.cached(kind, name, version); dir != "" {
		if path := executable(dir, file); path != "" || exists(filepath.Join(dir, pluginManifest)) {
			return location{executable: path, dir: dir}, nil
		}
	}
	// Pulumi's own language hosts and the Python dynamic provider are installed beside its CLI.
	if cli, err := filepath.EvalSymlinks(l.onPath("pulumi")); err == nil {
		if path := executable(filepath.Dir(cli), file); path != "" {
			return location{executable: path, dir: filepath.Dir(path)}, nil
		}
	}
	wanted := strings.TrimSpace(name + " " + version)
	return location{}, fmt.Errorf("the %s plugin %s is not installed: there is no %s on PATH or in %s.\nInstall it with `pulumi plugin install %s %s`",
		kind, wanted, file, l.cacheDir(), kind, wanted)
}

func truthy(s string) bool { return s == "1" || strings.EqualFold(s, "true") }

// choose prefers a project's plugin of the very version to one of the same name.
func choose(plugins []task.Plugin, name, version string) *task.Plugin {
	var found *task.Plugin
	for i, p := range plugins {
		if p.Name == name && (found == nil || strings.TrimPrefix(p.Version, "v") == strings.TrimPrefix(version, "v")) {
			found = &plugins[i]
		}
	}
	return found
}

func (l *Launcher) cacheDir() string {
	home := filepath.Join(cmp.Or(l.getenv("HOME"), l.getenv("USERPROFILE")), ".pulumi")
	return filepath.Join(cmp.Or(l.getenv("PULUMI_HOME"), home), "plugins")
}

// cached returns the folder of the version, or of the newest if none is asked for.
func (l *Launcher) cached(kind, name, version string) string {
	prefix := kind + "-" + name + "-"
	best := "v" + strings.TrimPrefix(version, "v")
	if version == "" {
		entries, _ := os.ReadDir(l.cacheDir())
		for _, e := range entries {
			v, ok := strings.CutPrefix(e.Name(), prefix)
			if ok && !e.Type().IsRegular() && semver.Compare(v, best) > 0 {
				best = v
			}
		}
	}
	if dir := filepath.Join(l.cacheDir(), prefix+best); exists(dir) && !exists(dir+".partial") {
		return dir
	}
	return ""
}

const pluginManifest = "PulumiPlugin.yaml"

// ParseRuntime reads the runtime of Pulumi.yaml or PulumiPlugin.yaml: a name, or
// a name with options.
func ParseRuntime(node *yaml.Node) (task.Runtime, error) {
	if node.Kind == yaml.ScalarNode {
		return task.Runtime{Name: node.Value}, nil
	}
	var r task.Runtime
	err := node.Decode(&r)
	return r, err
}

func readManifest(dir string) (task.Runtime, error) {
	var manifest struct{ Runtime yaml.Node }
	data, err := os.ReadFile(filepath.Join(dir, pluginManifest))
	if err == nil {
		err = yaml.Unmarshal(data, &manifest)
	}
	if err != nil {
		return task.Runtime{}, fmt.Errorf("reading %s in %s: %w", pluginManifest, dir, err)
	}
	return ParseRuntime(&manifest.Runtime)
}
