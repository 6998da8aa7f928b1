package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

func stackCommands() []command.Command {
	return []command.Command{
		{Name: "stack init", Aliases: []string{"workspace new"}, Args: "NAME", MaxArgs: 1, Summary: "Make an empty stack, and choose it for this folder",
			Help: "NAME is [organization/[project/]]stack.", Connects: true, Setup: setupStackInit},
		{Name: "stack select", Aliases: []string{"workspace select"}, Args: "NAME", MaxArgs: 1, Summary: "Choose the stack for this folder", Connects: true, Setup: setupStackSelect},
		{Name: "stack ls", Aliases: []string{"workspace list"}, Summary: "List the project's stacks", Connects: true, Setup: setupStackList},
		{Name: "stack show", Aliases: []string{"workspace show"}, Summary: "Name the stack that commands work on", Connects: true, Setup: setupStackShow},
		{Name: "stack rm", Aliases: []string{"workspace delete"}, Args: "NAME", MaxArgs: 1, Summary: "Forget an empty stack and its history", Connects: true, Setup: setupStackRemove},
		{Name: "stack claim", Args: "NAME", MinArgs: 1, MaxArgs: 1, Summary: "Give its organization to a stack that was stored without one",
			Help: "NAME is organization/[project/]stack. The stack keeps its resources, pending creates and history.", Connects: true, Setup: setupStackClaim},
	}
}

func setupStackShow(flags *command.Flags) command.Action {
	return onStack(flags, func(_ context.Context, f *folder, _ []string) error {
		f.env.UI.Printf("%s\n", f.name)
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
		if chosen, err := f.chosenStack(); err == nil {
			_ = f.use(chosen)
		}
		return env.WithClient(ctx, func(client engine.Client) error {
			names, err := f.stacks(ctx, client)
			for _, name := range names {
				if name == f.name {
					env.UI.Printf("* %s\n", name)
				} else {
					env.UI.Printf("  %s\n", name)
				}
			}
			return err
		})
	}
}

// stacks lists the project's stacks, in all organizations.
func (f *folder) stacks(ctx context.Context, client engine.Client) ([]record.Name, error) {
	all, err := client.Stacks(ctx)
	if err != nil {
		return nil, err
	}
	var names []record.Name
	for _, stored := range all {
		parts := strings.Split(stored, "/")
		if len(parts) < 2 || len(parts) > 3 || parts[len(parts)-2] != f.file.Name {
			continue
		}
		name := record.Name{Organization: parts[0], Project: f.file.Name, Stack: parts[len(parts)-1]}
		if len(parts) == 2 {
			if name.Organization, err = ownerOf(ctx, client, stored); err != nil {
				return nil, err
			}
		}
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b record.Name) int { return strings.Compare(a.String(), b.String()) })
	return names, nil
}

func ownerOf(ctx context.Context, client engine.Client, stored string) (string, error) {
	snapshot, err := client.State(ctx, stored, 0)
	if err != nil {
		return "", err
	}
	identity, err := record.IdentityOf(snapshot.Records)
	if identity == nil {
		return record.DefaultOrganization, err
	}
	return identity.Organization, err
}

// onNamedStack is for commands that take the stack as their argument. It need not exist.
func onNamedStack(flags *command.Flags, do func(ctx context.Context, f *folder, s *state) error) command.Action {
	acceptPulumiFlags(flags)
	return func(ctx context.Context, env *command.Env, args []string) error {
		f, err := openProject(env)
		if err != nil {
			return err
		}
		name := cmp.Or(strings.Join(args, ""), env.StackFlag)
		if name == "" {
			return command.Errorf("No stack is named", "Give its name after the command, as [organization/[project/]]stack.")
		}
		if err := f.use(name); err != nil {
			return err
		}
		return f.withPlace(ctx, func(s *state) error { return do(ctx, f, s) })
	}
}

