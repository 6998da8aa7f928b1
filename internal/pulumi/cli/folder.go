// Package cli is what the CLI does in a folder with a Pulumi.yaml. It takes
// Pulumi's spellings as well as OpenTofu's.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/passphrase"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Language returns the commands.
func Language() command.Language {
	return command.Language{
		Name:     task.Language,
		Commands: slices.Concat(runCommands(), readCommands(), stateCommands(), configCommands(), stackCommands()),
		Stack: func(env *command.Env) (string, error) {
			f, err := openFolder(env)
			if err != nil {
				return "", err
			}
			return f.stored(), nil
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
	env                 *command.Env
	file                *project.File
	policy              command.Policy
	organization, stack string
	keys                map[string]*passphrase.Key
}

// action is the work of a command on a stack.
type action func(ctx context.Context, f *folder, args []string) error

// onStack declares what every command on a stack has.
func onStack(flags *command.Flags, do action) command.Action {
	if flags.Lookup("stack") != nil {
		flags.Alias("s", "stack")
	}
	flags.Bool("non-interactive", false, "")
	colour := flags.String("color", "auto", "")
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

// The files in which a folder remembers a stack.
const (
	selectedNote = "pulumi-stack"
	lastUsedNote = "pulumi-last-stack"
)

func (f *folder) notePath(name string) string { return filepath.Join(f.env.Dir, ".flotilla", name) }

func (f *folder) note(name string) string {
	data, _ := os.ReadFile(f.notePath(name))
	return strings.TrimSpace(string(data))
}

func (f *folder) writeNote(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(f.notePath(name)), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(f.notePath(name), []byte(text+"\n"), 0o600)
}

func (f *folder) traces() project.Traces {
	return project.Traces{Project: f.file, Getenv: f.env.Getenv}
}

// chosenStack guesses only where there is no fleet, on which others may have a stack of that name.
func (f *folder) chosenStack() (string, error) {
	if name := cmp.Or(f.env.StackFlag, f.env.Getenv("PULUMI_STACK"), f.note(selectedNote), f.policy.Stack); name != "" {
		return name, nil
	}
	const advice = "Name one with -stack, or choose one for this folder with `flotilla stack select NAME`."
	if f.env.Fleet() {
		return "", command.Errorf("No stack is named", "On a fleet it is never guessed. %s", advice)
	}
	switch selected, configured := f.traces().Selected(), f.file.Stacks(); {
	case selected != "":
		return selected, nil
	case len(configured) > 1:
		return "", command.Errorf("No stack is named", "This project has the stacks %s. %s", strings.Join(configured, ", "), advice)
	case len(configured) == 1:
		return configured[0], nil
	}
	return cmp.Or(f.note(lastUsedNote), "dev"), nil
}

// use takes a name of the form [organization/[project/]]stack.
func (f *folder) use(name string) error {
	parts := strings.Split(name, "/")
	f.organization, f.stack = "organization", parts[len(parts)-1]
	if len(parts) > 1 && parts[0] != f.file.Name {
		f.organization = parts[0]
	}
	if len(parts) > 3 || len(parts) == 3 && parts[1] != f.file.Name {
		return fmt.Errorf("%q is not a stack of the project %s", name, f.file.Name)
	}
	return project.CheckName("stack", f.stack)
}

func (f *folder) stored() string { return task.StackName(f.file.Name, f.stack) }

func (f *folder) stackFile() (*project.StackFile, error) {
	return f.file.OpenStack(f.file.StackPath(f.stack))
}

// state is a stack as it is stored.
type state struct {
	engine.Snapshot
	*record.Stack
	client engine.Client
}

// withState reads the stack as it is, or as a version of its history left it.
func (f *folder) withState(ctx context.Context, version int64, do func(*state) error) error {
	return f.env.WithClient(ctx, func(client engine.Client) (err error) {
		s := &state{client: client}
		if s.Snapshot, err = client.State(ctx, f.stored(), version); err != nil {
			return err
		}
		if s.Stack, err = record.Load(s.Records); err != nil {
			return err
		}
		return do(s)
	})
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
	return f.env.UI.Ask(ctx, terminal.Question{Title: "Enter the passphrase for the secrets of the stack " + f.stack, Secret: true})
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
