// Package install chooses, installs and verifies provider plugins, in the
// layout and with the lock file that OpenTofu uses.
//
// Init installs into a configuration's folder. Before a run, Select turns the
// lock file into selections, and wherever a provider is needed, Locate turns a
// selection into a verified binary.
package install

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

// Platform names the packages that run on this machine.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Requirements maps providers' full source addresses to the version constraints
// on them, as written. The built-in provider may be among them.
type Requirements map[string][]string

// sources lists the providers that are plugins.
func (r Requirements) sources() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(s string) bool { return strings.HasPrefix(s, "terraform.io/builtin/") })
}

// Selection is the one build of a provider that a run uses.
type Selection struct {
	// Source is the address in the lock file. In a folder that Terraform has
	// initialised it names Terraform's registry.
	Source  string   `msgpack:"source"`
	Version string   `msgpack:"version,omitempty"`
	Hashes  []string `msgpack:"hashes,omitempty"`
	// Override is the folder that dev_overrides gives on the user's machine, or
	// cliconfig.Reattach for a provider that is running there. There is then no version.
	Override string `msgpack:"override,omitempty"`
}

// DataDir returns a folder's .terraform, or what TF_DATA_DIR puts in its place.
func DataDir(dir string, env []string) string {
	data := cmp.Or(cliconfig.Env(env).Get("TF_DATA_DIR"), ".terraform")
	if filepath.IsAbs(data) {
		return data
	}
	return filepath.Join(dir, data)
}

// twin gives a provider's address at the other public registry, or the same
// address if it is at neither.
func twin(source string) string {
	switch host, name, _ := strings.Cut(source, "/"); host {
	case cliconfig.OpenTofuRegistry:
		return cliconfig.TerraformRegistry + "/" + name
	case cliconfig.TerraformRegistry:
		return cliconfig.OpenTofuRegistry + "/" + name
	}
	return source
}

func short(source string) string { return strings.TrimPrefix(source, cliconfig.OpenTofuRegistry+"/") }

func running(config *cliconfig.Config, source string) *cliconfig.Running {
	return cmp.Or(config.Running[source], config.Running[twin(source)])
}

func override(config *cliconfig.Config, source string) string {
	if running(config, source) != nil {
		return cliconfig.Reattach
	}
	return cmp.Or(config.Overrides[source], config.Overrides[twin(source)])
}

// Select checks requirements against a folder's lock file and what is installed
// there, and returns a selection for each provider that is a plugin, under the
// requirement's key. Checksums are left to Locate.
func Select(dir string, env []string, required Requirements) (map[string]Selection, diag.List) {
	selections := map[string]Selection{}
	sources := required.sources()
	if len(sources) == 0 {
		return selections, nil
	}
	config, diags := cliconfig.Load(dir, env)
	locks, more := lockfile.Read(dir)
	if diags = append(diags, more...); diags.HasErrors() {
		return nil, diags
	}
	f := folder{store: folderStore(dir, env), locks: locks}
	var problems strings.Builder
	for _, source := range sources {
		if path := override(config, source); path != "" {
			selections[source] = Selection{Source: source, Override: path}
			continue
		}
		var err error
		if selections[source], err = f.selection(source, required[source]); err != nil {
			fmt.Fprintf(&problems, "\n  - provider %s: %v", source, err)
		}
	}
	if problems.Len() > 0 {
		return nil, append(diags, diag.Errorf("Required providers are not installed",
			"The dependency lock file and the installed providers do not cover this configuration:%s\n\nTo install them, run:\n  flotilla init", &problems)...)
	}
	return selections, append(diags, overrideWarning(config, sources)...)
}

// folder is what an earlier init has left.
type folder struct {
	store store
	locks lockfile.File
}

// selection prefers the provider's own name, and explains by it.
func (f folder) selection(source string, constraints []string) (Selection, error) {
	allowed, err := versions.ParseConstraints(constraints...)
	if err != nil {
		return Selection{}, err
	}
	name := source
	if _, ok := f.locks[source]; !ok {
		name = twin(source)
	}
	lock, ok := f.locks[name]
	switch {
	case !ok:
		return Selection{}, fmt.Errorf("required by this configuration but no version is selected in %s", lockfile.Name)
	case len(allowed) > 0 && !allowed.Allows(lock.Version):
		return Selection{}, fmt.Errorf("the locked version %s does not match the constraints %q; choose another with init -upgrade", lock.Version, allowed)
	}
	s := Selection{Source: name, Version: lock.Version.String(), Hashes: lock.Hashes}
	if _, err := findBinary(f.store.slot(s.Source, s.Version), s.Source); err != nil {
		return Selection{}, fmt.Errorf("there is no package of version %s in %s", s.Version, f.store)
	}
	return s, nil
}

func overrideWarning(config *cliconfig.Config, sources []string) diag.List {
	var list strings.Builder
	for _, source := range sources {
		if path := override(config, source); path != "" && path != cliconfig.Reattach {
			fmt.Fprintf(&list, "\n - %s in %s", short(source), path)
		}
	}
	if list.Len() == 0 {
		return nil
	}
	return diag.Warningf("Provider development overrides are in effect",
		"The CLI configuration replaces these providers, whose versions and checksums are therefore not checked:%s", &list)
}
