package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/stateedit"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// stateOutFlag is for the commands that can leave the state file as it is, and write another.
func (o *options) stateOutFlag(f *command.Flags) {
	f.StringVar(&o.stateOut, "state-out", "", "Without a fleet, write the new state to `FILE`, and leave the one that is read as it is.")
}

// inStateFile gives the folder as it would be with its state in a file, whatever its backend.
func (f *folder) inStateFile(path, backup string) *folder {
	other := f.under(nil)
	o := *f.options
	o.state = path
	o.backup = backup
	other.options = &o
	other.notReady = nil
	return other
}

// namesAnotherFile reports whether a path, if there is one, leads elsewhere than to the folder's state.
func (f *folder) namesAnotherFile(path string) bool {
	if path == "" || f.declared.Remote() {
		return path != ""
	}
	own := f.location().Path
	other := f.backend.Locate(f.workspace, path).Path
	// A file that is missing is the same as no other.
	ownInfo, _ := os.Stat(own)
	otherInfo, _ := os.Stat(other)
	return own != other && !os.SameFile(ownInfo, otherInfo)
}

// withChangingStack is withStack for a command that has -state-out. With that option the state
// is first copied to the other file, and is changed there.
func (f *folder) withChangingStack(ctx context.Context, name string, work func(*stack) error) error {
	switch {
	case !f.namesAnotherFile(f.stateOut):
		return f.withStack(ctx, name, using, work)
	case f.declared.Remote():
		return command.Errorf("The state is not in a file",
			"The -state-out option names a local file, but this configuration keeps its state in the backend %q.", f.declared.Type)
	}
	source, _, err := f.snapshot(ctx, name)
	if err != nil {
		return err
	}
	return f.inStateFile(f.stateOut, f.backup).withStack(ctx, name, using, func(s *stack) error {
		return s.startingFrom(ctx, source, work)
	})
}

// snapshot reads the state under its lock.
func (f *folder) snapshot(ctx context.Context, name string) (state *tfstate.State, at engine.Snapshot, err error) {
	err = f.withStack(ctx, name, using, func(s *stack) (err error) {
		state, at, err = s.read(ctx)
		return err
	})
	return state, at, err
}

// startingFrom replaces a file's state and calls work. If that fails before it has
// changed anything, as when a plan is declined, the file gets its own state back.
func (s *stack) startingFrom(ctx context.Context, source *tfstate.State, work func(*stack) error) error {
	own, _, err := s.read(ctx)
	if err != nil {
		return err
	}
	if source.Meta.Lineage == "" {
		source.Meta = tfstate.NewMeta()
	}
	if err := s.replace(ctx, source); err != nil {
		return err
	}
	failure := work(s)
	if failure == nil || isAbsent(own) {
		return failure
	}
	ctx = context.WithoutCancel(ctx)
	now, _, err := s.read(ctx)
	if err == nil && tfstate.SameContent(now, source) && len(now.Pending) == 0 {
		err = s.replace(ctx, own)
	}
	if err != nil {
		s.UI.Warnf("Failed to restore "+s.location().Name(), "What it held before is in its backup: %v", err)
	}
	return failure
}

// replace makes a state the stack's, with its lineage and serial.
func (s *stack) replace(ctx context.Context, state *tfstate.State) error {
	before, err := s.client.State(ctx, s.name, 0)
	if err != nil {
		return err
	}
	if err := s.write(ctx, before, state); err != nil {
		return err
	}
	return s.home.Pushed(context.WithoutCancel(ctx), state.Meta)
}

// datedBackup names the backup of an edit by hand. As under OpenTofu, each keeps its own.
func (f *folder) datedBackup() string {
	return fmt.Sprintf("%s.%d.backup", f.location().Path, time.Now().Unix())
}

// moveBetween is "state mv" from the folder's state into another. The objects are added
// there before they are taken out here, so that no failure leaves them in neither.
func (f *folder) moveBetween(ctx context.Context, into *folder, from, to addrs.Target, dryRun bool) (moves []stateedit.Moved, err error) {
	const name = "state mv"
	source, read, err := f.snapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := refusePending(read.Pending, []addrs.Target{from}); err != nil {
		return nil, err
	}
	err = into.withStack(ctx, name, using, func(s *stack) error {
		state, before, err := s.read(ctx)
		if err != nil {
			return err
		}
		if err := refusePending(before.Pending, []addrs.Target{to}); err != nil {
			return err
		}
		if moves, err = stateedit.MoveInto(source, state, from, to); err != nil || dryRun {
			return err
		}
		if state.Meta.Lineage == "" {
			state.Meta = tfstate.NewMeta()
		}
		state.Meta.Serial++
		return s.write(ctx, before, state)
	})
	if err != nil || dryRun {
		return moves, err
	}
	err = f.withStack(context.WithoutCancel(ctx), name, using, func(s *stack) error {
		ctx := context.WithoutCancel(ctx)
		_, now, err := s.read(ctx)
		if err != nil {
			return err
		}
		if len(tfstate.Diff(read.Records, now.Records)) > 0 {
			return errors.New("another command has changed that state meanwhile")
		}
		source.Meta.Serial++
		return s.write(ctx, now, source)
	})
	if err != nil {
		return nil, command.Errorf("The objects are in both states",
			"They were added to %s, but could not be taken out of the state that they came from: %v\n\nTo finish the move, run \"flotilla state rm\" on that state for %s.",
			into.location().Name(), err, from)
	}
	return moves, nil
}
