package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// A stack that Flotilla has stored stays there when the user logs in to a backend, until it
// is moved. If both have it, either may have been deployed last, so nothing runs until the user has chosen.

// whereabouts gives the stack in the backend, which need not exist, or nil for one that is Flotilla's to store.
func (f *folder) whereabouts(ctx context.Context) (remote *diy.Stack, exists bool, err error) {
	if !f.hasBackend() {
		return nil, false, nil
	}
	stored, err := f.isStored(ctx)
	if err != nil {
		return nil, false, err
	}
	if f.name.Organization != record.DefaultOrganization {
		// A backend has no organizations, so this is the stack of none of its names.
		if stored {
			return nil, false, nil
		}
		return nil, false, command.Errorf("organization name must be 'organization'",
			"The backend %s has no other, and Flotilla stores no stack %s.", shownURL(f.traces().Backend()), f.name)
	}
	if remote, exists, err = f.inTheBackend(ctx); err != nil || !stored {
		return remote, exists, err
	}
	if exists {
		return f.chooseCopy(ctx, remote)
	}
	return nil, false, nil
}

func (f *folder) inTheBackend(ctx context.Context) (remote *diy.Stack, exists bool, err error) {
	opened, err := f.openBackend(ctx)
	if err != nil {
		return nil, false, err
	}
	remote = opened.Stack(f.name)
	exists, err = remote.Exists(ctx)
	return remote, exists, err
}

// isStored reports whether Flotilla stores the stack. If it does not, a default
// organization, which means nothing to a backend, is taken out of the stack's name.
func (f *folder) isStored(ctx context.Context) (bool, error) {
	names, err := f.storedStacks(ctx)
	if !f.organizationGiven && !slices.Contains(names, f.name) {
		f.name.Organization = record.DefaultOrganization
	}
	return slices.Contains(names, f.name), err
}

// chooseCopy decides between two copies only if one of them has nothing to lose.
func (f *folder) chooseCopy(ctx context.Context, remote *diy.Stack) (_ *diy.Stack, exists bool, err error) {
	var own *state
	err = f.withPlace(ctx, func(s *state) error {
		own = s
		return s.load()
	})
	if err != nil {
		return nil, false, err
	}
	// One that was brought over from Pulumi, and is empty now, may have been destroyed since.
	broughtOver := own.Identity == nil || own.Identity.Separate
	if !own.Exists() || own.count() == 0 && !broughtOver {
		return remote, true, nil
	}
	theirs, err := f.readRemote(ctx, remote, false)
	if err != nil {
		return nil, false, err
	}
	// So may the backend's, if it has ever been updated.
	updates, err := remote.History(ctx, 1, 1)
	if err != nil || theirs.count() == 0 && len(updates) == 0 {
		return nil, false, err
	}
	return nil, false, command.Errorf("The stack "+f.name.String()+" has two states",
		`%s has %s. Flotilla stores a copy of its own, with %s, and neither has followed the other. Nothing has been changed.

Make sure that the two are of the same environment, and keep one. Both are first saved to files:
  flotilla state choose flotilla -stack %[4]s    write Flotilla's copy to the backend
  flotilla state choose backend -stack %[4]s     go on from the backend's`,
		remote.Address(), command.Count(theirs.count(), "resource"), command.Count(own.count(), "resource"), f.name)
}

// count counts the resources and pending creates of a stack that has been loaded.
func (s *state) count() int { return len(s.Resources) + len(s.Pending) }

// storedNote lists the stacks in the folder's store, after a line that says who opened it last.
// It spares the commands on a backend's stacks from taking turns at that store.
const storedNote = "pulumi-stored-stacks"

// storedStacks lists the project's stacks that Flotilla stores.
func (f *folder) storedStacks(ctx context.Context) (names []record.Name, err error) {
	list := func(client engine.Client) (err error) {
		if names, err = f.stacks(ctx, client); err != nil || !client.Embedded() {
			return err
		}
		lines := []string{f.note(statedir.HolderName)}
		for _, name := range names {
			lines = append(lines, name.Long())
		}
		return atomicfile.Write(f.notePath(storedNote), []byte(strings.Join(lines, "\n")), 0o600)
	}
	if f.env.Fleet() {
		err = f.env.WithClient(ctx, list)
		return names, err
	}
	f.env.UseStore(f.store)
	f.env.Patience = 0
	rule := retry.Rule{If: retry.On(engine.ErrBusy), Pause: 50 * time.Millisecond, Until: time.Now().Add(30 * time.Second)}
	err = rule.Do(ctx, func() error {
		last := f.note(statedir.HolderName)
		noted, by := f.notedStacks()
		names = noted
		if !f.store.HasData() || last != "" && last == by {
			return nil
		}
		err := f.env.WithClient(ctx, list)
		// Whoever makes or removes a stack there takes the note away first.
		if errors.Is(err, engine.ErrBusy) && by != "" {
			return nil
		}
		return err
	})
	return names, err
}

func (f *folder) notedStacks() (names []record.Name, by string) {
	lines := strings.Split(f.note(storedNote), "\n")
	for _, line := range lines[1:] {
		if name, err := f.parse(line); err == nil && name.Project == f.file.Name {
			names = append(names, name)
		}
	}
	return names, lines[0]
}

