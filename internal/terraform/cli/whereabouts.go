package cli

import (
	"context"
	"os"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
)

// checkWhereabouts refuses to go on while the stack's true state may be somewhere else.
func (f *folder) checkWhereabouts(ctx context.Context) error {
	if f.declared.Remote() {
		return f.checkOneCopy(ctx)
	}
	return f.checkNotOnFleet()
}

// checkNotOnFleet keeps a stack that lives on a fleet from being made again, or
// taken for empty, by a command for which nobody named that fleet.
func (f *folder) checkNotOnFleet() error {
	if f.Fleet() || f.policy.Stack == "" {
		return nil
	}
	l, err := f.stored()
	switch {
	case err != nil:
		return err
	case l.HandedOver():
		return command.Errorf("The stack has moved to a fleet",
			"%[1]s was pushed to the stack %[2]q, and has not followed it since. Set FLOTILLA_NATS_URL to that fleet. To leave the fleet, run this once with it set:\n\n"+
				"  flotilla state pull > %[1]s", l.Name(), f.policy.Stack)
	case !l.HasState():
		return command.Errorf("No fleet is named",
			"flotilla.hcl names the stack %q on a fleet, and this folder has no state of its own. Going on would make its objects again. Set FLOTILLA_NATS_URL. "+
				"If the stack really is to live in this folder, take the stack line out of flotilla.hcl.", f.policy.Stack)
	}
	return nil
}

// checkBroughtOver keeps a stack whose state is elsewhere from being made again on a fleet.
func (s *stack) checkBroughtOver(ctx context.Context) error {
	l := s.location()
	if _, err := os.Stat(l.Path); err != nil {
		return nil
	}
	snapshot, err := s.client.State(ctx, s.name, 0)
	if err != nil || len(snapshot.Records) > 0 {
		return err
	}
	local, err := l.Read()
	if err != nil || local == nil || len(managed(local)) == 0 {
		return err
	}
	return command.Errorf("The state has not been brought to the fleet",
		"The stack %q is new on this fleet, but %s tracks %s. Going on would make them again. To bring them over:\n\n"+
			"  flotilla state push %[2]s\n\nIf the stack really is another one, move that file away.",
		s.name, l.Name(), command.Count(len(managed(local)), "object"))
}

// noteHandover remembers, after a push to a fleet or a pull from it, whether the
// folder's state file has been left behind.
func (f *folder) noteHandover(left bool) error {
	if _, err := os.Stat(f.location().Path); err != nil || !f.Fleet() || f.declared.Remote() {
		return nil
	}
	l, err := f.stored()
	if err != nil {
		return err
	}
	if left {
		return l.HandOver()
	}
	return l.TakeBack()
}

// Locate has the embedded fleet open the store of the folder's state file. If the
// configuration cannot be read, that is the folder's own.
func Locate(env *command.Env) {
	f, err := openRoot(env, &options{folding: env.UI.Folding})
	if err != nil {
		return
	}
	if _, err := f.stored(); err == nil {
		return
	}
	// What needs no state needs no key. Any other error comes again when the folder's own store is looked for.
	if store, err := f.FindStore(f.Dir); err == nil {
		f.UseStore(store.Unencrypted())
	}
}
