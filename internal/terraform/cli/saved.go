package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/planfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/declared"
)

// savedPlan is a plan file with its input decoded.
type savedPlan struct {
	*planfile.File
	input *job.Input
}

func errNotLoaded(name string, err error) error {
	return command.Errorf(fmt.Sprintf("Failed to load %q as a plan file", name), "It cannot be used: %v.", err)
}

func decodePlan(data []byte) (saved savedPlan, err error) {
	if saved.File, err = planfile.Decode(data); err == nil {
		saved.input, err = job.DecodeInput(saved.Input)
	}
	return saved, err
}

func readPlan(env *command.Env, name string) ([]byte, error) {
	if info, err := os.Stat(env.Path(name)); err == nil && info.IsDir() {
		return nil, errNotLoaded(name, fmt.Errorf("it is a folder; to work in it, put -chdir=%s before the command", name))
	}
	data, err := os.ReadFile(env.Path(name))
	if err != nil {
		return nil, errNotLoaded(name, err)
	}
	return data, nil
}

func loadPlan(env *command.Env, name string, data []byte) (savedPlan, error) {
	saved, err := decodePlan(data)
	if err != nil {
		return saved, errNotLoaded(name, err)
	}
	// The files may have been edited since.
	fromDisk := env.UI.Source
	env.UI.Source = func(file string) []byte {
		if data := saved.input.Bundle.File(file); data != nil {
			return textfile.Source(data)
		}
		return fromDisk(file)
	}
	return saved, nil
}

// openSaved is like open for a saved plan, which brings its own configuration.
func (o *planOptions) openSaved(ctx context.Context, env *command.Env, name string) (*folder, *job.Input, error) {
	data, err := readPlan(env, name)
	if err != nil {
		return nil, nil, err
	}
	return o.resume(ctx, env, name, data)
}

// resume is given the content of a plan file.
func (o *planOptions) resume(ctx context.Context, env *command.Env, name string, data []byte) (*folder, *job.Input, error) {
	f, saved, err := openPlan(ctx, env, &o.options, name, data)
	if err != nil {
		return nil, nil, err
	}
	asked, err := o.request(env, job.Apply)
	if err != nil {
		return nil, nil, err
	}
	in := saved.input
	if differs(asked.Targets, in.Targets) || differs(asked.Excludes, in.Excludes) || differs(asked.Replace, in.Replace) ||
		asked.Mode != plan.Normal && asked.Mode != in.Mode {
		return nil, nil, command.Errorf("A saved plan cannot be changed",
			"The planning options given here are not those that %s was made with. Leave them out, or make the plan again.", name)
	}
	if err := f.aimAt(ctx, saved); err != nil {
		return nil, nil, err
	}
	in.Operation, in.SavedPlan = job.Apply, saved.Plan
	f.setPaths(in)
	return f, in, f.resumeVariables(ctx, in)
}

func differs(given, saved []string) bool {
	return len(given) > 0 && !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(saved)))
}

// aimAt points the folder at the state that a plan was made for, unless the user
// has named another.
func (f *folder) aimAt(ctx context.Context, saved savedPlan) error {
	if workspace := saved.input.Workspace; workspace != f.workspace {
		return command.Errorf("The plan is for another workspace", "It was made in the workspace %q, but %q is selected.", workspace, f.workspace)
	}
	f.planning = true
	f.state = cmp.Or(f.state, saved.StatePath)
	if saved.Backend != nil {
		f.useBackend(&declared.Backend{Type: saved.Backend.Type, Config: saved.Backend.Settings})
	} else if f.Fleet() && f.policy.Stack == "" {
		f.policy.Stack, _, _ = strings.Cut(saved.Stack, command.WorkspaceSeparator)
	}
	here := ""
	if f.Fleet() || f.declared.Remote() {
		var err error
		if here, err = f.stackName(ctx); err != nil {
			return err
		}
	}
	if here == saved.Stack {
		return nil
	}
	describe := func(stack string) string {
		if stack == "" {
			return "the local state"
		}
		if saved.Backend != nil {
			return stack
		}
		return fmt.Sprintf("the stack %q on a fleet", stack)
	}
	return command.Errorf("The plan is for another stack", "It was made for %s, but would be applied to %s.", describe(saved.Stack), describe(here))
}

// resumeVariables completes a saved plan's variables. The ephemeral ones were not saved, and
// are given or asked for again. Any other may be given, but only as the plan was made with.
func (f *folder) resumeVariables(ctx context.Context, in *job.Input) error {
	var diags diag.List
	if f.config, diags = config.Load(in.Bundle); diags.HasErrors() {
		return diags.Err()
	}
	root := f.config.Module
	f.dropOthersVariables()
	f.inputs = slices.Concat(in.Variables, f.inputs.Without(in.Bundle.Withheld))
	if err := f.completeVariables(ctx); err != nil {
		return err
	}
	// What is wrong with the first is only that ephemeral values are missing.
	planned, _ := in.Variables.Values(root)
	now, _ := f.inputs.Values(root)
	for _, name := range slices.Sorted(maps.Keys(planned)) {
		if !root.Variables[name].Ephemeral && !now[name].RawEquals(planned[name]) {
			return command.Errorf("Mismatch between input and plan variable value",
				"The variable %q has another value in %s than the plan was made with. Give the same options as to the plan, or make the plan again.",
				name, f.inputs.Source(name))
		}
	}
	in.SetVariablesWithoutKeys(f.config.Module, f.inputs)
	return f.tryKeys()
}
