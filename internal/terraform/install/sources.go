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

	"github.com/flotilla-iac/flotilla/internal/platform/archive"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
)

// packageLimits is several times the largest provider there is.
var packageLimits = archive.Limits{Bytes: 8 << 30, Files: 50_000}

// offer is one package: at a URL, in a zip on disk, or in a folder.
type offer struct {
	registry.Package
	zip, dir string
}

func (o offer) mismatch() error {
	return fmt.Errorf("the package at %s does not have the checksum that its source gives", registry.Redact(o.URL))
}

// sources are the installation methods in effect.
type sources struct {
	client  *registry.Client
	methods []cliconfig.Method
	// implied keeps a provider that some mirror holds from being asked of its registry.
	implied bool
	// platform is the one whose packages are wanted.
	platform string
}

// newSources takes pluginDirs, if there are any, for the only mirrors.
func newSources(config *cliconfig.Config, pluginDirs []string, transport http.RoundTripper) sources {
	s := sources{client: registry.New(config, transport), platform: Platform}
	if len(pluginDirs) == 0 {
		s.methods = config.Methods
		if s.implied = s.methods == nil; s.implied {
			pluginDirs = config.ImpliedMirrors()
		}
	}
	for _, dir := range pluginDirs {
		s.methods = append(s.methods, cliconfig.Method{Kind: cliconfig.FilesystemMirror, Location: dir})
	}
	if s.implied {
		s.methods = append(s.methods, cliconfig.Method{Kind: cliconfig.Direct})
	}
	return s
}

// mirrors leaves out the providers' own registries.
func (s sources) mirrors() sources {
	s.methods = slices.DeleteFunc(slices.Clone(s.methods), func(m cliconfig.Method) bool { return m.Kind == cliconfig.Direct })
	return s
}

func (s sources) covering(source string) (methods []cliconfig.Method) {
	mirrored := false
	for _, m := range s.methods {
		if !m.Covers(source) || (m.Kind == cliconfig.Direct && mirrored) {
			continue
		}
		methods = append(methods, m)
		if s.implied && m.Kind == cliconfig.FilesystemMirror {
			mirrored = mirrored || len(s.scanMirror(m.Location, source)) > 0 || len(s.scanMirror(m.Location, twin(source))) > 0
		}
	}
	return methods
}

func (s sources) remote(m cliconfig.Method) (registry.Providers, error) {
	switch m.Kind {
	case cliconfig.Direct:
		return s.client.Origin(), nil
	case cliconfig.NetworkMirror:
		return s.client.Mirror(m.Location, m.Trusted), nil
	default:
		return nil, fmt.Errorf("the installation method %s is not supported; use a network_mirror or a filesystem_mirror", m.Kind)
	}
}

func (s sources) notFound(what, source string) error {
	var places strings.Builder
	for _, m := range s.covering(source) {
		place := m.Location
		if m.Kind == cliconfig.Direct {
			place, _, _ = strings.Cut(source, "/")
		} else if at := strings.LastIndex(place, "@"); at >= 0 && m.Kind == cliconfig.NetworkMirror {
			place = place[at+1:]
		}
		fmt.Fprintf(&places, "\n  - %s %s", m.Kind, place)
	}
	if places.Len() == 0 {
		return fmt.Errorf("no installation method in the CLI configuration includes %s", source)
	}
	return fmt.Errorf("%s was %w in any of these places:%s", what, registry.ErrNotFound, &places)
}

// versions lists what all the methods have of a provider.
func (s sources) versions(ctx context.Context, source string) (all, warnings []string, err error) {
	for _, m := range s.covering(source) {
		if m.Kind == cliconfig.FilesystemMirror {
			for version := range s.scanMirror(m.Location, source) {
				all = append(all, version)
			}
			continue
		}
		remote, err := s.remote(m)
		if err != nil {
			return nil, nil, err
		}
		found, notes, err := remote.Versions(ctx, source)
		if err != nil && !errors.Is(err, registry.ErrNotFound) {
			return nil, nil, err
		}
		all, warnings = append(all, found...), append(warnings, notes...)
	}
	if len(all) == 0 {
		return nil, nil, s.notFound("the provider", source)
	}
	return all, warnings, nil
}

