// Package stacks reads an estate from its source: which folders are stacks, which states
// each of them reads, and which of them a commit can affect. It dials nothing.
package stacks

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
)

// Found is what lies in and below a folder. Its folders are paths from there, with slashes, in order.
type Found struct {
	Stacks []string
	// Doubtful are taken for modules, though they are not plainly so.
	Doubtful []string
	// Unset would be stacks if all their variables had values.
	Unset []string
}

// candidate is a folder with configuration files.
type candidate struct {
	folder, dir string
	// root is nil if they have errors.
	root   *config.Config
	inputs config.Inputs
	// calls holds the real paths of its local modules.
	calls []string
	// follows holds those of the folders whose state files it reads, or that its policy names in "after".
	follows []string
	// readsState says that it has a terraform_remote_state.
	readsState bool
}

// Find tells the root configurations from the modules. inputs gives a folder's variables.
func Find(top string, inputs func(dir string) config.Inputs) (found Found, err error) {
	candidates, err := walk(statedir.Resolve(top))
	if err != nil {
		return found, err
	}
	Each(candidates, func(c *candidate) { c.read(inputs(c.dir)) })
	called, followed := map[string]bool{}, map[string]bool{}
	for _, c := range candidates {
		for _, dir := range c.calls {
			called[dir] = true
		}
		for _, dir := range c.follows {
			followed[dir] = true
		}
	}
	for _, c := range candidates {
		switch {
		case c.isStack(called, followed):
			found.Stacks = append(found.Stacks, c.folder)
		case !called[c.dir] && !c.liesInModule(called):
			found.Unset = append(found.Unset, c.folder)
		case !called[c.dir] || c.hasBackend():
			found.Doubtful = append(found.Doubtful, c.folder)
		}
	}
	return found, nil
}

func walk(top string) (candidates []*candidate, err error) {
	seen := map[string]bool{}
	err = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == top:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return filepath.SkipDir
		case entry.IsDir() || !isConfiguration(entry.Name()) || seen[filepath.Dir(name)]:
			return nil
		}
		dir := filepath.Dir(name)
		seen[dir] = true
		folder, err := filepath.Rel(top, dir)
		candidates = append(candidates, &candidate{folder: filepath.ToSlash(folder), dir: dir})
		return err
	})
	slices.SortFunc(candidates, func(a, b *candidate) int { return strings.Compare(a.folder, b.folder) })
	return candidates, err
}

func isConfiguration(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

// read leaves what is wrong with a folder to be reported when it is opened.
func (c *candidate) read(inputs config.Inputs) {
	c.inputs = inputs
	c.root, _, _ = config.CollectRoot(c.dir, config.Options{Inputs: inputs})
	if c.root == nil {
		return
	}
	c.readOrder()
	for _, call := range c.root.Module.Calls {
		value, known := evaluate(c.root, call.Source, nil)
		if !known || value.IsNull() || value.Type() != cty.String {
			continue
		}
		source := filepath.FromSlash(strings.ReplaceAll(value.AsString(), `\`, "/"))
		if strings.HasPrefix(source, ".") {
			source = filepath.Join(c.dir, source)
		}
		if filepath.IsAbs(source) {
			c.calls = append(c.calls, statedir.Resolve(source))
		}
	}
}

func (c *candidate) readOrder() {
	reads := ReadsOf(c.root)
	c.readsState = reads.Unsure || len(reads.States) > 0
	for _, state := range reads.States {
		if place, _, _ := remotestate.Place(c.dir, state); filepath.IsAbs(place) {
			c.follows = append(c.follows, statedir.Resolve(filepath.Dir(place)))
		}
	}
	source, _ := os.ReadFile(filepath.Join(c.dir, policy.FileName))
	if rules, problems := policy.Parse(source); !problems.HasErrors() {
		for _, after := range rules.After {
			c.follows = append(c.follows, statedir.Resolve(userfiles.Disk{Dir: c.dir}.Path(after.Path)))
		}
	}
}

// isStack goes by the surest sign that the folder has. Where it errs, it had better be by
// leaving a stack out than by applying a module.
func (c *candidate) isStack(called, followed map[string]bool) bool {
	switch {
	case c.has(policy.FileName) || c.has("terraform.tfstate") || c.has("terraform.tfstate.d"):
		return true
	case called[c.dir]:
		return false
	case c.hasBackend():
		return true
	case c.liesInModule(called):
		return false
	case followed[c.dir] || c.readsState || c.has("terraform.tfvars"):
		return true
	}
	return c.root == nil || len(c.root.Module.Providers) > 0 || len(c.inputs.Missing(c.root.Module)) == 0
}

func (c *candidate) has(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

func (c *candidate) hasBackend() bool { return c.root != nil && c.root.Module.Backend != nil }

// liesInModule holds for a module that nothing calls yet, and for a module's examples and tests.
func (c *candidate) liesInModule(called map[string]bool) bool {
	dir := c.dir
	for _, name := range slices.Backward(strings.Split(c.folder, "/")) {
		if name == "modules" || name == "_modules" || called[dir] {
			return true
		}
		dir = filepath.Dir(dir)
	}
	return false
}

// atOnce is how many stacks are read, dialled or locked at the same time.
const atOnce = 32

// Each calls work on all items, several at a time.
func Each[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = group.Wait() // work gives no error
}
