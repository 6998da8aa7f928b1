// Package modules installs the modules that a configuration calls into
// .terraform/modules, and records them in modules.json as OpenTofu does.
package modules

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules/source"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
)

// Options say how modules are installed.
type Options struct {
	// Dir is the configuration's folder and DataDir its .terraform, both absolute.
	Dir, DataDir string
	Config       *cliconfig.Config
	// Upgrade fetches again what is already installed.
	Upgrade bool
	// Say is given each line of progress.
	Say func(line string)
	// Transport is nil for the default one.
	Transport http.RoundTripper
}

// Installer installs the module calls of one configuration, parents first.
type Installer struct {
	Options
	fetcher
	// recorded is what modules.json holds; visited is what the configuration calls.
	recorded, visited map[string]Record
	// packaged maps the key of each module in a fetched package to its folder within it.
	packaged map[string]string
	// fetched maps an address to the folder that it was fetched into by this installer.
	fetched map[string]string
	listed  map[string][]string
}

// New returns an installer. A modules.json that cannot be read is started anew.
func New(o Options) *Installer {
	return &Installer{
		Options:  o,
		fetcher:  fetcher{client: registry.New(o.Config, o.Transport), env: o.Config.Env(), tokenHosts: map[string]string{}},
		recorded: readManifest(filepath.Join(o.DataDir, "modules", manifestName)),
		visited:  map[string]Record{},
		packaged: map[string]string{},
		fetched:  map[string]string{},
		listed:   map[string][]string{},
	}
}

func (in *Installer) abs(dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(in.Dir, dir)
}

// Call is a module block.
type Call struct {
	// Key is the dotted path of the calls' names.
	Key, Source string
	// Version is the constraint, if any.
	Version string
	// Dir is where a local source leads, as Record.Dir is written.
	Dir string
}

// Install makes one call's module available.
func (in *Installer) Install(ctx context.Context, call Call) (Record, error) {
	key, constraint := call.Key, call.Version
	src, err := source.Parse(call.Source)
	if err != nil {
		return Record{}, err
	}
	if constraint != "" && !src.IsRegistry() {
		return Record{}, errors.New("only a module from a registry can have a version constraint")
	}
	var r Record
	if src.Kind == source.Local {
		r, err = in.local(call, src)
	} else {
		r, err = in.remote(ctx, key, src, constraint)
		in.packaged[key] = strings.TrimLeft(strings.TrimPrefix(r.Dir, in.packageDir(key)), "/")
	}
	if err != nil {
		return Record{}, err
	}
	if in.Upgrade || in.recorded[key] != r {
		in.Say(fmt.Sprintf("- %s in %s", key, r.Dir))
	}
	in.recorded[key], in.visited[key] = r, r
	return r, nil
}

