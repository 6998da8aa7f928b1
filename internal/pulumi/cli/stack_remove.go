package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// This file has the commands that take a stack, its name or its lock away.

// confirm has the user type the stack's name, as Pulumi's CLI does. Flotilla's own asks nothing.
func (f *folder) confirm(ctx context.Context, yes bool, warning string) error {
	if yes || !f.env.AsPulumi() {
		return nil
	}
	if !f.env.UI.Interactive() {
		return errors.New("non-interactive mode requires --yes flag")
	}
	answer, err := f.env.UI.Ask(ctx, terminal.Question{Title: fmt.Sprintf("%s To confirm, type its name, %s", warning, f.name)})
	if err == nil && strings.TrimSpace(answer) != f.name.String() {
		return errors.New("confirmation declined")
	}
	return err
}

func declareYes(flags *command.Flags) *bool {
	flags.Alias("y", "yes")
	return flags.Bool("yes", false, "")
}

func setupStackRemove(flags *command.Flags) command.Action {
	force := flags.Bool("force", false, "Forget the stack even if it has resources, which then go on existing.")
	flags.Alias("f", "force")
	backups := flags.Bool("remove-backups", false, "Also delete the backend's copies of earlier checkpoints.")
	keepConfig := flags.Bool("preserve-config", false, "")
	yes := declareYes(flags)
	action := onNamedOrChosen(flags, func(ctx context.Context, f *folder) error {
		remote, err := f.findRemote(ctx)
		if err == nil {
			err = f.confirm(ctx, *yes, "This removes the stack for good.")
		}
		switch {
		case err != nil:
		case remote != nil:
			err = f.removeRemote(ctx, remote, *force, *backups)
		default:
			err = f.removeStored(ctx, *force)
		}
		if err != nil {
			return err
		}
		return f.afterRemoval(*keepConfig)
	})
	return func(ctx context.Context, env *command.Env, args []string) error {
		if len(args) == 0 && env.StackFlag == "" && !env.AsPulumi() {
			return errNoName
		}
		return action(ctx, env, args)
	}
}

