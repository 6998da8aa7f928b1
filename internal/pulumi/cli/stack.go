package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

func stackCommands() []command.Command {
	return append([]command.Command{
		{Name: "stack init", Aliases: []string{"workspace new", "stack new"}, Args: "NAME", MaxArgs: 1, Summary: "Make an empty stack, and choose it for this folder",
			Help: "NAME is [organization/[project/]]stack.", Connects: true, Setup: setupStackInit},
		{Name: "stack select", Aliases: []string{"workspace select"}, Args: "NAME", MaxArgs: 1, Summary: "Choose the stack for this folder", Connects: true, Setup: setupStackSelect},
		{Name: "stack unselect", Summary: "Choose no stack for this folder", Connects: true, Setup: setupStackUnselect},
		{Name: "stack ls", Aliases: []string{"workspace list", "stack list"}, Summary: "List the project's stacks", Connects: true, Setup: setupStackList},
		{Name: "stack show", Aliases: []string{"workspace show"}, Summary: "Name the stack that commands work on", Connects: true, Setup: setupStackShow},
		{Name: "stack rm", Aliases: []string{"workspace delete", "stack remove", "stack delete"}, Args: "NAME", MaxArgs: 1,
			Summary: "Forget an empty stack and its history", Connects: true, Setup: setupStackRemove},
		{Name: "stack rename", Args: "NEW", MinArgs: 1, MaxArgs: 1, Summary: "Give the stack another name", Connects: true, Setup: setupStackRename,
			Help: "Resources that the program names after its stack are replaced by the next update."},
		{Name: "stack history", Aliases: []string{"stack hist"}, Summary: "List the stack's updates, the latest first", Connects: true, Setup: setupStackHistory},
		{Name: "stack unlock", Args: "[NAME]", MaxArgs: 1, Summary: "Free the stack's lock, as `pulumi cancel` does", Connects: true, Setup: setupStackUnlock,
			Help: "A Flotilla run that holds the lock starts nothing new, and writes what it has done. One of Pulumi's goes on."},
		{Name: "stack move", Summary: "Move a stack that Flotilla stores into the backend", Connects: true, Setup: setupStackMove},
		{Name: "state choose", Args: "backend|flotilla", MinArgs: 1, MaxArgs: 1, Summary: "Keep one state of a stack that is both in a backend and in Flotilla",
			Help: "From then on the backend is the only one. Both states are first saved to files.", Connects: true, Setup: setupChoose},
		{Name: "stack claim", Args: "NAME", MinArgs: 1, MaxArgs: 1, Summary: "Give its organization to a stack that was stored without one",
			Help: "NAME is organization/[project/]stack. The stack keeps its resources, pending creates and history.", Connects: true, Setup: setupStackClaim},
		changeProviderCommand,
	}, tagCommands()...)
}

func setupStackShow(flags *command.Flags) command.Action {
	return onStack(flags, func(_ context.Context, f *folder, _ []string) error {
		f.env.UI.Printf("%s\n", f.name)
		return nil
	})
}

var errNoName = command.Errorf("No stack is named", "Give its name after the command, as [organization/[project/]]stack.")

// onNamedStack is for commands that take the stack as their argument. It need not exist.
func onNamedStack(flags *command.Flags, do func(ctx context.Context, f *folder) error) command.Action {
	action := onNamedOrChosen(flags, do)
	return func(ctx context.Context, env *command.Env, args []string) error {
		if len(args) == 0 && env.StackFlag == "" {
			return errNoName
		}
		return action(ctx, env, args)
	}
}

// onNamedOrChosen is onNamedStack that falls back on the folder's stack.
func onNamedOrChosen(flags *command.Flags, do func(ctx context.Context, f *folder) error) command.Action {
	action := onStack(flags, func(ctx context.Context, f *folder, _ []string) error { return do(ctx, f) })
	return func(ctx context.Context, env *command.Env, args []string) error {
		if len(args) > 0 && env.StackFlag != "" && env.StackFlag != args[0] {
			return errors.New("only one of --stack or argument stack name may be specified, not both")
		}
		env.StackFlag = cmp.Or(strings.Join(args, ""), env.StackFlag)
		return action(ctx, env, nil)
	}
}

// creation is how a stack is to be made.
type creation struct {
	force            bool
	provider, source string
}

func (c *creation) declare(flags *command.Flags) {
	flags.Func("secrets-provider", "Encrypt secrets with `PROVIDER`: passphrase, or the URL of a key in awskms, gcpkms, azurekeyvault or hashivault.", func(name string) error {
		c.provider = name
		return secrets.CheckName(name)
	})
	flags.BoolVar(&c.force, "force", false, "Make the stack even if one of its name may be kept elsewhere, as by Pulumi.")
}

func setupStackInit(flags *command.Flags) command.Action {
	var c creation
	c.declare(flags)
	flags.StringVar(&c.source, "copy-config-from", "", "Start with the configuration of the stack `NAME`.")
	noSelect := flags.Bool("no-select", false, "Do not choose the stack for this folder.")
	declareYes(flags)
	for _, name := range []string{"teams", "remote-config"} {
		flags.Refuse(name, "It needs Pulumi Cloud.")
	}
	return onNamedStack(flags, func(ctx context.Context, f *folder) error {
		made, err := f.ensure(ctx, c)
		if err == nil && !made {
			return command.Errorf("stack '"+f.name.Long()+"' already exists", "To work on it in this folder, run:\n  flotilla stack select %s", f.name)
		}
		if err != nil || *noSelect {
			return err
		}
		return f.choose()
	})
}

