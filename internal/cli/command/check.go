package command

// After a fleet has been restored, "state check" works out which of a stack's planned
// creates may have been made since the snapshot. Each language does that by a plan of
// its own. This file has what they share.

import (
	"context"
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// CheckName is the command's name.
const CheckName = "state check"

// CheckCommand makes the command from a language's Setup, which is given the Check to conclude.
func CheckCommand(setup func(*Flags, *Check) Action) Command {
	return Command{
		Name: CheckName, Connects: true,
		Summary: "After a fleet's restore, look for what was made since its snapshot",
		Help: "Run it with the configuration that was last applied. It changes no object. What it finds, the next apply adopts; " +
			"what it cannot look for is pending. It may be repeated, and may find more once some of that is resolved.",
		Setup: func(f *Flags) Action {
			c := &Check{flags: f}
			f.BoolVar(&c.adopt, "adopt", false, "Take the objects that are found for this stack's, without asking. With -adopt=false they stay pending.")
			action := setup(f, c)
			return func(ctx context.Context, env *Env, args []string) error {
				if !env.Fleet() {
					return Errorf("There is nothing to check", "Only a stack on a fleet can have been restored. Set FLOTILLA_NATS_URL.")
				}
				return action(ctx, env, args)
			}
		},
	}
}

// Check is one "state check".
type Check struct {
	flags *Flags
	adopt bool
}

// Conclude stores a plan's Forgotten creates in place of those of an earlier check, and lets
// the stack be changed again. before is the stack that the plan was made from.
func (c *Check) Conclude(ctx context.Context, env *Env, client engine.Client, stack string, before engine.Snapshot, creates []engine.Pending) error {
	found, err := c.vouch(ctx, env, creates)
	if err != nil {
		return err
	}
	edit := engine.Edit{Pends: creates, Checked: true}
	listed := map[string]bool{}
	for _, p := range creates {
		listed[p.Address] = true
	}
	for _, p := range before.Pending {
		if p.Forgotten && !listed[p.Address] {
			edit.Resolves = append(edit.Resolves, p.Address)
		}
	}
	if _, err := client.Write(ctx, stack, CheckName, before.Revision, edit); err != nil {
		return err
	}
	env.UI.Printf("\nThe stack is checked: %d found, which the next apply adopts, and %d pending.\n", found, len(creates)-found)
	if len(creates) > found {
		env.UI.Printf("\"flotilla state pending\" lists them. %s\n", ResolveAdvice)
	}
	return nil
}

// vouch leaves the objects that were found to be adopted only on the user's word, since the
// restore has lost the proof that they were not there before. It returns how many are.
func (c *Check) vouch(ctx context.Context, env *Env, creates []engine.Pending) (int, error) {
	found := slices.DeleteFunc(slices.Clone(creates), func(p engine.Pending) bool { return p.Locator.IsZero() })
	if len(found) == 0 {
		return 0, nil
	}
	env.UI.Printf("\nThese objects exist, and the state lacks them:\n")
	for _, p := range found {
		env.UI.Printf("  %s: %s\n", p.Address, p.Locator)
	}
	env.UI.Printf("\n")
	if !c.flags.Given("adopt") {
		yes, err := env.UI.Confirm(ctx, "Did this stack make them?", "If so it will manage them, and may one day delete them. Only 'yes' will be accepted.")
		if err != nil && !errors.Is(err, terminal.ErrNoAnswer) {
			return 0, err
		}
		if !yes {
			return 0, Errorf("The stack stays unchecked", "To adopt the objects without being asked, add -adopt. To leave them pending and settle each by itself, add -adopt=false.")
		}
		c.adopt = true
	}
	if c.adopt {
		return len(found), nil
	}
	for i := range creates {
		creates[i].Locator = engine.Locator{}
		creates[i].ImportID = ""
	}
	return 0, nil
}
