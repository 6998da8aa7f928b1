package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

var platformSyntax = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)

// Survey says which packages Lock and Mirror fetch. Unlike Init they install nothing,
// and take no notice of the CLI configuration's installation methods.
type Survey struct {
	Options
	// From is the one place that is asked. The zero value is each provider's own registry.
	From cliconfig.Method
	// Platforms are written like linux_amd64. With none, it is this machine's.
	Platforms []string
}

// fetched is a package that has been checked against its source's hashes.
type fetched struct {
	offer
	source, platform string
	version          versions.Version
	sums             sums
}

// each fetches every provider's package for every platform, at the locked version or else
// the newest allowed. A downloaded zip lasts until keep returns.
func (s Survey) each(ctx context.Context, locks lockfile.File, required Requirements, keep func(fetched) error) diag.List {
	platforms := slices.Compact(slices.Sorted(slices.Values(s.Platforms)))
	if len(platforms) == 0 {
		platforms = []string{Platform}
	}
	for _, platform := range platforms {
		if !platformSyntax.MatchString(platform) {
			return diag.Errorf("Invalid target platform", "%q is not an operating system and an architecture, as in linux_amd64.", platform)
		}
	}
	in := &installer{Options: s.Options, folder: folder{locks: locks}, sources: newSources(s.Config, nil, s.Transport)}
	s.From.Kind = cmp.Or(s.From.Kind, cliconfig.Direct)
	in.sources.methods = []cliconfig.Method{s.From}
	in.sources.implied = false
	in.sources.platform = platforms[0]
	for _, source := range required.sources() {
		err := in.fetchAll(ctx, source, required[source], platforms, keep)
		if ctx.Err() != nil {
			return diag.FromError(context.Cause(ctx))
		}
		if err != nil {
			in.diags = append(in.diags, diag.Errorf("Failed to fetch provider", "Cannot fetch %s: %v", short(source), err)...)
		}
	}
	return in.diags
}

func (in *installer) fetchAll(ctx context.Context, source string, constraints, platforms []string, keep func(fetched) error) error {
	version, err := in.settle(ctx, source, constraints)
	if err != nil {
		return err
	}
	for _, platform := range platforms {
		in.sayf("- Fetching %s %s for %s...", short(source), version, platform)
		if err := in.fetch(ctx, fetched{source: source, platform: platform, version: version}, keep); err != nil {
			return err
		}
	}
	return nil
}

// settle gives the version that init would take.
func (in *installer) settle(ctx context.Context, source string, constraints []string) (versions.Version, error) {
	allowed, err := versions.ParseConstraints(constraints...)
	if err != nil {
		return versions.Version{}, err
	}
	entry, locked := in.locks[source]
	if !locked {
		entry, locked = in.locks[twin(source)]
	}
	if !locked {
		return in.newest(ctx, in.sources, source, allowed)
	}
	return entry.Version, checkLocked(entry.Version, allowed)
}

func (in *installer) fetch(ctx context.Context, p fetched, keep func(fetched) error) error {
	work, err := os.MkdirTemp("", "flotilla-provider-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	from := in.sources
	from.platform = p.platform
	if p.offer, err = from.find(ctx, p.source, p.version.String()); err != nil {
		return err
	}
	if p.URL != nil {
		p.zip = filepath.Join(work, "package.zip")
		if err := from.download(ctx, p.offer); err != nil {
			return err
		}
	}
	if p.sums, err = p.hash(work); err != nil {
		return err
	}
	if !p.sums.in(p.Hashes) {
		return p.mismatch()
	}
	in.sayf("- Retrieved %s %s for %s (%s)", short(p.source), p.version, p.platform, cmp.Or(p.Trust, "unauthenticated"))
	return keep(p)
}

// hash gives the sums of an offer that is on this machine. It may write in the folder work.
func (o offer) hash(work string) (sums, error) {
	scratch := memo(filepath.Join(work, "sums"))
	if o.dir != "" {
		return scratch.hashDir(o.dir, zipSums{})
	}
	dir := filepath.Join(work, "package")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return sums{}, err
	}
	zip, err := extract(o.zip, dir)
	if err != nil {
		return sums{}, err
	}
	return scratch.hashDir(dir, zip)
}

// Lock adds to the lock file the hashes of some providers' packages. It is written only
// if all could be fetched, and keeps what it says of other providers and platforms.
func Lock(ctx context.Context, s Survey, required Requirements) diag.List {
	locks, diags := lockfile.Read(s.Dir)
	if diags.HasErrors() {
		return diags
	}
	next := maps.Clone(locks)
	diags = s.each(ctx, locks, required, func(p fetched) error {
		allowed, err := versions.ParseConstraints(required[p.source]...)
		entry := lockfile.Entry{Version: p.version, Constraints: allowed.String(), Hashes: next[p.source].Hashes}
		next[p.source] = entry.With(p.sums.locked(p.Vouched)...)
		return err
	})
	if diags.HasErrors() {
		return diags
	}
	if next.Equal(locks) {
		s.Say("\nSuccess! Flotilla has validated the lock file and found no need for changes.")
		return diags
	}
	if err := next.Write(s.Dir); err != nil {
		return append(diags, diag.Errorf("Failed to update the dependency lock file", "%v.", err)...)
	}
	s.Say(fmt.Sprintf("\nSuccess! Flotilla has updated the lock file.\n\nReview the changes in %s, and commit them.", lockfile.Name))
	return diags
}
