package modules

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clone checks a repository out with the git program, so that the user's own
// keys, helpers and rewrites apply.
func (f fetcher) clone(ctx context.Context, u *url.URL, work, dir string) error {
	ref, depth, key := take(u, "ref"), take(u, "depth"), take(u, "sshkey")
	switch n, err := strconv.Atoi(cmp.Or(depth, "0")); {
	case !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, u.Scheme):
		return fmt.Errorf("git cannot be used with the scheme %q", u.Scheme)
	case strings.HasPrefix(ref, "-"):
		return fmt.Errorf("%q is not a branch, tag or commit", ref)
	case err != nil || n < 0:
		return fmt.Errorf("the depth %q is not a number of commits", depth)
	case n == 0:
		depth = ""
	}
	g, err := f.gitIn(dir, work, key)
	if err != nil {
		return err
	}
	g.remote = u
	for _, args := range cloneSteps(u.String(), ref, depth) {
		if err := g.run(ctx, args...); err != nil {
			return err
		}
	}
	// The history would only weigh on the workspace that a fleet is sent.
	return os.RemoveAll(filepath.Join(dir, ".git"))
}

func cloneSteps(remote, ref, depth string) [][]string {
	var steps [][]string
	switch {
	case depth != "":
		steps = [][]string{
			{"init", "--quiet"},
			{"remote", "add", "--", "origin", remote},
			{"fetch", "--quiet", "--depth", depth, "origin", cmp.Or(ref, "HEAD")},
			{"checkout", "--quiet", "FETCH_HEAD", "--"},
		}
	case ref != "":
		steps = [][]string{{"clone", "--quiet", "--no-checkout", "--", remote, "."}, {"checkout", "--quiet", "--force", ref, "--"}}
	default:
		steps = [][]string{{"clone", "--quiet", "--", remote, "."}}
	}
	return append(steps, []string{"submodule", "update", "--quiet", "--init", "--recursive"})
}

type git struct {
	dir    string
	env    []string
	remote *url.URL
}

func (f fetcher) gitIn(dir, work, key string) (git, error) {
	// Inside a git hook these would point git at the user's own repository.
	own := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}
	g := git{dir: dir, env: slices.DeleteFunc(slices.Clone(f.env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(own, name)
	})}
	if key != "" {
		pem, err := base64.StdEncoding.DecodeString(key)
		if err != nil {
			return g, errors.New("the sshkey argument is not in base64")
		}
		name := filepath.Join(work, "sshkey")
		if err := os.WriteFile(name, pem, 0o600); err != nil {
			return g, err
		}
		g.env = append(g.env, "MODULE_SSH_KEY="+name, "GIT_SSH_COMMAND="+cmp.Or(f.env.Get("GIT_SSH_COMMAND"), "ssh")+` -i "$MODULE_SSH_KEY"`)
	}
	return g, os.Mkdir(dir, 0o755)
}

func (g git) run(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = g.dir, g.env, 5*time.Second
	out, err := cmd.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	text := strings.TrimSpace(string(out))
	if login := g.remote.User.String(); login != "" && g.remote.Scheme != "ssh" {
		text = strings.ReplaceAll(text, login+"@", "")
	}
	return fmt.Errorf("git %s: %w\n%s", args[0], err, text)
}
