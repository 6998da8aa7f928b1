package cli

import (
	"github.com/flotilla-iac/flotilla/internal/cli/command"
)

// refusedCommands are those of Pulumi's that have no counterpart here.
func refusedCommands() []command.Command {
	var commands []command.Command
	refuse := func(why string, names ...string) {
		for _, name := range names {
			commands = append(commands, command.Command{Name: name, Refusal: why})
		}
	}
	refuse("It needs Pulumi Cloud.", "console", "project", "deployment", "delivery", "api", "insights", "neo", "ai")
	refuse("Environments need Pulumi ESC. Put the values in the stack's configuration.", "env", "config env")
	refuse("Policy packs are not supported.", "policy")
	refuse("It writes or reads code and changes no stack, so Pulumi's own CLI can do it beside Flotilla.",
		"new", "convert", "package", "schema", "template")
	refuse("Use Pulumi's own CLI for it.", "about", "do", "logs", "watch", "gen-completion", "completion", "plugin run",
		"state edit", "state repair", "state upgrade", "state protect", "state taint", "state untaint")
	return commands
}
