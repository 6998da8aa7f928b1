package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	pulumicli "github.com/flotilla-iac/flotilla/internal/pulumi/cli"
)

// dispatchAsPulumi is dispatch under the name "pulumi", where the folder does not decide
// which commands there are, and a flag may stand anywhere.
func dispatchAsPulumi(ctx context.Context, env *command.Env, args []string) int {
	env.UI.Terse = true
	env.Locate = pulumicli.Locate
	commands := pulumicli.Commands(sharedCommands(pulumi()))
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	words, rest := commandWords(commands, args)
	if len(words) == 0 && slices.Contains(rest, "--version") {
		words = []string{"version"}
		rest = nil
	}
	if found, more := command.Find(commands, words); found != nil {
		return found.Execute(ctx, env, append(more, rest...))
	}
	group := strings.Join(append([]string{"pulumi"}, words...), " ")
	if typed := firstWord(rest); typed >= 0 {
		env.UI.Diagnostics(diag.Errorf(fmt.Sprintf("unknown command %q for %q", rest[typed], group), "Run '%s --help' for usage.", group))
		return 1
	}
	below := slices.DeleteFunc(commands, func(c command.Command) bool { return c.Setup == nil || !startsWith(c.Name, words) })
	slices.SortStableFunc(below, func(a, b command.Command) int { return strings.Compare(a.Name, b.Name) })
	below = slices.CompactFunc(below, func(a, b command.Command) bool { return a.Name == b.Name })
	env.UI.Printf("Usage: %s COMMAND [flags]\n\nThis is Flotilla %s, which answers as Pulumi's CLI does.\n\nCommands:\n%s", group, env.Version, listCommands(below))
	if slices.ContainsFunc(rest, isHelp) {
		return 0
	}
	return 1
}

// commandWords takes the words that name a command out from among the flags.
func commandWords(commands []command.Command, args []string) (words, rest []string) {
	rest = slices.Clone(args)
	for i := firstWord(rest); i >= 0; i = firstWord(rest) {
		longer := append(slices.Clone(words), rest[i])
		leadsOn := slices.ContainsFunc(commands, func(c command.Command) bool {
			return startsWith(c.Name, longer) || slices.ContainsFunc(c.Aliases, func(alias string) bool { return startsWith(alias, longer) })
		})
		if !leadsOn {
			break
		}
		words = longer
		rest = slices.Delete(rest, i, i+1)
	}
	return words, rest
}

func startsWith(name string, words []string) bool {
	all := strings.Fields(name)
	return len(words) <= len(all) && slices.Equal(all[:len(words)], words)
}

// firstWord returns the index of the first argument that is neither a flag nor a flag's value, or -1.
func firstWord(args []string) int {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			return i
		}
		if slices.Contains(pulumicli.LeadingFlags, strings.TrimLeft(args[i], "-")) {
			i++
		}
	}
	return -1
}
