package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

func stackCommands() []command.Command {
	return []command.Command{
		{Name: "stack ls", Aliases: []string{"workspace list"}, Summary: "List the project's stacks", Connects: true, Setup: setupStackList},
		{Name: "stack show", Aliases: []string{"workspace show"}, Summary: "Name the stack that commands work on", Connects: true, Setup: setupStackShow},
		{Name: "stack select", Aliases: []string{"stack init", "workspace select", "workspace new"}, Args: "NAME", MaxArgs: 1,
			Summary: "Choose the stack for this folder; it is made on first use", Connects: true, Setup: setupStackSelect},
		{Name: "stack rm", Aliases: []string{"workspace delete"}, Args: "NAME", MaxArgs: 1, Summary: "Forget an empty stack and its history", Connects: true, Setup: setupStackRemove},
	}
}

func setupStackShow(flags *command.Flags) command.Action {
	return onStack(flags, func(_ context.Context, f *folder, _ []string) error {
		f.env.UI.Printf("%s\n", f.stack)
		return nil
	})
}

func setupStackList(*command.Flags) command.Action {
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := openProject(env)
		if err != nil {
			return err
		}
		// There need not be a current stack to list the others.
		if chosen, err := f.chosenStack(); err == nil && f.use(chosen) != nil {
			f.stack = ""
		}
		return env.WithClient(ctx, func(client engine.Client) error {
			stored, err := client.Stacks(ctx)
			names := append(f.file.Stacks(), f.stack)
			for _, name := range stored {
				if name, ours := strings.CutPrefix(name, task.StackName(f.file.Name, "")); ours {
					names = append(names, name)
				}
			}
			slices.Sort(names)
			for _, name := range slices.Compact(names) {
				if name != "" && name == f.stack {
					env.UI.Printf("* %s\n", name)
				} else if name != "" {
					env.UI.Printf("  %s\n", name)
				}
			}
			return err
		})
	}
}

// onNamedStack is for commands that take the stack as their argument.
func onNamedStack(do func(ctx context.Context, f *folder, name string) error) command.Action {
	return func(ctx context.Context, env *command.Env, args []string) error {
		name := cmp.Or(strings.Join(args, ""), env.StackFlag)
		f, err := openProject(env)
		if err == nil {
			err = f.use(name)
		}
		if err != nil {
			return err
		}
		return do(ctx, f, name)
	}
}

func setupStackSelect(flags *command.Flags) command.Action {
	for _, name := range []string{"create", "or-create", "non-interactive"} {
		flags.Bool(name, false, "")
	}
	flags.Func("secrets-provider", "", func(provider string) error {
		if provider != "passphrase" {
			return errors.New("only passphrase secrets are supported")
		}
		return nil
	})
	return onNamedStack(func(_ context.Context, f *folder, name string) error {
		err := f.writeNote(selectedNote, name)
		if err == nil {
			f.env.UI.Printf("This folder now works on the stack %s.\n", f.stack)
		}
		return err
	})
}

func setupStackRemove(flags *command.Flags) command.Action {
	force := flags.Bool("force", false, "Forget the stack even if it has resources, which then go on existing.")
	acceptYes(flags)
	return onNamedStack(func(ctx context.Context, f *folder, name string) error {
		return f.withState(ctx, 0, func(s *state) error {
			if n := len(s.Resources) + len(s.Pending); n > 0 && !*force {
				return command.Errorf("The stack is not empty", "It has %s. Run `flotilla destroy` first, or use -force.", command.Count(n, "resource"))
			}
			if err := s.client.DeleteStack(ctx, f.stored()); err != nil {
				return err
			}
			for _, note := range []string{selectedNote, lastUsedNote} {
				if f.note(note) != name {
					continue
				}
				if err := os.Remove(f.notePath(note)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			f.env.UI.Printf("The stack %s is forgotten. Its configuration file is kept.\n", f.stack)
			return nil
		})
	})
}
