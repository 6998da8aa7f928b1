package install

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

// Binary is a provider's program.
type Binary struct {
	// Path is absolute.
	Path string
	// Hash is in hexadecimal, and changes whenever the package's content does.
	Hash string
	// Running, if set, takes the place of Path.
	Running *cliconfig.Running
}

// Locate returns a selection's program, verified against its hashes. On the
// user's machine that is what init installed. Any other worker installs it by
// its own CLI configuration into the site's cache, which processes may share.
func Locate(ctx context.Context, s Selection, site engine.Site) (Binary, error) {
	return locate(ctx, s, site, nil)
}

func locate(ctx context.Context, s Selection, site engine.Site, transport http.RoundTripper) (b Binary, err error) {
	if err := s.check(); err != nil {
		return Binary{}, err
	}
	switch {
	case s.Override == cliconfig.Reattach:
		b, err = s.reattached(site)
	case site.Local && s.Override != "":
		b, err = overridden(s.Override, s.Source, site)
	case site.Local:
		slot := folderStore(site.Dir, site.Env).slot(s.Source, s.Version)
		if b, err = s.verify(slot, memoOf(slot)); err != nil {
			err = fmt.Errorf("%w. To install it again, run \"flotilla init\"", err)
		}
	default:
		b, err = s.onWorker(ctx, site, transport)
	}
	if err != nil {
		return Binary{}, fmt.Errorf("provider %s: %w", strings.TrimSpace(s.Source+" "+s.Version), err)
	}
	return b, nil
}

// check refuses a selection that could name a path of the sender's choosing.
func (s Selection) check() error {
	source, err := tfaddr.ParseProviderSource(s.Source)
	if err != nil || !source.HasKnownNamespace() || source.String() != s.Source || s.Source[0] == '.' {
		return fmt.Errorf("%q is not a provider's full source address", s.Source)
	}
	if s.Override == "" {
		_, err = versions.Parse(s.Version)
	}
	return err
}

func (s Selection) verify(dir string, m memo) (Binary, error) {
	path, err := findBinary(dir, s.Source)
	if err != nil {
		return Binary{}, err
	}
	got, err := m.hashDir(dir, zipSums{})
	if err != nil {
		return Binary{}, err
	}
	if !got.in(s.Hashes) {
		return Binary{}, errNotLocked
	}
	return Binary{Path: path, Hash: digest(got.Content)}, nil
}

func (s Selection) reattached(site engine.Site) (Binary, error) {
	if !site.Local {
		return Binary{}, errors.New(cliconfig.Reattach + " names a process on your machine; set pool = \"local\" for the provider in flotilla.hcl")
	}
	config, diags := cliconfig.Load(site.Dir, site.Env)
	if err := diags.Err(); err != nil {
		return Binary{}, err
	}
	r := running(config, s.Source)
	if r == nil {
		return Binary{}, errors.New("the plan was made with this provider in " + cliconfig.Reattach + ", which no longer names it")
	}
	return Binary{Running: r, Hash: digest(fmt.Sprint(s.Source, *r))}, nil
}

// overridden hashes the program alone: its folder is often all of $GOPATH/bin.
func overridden(dir, source string, site engine.Site) (Binary, error) {
	path, err := findBinary(dir, source)
	if err != nil {
		return Binary{}, fmt.Errorf("dev_overrides: %w", err)
	}
	got, err := sharedMemo(site.CacheDir, path).hash(dir, []string{filepath.Base(path)}, zipSums{})
	return Binary{Path: path, Hash: digest(got.Content)}, err
}

func (s Selection) onWorker(ctx context.Context, site engine.Site, transport http.RoundTripper) (Binary, error) {
	config, diags := cliconfig.Load(site.Dir, site.Env)
	if err := diags.Err(); err != nil {
		return Binary{}, fmt.Errorf("on the worker: %w", err)
	}
	if s.Override != "" {
		if dir := override(config, s.Source); dir != "" {
			return overridden(dir, s.Source, site)
		}
		return Binary{}, errors.New("dev_overrides replaces it on your machine but not on the worker; give the worker the same override, or set pool = \"local\" for it in flotilla.hcl")
	}
	// Stacks may lock different builds under one version, so the hashes are part of the place.
	slot := store(filepath.Join(site.CacheDir, "providers")).slot(s.Source, s.Version)
	if b, ok := s.cached(slot); ok {
		return b, nil
	}
	unlock, err := lockSlot(slot)
	if err != nil {
		return Binary{}, err
	}
	defer unlock()
	if b, ok := s.cached(slot); ok {
		return b, nil
	}
	if config.PluginCache != "" && len(s.Hashes) > 0 {
		shared := store(config.PluginCache).slot(s.Source, s.Version)
		if b, err := s.verify(shared, sharedMemo(site.CacheDir, shared)); err == nil {
			return b, nil
		}
	}
	b, err := s.fetch(ctx, newSources(config, nil, transport), site, filepath.Join(slot, digest(strings.Join(s.Hashes, " "))))
	if err != nil {
		return Binary{}, fmt.Errorf("the worker cannot install it: %w", err)
	}
	return b, nil
}

// cached looks through the builds that the worker has of a version. With no
// hashes to tell by, only one fetched on the same terms will do.
func (s Selection) cached(slot string) (Binary, bool) {
	entries, _ := os.ReadDir(slot)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return strings.Contains(e.Name(), ".") || (len(s.Hashes) == 0 && e.Name() != digest(""))
	})
	for _, e := range entries {
		dir := filepath.Join(slot, e.Name())
		if b, err := s.verify(dir, memoOf(dir)); err == nil {
			return b, true
		}
	}
	return Binary{}, false
}

func (s Selection) fetch(ctx context.Context, from sources, site engine.Site, dir string) (Binary, error) {
	o, err := from.find(ctx, s.Source, s.Version)
	if err != nil {
		var twinErr error
		if o, twinErr = from.mirrors().find(ctx, twin(s.Source), s.Version); twinErr != nil {
			return Binary{}, err
		}
	}
	if o.dir != "" {
		return s.verify(o.dir, sharedMemo(site.CacheDir, o.dir))
	}
	if _, err := from.unpack(ctx, o, s.Source, dir, s.Hashes); err != nil {
		return Binary{}, err
	}
	return s.verify(dir, memoOf(dir))
}
