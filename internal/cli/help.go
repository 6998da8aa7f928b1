package cli

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
)

// mainCommands and fleetCommands are in the order in which they are listed.
var (
	mainCommands  = []string{"init", "validate", "plan", "preview", "apply", "up", "destroy"}
	fleetCommands = []string{"ui", "stacks", "runs", "attach", "logs", "cancel", "approve", "reject", "report", "audit", "workers", "locks"}
)

var groupSummaries = map[string]string{
	"state":     "Read and edit the state, and resolve pending creates",
	"metadata":  "Describe the language",
	"workspace": "Keep several states for one configuration",
	"stack":     "Choose and inspect the project's stacks",
	"plugin":    "Install, list and remove plugins",
	"config":    "Read and set the stack's configuration",
}

func overview(language command.Language, commands []command.Command) string {
	top := map[string]command.Command{}
	var others []string
	for _, c := range commands {
		name, _, inGroup := strings.Cut(c.Name, " ")
		_, seen := top[name]
		if c.Setup == nil || seen && inGroup {
			continue
		}
		if inGroup {
			c = command.Command{Name: name, Summary: groupSummaries[name]}
		}
		top[name] = c
		if !seen && !slices.Contains(mainCommands, name) && !slices.Contains(fleetCommands, name) {
			others = append(others, name)
		}
	}
	slices.Sort(others)
	section := func(title string, names []string) string {
		var list []command.Command
		for _, name := range names {
			if c, ok := top[name]; ok {
				list = append(list, c)
			}
		}
		return "\n" + title + ":\n" + listCommands(list)
	}
	note := "In a folder with a Pulumi.yaml, these commands run that program instead."
	if language.Name != terraform().Name {
		note = "This folder has a Pulumi.yaml, so these are the commands for its program."
	}
	return "Usage: flotilla [-chdir=DIR] COMMAND [options]\n\n" +
		"Flotilla runs Terraform and OpenTofu configurations and Pulumi programs: by\nitself, or on the fleet that FLOTILLA_NATS_URL names.\n" + note + "\n" +
		section("Main commands", mainCommands) + section("Other commands", others) + section("Runs and the fleet", fleetCommands) +
		"\nFor a command's options, run \"flotilla COMMAND -help\".\nFor completion in your shell, run \"flotilla -install-autocomplete\".\n"
}

func listCommands(commands []command.Command) string {
	var b strings.Builder
	for _, c := range commands {
		b.WriteString(command.HelpRow(strings.Join(append([]string{c.Name}, c.Aliases...), ", "), c.Summary))
	}
	return b.String()
}
