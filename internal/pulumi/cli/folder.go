// Package cli is what the CLI does in a folder with a Pulumi.yaml. It takes
// Pulumi's spellings as well as OpenTofu's.
package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
)

// Language returns the commands.
func Language() command.Language {
	return command.Language{
		Name:     task.Language,
		Commands: slices.Concat(runCommands(), readCommands(), stateCommands(), configCommands(), stackCommands(), loginCommands(), pluginCommands(), []command.Command{checkCommand}),
		Stack:    stackName,
		Within:   within,
		Attach: func(ctx context.Context, env *command.Env, client engine.Client, run string) error {
			_, err := env.Attach(ctx, client, run, (&follower{env: env}).view())
			return err
		},
		Adopt: setupResolve,
	}
}

// folder is a project and the stack that the user means.
type folder struct {
	env    *command.Env
	file   *project.File
	policy command.Policy
	name   record.Name
	keys   *secrets.Keyring
	// store holds the notes of which stack is chosen, also for a fleet.
	store statedir.Store
	// organizationGiven says that the stack's name was typed with one.
	organizationGiven bool
	lockTimeout       time.Duration
	// backend is nil until it has been dialled.
	backend *diy.Backend
}

// action is the work of a command on a stack.
type action func(ctx context.Context, f *folder, args []string) error

// acceptPulumiFlags declares what every command of Pulumi's has.
func acceptPulumiFlags(flags *command.Flags) (colour *string) {
	if flags.Lookup("stack") != nil {
		flags.Alias("s", "stack")
	}
	flags.Bool("non-interactive", false, "")
	return flags.String("color", "auto", "")
}

// onStack is for commands on the folder's stack.
func onStack(flags *command.Flags, do action) command.Action {
	colour := acceptPulumiFlags(flags)
	lockTimeout := declareLockTimeout(flags)
	return func(ctx context.Context, env *command.Env, args []string) error {
		if *colour == "never" {
			env.UI.NoColor()
		}
		f, err := openFolder(env)
		if err != nil {
			return err
		}
		f.lockTimeout = *lockTimeout
		return do(ctx, f, args)
	}
}

func openProject(env *command.Env) (f *folder, err error) {
	f = &folder{env: env}
	f.keys = &secrets.Keyring{Passphrase: f.phrase, NewPassphrase: f.newPhrase, Dial: f.dialKey}
	// Outside a project a stack can still be reached by its whole name.
	f.file = &project.File{Dir: env.Dir, Base: "Pulumi.yaml"}
	if project.Root(env.Dir) == env.Dir {
		if f.file, err = project.Load(env.Dir); err != nil {
			return nil, err
		}
	}
	if f.store, err = env.FindStore(env.Dir); err != nil {
		return nil, err
	}
	f.policy, err = env.Policy()
	return f, err
}

func openFolder(env *command.Env) (*folder, error) {
	f, err := openProject(env)
	if err != nil {
		return nil, err
	}
	name, err := f.chosenStack()
	if err != nil {
		return nil, err
	}
	return f, f.use(name)
}

func (f *folder) traces() project.Traces {
	return project.Traces{Project: f.file, Getenv: f.env.Getenv}
}

func (f *folder) stackFile() (*project.StackFile, error) {
	return f.file.OpenStack(f.file.StackPath(f.name.Stack))
}

func (f *folder) print(text string) { fmt.Fprint(f.env.UI.Out(), text) }
