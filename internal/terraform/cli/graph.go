package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

var graphCommand = command.Command{
	Name:     "graph",
	Summary:  "Write the dependency graph in the DOT language",
	Help:     "To draw it:\n  flotilla graph | dot -Tsvg > graph.svg",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		g := new(grapher)
		g.varFlags(f)
		f.StringVar(&g.planName, "plan", "", "Draw the saved plan in `FILE`, not the configuration in the folder.")
		f.Func("type", "Draw the `TYPE` plan, plan-refresh-only, plan-destroy or apply. The default is plan, and with -plan it is apply.", func(kind string) error {
			if !slices.Contains([]string{"plan", "plan-refresh-only", "plan-destroy", "apply"}, kind) {
				return errors.New("it takes plan, plan-refresh-only, plan-destroy or apply")
			}
			g.kind = kind
			return nil
		})
		// With either tool a cycle is an error and every module is shown, whatever these say.
		f.Bool("draw-cycles", false, "")
		f.Int("module-depth", -1, "")
		f.Bool("verbose", false, "")
		return g.run
	},
}

type grapher struct {
	options
	kind, planName string
}

func (g *grapher) run(ctx context.Context, env *command.Env, _ []string) error {
	f, in, err := g.input(ctx, env)
	if err != nil {
		return err
	}
	draw := func(s *stack) error {
		answer, err := s.answer(ctx, in)
		env.UI.Printf("%s", answer.Graph)
		return err
	}
	if g.planName == "" {
		return f.withStack(ctx, "graph", using, draw)
	}
	return env.WithClient(ctx, func(client engine.Client) error {
		return draw(&stack{folder: f, command: "graph", name: engine.NoStack, client: client})
	})
}

func (g *grapher) input(ctx context.Context, env *command.Env) (*folder, *job.Input, error) {
	if g.planName != "" {
		return g.savedInput(ctx, env)
	}
	f, err := openConfig(env, &g.options)
	if err != nil {
		return nil, nil, err
	}
	in := &job.Input{Operation: job.Graph}
	if err := f.complete(in).Err(); err != nil {
		return nil, nil, err
	}
	switch g.kind {
	case "plan-destroy":
		in.Mode = plan.Destroy
	case "apply":
		// Without a plan there are no steps.
		in.SavedPlan, err = new(plan.Plan).Encode()
	}
	return f, in, err
}

func (g *grapher) savedInput(ctx context.Context, env *command.Env) (*folder, *job.Input, error) {
	data, err := readPlan(env, g.planName)
	if err != nil {
		return nil, nil, err
	}
	if data, err = decryptToShow(ctx, env, &g.options, g.planName, data); err != nil {
		return nil, nil, err
	}
	saved, err := loadPlan(env, g.planName, data)
	if err != nil {
		return nil, nil, err
	}
	in := saved.input
	in.Operation = job.Graph
	in.Mode = plan.Normal
	switch cmp.Or(g.kind, "apply") {
	case "apply":
		in.SavedPlan = saved.Plan
	case "plan-destroy":
		in.Mode = plan.Destroy
		in.SavedPlan = saved.Plan
	}
	f, err := openFolder(env, &g.options)
	return f, in, err
}
