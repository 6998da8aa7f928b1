package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

// onState is for commands that only read the stack. They get its secrets only if reveals says so.
func onState(flags *command.Flags, reveals func(args []string) bool, do stateAction) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		s, err := f.read(ctx, reveals != nil && reveals(args))
		if err != nil {
			return err
		}
		return do(ctx, f, s, args)
	})
}

func reading(do stateAction) func(*command.Flags) command.Action {
	return func(flags *command.Flags) command.Action { return onState(flags, nil, do) }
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
		asShell := flags.Bool("shell", false, "Write the outputs as a shell's variables.")
		reveals := func(args []string) bool { return *reveal || !likePulumi && (*asJSON || len(args) > 0) }
		show := onState(flags, reveals, func(_ context.Context, f *folder, s *state, args []string) error {
			var outputs value.Map
			if s.Root != nil {
				outputs = s.Root.Outputs
			}
			shown := value.With(value.HideAll(outputs), nil)
			if reveals(args) {
				shown = value.With(value.RevealAll(outputs), nil)
			}
			switch {
			case *asShell && *asJSON:
				return errors.New("only one of --json and --shell may be set")
			case *asShell:
				return f.printVariables(shown, args)
			case len(args) > 0:
				return f.printOutput(shown, args[0], *asJSON, *raw, likePulumi)
			case *raw:
				return command.Errorf("-raw needs a name", "It writes one output.")
			case *asJSON && likePulumi:
				return f.env.UI.JSON(shown)
			case *asJSON:
				return f.env.UI.JSON(typedOutputs(outputs, shown))
			}
			if f.env.AsPulumi() {
				return f.printOutputTable(shown)
			}
			for _, name := range value.Keys(shown) {
				f.env.UI.Printf("%s = %s\n", name, value.Format(shown[name]))
			}
			return nil
		})
		return func(ctx context.Context, env *command.Env, args []string) error {
			env.OutputsSuffice = true
			return show(ctx, env, args)
		}
	}
}

func (f *folder) printOutput(outputs value.Map, name string, asJSON, raw, bare bool) error {
	v, ok := outputs[name]
	switch {
	case !ok:
		return f.noSuchOutput(name)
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

func (f *folder) noSuchOutput(name string) error {
	if f.env.AsPulumi() {
		return fmt.Errorf("current stack does not have output property '%s'", name)
	}
	return command.Errorf("There is no such output", "The stack %s has no output %q.", f.name, name)
}

func (f *folder) printOutputTable(outputs value.Map) error {
	f.env.UI.Printf("Current stack outputs (%d):\n", len(outputs))
	if len(outputs) == 0 {
		f.env.UI.Printf("    No output values currently in this stack\n")
		return nil
	}
	var rows [][]string
	for _, name := range value.Keys(outputs) {
		text, err := project.Flatten(outputs[name])
		if err != nil {
			return fmt.Errorf("the output %s: %w", name, err)
		}
		rows = append(rows, []string{"    " + name, text})
	}
	f.env.UI.Table([]string{"    OUTPUT", "VALUE"}, rows)
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// printVariables writes lines for a shell to evaluate, so nothing in them may be taken for a command.
func (f *folder) printVariables(outputs value.Map, names []string) error {
	if len(names) == 0 {
		names = value.Keys(outputs)
	}
	var lines strings.Builder
	for _, name := range names {
		v, ok := outputs[name]
		if !ok {
			return f.noSuchOutput(name)
		}
		if !variableName.MatchString(name) {
			return fmt.Errorf("the output %q cannot be a shell's variable; ask for the others by name, or use -json", name)
		}
		text, err := project.Flatten(v)
		if err != nil {
			return fmt.Errorf("the output %s: %w", name, err)
		}
		fmt.Fprintf(&lines, "%s='%s'\n", name, strings.ReplaceAll(text, "'", `'\''`))
	}
	f.print(lines.String())
	return nil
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
	return onState(flags, nil, func(ctx context.Context, f *folder, s *state, _ []string) error {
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
