package cli

import (
	"context"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var graphCommand = command.Command{
	Name:     "graph",
	Summary:  "Write the dependency graph in the DOT language",
	Help:     "To draw it:\n  flotilla graph | dot -Tsvg > graph.svg",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		o := new(options)
		o.varFlags(f)
		f.Func("type", "The only `TYPE` is plan.", func(kind string) error {
			if kind != "plan" {
				return fmt.Errorf("the graph type %q is not supported by Flotilla; only \"plan\" is", kind)
			}
			return nil
		})
		f.Refuse("plan", "The graph is that of the configuration in the folder.")
		f.Refuse("draw-cycles", "\"flotilla validate\" gives the path of a cycle, with each file and line.")
		f.Refuse("module-depth", "The graph always shows every module.")
		return func(ctx context.Context, env *command.Env, _ []string) error {
			f, err := openConfig(env, o)
			if err != nil {
				return err
			}
			return f.withStack(ctx, "graph", using, func(s *stack) error {
				answer, err := s.ask(ctx, job.Graph)
				env.UI.Printf("%s", answer.Graph)
				return err
			})
		}
	},
}
