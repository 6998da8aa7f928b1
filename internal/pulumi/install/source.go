package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Pulumi's own plugins are releases on GitHub, and are kept on its server as well.
const (
	publicAPI      = "api.github.com"
	publicReleases = "github://" + publicAPI + "/pulumi"
	publicServer   = "https://get.pulumi.com/releases/plugins"
)

// Origin returns the address that a plugin is asked for first.
func (in Installer) Origin(p Plugin) (string, error) {
	address := cmp.Or(p.Server, publicReleases)
	// Overrides see a release on GitHub with its repository, and one of git by its web address.
	seen := address
	if rest, ok := strings.CutPrefix(address, "github://"); ok && strings.Count(strings.Trim(rest, "/"), "/") == 1 {
		seen = strings.TrimSuffix(address, "/") + "/" + repositoryOf(p)
		address = seen
	} else if repo, err := parseRepository(address); err == nil {
		seen = repo.url
	}
	other, err := in.override(seen)
	if other == seen {
		return address, err
	}
	return other, err
}

func repositoryOf(p Plugin) string {
	if p.Kind == "tool" || p.Kind == "converter" && p.Name != "yaml" && p.Name != "hcl" {
		return "pulumi-" + p.Kind + "-" + p.Name
	}
	return "pulumi-" + p.Name
}

// override returns what the first rule that matches an address makes of it.
func (in Installer) override(address string) (string, error) {
	for rule := range strings.FieldsFuncSeq(in.Overrides, func(r rune) bool { return r == ',' }) {
		pattern, target, _ := strings.Cut(rule, "=")
		matcher, err := regexp.Compile(pattern)
		if err != nil || pattern == "" || target == "" {
			return "", errors.New("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES must have the form REGEXP=URL,REGEXP=URL")
		}
		match := matcher.FindStringSubmatch(address)
		if match == nil {
			continue
		}
		for i, name := range slices.Backward(matcher.SubexpNames()) {
			target = strings.NewReplacer(fmt.Sprint("$", i), match[i], "${"+name+"}", match[i]).Replace(target)
		}
		return target, nil
	}
	return address, nil
}

func (in Installer) sourceOf(p Plugin) (source, error) {
	address, err := in.Origin(p)
	if err != nil {
		return nil, err
	}
	first, err := in.open(address)
	if err != nil || p.Server != "" || !strings.HasPrefix(address, publicReleases+"/") {
		return first, err
	}
	if address, err = in.override(publicServer); err != nil {
		return nil, err
	}
	second, err := in.open(address)
	return either{first, second}, err
}

func (in Installer) open(address string) (source, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the plugin's server is not a URL")
	}
	path := strings.Trim(u.Path, "/")
	switch u.Scheme {
	case "http", "https":
		return server(address), nil
	case "github":
		if strings.Count(path, "/") == 1 {
			return github{u.Host, path, bearer(in.Getenv("GITHUB_TOKEN"))}, nil
		}
	case "gitlab":
		if path != "" && !strings.Contains(path, "/") {
			return gitlab{"https://" + u.Host + "/api/v4/projects/" + path + "/releases", bearer(in.Getenv("GITLAB_TOKEN"))}, nil
		}
	case "git":
		repo, err := parseRepository(address)
		return gitSource{repo, in}, err
	}
	return nil, fmt.Errorf("a plugin cannot come from %s; the forms are https://HOST/PATH, "+
		"github://HOST/OWNER[/REPOSITORY], gitlab://HOST/PROJECT and git://HOST/OWNER/REPOSITORY[/FOLDER]", Redact(address))
}

func bearer(token string) string {
	if token == "" {
		return ""
	}
	return "Bearer " + token
}

// either is a source with a second that stands in where the first does not give the file.
type either struct {
	source
	second source
}

func (e either) fetch(ctx context.Context, p Plugin, dir string) error {
	err := e.source.fetch(ctx, p, dir)
	if _, unanswered := errors.AsType[*requestError](err); !unanswered {
		return err
	}
	if again := e.second.fetch(ctx, p, dir); again != nil {
		return errors.Join(err, again)
	}
	return nil
}

// server is a folder on a web server.
type server string

func (server) latest(context.Context, Plugin) (string, error) {
	return "", errors.New("a plain server does not list its versions; name one")
}

func (s server) fetch(ctx context.Context, p Plugin, dir string) error {
	fill := strings.NewReplacer("${NAME}", p.Name, "${VERSION}", url.QueryEscape(p.Version), "${OS}", runtime.GOOS, "${ARCH}", runtime.GOARCH)
	address := strings.TrimSuffix(fill.Replace(string(s)), "/") + "/" + url.QueryEscape(p.archiveName())
	return request{url: address}.unpack(ctx, p, dir)
}

// release is what GitHub and GitLab tell of one.
type release struct {
	Tag    string `json:"tag_name"`
	Assets json.RawMessage
}

type github struct{ host, repository, authorization string }

func (g github) release(ctx context.Context, which string) (r release, err error) {
	err = request{"https://" + g.host + "/repos/" + g.repository + "/releases/" + which, g.authorization}.decode(ctx, &r)
	return r, err
}

func (g github) latest(ctx context.Context, _ Plugin) (string, error) {
	r, err := g.release(ctx, "latest")
	return r.Tag, err
}

func (g github) fetch(ctx context.Context, p Plugin, dir string) error {
	// A public file needs no call of the API, whose rate is limited.
	if g.host == publicAPI {
		err := server("https://github.com/"+g.repository+"/releases/download/v"+p.Version).fetch(ctx, p, dir)
		if _, unanswered := errors.AsType[*requestError](err); !unanswered {
			return err
		}
	}
	r, err := g.release(ctx, "tags/v"+p.Version)
	if err != nil {
		return err
	}
	var assets []struct{ Name, URL string }
	_ = json.Unmarshal(r.Assets, &assets) // A release with no such list has no file for us.
	for _, asset := range assets {
		if asset.Name == p.archiveName() && strings.HasPrefix(asset.URL, "https://"+g.host+"/") {
			return request{asset.URL, g.authorization}.unpack(ctx, p, dir)
		}
	}
	return &requestError{fmt.Errorf("the release v%s of %s has no file %s", p.Version, g.repository, p.archiveName()), http.StatusNotFound}
}

type gitlab struct{ releases, authorization string }

func (g gitlab) latest(ctx context.Context, _ Plugin) (string, error) {
	var r release
	err := request{g.releases + "/permalink/latest", g.authorization}.decode(ctx, &r)
	return r.Tag, err
}

func (g gitlab) fetch(ctx context.Context, p Plugin, dir string) error {
	return request{g.releases + "/v" + p.Version + "/downloads/" + p.archiveName(), g.authorization}.unpack(ctx, p, dir)
}
