package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonplan"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/planfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var showCommand = command.Command{
	Name: "show", Args: "[FILE]", MaxArgs: 1,
	Summary:  "Show the state, a saved plan or the configuration",
	Help:     "FILE is a saved plan or a state file. JSON holds sensitive values in clear.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		s := new(shower)
		s.varFlags(f)
		s.sensitiveFlag(f)
		f.BoolVar(&s.json, "json", false, "Write OpenTofu's JSON form.")
		f.BoolVar(&s.latest, "state", false, "Show the state, which is the default.")
		f.StringVar(&s.planName, "plan", "", "Show the saved plan in `FILE`.")
		f.BoolVar(&s.config, "config", false, "Show the whole configuration. It needs -json.")
		f.StringVar(&s.module, "module", "", "Show the one module in `FOLDER`, which needs nothing installed. It needs -json.")
		return s.run
	},
}

type shower struct {
	options
	latest, config   bool
	planName, module string
}

func (s *shower) run(ctx context.Context, env *command.Env, args []string) error {
	name := cmp.Or(append(args, s.planName)...)
	asked := []bool{s.latest, s.config, s.module != "", s.planName != "", len(args) > 0}
	switch {
	case len(slices.DeleteFunc(asked, func(given bool) bool { return !given })) > 1:
		return command.Errorf("Conflicting things to show", "Give only one of -state, -plan, -config, -module and a file.")
	case (s.config || s.module != "") && !s.json:
		return command.Errorf("JSON output required for configuration", "The -config and -module options require -json.")
	case s.config:
		return s.showConfig(ctx, env)
	case s.module != "":
		return showModule(env, s.module)
	case name == "":
		return s.showState(ctx, env, nil)
	}
	if file, err := readEstate(env, name); err != nil {
		return err
	} else if file != nil {
		return s.showEstate(ctx, env, name, file)
	}
	data, err := os.ReadFile(env.Path(name))
	if err != nil {
		return command.Errorf("Failed to read the given file as a state or plan file", "%v", err)
	}
	if data, err = decryptToShow(ctx, env, &s.options, name, data); err != nil {
		return err
	}
	saved, err := decodePlan(data)
	if errors.Is(err, planfile.ErrNotPlan) && s.planName == "" {
		state, err := tfstate.Parse(name, data)
		if err != nil {
			return command.Errorf("Failed to read the given file as a state or plan file", "%v", err)
		}
		return s.showState(ctx, env, state)
	}
	if err != nil {
		return errNotLoaded(name, err)
	}
	return s.showPlan(env, saved)
}

func (s *shower) showPlan(env *command.Env, saved savedPlan) error {
	if s.json {
		document, err := saved.document()
		if err != nil {
			return err
		}
		return printJSON(env, document)
	}
	p, err := plan.Decode(saved.Plan)
	if err != nil {
		return err
	}
	return render.Plan(env.UI.Out(), p, renderOptions(env, &s.options))
}

// document gives the plan in OpenTofu's JSON form.
func (saved savedPlan) document() ([]byte, error) {
	p, err := plan.Decode(saved.Plan)
	if err != nil {
		return nil, err
	}
	cfg, diags := config.Load(saved.input.Bundle)
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	return jsonplan.Plan(p, cfg)
}

// showState shows the stack's state, unless it is given another.
func (s *shower) showState(ctx context.Context, env *command.Env, given *tfstate.State) error {
	state, schemas, err := stateAndSchemas(ctx, env, &s.options, "show", given)
	switch {
	case err != nil:
		return err
	case s.json:
		document, err := jsonplan.State(state, schemas)
		if err != nil {
			return err
		}
		return printJSON(env, document)
	case isAbsent(state):
		env.UI.Printf("No state.\n")
		return nil
	}
	return render.State(env.UI.Out(), state, schemas, renderOptions(env, &s.options))
}

func stateAndSchemas(ctx context.Context, env *command.Env, o *options, name string, given *tfstate.State) (*tfstate.State, map[string]*schema.Provider, error) {
	f, err := openConfig(env, o)
	if err != nil {
		return nil, nil, err
	}
	state := given
	var answer job.Message
	err = f.withStack(ctx, name, using, func(s *stack) (err error) {
		if state == nil {
			state, _, err = s.read(ctx)
		}
		if err == nil && len(state.Objects) > 0 {
			answer, err = s.ask(ctx, job.Schemas)
		}
		return err
	})
	return state, answer.Schemas, err
}
