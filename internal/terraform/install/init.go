package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

// Options say how Init installs.
type Options struct {
	// Dir is the configuration's folder.
	Dir    string
	Config *cliconfig.Config
	// Upgrade takes the newest versions allowed, whatever is locked.
	Upgrade bool
	// ReadOnly refuses to go on where the lock file's selections would change.
	ReadOnly bool
	// PluginDirs, if any, are absolute, and the only places that are searched.
	PluginDirs []string
	// Say is given each line of progress.
	Say func(line string)
	// Transport is nil for the default one.
	Transport http.RoundTripper
}

// Init installs the required providers into a folder and records them in its
// lock file, which is written only if all of them could be installed.
func Init(ctx context.Context, o Options, required Requirements) diag.List {
	locks, diags := lockfile.Read(o.Dir)
	if diags.HasErrors() {
		return diags
	}
	in := &installer{
		Options: o,
		folder:  folder{store: folderStore(o.Dir, o.Config.Env()), locks: locks},
		sources: newSources(o.Config, o.PluginDirs, o.Transport),
		next:    lockfile.File{},
	}
	in.diags = overrideWarning(o.Config, required.sources())
	for _, source := range required.sources() {
		if err := in.provide(ctx, source, required[source]); ctx.Err() != nil {
			return diag.Errorf("Provider installation was interrupted", "The dependency lock file is unchanged.")
		} else if err != nil {
			in.diags = append(in.diags, diag.Errorf("Failed to install provider", "Cannot install %s: %v", short(source), err)...)
		}
	}
	if in.diags.HasErrors() {
		return in.diags
	}
	return append(in.diags, in.record()...)
}

type installer struct {
	Options
	folder
	sources sources
	next    lockfile.File
	// partial lists the providers whose hashes cover only this platform.
	partial []string
	diags   diag.List
}

func (in *installer) sayf(format string, args ...any) { in.Say(fmt.Sprintf(format, args...)) }

func (in *installer) warnf(summary, detail string, args ...any) {
	in.diags = append(in.diags, diag.Warningf(summary, detail, args...)...)
}

// provide installs one provider: under its own name if it can, else under its
// name at the other public registry, from the folder or from a mirror.
func (in *installer) provide(ctx context.Context, source string, constraints []string) error {
	allowed, err := versions.ParseConstraints(constraints...)
	if err != nil {
		return err
	}
	other := twin(source)
	_, locked := in.locks[source]
	theirs, lockedOther := in.locks[other]
	switch {
	case override(in.Config, source) != "":
		in.sayf("- Using %s from %s", short(source), override(in.Config, source))
		in.keep(source)
		in.keep(other)
		return nil
	case in.ReadOnly && !locked && lockedOther:
		return in.install(ctx, in.sources, other, allowed, nil)
	case in.ReadOnly && !locked:
		return errors.New("it is not in the dependency lock file, which is read-only. To record it, run \"flotilla init\" without -lockfile=readonly")
	}
	var inherited *versions.Version
	if lockedOther && !locked {
		inherited = &theirs.Version
	}
	err = in.install(ctx, in.sources, source, allowed, inherited)
	if err != nil && !locked && other != source && ctx.Err() == nil {
		quiet := *in
		quiet.Say = func(string) {}
		if quiet.install(ctx, in.sources.mirrors(), other, allowed, nil) == nil {
			in.partial, in.diags = quiet.partial, quiet.diags
			in.sayf("- Using %s v%s in its place", other, in.next[other].Version)
			return nil
		}
	}
	// What Terraform has installed here stays locked, so that the user can go back.
	if _, err := os.Stat(in.store.slot(other, theirs.Version.String())); lockedOther && err == nil {
		in.keep(other)
	}
	return err
}

func (in *installer) keep(source string) {
	if _, done := in.next[source]; !done {
		if entry, ok := in.locks[source]; ok {
			in.next[source] = entry
		}
	}
}

// install takes the inherited version, if any, as though it were locked without hashes.
func (in *installer) install(ctx context.Context, from sources, source string, allowed versions.Constraints, inherited *versions.Version) (err error) {
	entry, locked := in.locks[source]
	if inherited != nil {
		entry.Version, locked = *inherited, true
	}
	if locked && !in.Upgrade {
		in.sayf("- Reusing previous version of %s from the dependency lock file", short(source))
		if err := checkLocked(entry.Version, allowed); err != nil {
			return err
		}
	} else if newest, err := in.newest(ctx, from, source, allowed); err != nil {
		return err
	} else if newest != entry.Version {
		entry = lockfile.Entry{Version: newest}
	}
	entry.Constraints = allowed.String()
	if entry, err = in.place(ctx, from, source, entry); err == nil {
		in.next[source] = entry
	}
	return err
}

func checkLocked(version versions.Version, allowed versions.Constraints) error {
	if len(allowed) > 0 && !allowed.Allows(version) {
		return fmt.Errorf("the locked version %s does not match the constraints %q. To choose another, run \"flotilla init -upgrade\"", version, allowed)
	}
	return nil
}

