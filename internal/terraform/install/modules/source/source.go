// Package source reads the source addresses of modules, and spells them as
// OpenTofu does in modules.json.
package source

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// Kind is how a module is obtained: one of the constants, or the name of a way
// that Flotilla cannot fetch, such as "s3" or "hg".
type Kind string

// The kinds that can be fetched.
const (
	Local    Kind = "local"
	Registry Kind = "registry"
	Git      Kind = "git"
	HTTP     Kind = "http"
	File     Kind = "file"
)

const (
	defaultHost   = "registry.opentofu.org"
	terraformHost = "registry.terraform.io"
)

// Source is a module's address.
type Source struct {
	Kind Kind
	// Package is a relative path, a registry's host/namespace/name/system, or a
	// URL with its query.
	Package string
	// Subdir is the module's folder within the package, or "".
	Subdir string
	// forced is a prefix such as "git::".
	forced string
}

// IsRegistry reports whether the module has versions to choose from.
func (s Source) IsRegistry() bool { return s.Kind == Registry }

// String gives the normal form.
func (s Source) String() string {
	text := s.forced + s.Package
	if s.Subdir == "" {
		return text
	}
	if base, query, ok := strings.Cut(text, "?"); ok {
		return base + "//" + s.Subdir + "?" + query
	}
	return text + "//" + s.Subdir
}

// Matches reports whether a source recorded in modules.json is this one. The
// two public registries count as one, since Terraform records its own.
func (s Source) Matches(recorded string) bool {
	other, err := Parse(recorded)
	if err != nil {
		return false
	}
	return strings.TrimPrefix(strings.TrimPrefix(s.String(), defaultHost), terraformHost) ==
		strings.TrimPrefix(strings.TrimPrefix(other.String(), defaultHost), terraformHost)
}

var secretParts = regexp.MustCompile(`(https?://)[^/@]*@|([?&])(?i:sshkey|[^=&]*(?:token|secret|sig|password|key_id)[^=&]*)=[^&]*`)

// Redacted is String without credentials, for the screen.
func (s Source) Redacted() string {
	return secretParts.ReplaceAllString(s.String(), "${1}${2}(hidden)")
}

// Parse reads a source address.
func Parse(raw string) (Source, error) {
	if slashed := strings.ReplaceAll(raw, `\`, "/"); strings.HasPrefix(slashed, "./") || strings.HasPrefix(slashed, "../") {
		clean := path.Clean(slashed)
		if clean == "." || clean == ".." {
			clean += "/"
		} else if !strings.HasPrefix(clean, "../") {
			clean = "./" + clean
		}
		return Source{Kind: Local, Package: clean}, nil
	}
	if m, err := tfaddr.ParseModuleSource(raw); err == nil {
		host := m.Package.Host.String()
		if name, _, _ := strings.Cut(raw, "//"); strings.Count(name, "/") == 2 {
			host = defaultHost
		}
		return withSubdir(Source{Kind: Registry, Package: host + "/" + m.Package.ForRegistryProtocol()}, m.Subdir)
	}
	return parseRemote(raw)
}

var (
	forcedSyntax = regexp.MustCompile(`^[A-Za-z0-9]+::`)
	scpSyntax    = regexp.MustCompile(`^([^@/:]+)@([^:/]+):/?(.+)$`)
)

func parseRemote(raw string) (Source, error) {
	s := Source{forced: forcedSyntax.FindString(raw)}
	address, query, hasQuery := strings.Cut(raw[len(s.forced):], "?")
	start := 0
	if i := strings.Index(address, "://"); i >= 0 {
		start = i + len("://")
	}
	rest, subdir, _ := strings.Cut(address[start:], "//")
	s.Package = address[:start] + rest
	if start == 0 {
		implied, inner, err := s.expand()
		if err != nil {
			return Source{}, err
		}
		if s.forced == "" {
			s.forced = implied
		}
		subdir = path.Join(inner, subdir)
	}
	if hasQuery {
		s.Package += "?" + query
	}
	u, err := url.Parse(s.Package)
	if err != nil {
		return Source{}, fmt.Errorf("the address is not a valid URL: %w", errors.Unwrap(err))
	}
	if s.Kind = Kind(strings.TrimSuffix(s.forced, "::")); s.Kind == "" {
		s.Kind = Kind(u.Scheme)
	}
	switch s.Kind {
	case "https":
		s.Kind = HTTP
	case Local, Registry:
		return Source{}, fmt.Errorf("there is no kind of source called %q", s.Kind)
	}
	return withSubdir(s, subdir)
}

// expand turns a shorthand into a URL, and returns the prefix and folder that it implies.
func (s *Source) expand() (forced, subdir string, err error) {
	parts := strings.Split(s.Package, "/")
	host := parts[0]
	scp := scpSyntax.FindStringSubmatch(s.Package)
	switch {
	case host == "github.com" || host == "bitbucket.org":
		if len(parts) < 3 {
			return "", "", fmt.Errorf("an address at %s must have the form %[1]s/OWNER/REPOSITORY", host)
		}
		s.Package = "https://" + strings.TrimSuffix(path.Join(parts[:3]...), ".git") + ".git"
		return "git::", path.Join(parts[3:]...), nil
	case scp != nil && (scp[1] == "git" || s.forced == "git::"):
		s.Package = fmt.Sprintf("ssh://%s@%s/%s", scp[1], scp[2], scp[3])
		return "git::", "", nil
	case strings.HasSuffix(host, ".amazonaws.com"):
		if i := strings.Index(host, ".s3"); i > 0 {
			s.Package = path.Join(host[i+1:], host[:i], path.Join(parts[1:]...))
		}
		s.Package = "https://" + s.Package
		return "s3::", "", nil
	case strings.HasSuffix(host, ".googleapis.com"):
		s.Package = "https://" + s.Package
		return "gcs::", "", nil
	case filepath.IsAbs(s.Package):
		s.Package = (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.Package), "/")}).String()
		return "", "", nil
	}
	return "", "", fmt.Errorf("%q is neither a registry address nor a URL; a folder's relative path must start with \"./\" or \"../\"", s.Package)
}

func withSubdir(s Source, subdir string) (Source, error) {
	if s.Subdir = path.Clean(strings.TrimLeft(subdir, "/")); s.Subdir == "." {
		s.Subdir = ""
	} else if !filepath.IsLocal(s.Subdir) {
		return Source{}, fmt.Errorf("the folder %q leads out of the module's package", subdir)
	}
	return s, nil
}

// Whole returns the address of the whole package.
func (s Source) Whole() Source {
	s.Subdir = ""
	return s
}
