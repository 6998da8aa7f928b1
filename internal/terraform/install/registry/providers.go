package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Package says where one platform's zip of a provider is, and what it must hash to.
type Package struct {
	Download
	// Hashes, unless empty, must hold a hash of the package.
	Hashes []string
	// Vouched are the hashes, for all platforms, that belong in the lock file.
	Vouched []string
	// Trust says in a few words how the package is authenticated.
	Trust string
}

// Providers is a registry, or a network mirror, of providers. A source is a full
// address; a platform is written like linux_amd64.
type Providers interface {
	// Versions gives ErrNotFound for a provider that is not known.
	Versions(ctx context.Context, source string) (versions, warnings []string, err error)
	// Package gives ErrNotFound for a version or platform that is not offered.
	Package(ctx context.Context, source, version, platform string) (Package, error)
}

// Origin gives each provider's own registry.
func (c *Client) Origin() Providers { return origin{c} }

type origin struct{ *Client }

func (o origin) get(ctx context.Context, source, path string, into any) (*url.URL, error) {
	host, name, _ := strings.Cut(source, "/")
	base, err := o.Service(ctx, host, "providers.v1")
	if err != nil {
		return nil, err
	}
	return o.getJSON(ctx, base.JoinPath(name, path), host, into)
}

type versionList []struct {
	Version string `json:"version"`
}

func (l versionList) texts() (texts []string) {
	for _, v := range l {
		texts = append(texts, v.Version)
	}
	return texts
}

func (o origin) Versions(ctx context.Context, source string) (versions, warnings []string, err error) {
	var answer struct {
		Versions versionList `json:"versions"`
		Warnings []string    `json:"warnings"`
	}
	_, err = o.get(ctx, source, "versions", &answer)
	return answer.Versions.texts(), answer.Warnings, err
}

type release struct {
	Protocols    []string `json:"protocols"`
	OS           string   `json:"os"`
	Arch         string   `json:"arch"`
	Filename     string   `json:"filename"`
	DownloadURL  string   `json:"download_url"`
	SumsURL      string   `json:"shasums_url"`
	SignatureURL string   `json:"shasums_signature_url"`
	Sum          string   `json:"shasum"`
	Keys         struct {
		GPG []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
	Packages map[string]struct {
		Hashes []string `json:"hashes"`
	} `json:"packages"`
}

func (o origin) Package(ctx context.Context, source, version, platform string) (Package, error) {
	var r release
	base, err := o.get(ctx, source, version+"/download/"+strings.Replace(platform, "_", "/", 1), &r)
	if err != nil {
		return Package{}, err
	}
	if got := r.OS + "_" + r.Arch; got != platform {
		return Package{}, fmt.Errorf("the registry offers a package for %q in place of %s", got, platform)
	}
	spoken := func(p string) bool { major, _, _ := strings.Cut(p, "."); return major == "5" || major == "6" }
	if len(r.Protocols) > 0 && !slices.ContainsFunc(r.Protocols, spoken) {
		return Package{}, fmt.Errorf("it speaks plugin protocol %s; Flotilla speaks 5 and 6", strings.Join(r.Protocols, ", "))
	}
	p := Package{Hashes: []string{"zh:" + strings.ToLower(r.Sum)}}
	if p.URL, err = resolve(base, r.DownloadURL); err != nil {
		return Package{}, err
	}
	if p.Vouched, p.Trust, err = o.authenticate(ctx, source, base, r); errors.Is(err, ErrNotFound) {
		// A missing signature is a fault, not a reason to look elsewhere.
		err = errors.New(err.Error())
	}
	// The registry may know the other hashes of each platform's zip. Its word for those
	// is taken where the zip itself is in the signed list.
	signed := slices.Clone(p.Vouched)
	for _, known := range r.Packages {
		if slices.ContainsFunc(known.Hashes, func(hash string) bool { return slices.Contains(signed, hash) }) {
			p.Vouched = append(p.Vouched, slices.DeleteFunc(known.Hashes, func(hash string) bool { return !strings.HasPrefix(hash, "h1:") })...)
		}
	}
	return p, err
}

// Mirror gives the network mirror at a URL. A trusted one vouches for every platform's hashes.
func (c *Client) Mirror(location string, trusted bool) Providers { return mirror{c, location, trusted} }

type mirror struct {
	*Client
	location string
	trusted  bool
}

func (m mirror) get(ctx context.Context, source, file string, into any) (*url.URL, error) {
	base, err := url.Parse(m.location)
	if err != nil {
		return nil, errors.New("the network mirror's url is not a valid URL")
	}
	return m.getJSON(ctx, base.JoinPath(source, file), base.Host, into)
}

func (m mirror) Versions(ctx context.Context, source string) (versions, warnings []string, err error) {
	var answer struct {
		Versions map[string]struct{} `json:"versions"`
	}
	_, err = m.get(ctx, source, "index.json", &answer)
	return slices.Collect(maps.Keys(answer.Versions)), nil, err
}

func (m mirror) Package(ctx context.Context, source, version, platform string) (Package, error) {
	var answer struct {
		Archives map[string]struct {
			URL    string   `json:"url"`
			Hashes []string `json:"hashes"`
		} `json:"archives"`
	}
	base, err := m.get(ctx, source, version+".json", &answer)
	if err != nil {
		return Package{}, err
	}
	archive, ok := answer.Archives[platform]
	if !ok {
		return Package{}, ErrNotFound
	}
	p := Package{Hashes: archive.Hashes}
	if len(p.Hashes) > 0 {
		p.Trust = "verified checksum"
	}
	if m.trusted {
		for _, other := range answer.Archives {
			p.Vouched = append(p.Vouched, other.Hashes...)
		}
	}
	p.URL, err = resolve(base, archive.URL)
	return p, err
}
