package cli

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
)

// listPatience is how long a press of Tab may wait for a backend or a fleet.
const listPatience = 5 * time.Second

// complete answers a shell that has put the command line in COMP_LINE, as "complete -C" does.
func complete(ctx context.Context, env *command.Env) int {
	line := env.Getenv("COMP_LINE")
	if point, err := strconv.ParseUint(env.Getenv("COMP_POINT"), 10, 31); err == nil {
		typed := []rune(line)
		line = string(typed[:min(int(point), len(typed))])
	}
	cut := strings.LastIndexAny(line, " \t") + 1
	words := strings.Fields(line[:cut])
	if len(words) == 0 {
		return 0
	}
	offered := candidates(ctx, env, words[1:], line[cut:])
	slices.Sort(offered)
	for _, word := range slices.Compact(offered) {
		if strings.HasPrefix(word, line[cut:]) {
			env.UI.Printf("%s\n", word)
		}
	}
	return 0
}

// candidates gives what may follow some arguments. With none, the shell offers the names of files.
func candidates(ctx context.Context, env *command.Env, args []string, begun string) (offered []string) {
	args, err := globalFlags(env, args)
	if err != nil {
		return nil
	}
	language := languageFor(env)
	commands := slices.Concat(language.Commands, sharedCommands(language))
	found, rest := command.Find(commands, args)
	switch wantsFlag := strings.HasPrefix(begun, "-"); {
	case wantsFlag && len(args) == 0:
		return []string{"-chdir", "-help", "-version"}
	case wantsFlag && found != nil && found.Setup != nil:
		return found.FlagNames(env)
	case found != nil && len(rest) == 0 && (found.Name == "workspace select" || found.Name == "workspace delete"):
		return workspaces(ctx, env, commands)
	}
	for _, c := range commands {
		if name := strings.Fields(c.Name); c.Setup != nil && len(name) > len(args) && startsWith(c.Name, args) {
			offered = append(offered, name[len(args)])
		}
	}
	return offered
}

// workspaces gives the names that "workspace list" does, or none if it fails.
func workspaces(ctx context.Context, env *command.Env, commands []command.Command) []string {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var listed strings.Builder
	shown := env.UI
	defer func() { env.UI = shown }()
	env.UI = terminal.New(strings.NewReader(""), &listed, io.Discard, env.Getenv)
	list, _ := command.Find(commands, []string{"workspace", "list"})
	if list.Execute(ctx, env, nil) != 0 {
		return nil
	}
	var names []string
	for line := range strings.Lines(listed.String()) {
		if strings.HasPrefix(line, "* ") || strings.HasPrefix(line, "  ") {
			names = append(names, strings.TrimSpace(line[2:]))
		}
	}
	return names
}
