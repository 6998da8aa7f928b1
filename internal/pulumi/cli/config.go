package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

func configCommands() []command.Command {
	return []command.Command{
		{Name: "config", Summary: "List the stack's configuration", Connects: true, Setup: setupConfigList},
		{Name: "config get", Args: "KEY", MinArgs: 1, MaxArgs: 1, Summary: "Show one value", Connects: true, Setup: setupConfigGet},
		{Name: "config set", Args: "KEY [VALUE]", MinArgs: 1, MaxArgs: 2, Summary: "Set one value in Pulumi.<stack>.yaml", Connects: true, Setup: setupConfigSet,
			Help: "With no value, it is read from standard input."},
		{Name: "config rm", Args: "KEY", MinArgs: 1, MaxArgs: 1, Summary: "Remove one value", Connects: true, Setup: setupConfigRemove},
	}
}

// configValues leaves secrets encrypted, and so needs no passphrase, unless reveal is set.
func (f *folder) configValues(ctx context.Context, reveal bool) (value.Map, error) {
	s, err := f.stackFile()
	if err != nil {
		return nil, err
	}
	if reveal {
		return f.file.Values(s, f.decrypter(ctx, s))
	}
	return f.file.Values(s, func(string) (string, error) { return value.Hidden, nil })
}

func setupConfigList(flags *command.Flags) command.Action {
	reveal := flags.Bool("show-secrets", false, "Show secret values.")
	asJSON := flags.Bool("json", false, "Write JSON.")
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		values, err := f.configValues(ctx, *reveal)
		if err != nil {
			return err
		}
		var rows [][]string
		entries := map[string]any{}
		for _, key := range value.Keys(values) {
			text, err := project.Flatten(values[key])
			if err != nil {
				return fmt.Errorf("the configuration value %s: %w", key, err)
			}
			rows, entries[key] = append(rows, []string{key, text}), map[string]any{"value": text, "secret": value.HasSecret(values[key])}
		}
		if *asJSON {
			return f.env.UI.JSON(entries)
		}
		f.env.UI.Table([]string{"KEY", "VALUE"}, rows)
		return nil
	})
}

func setupConfigGet(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		key := project.Qualify(f.file.Name, args[0])
		values, err := f.configValues(ctx, false)
		if value.HasSecret(values[key]) {
			values, err = f.configValues(ctx, true)
		}
		if err != nil {
			return err
		}
		if _, set := values[key]; !set {
			return command.Errorf("There is no such value", "The stack %s does not set %s.", f.name, key)
		}
		return f.printOutput(values, key, false, false, true)
	})
}

const pathUsage = "Take KEY as a path into a list or map, such as tags.team or ports[0]."

// editConfig changes one key of the stack's file.
func (f *folder) editConfig(ctx context.Context, key string, isPath bool, change func(*project.StackFile, value.Path) error) error {
	path := value.Path{key}
	s, err := f.stackFile()
	if err == nil && isPath {
		path, err = value.ParsePath(key)
	}
	if err != nil {
		return err
	}
	// A mistyped name must not get a file, and leave the stack that was meant as it is.
	if !s.Exists {
		err := f.env.WithClient(ctx, func(client engine.Client) error {
			_, err := f.find(ctx, client)
			return err
		})
		if err != nil {
			return err
		}
	}
	if key == "" || strings.Count(project.Qualify(f.file.Name, fmt.Sprint(path[0])), ":") > 1 {
		return fmt.Errorf("%q is not a key of the form [namespace:]name", key)
	}
	if err := change(s, path); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return s.Save()
}

func setupConfigSet(flags *command.Flags) command.Action {
	secret := flags.Bool("secret", false, "Encrypt the value with the stack's passphrase.")
	isPath := flags.Bool("path", false, pathUsage)
	flags.Bool("plaintext", false, "")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		text, err := f.configText(ctx, args[1:], *secret)
		if err != nil {
			return err
		}
		return f.editConfig(ctx, args[0], *isPath, func(s *project.StackFile, path value.Path) (err error) {
			node := project.Text(text)
			if *secret {
				node, err = f.seal(ctx, s, text)
			} else if len(path) > 1 {
				node = project.Inferred(text)
			}
			if err != nil {
				return err
			}
			return s.Set(path, node)
		})
	})
}

func (f *folder) configText(ctx context.Context, given []string, secret bool) (string, error) {
	if len(given) > 0 {
		return given[0], nil
	}
	if f.env.UI.Interactive() {
		return f.env.UI.Ask(ctx, terminal.Question{Title: "Enter the value", Secret: secret})
	}
	data, err := io.ReadAll(f.env.UI.In())
	return strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r"), err
}

func (f *folder) seal(ctx context.Context, s *project.StackFile, text string) (*yaml.Node, error) {
	// Secrets of another kind would be lost among those of a new passphrase.
	if _, err := f.file.Values(s, f.decrypter(ctx, s)); err != nil {
		return nil, err
	}
	key, err := f.stackKey(ctx, s, nil)
	if err != nil {
		return nil, err
	}
	s.SetProvider(key.Provider)
	return project.Secure(key.Encrypt(text)), nil
}

func setupConfigRemove(flags *command.Flags) command.Action {
	isPath := flags.Bool("path", false, pathUsage)
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		return f.editConfig(ctx, args[0], *isPath, (*project.StackFile).Remove)
	})
}
