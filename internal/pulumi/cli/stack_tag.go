package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
)

func tagCommands() []command.Command {
	return []command.Command{
		{Name: "stack tag ls", Aliases: []string{"stack tag list"}, Summary: "List the stack's tags", Connects: true, Setup: setupTagList},
		{Name: "stack tag get", Args: "NAME", MinArgs: 1, MaxArgs: 1, Summary: "Show one tag", Connects: true, Setup: setupTagGet},
		{Name: "stack tag set", Args: "NAME VALUE", MinArgs: 2, MaxArgs: 2, Summary: "Set one tag", Connects: true, Setup: setupTagEdit},
		{Name: "stack tag rm", Aliases: []string{"stack tag remove", "stack tag delete"}, Args: "NAME", MinArgs: 1, MaxArgs: 1, Summary: "Remove one tag", Connects: true, Setup: setupTagEdit},
	}
}

// tags reads those of a stack in the backend, or with nil of the one that Flotilla stores.
func (f *folder) tags(ctx context.Context, remote *diy.Stack) (map[string]string, error) {
	tags := map[string]string{}
	if remote != nil {
		found, err := remote.Tags(ctx)
		maps.Copy(tags, found)
		return tags, err
	}
	s, err := f.read(ctx, false)
	if err == nil && s.Identity != nil {
		maps.Copy(tags, s.Identity.Tags)
	}
	return tags, err
}

func onTags(flags *command.Flags, do func(f *folder, tags map[string]string, args []string) error) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		remote, err := f.findRemote(ctx)
		if err != nil {
			return err
		}
		tags, err := f.tags(ctx, remote)
		if err != nil {
			return err
		}
		return do(f, tags, args)
	})
}

func setupTagList(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON.")
	return onTags(flags, func(f *folder, tags map[string]string, _ []string) error {
		if *asJSON {
			return f.env.UI.JSON(tags)
		}
		var rows [][]string
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			rows = append(rows, []string{name, tags[name]})
		}
		f.env.UI.Table([]string{"NAME", "VALUE"}, rows)
		return nil
	})
}

func setupTagGet(flags *command.Flags) command.Action {
	return onTags(flags, func(f *folder, tags map[string]string, args []string) error {
		text, ok := tags[args[0]]
		if !ok {
			return fmt.Errorf("stack tag '%s' not found for stack '%s'", args[0], f.name)
		}
		f.env.UI.Printf("%s\n", text)
		return nil
	})
}

// setupTagEdit sets a tag if it is given a value, and else removes it.
func setupTagEdit(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		edited := func(old map[string]string) map[string]string {
			tags := map[string]string{}
			maps.Copy(tags, old)
			delete(tags, args[0])
			if len(args) > 1 {
				tags[args[0]] = args[1]
			}
			return tags
		}
		remote, err := f.findRemote(ctx)
		if err != nil {
			return err
		}
		if remote != nil {
			tags, err := remote.Tags(ctx)
			if err != nil {
				return err
			}
			return remote.SetTags(ctx, edited(tags))
		}
		return f.withState(ctx, 0, func(s *state) error {
			if s.Identity == nil {
				return command.Errorf("The stack has no place for tags yet", "%s", f.name.ClaimAdvice())
			}
			s.Identity.Tags = edited(s.Identity.Tags)
			return f.write(ctx, s, "stack tag", []engine.Write{s.Identity.Put()})
		})
	})
}
