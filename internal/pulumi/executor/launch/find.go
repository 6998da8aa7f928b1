package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// location is a plugin's executable, or else its source folder.
type location struct {
	executable, dir string
	// inProject says that Pulumi.yaml names it.
	inProject bool
}

// find looks where Pulumi does: among the project's plugins, on PATH, and in the
// plugin cache. It installs a provider that is in none of them.
func (l *Launcher) find(ctx context.Context, c Context, local []task.Plugin, wanted install.Plugin) (location, error) {
	name := wanted.Name
	file := "pulumi-" + wanted.Kind + "-" + name
	if p := choose(local, name, wanted.Version); p != nil {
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
	dir, err := l.Cache().Find(wanted)
	if err != nil {
		return location{}, err
	}
	if dir == "" {
		if path := l.bundled(file); path != "" {
			return location{executable: path, dir: filepath.Dir(path)}, nil
		}
		if dir, err = l.acquire(ctx, c, wanted); err != nil {
			return location{}, err
		}
	}
	path := executable(dir, file)
	if path == "" && !exists(filepath.Join(dir, pluginManifest)) {
		return location{}, fmt.Errorf("the folder %s of the plugin %s holds neither %s nor %s", dir, wanted, file, pluginManifest)
	}
	return location{executable: path, dir: dir}, nil
}

// bundled finds Pulumi's own language hosts and its Python dynamic provider, which are
// installed beside its CLI. The first `pulumi` on PATH may be Flotilla.
func (l *Launcher) bundled(file string) string {
	for _, dir := range filepath.SplitList(l.getenv("PATH")) {
		cli, err := filepath.EvalSymlinks(executable(l.abs(dir), "pulumi"))
		if err != nil || !filepath.IsAbs(cli) {
			continue
		}
		if path := executable(filepath.Dir(cli), file); path != "" {
			return path
		}
	}
	return ""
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
