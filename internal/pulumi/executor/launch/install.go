package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The variables with which a user, or a worker's operator, governs downloads.
const (
	noDownloadsVariable = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"
	overridesVariable   = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES"
)

// DownloadsOf returns what a shell says about downloads, so that workers can follow it.
func DownloadsOf(getenv func(string) string) task.Downloads {
	return task.Downloads{Off: truthy(getenv(noDownloadsVariable)), Overrides: getenv(overridesVariable)}
}

// PluginOf returns the plugin that a provider resource needs.
func PluginOf(provider *record.Resource) install.Plugin {
	name, version := task.PluginOf(provider)
	internal, _ := provider.Inputs[task.Internal].(value.Map)
	checksums, _ := internal["pluginChecksums"].(value.Map)
	return install.Plugin{
		Kind: "resource", Name: name, Version: version, Checksum: value.Text(checksums, install.Platform),
		// Older releases of Pulumi kept the address among the provider's own inputs.
		Server: cmp.Or(value.Text(internal, "pluginDownloadURL"), value.Text(provider.Inputs, "pluginDownloadURL")),
	}
}

// Cache returns the plugin cache of this machine's user.
func (l *Launcher) Cache() install.Cache {
	home := filepath.Join(cmp.Or(l.getenv("HOME"), l.getenv("USERPROFILE")), ".pulumi")
	return install.Cache(filepath.Join(cmp.Or(l.getenv("PULUMI_HOME"), home), "plugins"))
}

// Installer returns one that fills that cache.
func (l *Launcher) Installer(c Context) install.Installer {
	return install.Installer{
		Cache: l.Cache(), Getenv: l.getenv, Overrides: cmp.Or(l.getenv(overridesVariable), c.Project.Downloads.Overrides),
		Git: func(ctx context.Context, dir string, args ...string) (string, error) {
			return l.withoutRepository().output(ctx, dir, "git", args...)
		},
		Prepare: func(ctx context.Context, dir string) error {
			if !exists(filepath.Join(dir, pluginManifest)) {
				return nil
			}
			runtime, err := readManifest(dir)
			if err != nil {
				return err
			}
			return l.installDependencies(ctx, c, runtime, programInfo(runtime, dir, dir, "."), true)
		},
	}
}

// withoutRepository is for running git. Inside a hook, its variables would point it at the user's own repository.
func (l *Launcher) withoutRepository() *Launcher {
	site := l.site
	site.Env = slices.DeleteFunc(slices.Clone(site.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}, name)
	})
	site.Env = append(site.Env, "GIT_TERMINAL_PROMPT=0")
	return New(site)
}

// acquire installs a plugin that a run needs and the machine lacks, and returns its folder.
func (l *Launcher) acquire(ctx context.Context, c Context, p install.Plugin) (string, error) {
	if c.Project.Downloads.Off || DownloadsOf(l.getenv).Off || p.Kind != "resource" || task.IsDynamic(p.Name) {
		return "", l.missing(p)
	}
	installer := l.Installer(c)
	if !l.site.Local {
		origin, err := installer.Origin(p)
		if err != nil {
			return "", err
		}
		// A worker serves many teams. What one of them gets from its own server, or
		// without a checksum, must not pass for another's plugin of that name.
		installer.Cache = install.Cache(filepath.Join(l.site.CacheDir, "pulumi-plugins", fmt.Sprintf("%.16x", sha256.Sum256([]byte(origin+"\x00"+p.Checksum)))))
		if dir, err := installer.Cache.Find(p); dir != "" || err != nil {
			return dir, err
		}
	}
	c.Output(fmt.Sprintf("Installing the %s plugin %s", p.Kind, p))
	p, err := installer.Install(ctx, p)
	if err != nil {
		return "", err
	}
	return installer.Cache.Find(p)
}

func (l *Launcher) missing(p install.Plugin) error {
	advice := fmt.Sprintf("Install it with `flotilla plugin install %s %s`", p.Kind, p)
	if p.Kind != "resource" || task.IsDynamic(p.Name) {
		advice = "Those for Pulumi's own languages come with its CLI."
	} else if p.Server != "" {
		advice = fmt.Sprintf("Install it with `flotilla plugin install %s %s --server %s`", p.Kind, p, install.Redact(p.Server))
	}
	return fmt.Errorf("the %[1]s plugin %[2]s is not installed: there is no pulumi-%[1]s-%[3]s on PATH or in %[4]s.\n%[5]s", p.Kind, p, p.Name, l.Cache(), advice)
}
