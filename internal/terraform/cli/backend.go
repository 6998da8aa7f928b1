package cli

import (
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/declared"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// findBackend notes where the configuration keeps its state. A folder that is not
// ready for that can still be validated, so the refusal waits until the state is needed.
func (f *folder) findBackend() {
	recorded, block, err := declared.Current(f.dataDir, f.config)
	if err == nil && !recorded.Remote() && !recorded.Unchanged(block) {
		err = f.localBackend(recorded).CheckLeft(f.localBackend(block))
		recorded = block
	}
	f.notReady = err
	f.useBackend(recorded)
}

func (f *folder) localBackend(b *declared.Backend) localstate.Backend {
	if b.Remote() {
		b = nil
	}
	return localstate.NewBackend(f.Dir, f.dataDir, b.Text("path"), b.Text("workspace_dir"))
}

func (f *folder) useBackend(b *declared.Backend) {
	f.declared = b
	f.backend = f.localBackend(b)
	f.opened = nil
}

// under gives the folder as it would be with another backend.
func (f *folder) under(b *declared.Backend) *folder {
	other := *f
	other.useBackend(b)
	return &other
}

// in gives the folder as it would be with another workspace selected.
func (f *folder) in(workspace string) *folder {
	other := *f
	other.workspace = workspace
	return &other
}

// openBackend dials the remote backend, once. It stays open until the command ends.
func (f *folder) openBackend(ctx context.Context) (backend.Backend, error) {
	if f.opened != nil || f.notReady != nil {
		return f.opened, f.notReady
	}
	if f.state != "" || f.backup != "" && f.backup != "-" {
		return nil, command.Errorf("The state is not in a file",
			"The -state and -backup options name local files, but this configuration keeps its state in the backend %q.", f.declared.Type)
	}
	settings, err := f.declared.Settings()
	if err != nil {
		return nil, err
	}
	opened, err := backends.Open(ctx, f.declared.Type, settings, backends.Env{Dir: f.Dir, Vars: f.Environ, StateOnly: !f.planning})
	if err != nil {
		return nil, err
	}
	f.opened = opened
	f.workspace = backends.Workspace(opened, f.workspace)
	return opened, nil
}

// withRemote calls work on the selected workspace's state in the remote backend.
func (f *folder) withRemote(ctx context.Context, work func(backend.State) error) error {
	opened, err := f.openBackend(ctx)
	if err != nil {
		return err
	}
	state, err := opened.Open(ctx, f.workspace)
	if errors.Is(err, backend.ErrNoWorkspaces) {
		return errNoWorkspaces(f)
	}
	if err != nil {
		return err
	}
	defer state.Close()
	return work(shortAddress{state})
}

func errNoWorkspaces(f *folder) error {
	return command.Errorf("Workspaces are not supported", "The backend %q, as it is configured, holds a single state.", f.declared.Type)
}

// shortAddress keeps an address within what may name a stack.
type shortAddress struct{ backend.State }

func (s shortAddress) Address() string { return backend.ShortAddress(s.State.Address()) }

// readRemote needs neither the lock nor the engine. A state that does not exist is empty.
func (f *folder) readRemote(ctx context.Context) (state *tfstate.State, err error) {
	err = f.withRemote(ctx, func(place backend.State) (err error) {
		state, err = remote.Read(ctx, place, f.cipher())
		return err
	})
	if state == nil {
		state = new(tfstate.State)
	}
	return state, err
}

// remoteWorkspaces gives the default one alone for a backend that has no others.
func (f *folder) remoteWorkspaces(ctx context.Context) ([]string, error) {
	opened, err := f.openBackend(ctx)
	if err != nil {
		return nil, err
	}
	names, err := opened.Workspaces(ctx)
	if errors.Is(err, backend.ErrNoWorkspaces) {
		return []string{backend.DefaultWorkspace}, nil
	}
	return names, err
}

var forceUnlockCommand = command.Command{
	Name: "force-unlock", Args: "LOCK_ID", MinArgs: 1, MaxArgs: 1, Connects: true,
	Summary: "Free the backend's lock, whichever tool took it",
	Help:    "It changes nothing else. A lock that Flotilla left behind needs no such help: the next command takes it over after a minute of silence.",
	Setup: func(flags *command.Flags) command.Action {
		o := new(options)
		o.varFlags(flags)
		force := flags.Bool("force", false, "Do not ask first.")
		return func(ctx context.Context, env *command.Env, args []string) error {
			f, err := openRoot(env, o)
			if err != nil {
				return err
			}
			return f.forceUnlock(ctx, args[0], *force)
		}
	},
}

func (f *folder) forceUnlock(ctx context.Context, id string, force bool) error {
	if f.notReady == nil && !f.declared.Remote() {
		return command.Errorf("There is no lock to free",
			"Without a remote backend a lock never outlives its holder. To stop a run on a fleet, use \"flotilla cancel RUN\".")
	}
	return f.withRemote(ctx, func(state backend.State) error {
		// A backend that cannot be asked is left to judge the id itself.
		if holder, err := state.Holder(ctx); err == nil && holder == nil {
			return command.Errorf("Failed to unlock state", "%s is not locked.", state.Address())
		}
		if !force {
			yes, err := f.UI.Confirm(ctx, "Do you really want to force-unlock?",
				"Flotilla will remove the lock on "+state.Address()+", even though its holder may still be at work.\nOnly 'yes' will be accepted to confirm.")
			if err != nil || !yes {
				return command.Errorf("force-unlock cancelled", "The lock stays.")
			}
		}
		if err := state.Unlock(ctx, id); err != nil {
			return command.Errorf("Failed to unlock state", "%v", err)
		}
		f.UI.Printf("%s\n", success(f.Env, "The state has been successfully unlocked!"))
		return nil
	})
}
