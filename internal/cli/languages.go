package cli

import (
	"os"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	pulumicli "github.com/flotilla-iac/flotilla/internal/pulumi/cli"
	pulumiexecutor "github.com/flotilla-iac/flotilla/internal/pulumi/executor"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	pulumiprogram "github.com/flotilla-iac/flotilla/internal/pulumi/program"
	terraformcli "github.com/flotilla-iac/flotilla/internal/terraform/cli"
	terraformexecutor "github.com/flotilla-iac/flotilla/internal/terraform/executor"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	terraformprogram "github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/estate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate/fetch"
)

func terraform() command.Language {
	return terraformcli.Language()
}

func pulumi() command.Language { return pulumicli.Language() }

func languageOf(dir string) command.Language {
	for _, name := range []string{"Pulumi.yaml", "Pulumi.yml"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return pulumi()
		}
	}
	return terraform()
}

// sharedCommands are those that belong to no language.
func sharedCommands(language command.Language) []command.Command {
	return []command.Command{
		versionCommand, workersCommand, runsCommand, locksCommand, attachCommand, cancelCommand,
		logsCommand, approveCommand, rejectCommand, auditCommand, stacksCommand, uiCommand,
		pendingCommand(language), resolveCommand(language), historyCommand(language), reportCommand(language),
	}
}

// programs are for the embedded coordinator.
func programs() map[string]engine.Program {
	return map[string]engine.Program{job.Language: terraformprogram.Run, job.EstateLanguage: estate.Run, task.Language: pulumiprogram.Program}
}

// executors are for the CLI's own worker.
func executors() engine.Executors {
	all := pulumiexecutor.Executors()
	all[step.Kind] = terraformexecutor.New
	all[remotestate.Kind] = fetch.New
	all[remotestate.PlaceKind] = fetch.NewPlacer
	return all
}
