package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/render"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

func readCommands() []command.Command {
	return []command.Command{
		{Name: "validate", Aliases: []string{"init"}, Summary: "Check Pulumi.yaml, the stack's configuration and the policy", Connects: true, Setup: setupValidate,
			Help: "The program's own packages and plugins are installed as they are for Pulumi."},
		{Name: "output", Args: "[NAME]", MaxArgs: 1, Summary: "Show the stack's outputs, as OpenTofu does", Connects: true, Setup: setupOutput(false),
			Help: "A secret is shown when it is asked for by name or as JSON."},
		{Name: "stack output", Args: "[NAME]", MaxArgs: 1, Summary: "Show the stack's outputs, as Pulumi does", Connects: true, Setup: setupOutput(true)},
		{Name: "show", Summary: "Show the stack's resources", Connects: true, Setup: setupShow},
		{Name: "graph", Aliases: []string{"stack graph"}, Summary: "Write the stack's dependencies in the DOT language", Connects: true, Setup: reading(graph)},
		{Name: "state list", Args: "[URN...]", MaxArgs: -1, Summary: "List the stack's resources", Connects: true, Setup: reading(listResources)},
		{Name: "state show", Args: "URN", MinArgs: 1, MaxArgs: 1, Summary: "Show one resource", Connects: true, Setup: reading(showResources)},
	}
}

// stateAction is the work of a command on a stack's state.
type stateAction func(ctx context.Context, f *folder, s *state, args []string) error

func onState(flags *command.Flags, do stateAction) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		return f.withState(ctx, 0, func(s *state) error { return do(ctx, f, s, args) })
	})
}

func reading(do stateAction) func(*command.Flags) command.Action {
	return func(flags *command.Flags) command.Action { return onState(flags, do) }
}

func setupValidate(flags *command.Flags) command.Action {
	flags.Bool("input", false, "")
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		err := f.describe(ctx, &request{})
		if err == nil {
			f.env.UI.Printf("The project %s and the configuration of its stack %s are valid.\n", f.file.Name, f.name)
		}
		return err
	})
}

func setupOutput(likePulumi bool) func(*command.Flags) command.Action {
	return func(flags *command.Flags) command.Action {
		asJSON := flags.Bool("json", false, "Write JSON.")
		flags.Alias("j", "json")
		raw := flags.Bool("raw", false, "Write the named output as bare text.")
		reveal := flags.Bool("show-secrets", false, "Show secret values.")
		flags.Alias("show-sensitive", "show-secrets")
		return onState(flags, func(_ context.Context, f *folder, s *state, args []string) error {
			var outputs value.Map
			if s.Root != nil {
				outputs = s.Root.Outputs
			}
			shown := value.With(value.HideAll(outputs), nil)
			if *reveal || !likePulumi && (*asJSON || len(args) > 0) {
				shown = value.With(value.RevealAll(outputs), nil)
			}
			switch {
			case len(args) > 0:
				return f.printOutput(shown, args[0], *asJSON, *raw, likePulumi)
			case *raw:
				return command.Errorf("-raw needs a name", "It writes one output.")
			case *asJSON && likePulumi:
				return f.env.UI.JSON(shown)
			case *asJSON:
				return f.env.UI.JSON(typedOutputs(outputs, shown))
			}
			for _, name := range value.Keys(shown) {
				f.env.UI.Printf("%s = %s\n", name, value.Format(shown[name]))
			}
			return nil
		})
	}
}

func (f *folder) printOutput(outputs value.Map, name string, asJSON, raw, bare bool) error {
	v, ok := outputs[name]
	switch {
	case !ok:
		return command.Errorf("There is no such output", "The stack %s has no output %q.", f.name, name)
	case asJSON:
		return f.env.UI.JSON(v)
	case !raw && !bare:
		f.env.UI.Printf("%s\n", value.Format(v))
		return nil
	}
	text, err := project.Flatten(v)
	if f.env.UI.Terminal() {
		text = terminal.Clean(text)
	}
	if f.print(text); !raw {
		f.print("\n")
	}
	return err
}

func typedOutputs(outputs, shown value.Map) map[string]any {
	typed := map[string]any{}
	for name, v := range shown {
		// Every type that Cty makes has a JSON form.
		typ, _ := ctyjson.MarshalType(value.Cty(v).Type())
		typed[name] = map[string]any{"sensitive": value.HasSecret(outputs[name]), "type": json.RawMessage(typ), "value": v}
	}
	return typed
}

func setupShow(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write the JSON of `pulumi stack export`, with secrets hidden.")
	return onState(flags, func(ctx context.Context, f *folder, s *state, _ []string) error {
		if !*asJSON {
			return showResources(ctx, f, s, nil)
		}
		file, err := checkpoint.Export(s.Stack, s.Pending, nil, func(string) (string, string, error) { return "ciphertext", value.Hidden, nil })
		if err != nil {
			return err
		}
		return f.env.UI.JSON(file)
	})
}

// matching returns the resources that the patterns name, or all if there are none.
func (s *state) matching(patterns []string) ([]*record.Resource, error) {
	used := map[string]bool{}
	found := slices.DeleteFunc(slices.Clone(s.Resources), func(r *record.Resource) bool {
		keep := len(patterns) == 0
		for _, pattern := range patterns {
			if urn.Match(pattern, r.URN) {
				keep, used[pattern] = true, true
			}
		}
		return !keep
	})
	for _, pattern := range patterns {
		if !used[pattern] {
			return nil, command.Errorf("There is no such resource", "The stack has no %s. `flotilla state list` shows the URNs.", pattern)
		}
	}
	return found, nil
}

func listResources(_ context.Context, f *folder, s *state, patterns []string) error {
	found, err := s.matching(patterns)
	for _, r := range found {
		if r.Replaced == "" || s.Live(r.URN) == nil {
			f.env.UI.Printf("%s\n", r.URN)
		}
	}
	return err
}

func showResources(_ context.Context, f *folder, s *state, patterns []string) error {
	found, err := s.matching(patterns)
	if err == nil && len(found) == 0 {
		f.env.UI.Printf("The stack %s has no resources.\n", f.name)
	}
	for i, r := range found {
		if i > 0 {
			f.print("\n")
		}
		f.print(render.Resource(r, f.env.UI.Style()))
	}
	return err
}

func graph(_ context.Context, f *folder, s *state, _ []string) error {
	f.print("digraph {\n")
	for _, r := range s.Resources {
		f.print(fmt.Sprintf("\t%s [label = %s]\n", strconv.Quote(r.URN), strconv.Quote(r.Type()+" "+urn.Name(r.URN))))
		for _, u := range slices.Compact(slices.Sorted(slices.Values(r.Needs()))) {
			f.print(fmt.Sprintf("\t%s -> %s\n", strconv.Quote(r.URN), strconv.Quote(u)))
		}
	}
	f.print("}\n")
	return nil
}
