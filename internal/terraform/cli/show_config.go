package cli

import (
	"context"
	"path"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonplan"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

// showConfig needs the providers, whose schemas tell a block from an argument, but no state.
func (s *shower) showConfig(ctx context.Context, env *command.Env) error {
	f, err := openConfig(env, &s.options)
	if err != nil {
		return err
	}
	if err := f.requireFiles(); err != nil {
		return err
	}
	var answer job.Message
	err = env.WithClient(ctx, func(client engine.Client) (err error) {
		stateless := &stack{folder: f, command: "show", name: engine.NoStack, client: client}
		answer, err = stateless.ask(ctx, job.Schemas)
		return err
	})
	if err != nil {
		return err
	}
	document, err := jsonplan.Configuration(f.config, answer.Schemas)
	if err != nil {
		return err
	}
	return printJSON(env, document)
}

// showModule needs nothing installed.
func showModule(env *command.Env, dir string) error {
	module, _, diags := config.CollectRoot(env.Path(dir), config.Options{})
	if diags.HasErrors() {
		for i := range diags {
			if diags[i].File != "" {
				diags[i].File = path.Join(dir, diags[i].File)
			}
		}
		return diags.Err()
	}
	document, err := jsonplan.Module(module)
	if err != nil {
		return err
	}
	return printJSON(env, document)
}
