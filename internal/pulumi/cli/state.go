package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

func stateCommands() []command.Command {
	return []command.Command{
		{Name: "state pull", Aliases: []string{"stack export"}, Summary: "Write the state in the format of `pulumi stack export`", Connects: true, Setup: setupPull},
		{Name: "state push", Aliases: []string{"stack import"}, Args: "[FILE]", MaxArgs: 1, Summary: "Make a stack, or replace its state, from a file of `pulumi stack export`",
			Help: `With no file, or "-", it is read from standard input.`, Connects: true, Setup: setupPush},
		{Name: "state rm", Aliases: []string{"state delete"}, Args: "URN...", MinArgs: 1, MaxArgs: -1, Summary: "Forget resources without deleting them", Connects: true, Setup: setupForget},
		{Name: "state unprotect", Args: "URN...", MinArgs: 1, MaxArgs: -1, Summary: "Allow resources to be deleted", Connects: true, Setup: setupUnprotect},
		{Name: "state mv", Aliases: []string{"state rename", "state move"}, Refusal: "Rename the resource in the program, and give it the `aliases` option."},
	}
}

// write makes an edit, together with the repairs that loading found, which may rest on what it removes.
func (f *folder) write(ctx context.Context, s *state, name string, writes []engine.Write) error {
	written := map[string]bool{}
	for _, w := range writes {
		written[w.Key] = true
	}
	var repairs []engine.Write
	if s.Stack != nil {
		repairs = slices.DeleteFunc(s.Repairs, func(w engine.Write) bool { return written[w.Key] })
	}
	return s.edit(ctx, name, engine.Edit{Writes: append(writes, repairs...)})
}

// onEdit is for commands that change the records of the folder's stack.
func onEdit(flags *command.Flags, do stateAction) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		return f.withState(ctx, 0, func(s *state) error { return do(ctx, f, s, args) })
	})
}

func setupForget(flags *command.Flags) command.Action {
	dependents := flags.Bool("target-dependents", false, "Also forget what depends on them.")
	force := flags.Bool("force", false, "Forget protected resources too.")
	declareYes(flags)
	return onEdit(flags, func(ctx context.Context, f *folder, s *state, patterns []string) error {
		named, err := s.matching(patterns)
		if err != nil {
			return err
		}
		going := map[string]bool{}
		for _, r := range named {
			going[r.URN] = true
		}
		var writes []engine.Write
		var forgotten []string
		for _, r := range s.Resources {
			needs := slices.IndexFunc(r.Needs(), func(u string) bool { return going[u] })
			switch {
			case !going[r.URN] && needs < 0:
				continue
			case !going[r.URN] && !*dependents:
				return command.Errorf("The resource is still needed", "%s depends on %s. To forget both, use -target-dependents.", r.URN, r.Needs()[needs])
			case r.Protect && !*force:
				return command.Errorf("The resource is protected", "To forget %s all the same, use -force.", r.URN)
			}
			going[r.URN], writes, forgotten = true, append(writes, r.Remove()), append(forgotten, r.URN)
		}
		if err := f.write(ctx, s, "state rm", writes); err != nil {
			return err
		}
		f.env.UI.Printf("Removed %s\n", strings.Join(forgotten, "\nRemoved "))
		return nil
	})
}

func setupUnprotect(flags *command.Flags) command.Action {
	declareYes(flags)
	return onEdit(flags, func(ctx context.Context, f *folder, s *state, patterns []string) error {
		named, err := s.matching(patterns)
		if err != nil {
			return err
		}
		var writes []engine.Write
		for _, r := range named {
			if r.Protect {
				r.Protect = false
				writes = append(writes, r.Put())
			}
		}
		if err := f.write(ctx, s, "state unprotect", writes); err != nil {
			return err
		}
		f.env.UI.Printf("Unprotected %s.\n", command.Count(len(writes), "resource"))
		return nil
	})
}
