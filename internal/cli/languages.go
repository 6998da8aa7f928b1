package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/command"
	pulumicommands "github.com/flotilla-iac/flotilla/internal/pulumi/commands"
	terraformcommands "github.com/flotilla-iac/flotilla/internal/terraform/commands"
	"github.com/flotilla-iac/flotilla/internal/terraform/initcmd"
)

func terraform() command.Language {
	language := terraformcommands.Language()
	language.Commands = slices.Concat(initcmd.Commands(), language.Commands)
	return language
}

func pulumi() command.Language { return pulumicommands.Language() }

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
		pendingCommand(language), resolveCommand(language), historyCommand(language), reportCommand(language),
	}
}