func setupStackSelect(flags *command.Flags) command.Action {
	var c creation
	c.declare(flags)
	create := flags.Bool("create", false, "Make the stack if there is none.")
	flags.Alias("c", "create")
	flags.Alias("or-create", "create")
	return onNamedStack(flags, func(ctx context.Context, f *folder) (err error) {
		if *create {
			_, err = f.ensure(ctx, c)
		} else {
			err = f.checkExists(ctx)
		}
		if err != nil {
			return err
		}
		return f.choose()
	})
}

func setupStackUnselect(flags *command.Flags) command.Action {
	acceptPulumiFlags(flags)
	return func(_ context.Context, env *command.Env, _ []string) error {
		f, err := openProject(env)
		if err != nil {
			return err
		}
		if f.hasBackend() {
			err = f.traces().Select("")
		}
		return errors.Join(err, f.removeNote(selectedNote))
	}
}

// ensure makes an empty stack unless there is one, or its resources may be kept elsewhere.
func (f *folder) ensure(ctx context.Context, c creation) (made bool, err error) {
	remote, exists, err := f.whereabouts(ctx)
	switch {
	case err != nil || exists:
		return false, err
	case remote != nil:
		err = f.ensureRemote(ctx, remote, c)
	default:
		err = f.withPlace(ctx, func(s *state) error { return f.ensureStored(ctx, s, c) })
	}
	if errors.Is(err, backend.ErrChanged) {
		return false, nil
	}
	if err == nil {
		f.env.UI.Printf("Created stack '%s'\n", f.name)
	}
	return err == nil, err
}

func (f *folder) mayExist(advice string) error {
	return command.Errorf("The stack "+f.name.String()+" may exist already",
		"%s\n\nAn empty stack would make every resource a second time. If it is a new one all the same, use -force.", advice)
}

// ensureStored gives backend.ErrChanged for a stack that exists, as a backend does.
func (f *folder) ensureStored(ctx context.Context, s *state, c creation) error {
	if s.Exists() {
		return backend.ErrChanged
	}
	if advice := f.keptElsewhere(s); advice != "" && !c.force {
		return f.mayExist(advice)
	}
	// Such a stack needs a key only for the secrets of its configuration.
	if !secrets.IsPassphrase(c.provider) || c.source != "" {
		if _, err := f.startConfig(ctx, c); err != nil {
			return err
		}
	}
	if err := f.removeNote(storedNote); err != nil {
		return err
	}
	identity := record.Identity{Organization: f.name.Organization, Separate: c.force}
	return f.write(ctx, s, "stack init", []engine.Write{identity.Put()})
}

func (f *folder) ensureRemote(ctx context.Context, remote *diy.Stack, c creation) error {
	if advice := f.keptOnAFleet(); advice != "" && !c.force {
		return f.mayExist(advice)
	}
	key, err := f.startConfig(ctx, c)
	if err != nil {
		return err
	}
	return f.createRemote(ctx, remote, key.Provider)
}

// startConfig gives a new stack's file its key, and the configuration that is to be copied.
func (f *folder) startConfig(ctx context.Context, c creation) (*secrets.Key, error) {
	if c.source == "" {
		return f.chooseProvider(ctx, c.provider)
	}
	source, err := f.file.OpenStack(f.file.StackPath(path.Base(c.source)))
	if err != nil {
		return nil, err
	}
	if !source.Exists {
		return nil, fmt.Errorf("there is no file %s to copy the configuration from", source.Path)
	}
	settings, err := f.settingsOf(ctx, source, nil, false)
	if err != nil {
		return nil, err
	}
	key, err := f.chooseProvider(ctx, c.provider)
	if err != nil {
		return nil, err
	}
	own, err := f.stackFile()
	if err != nil {
		return nil, err
	}
	return key, f.setConfig(ctx, own, settings)
}

// createRemote writes the checkpoint of an empty stack. The provider may be nil.
func (f *folder) createRemote(ctx context.Context, remote *diy.Stack, provider *checkpoint.SecretsProvider) error {
	stack := holder.NewStack(nil, nil)
	if provider != nil {
		stack.Apply(engine.Edit{Writes: []engine.Write{provider.Put()}})
	}
	data, err := remote.Format(ctx, f.keys).Encode(stack, nil)
	if err != nil {
		return err
	}
	return remote.Create(ctx, data)
}

func setupStackClaim(flags *command.Flags) command.Action {
	return onNamedStack(flags, func(ctx context.Context, f *folder) error {
		return f.withPlace(ctx, func(s *state) error { return f.claim(ctx, s) })
	})
}

func (f *folder) claim(ctx context.Context, s *state) error {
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
	if err := f.removeNote(storedNote); err != nil {
		return err
	}
	identity := record.Identity{Organization: f.name.Organization}
	edit := engine.Edit{Writes: []engine.Write{identity.Put()}}
	if _, err := s.client.Write(ctx, f.name.Short(), "stack claim", unclaimed.Revision, edit); err != nil {
		return err
	}
	f.env.UI.Printf("The stack %s, with its %s, is now %s.\n", f.name.Short(), command.Count(len(stack.Resources), "resource"), f.name.Long())
	return nil
}
