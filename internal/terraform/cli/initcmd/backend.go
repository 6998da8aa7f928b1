package initcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/declared"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Switch is an init in a folder whose state is in a remote backend, or has been.
type Switch struct {
	From, To *declared.Backend
	// Migrate says that the states are to be copied, and Force that nobody is asked first.
	Migrate, Force  bool
	NoInput, NoLock bool
	LockTimeout     time.Duration
	// Keys are the configuration's, for both backends.
	Keys *encryption.Keys
}

// Switcher carries a Switch out: it tries the new backend, copies the states and
// records the backend. It returns the selected workspace's state, if there is one.
type Switcher func(context.Context, *command.Env, Switch) (*tfstate.State, error)

// backendFlags are init's flags about the backend.
type backendFlags struct {
	settings                   *[]string
	reconfigure, migrate, copy *bool
	input, lock                *bool
	lockTimeout                *time.Duration
	switcher                   Switcher
}

// initBackend records the backend's settings, and keeps a change of them from
// leaving a state behind unnoticed. It returns the state, if there is one.
func (f *folder) initBackend(ctx context.Context, tree *config.Config, flags backendFlags) (*tfstate.State, error) {
	migrate := *flags.migrate || *flags.copy && !*flags.reconfigure
	if migrate && *flags.reconfigure {
		return nil, command.Errorf("Incompatible flags", "Give -migrate-state or -reconfigure, not both.")
	}
	if tree.Module.Backend == nil && len(*flags.settings) > 0 {
		f.warnf("Missing backend configuration", "-backend-config has no effect, since the configuration has no backend block.")
	}
	old, next, err := f.backends(tree, flags)
	if err != nil {
		return nil, err
	}
	keys, err := f.keys(ctx, tree.Module, *flags.input)
	if err != nil {
		return nil, err
	}
	changed := !old.Same(next)
	if old.Remote() || next.Remote() {
		if changed && old != nil && !migrate {
			return nil, command.Errorf("Backend configuration changed", "The folder was initialised with other settings. %s", declared.ChangeAdvice)
		}
		return flags.switcher(ctx, f.env, Switch{
			From: old, To: next, Migrate: changed, Force: *flags.copy, Keys: keys,
			NoInput: !*flags.input, NoLock: !*flags.lock, LockTimeout: *flags.lockTimeout,
		})
	}
	if changed && !*flags.reconfigure {
		if err := f.moveStates(old, next, migrate, *flags.copy); err != nil {
			return nil, err
		}
	}
	if err := next.Record(f.dataDir); err != nil {
		return nil, err
	}
	return f.state(ctx, next, keys)
}

// backends gives the backend that the folder has had, and the one that it is to have.
func (f *folder) backends(tree *config.Config, flags backendFlags) (old, next *declared.Backend, err error) {
	if !*flags.reconfigure {
		if old, err = declared.Recorded(f.dataDir); err != nil {
			return nil, nil, err
		}
	}
	if next, err = declared.Merged(tree, *flags.settings, f.env.Path); err != nil {
		return nil, nil, err
	}
	if old != nil && len(*flags.settings) == 0 && old.Unchanged(next) {
		next.Config = old.Config
	}
	return old, next, nil
}

// stateFiles maps each state file under the old settings to its place under the new.
func (f *folder) stateFiles(old, next *declared.Backend) map[string]string {
	const file, folder = "terraform.tfstate", "terraform.tfstate.d"
	files := map[string]string{cmp.Or(old.Text("path"), file): cmp.Or(next.Text("path"), file)}
	from := cmp.Or(old.Text("workspace_dir"), folder)
	to := cmp.Or(next.Text("workspace_dir"), folder)
	workspaces, _ := os.ReadDir(f.env.Path(from))
	for _, w := range workspaces {
		if w.IsDir() {
			files[filepath.Join(from, w.Name(), file)] = filepath.Join(to, w.Name(), file)
		}
	}
	return files
}

// moveStates copies nothing unless all can be copied, and leaves the old files.
func (f *folder) moveStates(old, next *declared.Backend, migrate, overwrite bool) error {
	copies := map[string][]byte{}
	for from, to := range f.stateFiles(old, next) {
		state, err := os.ReadFile(f.env.Path(from))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		there, _ := os.ReadFile(f.env.Path(to))
		switch {
		case len(state) == 0 || bytes.Equal(state, there):
		case !migrate:
			return command.Errorf("Backend configuration changed", "The state is in %s, and the backend's settings now name %s. "+
				"To copy it there, run \"flotilla init -migrate-state\". To leave it behind, run \"flotilla init -reconfigure\".", from, to)
		case len(there) > 0 && !overwrite:
			return command.Errorf("Both places hold a state", "To write %s over %s, run \"flotilla init -force-copy\".", from, to)
		default:
			copies[f.env.Path(to)] = state
		}
	}
	for to, state := range copies {
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if err := os.Rename(to, to+".backup"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := atomicfile.Write(to, state, 0o600); err != nil {
			return err
		}
	}
	return nil
}