func (in *Installer) local(call Call, src source.Source) (Record, error) {
	r := Record{Key: call.Key, Source: src.String(), Dir: call.Dir}
	if parent, ok := in.packaged[call.Key[:max(0, strings.LastIndex(call.Key, "."))]]; ok {
		in.packaged[call.Key] = path.Join(parent, src.Package)
		if !filepath.IsLocal(in.packaged[call.Key]) {
			return Record{}, fmt.Errorf("the path %s leads out of the package that its caller came in", src)
		}
	}
	if !isDir(in.abs(r.Dir)) {
		return Record{}, fmt.Errorf("the folder %s does not exist or cannot be read", r.Dir)
	}
	return r, nil
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// packageDir is relative to the configuration's folder where it can be.
func (in *Installer) packageDir(key string) string {
	dir := filepath.Join(in.DataDir, "modules", key)
	if rel, err := filepath.Rel(in.Dir, dir); err == nil && !filepath.IsAbs(in.env.Get("TF_DATA_DIR")) {
		dir = rel
	}
	return filepath.ToSlash(dir)
}

func (in *Installer) remote(ctx context.Context, key string, src source.Source, constraint string) (Record, error) {
	allows, err := parseConstraint(constraint)
	if err != nil {
		return Record{}, err
	}
	root := in.packageDir(key)
	if old, ok := in.recorded[key]; ok && !in.Upgrade && src.Matches(old.Source) && isDir(in.abs(old.Dir)) {
		if v, err := version.NewVersion(old.Version); !src.IsRegistry() || (err == nil && allows(v)) {
			return old, nil
		}
	}
	r, location := Record{Key: key, Source: src.String()}, src
	if src.IsRegistry() {
		if r.Version, location, err = in.choose(ctx, src, allows, constraint); err != nil {
			return Record{}, err
		}
	}
	in.Say(fmt.Sprintf("Downloading %s for %s...", strings.TrimSpace(src.Whole().Redacted()+" "+r.Version), key))
	if err := in.replace(ctx, key, location.Whole(), in.abs(root)); err != nil {
		return Record{}, fmt.Errorf("cannot download %s: %w", location.Redacted(), err)
	}
	subdir, err := findSubdir(in.abs(root), location.Subdir)
	r.Dir = path.Join(root, subdir)
	return r, err
}

// parseConstraint allows a prerelease only where it is named exactly.
func parseConstraint(text string) (func(*version.Version) bool, error) {
	if strings.TrimSpace(text) == "" {
		return func(v *version.Version) bool { return v.Prerelease() == "" }, nil
	}
	constraints, err := version.NewConstraint(text)
	if err != nil {
		return nil, fmt.Errorf("invalid version constraint %q: %w", text, err)
	}
	exact, _ := version.NewVersion(strings.Trim(text, "= "))
	return func(v *version.Version) bool {
		return constraints.Check(v) && (v.Prerelease() == "" || exact != nil)
	}, nil
}

// choose asks a registry for the newest version allowed, and where it is kept.
func (in *Installer) choose(ctx context.Context, src source.Source, allows func(*version.Version) bool, constraint string) (chosen string, location source.Source, err error) {
	host, name, _ := strings.Cut(src.Package, "/")
	texts, ok := in.listed[src.Package]
	if !ok {
		if texts, err = in.client.ModuleVersions(ctx, host, name); err != nil {
			return "", location, fmt.Errorf("cannot list the versions of %s: %w", src.Package, err)
		}
		in.listed[src.Package] = texts
	}
	var newest *version.Version
	for _, text := range texts {
		if v, err := version.NewVersion(text); err == nil && allows(v) && (newest == nil || v.GreaterThan(newest)) {
			newest = v
		}
	}
	if newest == nil {
		return "", location, fmt.Errorf("none of the %d versions of %s matches the constraint %q", len(texts), src.Package, constraint)
	}
	address, withToken, err := in.client.ModuleLocation(ctx, host, name, newest.Original())
	if err == nil {
		location, err = source.Parse(address)
	}
	if withToken {
		in.tokenHosts[location.Package] = host
	}
	if err != nil {
		return "", location, fmt.Errorf("cannot locate version %s of %s: %w", newest, src.Package, err)
	}
	location.Subdir = path.Join(location.Subdir, src.Subdir)
	return newest.String(), location, nil
}

// replace leaves the package that was installed alone until the new one is whole.
func (in *Installer) replace(ctx context.Context, key string, src source.Source, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), ".download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	var got string
	if first, ok := in.fetched[src.String()]; ok && src.Kind != source.File {
		got = filepath.Join(work, "copy")
		err = os.CopyFS(got, os.DirFS(first))
	} else {
		got, err = in.fetch(ctx, src, work, 0)
	}
	if err != nil {
		return err
	}
	// Were we stopped from here on, the old record would describe the new files.
	if _, ok := in.recorded[key]; ok {
		delete(in.recorded, key)
		if err := in.Save(false); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	in.fetched[src.String()] = dir
	return os.Rename(got, dir)
}

// findSubdir resolves a folder within a package. It may be a pattern with one
// match, since archives often hold a single folder whose name is not known.
func findSubdir(root, pattern string) (string, error) {
	if pattern == "" {
		return "", nil
	}
	matches, err := globDirs(root, pattern)
	switch {
	case err != nil:
		return "", fmt.Errorf("the folder %q: %w", pattern, err)
	case len(matches) == 0:
		return "", fmt.Errorf("the package has no folder %q", pattern)
	case len(matches) > 1:
		return "", fmt.Errorf("%q matches more than one folder of the package", pattern)
	}
	return matches[0], nil
}

func globDirs(root, pattern string) ([]string, error) {
	matches, err := fs.Glob(os.DirFS(root), pattern)
	return slices.DeleteFunc(matches, func(m string) bool { return !isDir(filepath.Join(root, m)) }), err
}