// declareCreation declares the flags of the commands that make a stack.
func declareCreation(flags *command.Flags) (force *bool) {
	flags.Func("secrets-provider", "", func(provider string) error {
		if provider != "passphrase" && provider != "default" {
			return errors.New("only passphrase secrets are supported")
		}
		return nil
	})
	return flags.Bool("force", false, "Make the stack even if one of its name may be kept elsewhere, as by Pulumi.")
}

func setupStackInit(flags *command.Flags) command.Action {
	force := declareCreation(flags)
	noSelect := flags.Bool("no-select", false, "Do not choose the stack for this folder.")
	return onNamedStack(flags, func(ctx context.Context, f *folder, s *state) error {
		if s.Exists() {
			return command.Errorf("stack '"+f.name.Long()+"' already exists", "To work on it in this folder, run:\n  flotilla stack select %s", f.name)
		}
		if err := f.create(ctx, s, *force); err != nil || *noSelect {
			return err
		}
		return f.choose()
	})
}

func setupStackSelect(flags *command.Flags) command.Action {
	force := declareCreation(flags)
	create := flags.Bool("create", false, "Make the stack if there is none.")
	flags.Alias("c", "create")
	flags.Alias("or-create", "create")
	return onNamedStack(flags, func(ctx context.Context, f *folder, s *state) error {
		if s.Exists() {
			return f.choose()
		}
		if !*create {
			return f.noSuchStack(ctx, s)
		}
		if err := f.create(ctx, s, *force); err != nil {
			return err
		}
		return f.choose()
	})
}

// create makes an empty stack, unless its resources may be kept elsewhere.
func (f *folder) create(ctx context.Context, s *state, force bool) error {
	if advice := f.keptElsewhere(s); advice != "" && !force {
		return command.Errorf("The stack "+f.name.String()+" may exist already",
			"%s\n\nAn empty stack would make every resource a second time. If it is a new one all the same, use -force.", advice)
	}
	identity := record.Identity{Organization: f.name.Organization, Separate: force}
	if err := f.write(ctx, s, "stack init", []engine.Write{identity.Put()}); err != nil {
		return err
	}
	f.env.UI.Printf("Created stack '%s'\n", f.name)
	return nil
}

func setupStackClaim(flags *command.Flags) command.Action {
	return onNamedStack(flags, func(ctx context.Context, f *folder, s *state) error {
		if !s.Unclaimed {
			return command.Errorf("There is nothing to claim", "No stack %s is stored without its organization, or %s has one of that name already. `flotilla stack ls` lists the stacks.",
				f.name.Short(), f.name.Organization)
		}
		unclaimed, err := s.client.State(ctx, f.name.Short(), 0)
		if err != nil {
			return err
		}
		stack, err := record.Load(unclaimed.Records)
		if err != nil {
			return err
		}
		if stack.Identity != nil {
			return engine.ErrMoved
		}
		identity := record.Identity{Organization: f.name.Organization}
		edit := engine.Edit{Writes: []engine.Write{identity.Put()}}
		if _, err := s.client.Write(ctx, f.name.Short(), "stack claim", unclaimed.Revision, edit); err != nil {
			return err
		}
		f.env.UI.Printf("The stack %s, with its %s, is now %s.\n", f.name.Short(), command.Count(len(stack.Resources), "resource"), f.name.Long())
		return nil
	})
}

func setupStackRemove(flags *command.Flags) command.Action {
	force := flags.Bool("force", false, "Forget the stack even if it has resources, which then go on existing.")
	acceptYes(flags)
	return onNamedStack(flags, func(ctx context.Context, f *folder, s *state) error {
		if !s.Exists() {
			return f.noSuchStack(ctx, s)
		}
		if err := s.load(); err != nil {
			return err
		}
		if n := len(s.Resources) + len(s.Pending); n > 0 && !*force {
			return command.Errorf("The stack is not empty", "It has %s. Run `flotilla destroy` first, or use -force.", command.Count(n, "resource"))
		}
		if err := s.client.DeleteStack(ctx, s.Stored); err != nil {
			return err
		}
		if err := f.forgetChoice(); err != nil {
			return err
		}
		f.env.UI.Printf("The stack %s is forgotten. Its configuration file is kept.\n", f.name)
		return nil
	})
}