func (f *folder) afterRemoval(keepConfig bool) error {
	if err := f.forgetChoice(); err != nil {
		return err
	}
	if !f.env.AsPulumi() {
		f.env.UI.Printf("The stack %s is forgotten. Its configuration file is kept.\n", f.name)
		return nil
	}
	if !keepConfig {
		if err := os.Remove(f.file.StackPath(f.name.Stack)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.env.UI.Printf("Stack '%s' has been removed!\n", f.name)
	return nil
}

func (f *folder) checkEmpty(stack engine.Snapshot) error {
	loaded, err := record.Load(stack.Records)
	if err != nil {
		return err
	}
	n := len(loaded.Resources) + len(stack.Pending)
	switch {
	case n == 0, n == 1 && loaded.Root != nil:
		return nil
	case f.env.AsPulumi():
		return command.Errorf(fmt.Sprintf("'%s' still has resources; removal rejected", f.name), "Run `pulumi destroy` first, or use --force.")
	}
	return command.Errorf("The stack is not empty", "It has %s. Run `flotilla destroy` first, or use -force.", command.Count(n, "resource"))
}

func (f *folder) removeStored(ctx context.Context, force bool) error {
	return f.withStack(ctx, session.Options{}, func(s *state) error {
		if err := f.checkEmpty(s.Snapshot); err != nil && !force {
			return err
		}
		return f.forgetStored(ctx, s)
	})
}

func (f *folder) forgetStored(ctx context.Context, s *state) error {
	if err := f.removeNote(storedNote); err != nil {
		return err
	}
	return s.client.DeleteStack(ctx, s.Stored)
}

func (f *folder) removeRemote(ctx context.Context, remote *diy.Stack, force, backups bool) error {
	format := remote.Format(ctx, f.keys)
	format.Blind = true
	held, err := holder.Open(ctx, remote, format, f.holding(remote, session.Options{Operation: "stack rm", Overwriting: force}))
	if err != nil {
		return err
	}
	stack := held.Stack()
	if !force {
		err = f.checkEmpty(engine.Snapshot{Records: stack.Records, Pending: stack.PendingList()})
	}
	if err == nil {
		err = remote.Remove(ctx, backups)
	}
	if err := f.bothErrors(err, held.Close(ctx, true)); err != nil {
		return err
	}
	return f.forgetRemote(ctx, remote)
}

// forgetRemote deletes the journal and the working copy of a stack that has left the backend.
func (f *folder) forgetRemote(ctx context.Context, remote *diy.Stack) error {
	if err := holder.Purge(ctx, remote); err != nil {
		return err
	}
	if f.env.Fleet() {
		return f.env.WithClient(ctx, func(client engine.Client) error { return client.DeleteStack(ctx, remote.Address()) })
	}
	for place := remote.Address(); ; place += "+" {
		store, err := f.env.FindStore(place)
		if err != nil || !store.Exists() {
			return err
		}
		// A preview may still be using it, and it is only a copy.
		if err := store.Remove(); err != nil && !errors.Is(err, engine.ErrBusy) {
			return err
		}
	}
}

func setupStackRename(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		var old *diy.Stack
		var to record.Name
		err := f.withState(ctx, 0, func(s *state) (err error) {
			if to, err = record.ParseName(args[0], f.name); err != nil {
				return err
			}
			old = s.remote
			return f.rename(ctx, s, to)
		})
		if err == nil && old != nil {
			err = f.forgetRemote(ctx, old)
		}
		if err != nil {
			return err
		}
		f.env.UI.Printf("Renamed %s to %s\n", f.name, to)
		if err := os.Rename(f.file.StackPath(f.name.Stack), f.file.StackPath(to.Stack)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return f.followRename(to)
	})
}

// followRename has the folder's choice follow a stack to its new name.
func (f *folder) followRename(to record.Name) error {
	chosen := f.isChosen(f.note(selectedNote)) || f.isChosen(f.traces().Selected())
	if to == f.name {
		return nil
	}
	if err := f.forgetChoice(); err != nil || !chosen {
		return err
	}
	f.name = to
	return f.choose()
}

// rename writes the stack under the new name before it removes the old, so a failure leaves two and never none.
func (f *folder) rename(ctx context.Context, s *state, to record.Name) error {
	renamed, err := record.Rename(s.Snapshot, f.name, to)
	if err != nil {
		return err
	}
	stack := holder.NewStack(renamed.Records, renamed.Pending)
	if s.remote != nil {
		err = f.renameRemote(ctx, s.remote, stack, to)
	} else {
		err = f.renameStored(ctx, s, stack, to)
	}
	if errors.Is(err, backend.ErrChanged) {
		return fmt.Errorf("a stack named %s already exists", to)
	}
	return err
}

func (f *folder) renameRemote(ctx context.Context, old *diy.Stack, stack holder.Stack, to record.Name) error {
	if to.Organization != record.DefaultOrganization {
		return errors.New("organization name must be 'organization'")
	}
	heir := old.Stack(to)
	data, err := heir.Format(ctx, f.keys).Encode(stack, nil)
	if err != nil {
		return err
	}
	if err := heir.Create(ctx, data); err != nil {
		return err
	}
	if err := old.Bequeath(ctx, heir); err != nil {
		return err
	}
	return old.Remove(ctx, false)
}

func (f *folder) renameStored(ctx context.Context, s *state, stack holder.Stack, to record.Name) error {
	place, err := to.Locate(func(stored string) (engine.Snapshot, error) { return s.client.State(ctx, stored, 0) })
	if err != nil {
		return err
	}
	if place.Exists() {
		return backend.ErrChanged
	}
	if err := s.checkIdle(ctx); err != nil {
		return err
	}
	identity := cmp.Or(s.Identity, &record.Identity{})
	identity.Organization = to.Organization
	stack.Apply(engine.Edit{Writes: []engine.Write{identity.Put()}})
	if _, err := s.client.Write(ctx, place.Stored, "stack rename", 0, holder.NewStack(nil, nil).EditTo(stack)); err != nil {
		return err
	}
	return f.forgetStored(ctx, s)
}

func setupStackUnlock(flags *command.Flags) command.Action {
	yes := declareYes(flags)
	return onNamedOrChosen(flags, func(ctx context.Context, f *folder) error {
		remote, err := f.findRemote(ctx)
		if err == nil {
			err = f.confirm(ctx, *yes, "This frees the stack, even if an update is at work on it.")
		}
		switch {
		case err != nil:
		case remote != nil:
			err = remote.Cancel(ctx)
		default:
			err = f.withStack(ctx, session.Options{}, func(s *state) error { return s.cancelRuns(ctx) })
		}
		if err == nil {
			f.env.UI.Printf("The currently running update for '%s' has been canceled!\n", f.name)
		}
		return err
	})
}

// runs is what a fleet's client can do beyond an engine.Client.
type runs interface {
	Runs(ctx context.Context) ([]journal.Run, error)
	Cancel(ctx context.Context, run string, abort bool) error
}

// cancelRuns stands in for freeing the lock of a stored stack, which has none but its run.
func (s *state) cancelRuns(ctx context.Context) error {
	writers, err := s.client.Writers(ctx, s.Stored)
	for _, w := range writers {
		if w.Open {
			err = errors.Join(err, s.client.(runs).Cancel(ctx, w.Run, false))
		}
	}
	return err
}
