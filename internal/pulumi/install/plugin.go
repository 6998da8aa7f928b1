// Package install keeps Pulumi's plugin cache: it finds plugins there, and brings them
// from a server, a release on GitHub or GitLab, a git repository or a file.
package install

import (
	"fmt"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/blang/semver"
)

// Platform is how releases and checksums name this machine.
const Platform = runtime.GOOS + "-" + runtime.GOARCH

var kinds = []string{"resource", "language", "analyzer", "converter", "tool"}

// Plugin is one that is wanted.
type Plugin struct {
	Kind, Name string
	// Version has no leading v. If it is "", the newest is meant.
	Version string
	// Server is its pluginDownloadURL, or "" for Pulumi's own plugins.
	Server string
	// Checksum is the SHA-256 of its archive for this platform in hex, or "".
	Checksum string
}

func (p Plugin) String() string { return strings.TrimSpace(p.Name + " " + p.Version) }

// CheckKind returns an error unless there are plugins of the kind.
func CheckKind(kind string) error {
	if !slices.Contains(kinds, kind) {
		return fmt.Errorf("unrecognized plugin kind: %s; the kinds are %s", kind, strings.Join(kinds, ", "))
	}
	return nil
}

// Parse reads a plugin as a user names it: NAME, or the address of a git repository.
// Either may end in @VERSION, and a repository in @COMMIT.
func Parse(kind, source string) (Plugin, error) {
	p := Plugin{Kind: kind, Name: source}
	if at := strings.LastIndex(source, "@"); at > strings.LastIndex(source, "/") {
		p.Name = source[:at]
		p.Version = source[at+1:]
	}
	if strings.Contains(p.Name, "/") {
		p.Server = "git://" + strings.TrimPrefix(strings.TrimPrefix(p.Name, "git://"), "https://")
		repo, err := parseRepository(p.Server)
		if err != nil {
			return p, err
		}
		p.Name = repo.name()
		if commit.MatchString(p.Version) {
			p.Version = commitPrefix + p.Version
		}
	}
	return p.checked()
}

// commitPrefix makes a version of a commit's hash.
const commitPrefix = "0.0.0-x"

var (
	commit    = regexp.MustCompile(`^[0-9a-fA-F]{7,}$`)
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]*$`)
)

// checked spells the version in full, and refuses what could not be a part of a folder's name.
func (p Plugin) checked() (Plugin, error) {
	if err := CheckKind(p.Kind); err != nil {
		return p, err
	}
	if !plainName.MatchString(p.Name) {
		return p, fmt.Errorf("%q is not the name of a plugin", p.Name)
	}
	if p.Version != "" {
		version, err := semver.ParseTolerant(p.Version)
		if err != nil {
			return p, fmt.Errorf("the version %q of the plugin %s is not a number such as 1.2.3", p.Version, p.Name)
		}
		p.Version = version.String()
	}
	return p, nil
}

// place returns the start of the name of the plugin's folder, and the plugin's own folder inside it.
func (p Plugin) place() (prefix, inner string, err error) {
	if !strings.HasPrefix(p.Server, "git://") {
		return p.Kind + "-" + p.Name + "-v", "", nil
	}
	repo, err := parseRepository(p.Server)
	return p.Kind + "-" + repo.name() + "-v", repo.folder, err
}

// archiveName is the name of the plugin's file in a release.
func (p Plugin) archiveName() string {
	return fmt.Sprintf("pulumi-%s-%s-v%s-%s.tar.gz", p.Kind, p.Name, p.Version, Platform)
}

// Redact gives an address without its login.
func Redact(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "an address that is no URL"
	}
	u.User = nil
	return u.String()
}
