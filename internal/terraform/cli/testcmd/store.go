package testcmd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// usedName marks a store that a command has locked, and has not emptied yet. One without
// it may belong to a command that is just starting.
const usedName = "in-use"

// withStore calls work with a client on a new store, so that several commands can test one
// folder at once. It first empties the stores of commands that were killed.
func (r *runner) withStore(ctx context.Context, work func()) error {
	home, err := r.env.FindStore(filepath.Join(r.env.Dir, ".tests"))
	if err != nil {
		return err
	}
	if err := home.Make(); err != nil {
		return err
	}
	others, err := os.ReadDir(home.Dir)
	if err != nil {
		return err
	}
	for _, other := range others {
		dir := filepath.Join(home.Dir, other.Name())
		if _, err := os.Stat(filepath.Join(dir, usedName)); err != nil {
			continue
		}
		if err := r.inStore(ctx, dir, func() {}); err != nil && !errors.Is(err, engine.ErrBusy) {
			return err
		}
	}
	return r.inStore(ctx, filepath.Join(home.Dir, rand.Text()), work)
}

// inStore calls work, saves whatever the store holds afterwards, and deletes it.
func (r *runner) inStore(ctx context.Context, dir string, work func()) error {
	r.env.UseStore(statedir.Store{Dir: dir})
	marker := filepath.Join(dir, usedName)
	err := r.env.WithClient(ctx, func(client engine.Client) error {
		r.client = client
		r.retired = map[string]bool{}
		if err := atomicfile.Write(marker, nil, 0o600); err != nil {
			return err
		}
		work()
		if err := r.rescue(context.WithoutCancel(ctx)); err != nil {
			return command.Errorf("Failed to save the state of a test", "%v\n\nIt is still in %s. The next \"flotilla test\" in this folder tries again.", err, dir)
		}
		return os.Remove(marker)
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (r *runner) rescue(ctx context.Context) error {
	stacks, err := r.client.Stacks(ctx)
	if err != nil {
		return err
	}
	for _, stack := range stacks {
		if r.retired[stack] {
			continue
		}
		left, file, err := r.retire(ctx, stack)
		if err != nil {
			return err
		}
		if left != nil {
			_, name, _ := strings.Cut(stack, " ")
			r.env.UI.Diagnostics(diag.Warningf("An earlier test did not clean up", "The command that ran %s ended before it could destroy what it had made.", name))
			r.view.leftOver(origin{path.Dir(name), path.Base(name)}, left, file)
		}
	}
	return nil
}

// retire is the last use of a stack. If that has real objects, it saves their state, and gives that and its file.
func (r *runner) retire(ctx context.Context, stack string) (left *tfstate.State, file string, err error) {
	state, err := r.read(ctx, stack)
	if err != nil {
		return nil, "", err
	}
	// Whoever destroys from the file must not be handed a made-up id.
	state.Objects = slices.DeleteFunc(state.Objects, madeUp)
	if len(state.Pending) > 0 || slices.ContainsFunc(state.Objects, isManaged) {
		left = state
		if file, err = r.save(state); err != nil {
			return nil, "", err
		}
	}
	r.retired[stack] = true
	return left, file, nil
}

// save never overwrites a file, which may be all that is known of an earlier test's objects.
func (r *runner) save(state *tfstate.State) (string, error) {
	if state.Meta.Lineage == "" {
		state.Meta = tfstate.NewMeta()
	}
	text, err := r.Cipher.Marshal(state)
	if err != nil {
		return "", err
	}
	for name, n := "errored_test.tfstate", 2; ; n++ {
		file, err := os.OpenFile(r.env.Path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			return name, errors.Join(file.Close(), atomicfile.Write(file.Name(), text, 0o600))
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		name = fmt.Sprintf("errored_test.%d.tfstate", n)
	}
}