func (in *installer) newest(ctx context.Context, from sources, source string, allowed versions.Constraints) (versions.Version, error) {
	if len(allowed) == 0 {
		in.sayf("- Finding latest version of %s...", short(source))
	} else {
		in.sayf("- Finding %s versions matching %q...", short(source), allowed)
	}
	texts, warnings, err := from.versions(ctx, source)
	if err != nil {
		return versions.Version{}, err
	}
	if len(warnings) > 0 {
		in.warnf("Additional provider information from registry", "About %s:\n- %s", short(source), strings.Join(warnings, "\n- "))
	}
	var candidates []versions.Version
	for _, text := range texts {
		if v, err := versions.Parse(text); err == nil && allowed.Allows(v) {
			candidates = append(candidates, v)
		}
	}
	if len(candidates) == 0 {
		return versions.Version{}, fmt.Errorf("no available releases match the given constraints %q", allowed)
	}
	return slices.MaxFunc(candidates, versions.Compare), nil
}

// place puts a version into the folder, and adds its hashes to the entry.
func (in *installer) place(ctx context.Context, from sources, source string, entry lockfile.Entry) (lockfile.Entry, error) {
	s := Selection{Source: source, Version: entry.Version.String(), Hashes: entry.Hashes}
	slot := in.store.slot(s.Source, s.Version)
	if _, err := s.verify(slot, memoOf(slot)); err == nil && len(s.Hashes) > 0 {
		in.sayf("- Using previously-installed %s v%s", short(source), s.Version)
		return entry, nil
	}
	o, cached := in.fromCache(s)
	if cached {
		in.sayf("- Using %s v%s from the shared cache directory", short(source), s.Version)
	} else {
		var err error
		if o, err = from.find(ctx, s.Source, s.Version); err != nil {
			return entry, err
		}
		in.sayf("- Installing %s v%s...", short(source), s.Version)
	}
	got, err := in.put(ctx, o, s, slot)
	if err != nil {
		return entry, err
	}
	if !cached {
		in.sayf("- Installed %s v%s (%s)", short(source), s.Version, cmp.Or(o.Trust, "unauthenticated"))
	}
	if len(o.Vouched)+len(s.Hashes) == 0 {
		in.partial = append(in.partial, short(source))
	}
	return entry.With(got.locked(o.Vouched)...), nil
}

// fromCache offers the plugin cache's copy if the lock file vouches for it.
func (in *installer) fromCache(s Selection) (offer, bool) {
	if in.Config.PluginCache == "" || (len(s.Hashes) == 0 && !in.Config.TrustCache) {
		return offer{}, false
	}
	dir := store(in.Config.PluginCache).slot(s.Source, s.Version)
	_, err := s.verify(dir, memoOf(dir))
	return offer{dir: dir}, err == nil
}

// put unpacks an offer, into the plugin cache if there is one, or links to it.
func (in *installer) put(ctx context.Context, o offer, s Selection, slot string) (sums, error) {
	var zip zipSums
	if cached := store(in.Config.PluginCache).slot(s.Source, s.Version); in.Config.PluginCache != "" && o.dir == "" && cached != slot {
		got, err := in.unpack(ctx, o, s, cached)
		if err != nil {
			return sums{}, err
		}
		o.dir = cached
		zip = got.zipSums
	} else if o.dir == cached {
		got, _ := memoOf(cached).hashDir(cached, zipSums{})
		zip = got.zipSums
	}
	if o.dir == "" {
		return in.unpack(ctx, o, s, slot)
	}
	if _, err := findBinary(o.dir, s.Source); err != nil {
		return sums{}, err
	}
	unlock, err := lockSlot(slot)
	if err != nil {
		return sums{}, err
	}
	defer unlock()
	got, err := memoOf(slot).hashDir(o.dir, zip)
	if err != nil {
		return sums{}, err
	}
	if !got.in(s.Hashes) {
		return sums{}, errNotLocked
	}
	return got, link(slot, o.dir)
}

func (in *installer) unpack(ctx context.Context, o offer, s Selection, slot string) (sums, error) {
	unlock, err := lockSlot(slot)
	if err != nil {
		return sums{}, err
	}
	defer unlock()
	// Another init may have just filled a shared cache, and be running what it put there.
	if got, err := memoOf(slot).hashDir(slot, zipSums{}); err == nil && len(o.Hashes) > 0 && got.in(o.Hashes) && got.in(s.Hashes) {
		return got, nil
	}
	return in.sources.unpack(ctx, o, s.Source, slot, s.Hashes)
}

// record writes the lock file if its selections have changed.
func (in *installer) record() diag.List {
	switch {
	case in.next.Equal(in.locks):
		return nil
	case in.ReadOnly:
		return diag.Warningf("Provider lock file not updated", "The dependency lock file would have changed, but -lockfile=readonly keeps it as it is.")
	}
	if err := in.next.Write(in.Dir); err != nil {
		return diag.Errorf("Failed to update the dependency lock file", "%v.", err)
	}
	if len(in.locks) == 0 {
		in.sayf("\nFlotilla has created a lock file %s to record the provider\nselections it made above. Keep it in version control, so that every machine\nmakes the same selections.", lockfile.Name)
	} else {
		in.sayf("\nFlotilla has made some changes to the provider dependency selections recorded\nin %s. Review them, and commit them if you intended them.", lockfile.Name)
	}
	if len(in.partial) == 0 {
		return nil
	}
	return diag.Warningf("Incomplete lock file information for providers",
		"These providers came without signed checksums, so the lock file has theirs only for %s:\n  - %s\n\nA worker or a user on another platform cannot install them until you add its checksums with \"flotilla providers lock -platform=OS_ARCH\".",
		Platform, strings.Join(in.partial, "\n  - "))
}
