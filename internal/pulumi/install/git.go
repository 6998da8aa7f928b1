package install

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver"
)

// repository is what a git:// address names. For Pulumi that scheme means git over HTTPS.
type repository struct {
	url string
	// folder holds the plugin, and is "" for the top.
	folder string
}

func parseRepository(address string) (repository, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "git" {
		return repository{}, errors.New("the plugin's repository is not a URL")
	}
	steps := strings.Split(strings.Trim(u.Path, "/"), "/")
	if u.Host == "" || len(steps) < 2 || slices.ContainsFunc(steps, func(step string) bool { return !filepath.IsLocal(step) || strings.Contains(step, `\`) }) {
		return repository{}, fmt.Errorf("%s does not name a repository, as HOST/OWNER/REPOSITORY[/FOLDER] does", Redact(address))
	}
	last := slices.IndexFunc(steps, func(step string) bool { return strings.HasSuffix(step, ".git") })
	switch {
	case u.Host == "dev.azure.com":
		last = len(steps) - 1
	case last < 0:
		last = 1
		steps[last] += ".git"
	}
	remote := url.URL{Scheme: "https", User: u.User, Host: u.Host, Path: "/" + path.Join(steps[:last+1]...)}
	return repository{remote.String(), path.Join(steps[last+1:]...)}, nil
}

// name is that of the plugin in the cache.
func (r repository) name() string {
	return strings.ReplaceAll(path.Join(strings.TrimPrefix(Redact(r.url), "https://"), r.folder), "/", "_")
}

// gitSource uses the git program, so that the user's own helpers and rewrites apply.
type gitSource struct {
	repository
	installer Installer
}

func (g gitSource) git(ctx context.Context, dir string, args ...string) (string, error) {
	var options []string
	for host, variable := range map[string]string{"github.com": "GITHUB_TOKEN", "gitlab.com": "GITLAB_TOKEN", "dev.azure.com": "AZURE_DEV_OPS_TOKEN"} {
		// git asks only if the server wants a login, and the token stands in no command line.
		if g.installer.Getenv(variable) != "" {
			options = append(options, "-c", "credential.https://"+host+`.helper=!f() { echo username=oauth2; echo "password=$`+variable+`"; }; f`)
		}
	}
	out, err := g.installer.Git(ctx, dir, append(options, args...)...)
	if err != nil {
		return "", errors.New(strings.ReplaceAll(err.Error(), g.url, Redact(g.url)))
	}
	return out, nil
}

// refs returns the commits of the repository's tags, and of HEAD, by name.
func (g gitSource) refs(ctx context.Context) (map[string]string, error) {
	out, err := g.git(ctx, os.TempDir(), "ls-remote", "--", g.url, "HEAD", "refs/tags/*")
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		hash, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs[strings.TrimPrefix(name, "refs/tags/")] = hash
	}
	return refs, err
}

// latest prefers a release to a prerelease, and either to the newest commit.
func (g gitSource) latest(ctx context.Context, _ Plugin) (string, error) {
	refs, err := g.refs(ctx)
	if err != nil {
		return "", err
	}
	var releases, prereleases []semver.Version
	for name := range refs {
		if v, err := semver.ParseTolerant(name); err == nil && len(v.Pre) == 0 {
			releases = append(releases, v)
		} else if err == nil {
			prereleases = append(prereleases, v)
		}
	}
	for _, versions := range [][]semver.Version{releases, prereleases} {
		if len(versions) > 0 {
			return slices.MaxFunc(versions, semver.Version.Compare).String(), nil
		}
	}
	if refs["HEAD"] == "" {
		return "", errors.New("the repository is empty")
	}
	return commitPrefix + refs["HEAD"], nil
}

func (g gitSource) fetch(ctx context.Context, p Plugin, dir string) error {
	if p.Checksum != "" {
		return errNoArchive
	}
	steps, err := g.steps(ctx, p.Version)
	if err != nil {
		return err
	}
	for _, args := range steps {
		if _, err := g.git(ctx, dir, args...); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(dir, ".git"))
}

// steps returns the commands that check a version out.
func (g gitSource) steps(ctx context.Context, version string) ([][]string, error) {
	// A commit's hash may be shortened, so all of the history is needed to find it.
	if hash, ok := strings.CutPrefix(version, commitPrefix); ok && commit.MatchString(hash) {
		return [][]string{{"clone", "--quiet", "--no-checkout", "--", g.url, "."}, {"checkout", "--quiet", hash, "--"}}, nil
	}
	if version == "0.0.0" {
		return [][]string{{"clone", "--quiet", "--depth=1", "--", g.url, "."}}, nil
	}
	refs, err := g.refs(ctx)
	if err != nil {
		return nil, err
	}
	for _, tag := range []string{"v" + version, version} {
		if refs[tag] != "" {
			return [][]string{
				{"init", "--quiet"},
				{"fetch", "--quiet", "--depth=1", "--", g.url, "refs/tags/" + tag},
				{"checkout", "--quiet", "FETCH_HEAD", "--"},
			}, nil
		}
	}
	return nil, fmt.Errorf("%s has no tag v%s", Redact(g.url), version)
}
