// Package cli is what the CLI does in a folder with a Pulumi.yaml. It takes
// Pulumi's spellings as well as OpenTofu's.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/passphrase"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Language returns the commands.
func Language() command.Language {
	return command.Language{
		Name:     task.Language,
		Commands: slices.Concat(runCommands(), readCommands(), stateCommands(), configCommands(), stackCommands(), []command.Command{checkCommand}),
		Stack: func(ctx context.Context, env *command.Env, client engine.Client) (string, error) {
			f, err := openFolder(env)
			if err != nil {
				return "", err
			}
			s, err := f.find(ctx, client)
			return s.Stored, err
		},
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
	keys   map[string]*passphrase.Key
	// store holds the notes of which stack is chosen, also for a fleet.
	store statedir.Store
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
	return func(ctx context.Context, env *command.Env, args []string) error {
		if *colour == "never" {
			env.UI.NoColor()
		}
		f, err := openFolder(env)
		if err != nil {
			return err
		}
		return do(ctx, f, args)
	}
}

func openProject(env *command.Env) (f *folder, err error) {
	f = &folder{env: env, keys: map[string]*passphrase.Key{}}
	if f.file, err = project.Load(env.Dir); err != nil {
		return nil, err
	}
	if f.store, err = env.Store(); err != nil {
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

func (f *folder) phrase(ctx context.Context) (string, error) {
	const variable = "PULUMI_CONFIG_PASSPHRASE"
	if slices.ContainsFunc(f.env.Environ, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") }) {
		return f.env.Getenv(variable), nil
	}
	if path := f.env.Getenv(variable + "_FILE"); path != "" {
		data, err := os.ReadFile(f.env.Path(path))
		return strings.TrimSpace(string(data)), err
	}
	if !f.env.UI.Interactive() {
		return "", errors.New("the stack's secrets need its passphrase; set " + variable + " or " + variable + "_FILE")
	}
	return f.env.UI.Ask(ctx, terminal.Question{Title: "Enter the passphrase for the secrets of the stack " + f.name.String(), Secret: true})
}

// key returns the key of a passphrase's state, or a new one if that is "".
func (f *folder) key(ctx context.Context, salt string) (*passphrase.Key, error) {
	if key := f.keys[salt]; key != nil {
		return key, nil
	}
	phrase, err := f.phrase(ctx)
	if err != nil {
		return nil, err
	}
	if salt == "" {
		f.keys[salt], err = passphrase.New(phrase)
	} else {
		f.keys[salt], err = passphrase.Open(phrase, salt)
	}
	return f.keys[salt], err
}

func (f *folder) decrypt(ctx context.Context, salt, ciphertext string) (string, error) {
	key, err := f.key(ctx, salt)
	if err != nil {
		return "", err
	}
	return key.Decrypt(ciphertext)
}

func (f *folder) decrypter(ctx context.Context, s *project.StackFile) project.Decrypter {
	return func(ciphertext string) (string, error) {
		if err := s.CheckPassphrase(); err != nil {
			return "", err
		}
		if s.Salt() == "" {
			return "", errors.New("the file has no encryptionsalt, so its secrets are not from a passphrase, the only kind that is supported; " +
				"`pulumi stack change-secrets-provider passphrase` converts them")
		}
		return f.decrypt(ctx, s.Salt(), ciphertext)
	}
}

func (f *folder) print(text string) { fmt.Fprint(f.env.UI.Out(), text) }
