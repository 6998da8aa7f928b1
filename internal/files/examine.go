package files

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// systemFolders are on every machine. A path into them is taken to be about the
// machine or container that a resource describes, as "/bin/sh" or "/etc/hosts" are.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc", "/dev", "/proc", "/sys", "/run", "/var/run", "/var/log", "/var/lib"}

// examine says what each path means on the user's machine. What relative paths
// name outside the folder joins the manifest.
func (o *Origin) examine(paths []engine.Path) ([]Verdict, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rules, err := o.rules()
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, len(paths))
	for i, p := range paths {
		name := engine.PathOf(p.Name)
		switch {
		case engine.Rooted(name):
			verdicts[i] = o.examineRooted(name, p.Ours || inTemp(name) && fileArgument.MatchString(p.Argument))
		case filepath.IsLocal(name):
			verdicts[i] = o.examineInside(path.Clean(name), rules)
		default:
			verdicts[i] = o.examineAbove(name, p.Argument, rules)
		}
	}
	return verdicts, nil
}

// examineInside finds the files that the copy of the folder would lack.
func (o *Origin) examineInside(name string, rules leftOut) Verdict {
	if o.withholds(name) {
		return Verdict{Refusal: "may hold ephemeral values or other secrets, and so is kept from the workers"}
	}
	byUser := covers(rules.byUser, name)
	if !byUser && !covers(rules.byDefault, name) {
		return Verdict{}
	}
	if kind, err := o.disk.Stat(name); err != nil || kind != engine.Regular {
		return Verdict{}
	}
	if byUser {
		return Verdict{Refusal: ignoreFile + " keeps from the workers"}
	}
	return o.want(name)
}

func (o *Origin) examineAbove(name, argument string, rules leftOut) Verdict {
	place := o.root
	for _, step := range strings.Split(name, "/") {
		if step != ".." {
			place = filepath.Join(place, step)
			continue
		}
		if place == filepath.Dir(place) {
			return Verdict{Refusal: "climbs above the root of the disk"}
		}
		// A worker has a link's content in its place, and would go back the way it came.
		parent, err := os.Stat(place + string(filepath.Separator) + "..")
		if err != nil {
			return Verdict{}
		}
		if plain, err := os.Stat(filepath.Dir(place)); err != nil || !os.SameFile(parent, plain) {
			return Verdict{Refusal: `follows a link and then ".."`}
		}
		o.ways[o.relative(place)] = true
		place = filepath.Dir(place)
	}
	name = o.relative(place)
	if filepath.IsLocal(name) {
		verdict := o.examineInside(name, rules)
		verdict.Wanted = o.wishes()
		return verdict
	}
	// A pattern needs the folder that it searches.
	for strings.ContainsAny(name, "*?") {
		name = path.Dir(name)
	}
	if path.Base(name) == ".." && !folderArgument.MatchString(argument) {
		return Verdict{}
	}
	return o.want(name)
}

// folderArgument tells a build's context of "../.." from a firewall's rule against
// "../", which must not send the workers everything around the configuration.
var folderArgument = regexp.MustCompile(`(?i)path|dir|folder|root|source|context|chart|repo|file|archive|code`)

// want adds a file or folder to the manifest, whether or not it exists yet.
func (o *Origin) want(name string) Verdict {
	o.wanted[name] = true
	return Verdict{Wanted: o.wishes()}
}

// wishes grows whenever the manifest is to hold something more.
func (o *Origin) wishes() int { return len(o.wanted) + len(o.ways) }

// relative gives a place's path from the folder.
func (o *Origin) relative(place string) string {
	name, _ := filepath.Rel(o.root, place) // both are absolute, and on one disk
	return filepath.ToSlash(name)
}

// fileArgument tells an upload that a script is yet to build from a path on a server.
var fileArgument = regexp.MustCompile(`^(source|filename|file)$`)

func inTemp(name string) bool {
	return within(name, "/tmp", filepath.ToSlash(filepath.Clean(os.TempDir())))
}

func (o *Origin) examineRooted(name string, ours bool) Verdict {
	info, err := os.Stat(o.disk.Path(name))
	exists := err == nil
	switch {
	case !exists && strings.Contains(name, " ") && !ours:
		// A command line, most likely.
		return Verdict{}
	case ours, name[0] == '~', o.personal(name):
	case !exists, within(name, systemFolders...), strings.Count(path.Clean(name), "/") < 2 && info.IsDir():
		return Verdict{}
	case info.IsDir() && !inTemp(name):
		// Many machines have /opt/app or /var/www.
		return Verdict{}
	}
	for err != nil && name != path.Dir(name) && name != "~" {
		name = path.Dir(name)
		info, err = os.Stat(o.disk.Path(name))
	}
	if err != nil {
		return Verdict{Refusal: elsewhere}
	}
	return Verdict{Landmark: &Landmark{Path: name, Identity: identity(info), Hash: hashOfFile(o.disk.Path(name), info)}}
}

// personal reports whether an absolute path is in the user's home, folder or repository.
func (o *Origin) personal(name string) bool {
	name = path.Clean(name)
	home := filepath.ToSlash(o.disk.Home)
	if home != "" && name != home && within(name, home) {
		return true
	}
	return within(name, filepath.ToSlash(o.disk.Dir), filepath.ToSlash(o.root), filepath.ToSlash(o.repository()))
}

// repository is the top of the checkout that holds the folder, or else the folder.
func (o *Origin) repository() string {
	for dir := o.root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return o.root
}

// within reports whether a path is one of some folders or lies under it. All have slashes.
func within(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return name == folder || strings.HasPrefix(name, folder+"/")
	})
}
