package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	pulumicli "github.com/flotilla-iac/flotilla/internal/pulumi/cli"
	terraformcli "github.com/flotilla-iac/flotilla/internal/terraform/cli"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tflog"
)

// exitNoCommand is OpenTofu's exit code when it is given nothing to do.
const exitNoCommand = 127

func dispatch(ctx context.Context, env *command.Env, args []string) int {
	args, err := globalFlags(env, hoistCwd(args))
	if err != nil {
		env.UI.Diagnostics(diag.FromError(err))
		return 1
	}
	language := languageFor(env)
	if env.StandsInFor() == "" && pulumicli.IsLogin(args) {
		language = pulumi()
	}
	commands := slices.Concat(language.Commands, sharedCommands(language))
	if len(args) > 0 && isHelp(args[0]) {
		if args = args[1:]; len(args) == 0 {
			env.UI.Printf("%s", overview(language, commands))
			return 0
		}
		args = append(slices.Clone(args), "-help")
	}
	if len(args) == 0 {
		env.UI.Printf("%s", overview(language, commands))
		return exitNoCommand
	}
	found, rest := command.Find(commands, args)
	if found == nil {
		return notFound(env, commands, args)
	}
	if language.Name == terraform().Name {
		extra, err := argsFromEnvironment(env, found.Name)
		if err != nil {
			env.UI.Diagnostics(diag.FromError(err))
			return 1
		}
		rest = append(extra, rest...)
		env.Locate = terraformcli.Locate
		var closeLog func()
		if env.Log, closeLog, err = tflog.Open(env); err != nil {
			env.UI.Diagnostics(diag.FromError(err))
			return 1
		}
		defer closeLog()
	} else {
		env.Locate = pulumicli.Locate
	}
	return found.Execute(ctx, env, rest)
}

// languageFor lets the folder decide, unless the program's name has: "tofu destroy" is never meant for a Pulumi stack.
func languageFor(env *command.Env) command.Language {
	if env.StandsInFor() != "" {
		return terraform()
	}
	return languageOf(env.Dir)
}

func isHelp(arg string) bool { return slices.Contains([]string{"help", "-h", "-help", "--help"}, arg) }

// hoistCwd moves Pulumi's --cwd, which may stand anywhere, before the command:
// the folder decides which commands there are.
func hoistCwd(args []string) []string {
	for i, arg := range args {
		name, _, hasValue := strings.Cut(arg, "=")
		if arg == "--" {
			break
		}
		if name != "--cwd" && name != "-cwd" && name != "-C" {
			continue
		}
		end := i + 1
		if !hasValue {
			end++
		}
		if end <= len(args) {
			return slices.Concat(args[i:end], args[:i], args[end:])
		}
	}
	return args
}

// globalFlags deals with what may stand before the command, and returns the rest.
func globalFlags(env *command.Env, args []string) ([]string, error) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-") && !isHelp(args[0]); args = args[1:] {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(args[0][1:], "-"), "=")
		switch name {
		case "v", "version":
			return append([]string{"version"}, args[1:]...), nil
		case "no-color":
			env.UI.NoColor()
		case "chdir", "cwd", "C":
			if !hasValue && len(args) > 1 {
				args = args[1:]
				value = args[0]
			}
			if err := changeDir(env, value); err != nil {
				return nil, command.Errorf("Invalid -"+name+" option", "%v", err)
			}
		default:
			return nil, command.Errorf("Invalid command line", "The flag -%s must come after the command. Only -chdir, -help and -version stand before it.", name)
		}
	}
	return args, nil
}

func changeDir(env *command.Env, dir string) error {
	if dir == "" {
		return errors.New("it needs a folder, as in -chdir=DIR")
	}
	return env.ChangeDir(dir)
}

// notFound lists a group's commands, or says that there is no such command.
func notFound(env *command.Env, commands []command.Command, args []string) int {
	var group []command.Command
	var names, subcommands []string
	for _, c := range commands {
		first, second, _ := strings.Cut(c.Name, " ")
		names = append(names, first)
		if first == args[0] && c.Setup != nil {
			group, subcommands = append(group, c), append(subcommands, second)
		}
	}
	typed, advice := args[0], "flotilla -help"
	near := command.Nearest(typed, names)
	if len(group) > 0 {
		if len(args) == 1 || strings.HasPrefix(args[1], "-") {
			env.UI.Printf("Usage: flotilla [-chdir=DIR] %s COMMAND [options]\n\nCommands:\n%s", typed, listCommands(group))
			if len(args) > 1 && isHelp(args[1]) {
				return 0
			}
			return 1
		}
		typed, advice, near = typed+" "+args[1], "flotilla "+typed+" -help", command.Nearest(args[1], subcommands)
	}
	hint := ""
	if found, _ := command.Find(pulumi().Commands, args); found != nil && found.Setup != nil {
		hint = "It works in a folder that has a Pulumi.yaml. "
	} else if near != "" {
		hint = fmt.Sprintf("Did you mean %q? ", near)
	}
	env.UI.Diagnostics(diag.Errorf(fmt.Sprintf("Flotilla has no command named %q", typed), "%sTo see the commands, run:\n  %s", hint, advice))
	return 1
}
