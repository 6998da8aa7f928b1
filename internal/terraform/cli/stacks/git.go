package stacks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
)

// linkMode is the mode of a symbolic link in Git.
const linkMode = "120000"

// Changes is how a checkout differs from a commit.
type Changes struct {
	// top is the checkout's real path.
	top string
	// paths holds the absolute paths of what differs, also as links lead there.
	paths []string
	// relinked says that a link differs, after which any path may lead elsewhere.
	relinked bool
}

// ChangesSince compares the files in the checkout that holds a folder, committed or not, with a commit.
func ChangesSince(ctx context.Context, dir string, env []string, ref string) (*Changes, error) {
	var failure error
	git := func(args ...string) string {
		if failure != nil {
			return ""
		}
		cmd := exec.CommandContext(ctx, "git", args...)
		var stderr bytes.Buffer
		cmd.Dir = dir
		cmd.Env = env
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			failure = diag.Errorf("Failed to compare with "+strconv.Quote(ref), "-changed needs Git, and a checkout that has that commit; a shallow clone may lack it. git %s: %s",
				args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error())).Err()
		}
		return strings.TrimSuffix(string(out), "\n")
	}
	dir = filepath.FromSlash(git("rev-parse", "--show-toplevel"))
	commit := git("rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	differing := strings.Split(git("diff", "--raw", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none", commit, "--"), "\x00")
	untracked := strings.Split(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00")
	if failure != nil {
		return nil, failure
	}

	c := &Changes{top: statedir.Resolve(dir)}
	for entry := range slices.Chunk(differing[:len(differing)-1], 2) {
		modes := strings.Fields(strings.TrimPrefix(entry[0], ":"))[:2]
		c.relinked = c.relinked || slices.Contains(modes, linkMode)
		c.paths = append(c.paths, filepath.Join(c.top, entry[1]))
	}
	for _, name := range slices.DeleteFunc(untracked, leftByRuns) {
		name = filepath.Join(c.top, name)
		info, err := os.Lstat(name)
		c.relinked = c.relinked || err == nil && info.Mode()&fs.ModeSymlink != 0
		c.paths = append(c.paths, name)
	}
	return c, c.followLinks()
}

// leftByRuns holds for what init and apply write, in a checkout that does not ignore it.
func leftByRuns(name string) bool {
	return name == "" || strings.Contains(name, ".tfstate") || strings.Contains("/"+name, "/.terraform/") || strings.HasSuffix(name, ".terraform.lock.hcl")
}

// followLinks adds the paths by which the checkout's links lead to what differs.
func (c *Changes) followLinks() error {
	targets := map[string]string{}
	err := filepath.WalkDir(c.top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrPermission):
			// Nor can a configuration read it.
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return filepath.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(name) // one that has just gone leads to its folder
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(name), target)
			}
			targets[name] = statedir.Resolve(target)
		}
		return nil
	})
	// Each link counts once, as a whole, so links that form a loop come to an end.
	for more := true; more; {
		more = false
		for link, target := range targets {
			if c.touches(target) {
				c.paths = append(c.paths, link)
				delete(targets, link)
				more = true
			}
		}
	}
	return err
}

// touches reports whether a file, or anything in a folder, differs.
func (c *Changes) touches(name string) bool {
	// What differs may also be a submodule or a link that holds the name.
	return slices.ContainsFunc(c.paths, func(changed string) bool { return within(changed, name) || within(name, changed) })
}

// within reports whether a clean path is a folder's or lies below it.
func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(folder[len(folder)-1]))
}
