package cli

import (
	"context"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

func configCommands() []command.Command {
	return []command.Command{
		{Name: "config", Summary: "List the stack's configuration", Connects: true, Setup: setupConfigList},
		{Name: "config get", Args: "KEY", MinArgs: 1, MaxArgs: 1, Summary: "Show one value", Connects: true, Setup: setupConfigGet},
		{Name: "config set", Args: "KEY [VALUE]", MinArgs: 1, MaxArgs: 2, Summary: "Set one value in Pulumi.<stack>.yaml", Connects: true, Setup: setupConfigSet,
			Help: "With no value, it is read from standard input."},
		{Name: "config set-all", Summary: "Set several values", Connects: true, Setup: setupConfigSetAll},
		{Name: "config rm", Aliases: []string{"config remove", "config delete"}, Args: "KEY", MinArgs: 1, MaxArgs: 1,
			Summary: "Remove one value", Connects: true, Setup: setupConfigRemove},
		{Name: "config rm-all", Aliases: []string{"config remove-all", "config delete-all"}, Args: "KEY...", MinArgs: 1, MaxArgs: -1,
			Summary: "Remove several values", Connects: true, Setup: setupConfigRemove},
		{Name: "config refresh", Summary: "Write the configuration of the last update to Pulumi.<stack>.yaml", Connects: true, Setup: setupConfigRefresh},
		{Name: "config cp", Aliases: []string{"config copy"}, Args: "[KEY]", MaxArgs: 1,
			Summary: "Copy one value, or all, to another stack", Connects: true, Setup: setupConfigCopy},
	}
}

// configAction is the work of a command on a stack's file.
type configAction func(ctx context.Context, f *folder, s *project.StackFile, args []string) error

func onConfig(flags *command.Flags, do configAction) command.Action {
	path := flags.String("config-file", "", "Use `FILE` in place of Pulumi.<stack>.yaml.")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		s, err := f.openConfig(ctx, *path)
		if err != nil {
			return err
		}
		return do(ctx, f, s, args)
	})
}

// openConfig reads the file at a path, or the stack's own if that is "".
func (f *folder) openConfig(ctx context.Context, path string) (s *project.StackFile, err error) {
	s, err = f.configFile(path)
	if err != nil || s.Exists {
		return s, err
	}
	// A mistyped name must not get a file, and leave the stack that was meant as it is.
	return s, f.checkExists(ctx)
}

// hide is a project.Decrypter that needs no key.
func hide(string) (string, error) { return value.Hidden, nil }

// configEntry is a value in the JSON of `pulumi config`.
type configEntry struct {
	Value *string `json:"value,omitempty"`
	// Object is set if the value is a list or a map.
	Object any  `json:"objectValue,omitempty"`
	Secret bool `json:"secret"`
}

func entryOf(key string, v any) (configEntry, error) {
	text, err := project.Flatten(v)
	if err != nil {
		return configEntry{}, fmt.Errorf("the configuration value %s: %w", key, err)
	}
	entry := configEntry{Value: &text, Secret: value.HasSecret(v)}
	switch plain := value.RevealAll(value.Map{key: v})[key]; plain.(type) {
	case value.Map, []any:
		entry.Object = plain
	}
	return entry, nil
}

func setupConfigList(flags *command.Flags) command.Action {
	reveal := flags.Bool("show-secrets", false, "Show secret values.")
	asJSON := flags.Bool("json", false, "Write JSON.")
	flags.Bool("open", false, "") // It concerns environments, which are refused where a file names one.
	return onConfig(flags, func(ctx context.Context, f *folder, s *project.StackFile, _ []string) error {
		decrypt := project.Decrypter(hide)
		if *reveal {
			decrypt = f.decrypter(ctx, s)
		}
		values, err := f.file.Values(s, decrypt)
		if err != nil {
			return err
		}
		var rows [][]string
		entries := map[string]configEntry{}
		for _, key := range value.Keys(values) {
			entry, err := entryOf(key, values[key])
			if err != nil {
				return err
			}
			rows = append(rows, []string{key, *entry.Value})
			if entry.Secret && !*reveal && f.env.AsPulumi() {
				entry = configEntry{Secret: true}
			}
			entries[key] = entry
		}
		if *asJSON {
			return f.env.UI.JSON(entries)
		}
		f.env.UI.Table([]string{"KEY", "VALUE"}, rows)
		return nil
	})
}

const pathUsage = "Take KEY as a path into a list or map, such as tags.team or ports[0]."

func setupConfigGet(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON.")
	isPath := flags.Bool("path", false, pathUsage)
	flags.Bool("open", true, "")
	return onConfig(flags, func(ctx context.Context, f *folder, s *project.StackFile, args []string) error {
		path, err := f.file.ParseKey(args[0], *isPath)
		if err != nil {
			return err
		}
		v, err := f.configAt(ctx, s, path)
		if err != nil {
			return err
		}
		if !*asJSON {
			return f.printOutput(value.Map{args[0]: v}, args[0], false, false, true)
		}
		entry, err := entryOf(args[0], v)
		if err != nil {
			return err
		}
		return f.env.UI.JSON(entry)
	})
}

// configAt returns one value. It asks for the stack's key only if that value has a secret.
func (f *folder) configAt(ctx context.Context, s *project.StackFile, path value.Path) (v any, err error) {
	for _, decrypt := range []project.Decrypter{hide, f.decrypter(ctx, s)} {
		values, err := f.file.Values(s, decrypt)
		if err != nil {
			return nil, err
		}
		var found bool
		if v, found = project.At(values, path); !found {
			return nil, fmt.Errorf("configuration key '%s' not found for stack '%s'", path, f.name)
		}
		if !value.HasSecret(v) {
			break
		}
	}
	return v, nil
}
