package cliconfig

import (
	"fmt"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"
)

// The two public registries. An address without a host means OpenTofu's.
const (
	OpenTofuRegistry  = "registry.opentofu.org"
	TerraformRegistry = "registry.terraform.io"
)

// Kind is the name of an installation method's block.
type Kind string

// The installation methods. An OCIMirror is refused when a provider needs it.
const (
	Direct           Kind = "direct"
	FilesystemMirror Kind = "filesystem_mirror"
	NetworkMirror    Kind = "network_mirror"
	OCIMirror        Kind = "oci_mirror"
)

// Method is one place that providers come from.
type Method struct {
	Kind Kind
	// Location is a mirror's folder, or its URL with a final slash.
	Location string
	// Retries, if set, takes the place of Config.DownloadRetries.
	Retries *int
	// Trusted takes a network mirror's word for the hashes of every platform.
	Trusted bool

	include, exclude []pattern
}

// Covers reports whether the method applies to a full source address.
func (m Method) Covers(source string) bool {
	matches := func(p pattern) bool { return p.matches(source) }
	return (len(m.include) == 0 || slices.ContainsFunc(m.include, matches)) && !slices.ContainsFunc(m.exclude, matches)
}

// pattern is a host, a namespace and a type, of which the last ones may be "*".
type pattern [3]string

func (p pattern) matches(source string) bool {
	for i, part := range strings.SplitN(source, "/", len(p)) {
		if p[i] != "*" && p[i] != part {
			return false
		}
	}
	return true
}

func parsePatterns(texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = parsePattern(text); err != nil {
			return nil, fmt.Errorf("the pattern %q is invalid: %w", text, err)
		}
	}
	return patterns, nil
}

func parsePattern(text string) (p pattern, err error) {
	parts := strings.Split(text, "/")
	if len(parts) == 2 {
		parts = slices.Insert(parts, 0, OpenTofuRegistry)
	}
	if len(parts) != len(p) {
		return p, fmt.Errorf("it has %d parts, not [host/]namespace/type", len(parts))
	}
	for i, part := range parts {
		switch {
		case part == "*":
		case i > 0 && p[i-1] == "*":
			return p, fmt.Errorf("%q follows a wildcard", part)
		case i == 0:
			var host svchost.Hostname
			host, err = svchost.ForComparison(part)
			part = host.String()
		default:
			part, err = tfaddr.ParseProviderPart(part)
		}
		if err != nil {
			return p, err
		}
		p[i] = part
	}
	return p, nil
}