func setupStackMove(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error { return f.keepOne(ctx, "") })
}

func setupChoose(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		if args[0] != "backend" && args[0] != "flotilla" {
			return command.Errorf("Invalid command line", `Choose "backend" or "flotilla", not %q.`, args[0])
		}
		return f.keepOne(ctx, args[0])
	})
}

// keepOne leaves the backend with the stack's only state: its own or Flotilla's, as
// chosen. With no choice it moves Flotilla's, and refuses if that would replace anything.
func (f *folder) keepOne(ctx context.Context, choice string) error {
	if !f.hasBackend() {
		return command.Errorf("No backend is named", "Log in to a bucket or a folder with `flotilla login URL`, or set PULUMI_BACKEND_URL.")
	}
	if _, err := f.isStored(ctx); err != nil {
		return err
	}
	remote, exists, err := f.inTheBackend(ctx)
	if err != nil {
		return err
	}
	return f.withPlace(ctx, func(own *state) error {
		if !own.Exists() {
			return command.Errorf("Flotilla stores no stack "+f.name.String(), "There is nothing to move or to choose. If the stack is on a fleet, set FLOTILLA_NATS_URL.")
		}
		if !exists && choice == "backend" {
			return command.Errorf("There is nothing to choose", "There is nothing at %s. `flotilla stack move` puts the stack there.", remote.Address())
		}
		if err := errors.Join(own.load(), own.checkIdle(ctx)); err != nil {
			return err
		}
		if !exists {
			if err := f.createRemote(ctx, remote, nil); err != nil {
				return err
			}
		}
		held, err := holder.Open(ctx, remote, remote.Format(ctx, f.keys), f.holding(remote, session.Options{Operation: "stack move"}))
		if err != nil {
			return err
		}
		err = f.handOver(ctx, own, remote, held, choice)
		return f.bothErrors(err, held.Close(ctx, err == nil))
	})
}

// checkIdle refuses a stack that a run is changing, or has changed since it was read.
func (s *state) checkIdle(ctx context.Context) error {
	writers, err := s.client.Writers(ctx, s.Stored)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(writers, func(w engine.Writer) bool { return w.Open }); i >= 0 {
		return fmt.Errorf("%w: run %s is changing the stack", engine.ErrBusy, writers[i].Run)
	}
	revision, err := s.client.Revision(ctx, s.Stored)
	if err == nil && revision != s.Revision {
		return engine.ErrMoved
	}
	return err
}

// handOver forgets Flotilla's copy only when the backend has what was chosen.
func (f *folder) handOver(ctx context.Context, own *state, remote *diy.Stack, held *holder.Holder, choice string) error {
	next := held.Stack()
	theirs := &state{}
	theirs.Snapshot = engine.Snapshot{Records: next.Records, Pending: next.PendingList()}
	if err := theirs.load(); err != nil {
		return err
	}
	if choice == "" && theirs.count() > 0 {
		return command.Errorf("The backend has this stack already", "%s has %s. To keep one of the two states, run `flotilla state choose flotilla` or `flotilla state choose backend`.",
			remote.Address(), command.Count(theirs.count(), "resource"))
	}
	kept, err := f.keepCopy(ctx, "flotilla", own)
	if err == nil && theirs.count() > 0 {
		var other string
		other, err = f.keepCopy(ctx, "backend", theirs)
		kept += "\n  " + other
	}
	if err == nil && choice != "backend" {
		next, err = f.asRemote(ctx, own)
	}
	if err == nil {
		err = held.Save(ctx, next, true)
	}
	if err == nil && choice != "backend" && own.Identity != nil && len(own.Identity.Tags) > 0 {
		err = remote.SetTags(ctx, own.Identity.Tags)
	}
	if err == nil {
		err = own.checkIdle(ctx)
	}
	if err == nil {
		err = f.forgetStored(ctx, own)
	}
	if err != nil {
		return err
	}
	f.env.UI.Printf("%s now has the stack's only state. What there was before is kept in:\n  %s\n", remote.Address(), kept)
	return f.followRename(remote.Name)
}

// asRemote gives a stored stack as a backend has it: with a secrets provider, and without an identity.
func (f *folder) asRemote(ctx context.Context, s *state) (holder.Stack, error) {
	stack := holder.NewStack(s.Records, s.Pending)
	provider, err := f.providerWrite(ctx, "", s.Records)
	stack.Apply(engine.Edit{Writes: []engine.Write{provider, {Key: record.IdentityKey}}})
	return stack, err
}

// keepCopy exports a state to the folder's store, where no archive takes it in, and gives the file.
func (f *folder) keepCopy(ctx context.Context, label string, s *state) (string, error) {
	exported, err := f.export(ctx, s, false)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%s-%s.json", time.Now().UTC().Format("20060102-150405.000"), f.name.Stack, label)
	file := filepath.Join(f.store.Dir, "kept", name)
	if err := errors.Join(f.store.Make(), os.MkdirAll(filepath.Dir(file), 0o700)); err != nil {
		return "", err
	}
	return file, writeExport(file, exported)
}
