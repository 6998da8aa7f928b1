// Package cli holds the commands for a Terraform or OpenTofu configuration,
// with OpenTofu's names, flags, exit codes and JSON.
package cli

import (
	"context"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/fmtcmd"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/initcmd"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/logincmd"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

// Language returns the commands.
func Language() command.Language {
	return command.Language{
		Name: job.Language,
		Commands: jsonstream.Offer(slices.Concat(
			initForAll(initcmd.Commands(switchBackend)),
			[]command.Command{
				validateCommand, planCommand, applyCommand, destroyCommand, refreshCommand, importCommand,
				outputCommand, showCommand, graphCommand, providersCommand, taintCommand, untaintCommand, forceUnlockCommand, chooseCommand,
				checkCommand, testCommand, consoleCommand,
			},
			stateReadCommands, stateEditCommands, workspaceCommands, refusedCommands,
			schemaCommands, logincmd.Commands, []command.Command{fmtcmd.Command},
		)),
		Stack: func(ctx context.Context, env *command.Env, _ engine.Client) (string, error) {
			f, err := openRoot(env, new(options))
			if err != nil {
				return "", err
			}
			return f.historyName(ctx)
		},
		Within: within,
		Attach: attach,
		Adopt:  adopt,
	}
}

func within(ctx context.Context, env *command.Env, name string, work func(engine.Client, string) error) error {
	f, err := openRoot(env, new(options))
	if err != nil {
		return err
	}
	return f.withStack(ctx, name, using, func(s *stack) error { return work(s.client, s.name) })
}

var refusedCommands = []command.Command{
	{Name: "query", Refusal: "List resources are Terraform's alone. Its own command works in this folder, and its import blocks work here."},
}