// find returns the first method's offer of a version.
func (s sources) find(ctx context.Context, source, version string) (offer, error) {
	for _, m := range s.covering(source) {
		if m.Kind == cliconfig.FilesystemMirror {
			if o, ok := s.scanMirror(m.Location, source)[version]; ok {
				return o, nil
			}
			continue
		}
		remote, err := s.remote(m)
		if err != nil {
			return offer{}, err
		}
		p, err := remote.Package(ctx, source, version, s.platform)
		if !errors.Is(err, registry.ErrNotFound) {
			p.Retries = m.Retries
			return offer{Package: p}, err
		}
	}
	return offer{}, s.notFound("a package of version "+version+" for "+s.platform, source)
}

// scanMirror returns a filesystem mirror's packages for the platform, by version.
func (s sources) scanMirror(mirror, source string) map[string]offer {
	offers := map[string]offer{}
	dir := mirror
	for part := range strings.SplitSeq(source, "/") {
		dir = childFolded(dir, part)
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		name, packed := strings.CutPrefix(strings.ToLower(e.Name()), binaryPrefix(source)+"_")
		if version, ok := strings.CutSuffix(name, "_"+s.platform+".zip"); ok && packed {
			if _, unpacked := offers[version]; !unpacked {
				offers[version] = offer{zip: filepath.Join(dir, e.Name())}
			}
		} else if info, err := os.Stat(filepath.Join(dir, e.Name(), s.platform)); err == nil && info.IsDir() {
			offers[e.Name()] = offer{dir: filepath.Join(dir, e.Name(), s.platform)}
		}
	}
	return offers
}

// childFolded finds a folder such as Azure under the address's lower-case name.
func childFolded(dir, name string) string {
	if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
		entries, _ := os.ReadDir(dir)
		if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
			name = entries[i].Name()
		}
	}
	return filepath.Join(dir, name)
}

// unpack puts a zipped offer into a slot whose lock the caller holds, if it
// matches both its source's hashes and the locked ones.
func (s sources) unpack(ctx context.Context, o offer, source, slot string, locked []string) (sums, error) {
	staged := slot + ".new"
	if err := errors.Join(os.RemoveAll(staged), os.MkdirAll(staged, 0o755)); err != nil {
		return sums{}, err
	}
	defer os.RemoveAll(staged)
	if o.URL != nil {
		o.zip = staged + ".zip"
		defer os.Remove(o.zip)
		if err := s.download(ctx, o); err != nil {
			return sums{}, err
		}
	}
	zip, err := extract(o.zip, staged)
	if err != nil {
		return sums{}, err
	}
	defer os.Remove(string(memoOf(staged)))
	got, err := memoOf(staged).hashDir(staged, zip)
	switch {
	case err != nil:
		return sums{}, err
	case !got.in(o.Hashes):
		return sums{}, o.mismatch()
	case !got.in(locked):
		return sums{}, errNotLocked
	}
	// Other commands may be reading or running what a shared cache holds, so a
	// package that is there already is never replaced by its like.
	if there, err := memoOf(slot).hashDir(slot, zipSums{}); err == nil && there.Content == got.Content {
		return memoOf(slot).hashDir(slot, zip)
	}
	binary, err := findBinary(staged, source)
	if err != nil {
		return sums{}, fmt.Errorf("the package holds no program whose name starts with %s", binaryPrefix(source))
	}
	if info, err := os.Stat(binary); err == nil && info.Mode()&0o100 == 0 {
		// Zips made on Windows have no permissions.
		_ = os.Chmod(binary, 0o755)
	}
	if err := replace(slot, staged); err != nil {
		return sums{}, err
	}
	return got, os.Rename(string(memoOf(staged)), string(memoOf(slot)))
}

// download fetches an offer's URL into its zip.
func (s sources) download(ctx context.Context, o offer) error {
	f, err := os.Create(o.zip)
	if err != nil {
		return err
	}
	return errors.Join(s.client.Download(ctx, o.Download, f), f.Close())
}

// extract unpacks a zip and returns its hashes.
func extract(zip, dir string) (zipSums, error) {
	f, err := os.Open(zip)
	if err != nil {
		return zipSums{}, err
	}
	defer f.Close()
	if err := archive.Unpack(f, archive.Zip, dir, packageLimits); err != nil {
		return zipSums{}, fmt.Errorf("cannot unpack the package: %w", err)
	}
	return hashZip(f)
}
