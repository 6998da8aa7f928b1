package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// A stack with a remote backend may have a second copy: one that was pushed to
// Flotilla, in the folder or on a fleet. Either may be the one that was applied last,
// so nothing runs until the user has chosen.

func (f *folder) namesFleetStack() bool { return f.policy.Stack != "" || f.StackFlag != "" }

// ownCopy gives Flotilla's copy of a remote backend's stack and says where it is, or nil.
func (f *folder) ownCopy(ctx context.Context) (state *tfstate.State, where string, err error) {
	local := f.under(nil)
	if f.Fleet() {
		return local.copyOnFleet(ctx)
	}
	if f.namesFleetStack() {
		return nil, "", command.Errorf("No fleet is named",
			"A stack on a fleet is named, which may be newer than the backend's copy. Set FLOTILLA_NATS_URL. "+
				"If there is no such stack, leave out -stack and the stack line of flotilla.hcl: the backend's address names the stack.")
	}
	l, err := local.stored()
	if err != nil || !l.StandsForBackend() {
		return nil, "", err
	}
	state, err = local.readState(ctx, "state choose")
	return state, l.Name(), err
}

func (f *folder) copyOnFleet(ctx context.Context) (state *tfstate.State, where string, err error) {
	if !f.namesFleetStack() {
		return nil, "", nil
	}
	name, err := f.stackName(ctx)
	if err != nil {
		return nil, "", err
	}
	err = f.WithClient(ctx, func(client engine.Client) error {
		snapshot, err := client.State(ctx, name, 0)
		if err == nil && len(snapshot.Records)+len(snapshot.Pending) > 0 {
			state, err = tfstate.FromSnapshot(snapshot)
		}
		return err
	})
	return state, fmt.Sprintf("the fleet's stack %q", name), err
}

func (f *folder) checkOneCopy(ctx context.Context) error {
	own, where, err := f.ownCopy(ctx)
	if err != nil || own == nil {
		return err
	}
	theirs, err := f.readRemote(ctx)
	if err != nil {
		return err
	}
	address, err := f.stackName(ctx)
	if err != nil {
		return err
	}
	differences := localstate.Differences(own.Records(), theirs.Records(), "the backend")
	if differences == "" {
		differences = "Their objects are the same.\n\n"
	}
	return command.Errorf("The stack has two states",
		`The configuration's backend has %s, at serial %d. Flotilla has a copy of its own in %s, at serial %d, which the backend has not followed. Nothing has been changed.

%sMake sure that the two are of the same environment, and keep one. The other is saved to a file:
  flotilla state choose flotilla    write Flotilla's copy to the backend
  flotilla state choose backend     go on from the backend's`, address, theirs.Meta.Serial, where, own.Meta.Serial, differences)
}

var chooseCommand = command.Command{
	Name: "state choose", Args: "backend|flotilla", MinArgs: 1, MaxArgs: 1, Connects: true,
	Summary: "Keep one state of a stack that is both in a backend and in Flotilla",
	Help:    "From then on the backend is the only one. Both states are first saved to files.",
	Setup: func(flags *command.Flags) command.Action {
		o := new(options)
		o.varFlags(flags)
		o.lockFlags(flags)
		return func(ctx context.Context, env *command.Env, args []string) error {
			if args[0] != "backend" && args[0] != "flotilla" {
				return command.Errorf("Invalid command line", `Choose "backend" or "flotilla", not %q.`, args[0])
			}
			f, err := openRoot(env, o)
			if err != nil {
				return err
			}
			return f.choose(ctx, args[0] == "flotilla")
		}
	},
}

func (f *folder) choose(ctx context.Context, ours bool) error {
	if f.notReady != nil {
		return f.notReady
	}
	if !f.declared.Remote() {
		return command.Errorf("There is nothing to choose", "The configuration has no remote backend.")
	}
	theirs, err := f.readRemote(ctx)
	if err != nil {
		return err
	}
	own, _, err := f.ownCopy(ctx)
	if err != nil {
		return err
	}
	if own == nil {
		return command.Errorf("There is nothing to choose", "The backend has the only state of this stack.")
	}
	var saved []string
	for name, state := range map[string]*tfstate.State{"flotilla": own, "backend": theirs} {
		file, err := f.keepCopy(name, state)
		if err != nil {
			return err
		}
		saved = append(saved, file)
	}
	if ours {
		if err := f.push(ctx, own, true); err != nil {
			return err
		}
	}
	if err := f.under(nil).forgetOwnCopy(ctx); err != nil {
		return err
	}
	f.UI.Printf("The backend now has the stack's only state. The two that there were are kept in:\n  %s\n", strings.Join(saved, "\n  "))
	return nil
}

func (f *folder) forgetOwnCopy(ctx context.Context) error {
	if !f.Fleet() {
		return f.retireFile(ctx)
	}
	name, err := f.stackName(ctx)
	if err != nil {
		return err
	}
	return f.WithClient(ctx, func(client engine.Client) error { return client.DeleteStack(ctx, name) })
}

// keepCopy saves a state in the folder's store, where no archive takes it in, and gives the file.
func (f *folder) keepCopy(label string, state *tfstate.State) (string, error) {
	store, err := f.FindStore(f.Dir)
	if err != nil {
		return "", err
	}
	text, err := f.cipher().Marshal(state)
	if err != nil {
		return "", err
	}
	if err := store.Make(); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%s-%s.tfstate", time.Now().UTC().Format("20060102-150405.000"), f.workspace, label)
	file := filepath.Join(store.Dir, "kept", name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	return file, atomicfile.Write(file, text, 0o600)
}
