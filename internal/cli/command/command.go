// Package command is the frame that every command of the CLI is built on: its
// flags and help, its surroundings, and following a run. It reaches a fleet
// only through [engine.Client].
package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Command is one thing that the user can type.
type Command struct {
	// Name is one word or more: "plan", "state list".
	Name    string
	Aliases []string
	// Args names the arguments in the usage line: "ADDRESS [ID]".
	Args string
	// MinArgs and MaxArgs bound their number. A MaxArgs of -1 is no bound.
	MinArgs, MaxArgs int
	// Summary is its line in the list of commands; Help is what -help adds.
	Summary, Help string
	// Connects gives it -stack and the flags that name a fleet.
	Connects bool
	// Fleetwide gives it only the flags that name a fleet.
	Fleetwide bool
	// Setup declares the flags and returns what runs once they are parsed.
	// Every command also has -help and -no-color.
	Setup func(*Flags) Action
	// Refusal, in place of Setup, says why the command is not supported.
	Refusal string
}

// Action does a command's work. ctx ends when the user interrupts it outside
// Env.Run. The error is shown as diagnostics (see diag.FromError) and exits 1,
// unless it is an Exit.
type Action func(ctx context.Context, env *Env, args []string) error

// Exit is an error that sets the exit code and shows nothing.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// ErrShown ends a command that has already shown why it failed.
const ErrShown = Exit(1)

// exitBrokenPipe is what a shell reports when a command's reader has gone, as in
// "flotilla state list | head". That needs no message.
const exitBrokenPipe = 141

// Errorf returns an error that is shown as one diagnostic.
func Errorf(summary, detail string, args ...any) error {
	return diag.Errorf(summary, detail, args...).Err()
}

// Language is what a language gives the CLI.
type Language struct {
	// Name is its engine.Request.Language.
	Name     string
	Commands []Command
	// Stack names the folder's stack, for the commands that all languages share.
	Stack func(ctx context.Context, env *Env, client engine.Client) (string, error)
	// Within, if set, takes the place of Stack where the state lives outside the engine.
	// It calls work while the engine's stack is in step with that state.
	Within func(ctx context.Context, env *Env, command string, work func(client engine.Client, stack string) error) error
	// Attach follows one of its runs, through Env.Attach.
	Attach func(ctx context.Context, env *Env, client engine.Client, run string) error
	// Adopt sets up "state resolve ADDRESS -id ID". The action gets those two arguments.
	Adopt func(*Flags) Action
}

// Find returns the command with the longest name that args start with, and the
// arguments after that name.
func Find(commands []Command, args []string) (found *Command, rest []string) {
	rest = args
	for i := range commands {
		for _, name := range append([]string{commands[i].Name}, commands[i].Aliases...) {
			words := strings.Fields(name)
			if len(words) <= len(args) && len(args)-len(words) < len(rest) && slices.Equal(words, args[:len(words)]) {
				found, rest = &commands[i], args[len(words):]
			}
		}
	}
	return found, rest
}

// Execute parses args, runs the command, shows its error and returns its exit code.
func (c *Command) Execute(ctx context.Context, env *Env, args []string) int {
	ctx, stop := env.watchInterrupts(ctx)
	defer stop()
	err := c.run(ctx, env, args)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if failure := env.UI.Failure(); errors.Is(failure, syscall.EPIPE) && (err == nil || errors.Is(err, failure)) {
		return exitBrokenPipe
	}
	code, isExit := errors.AsType[Exit](err)
	if err != nil && !isExit {
		env.UI.Diagnostics(diag.FromError(err))
		return 1
	}
	if failure := env.UI.Failure(); failure != nil {
		env.UI.Diagnostics(diag.Errorf("Failed to write the output", "%v", failure))
		return 1
	}
	return int(code)
}

func (c *Command) run(ctx context.Context, env *Env, args []string) error {
	if slices.Contains(args, "-no-color") || slices.Contains(args, "--no-color") {
		// Known early so that it holds for errors about the other flags.
		env.UI.NoColor()
	}
	if c.Setup == nil {
		return Errorf(fmt.Sprintf("Flotilla does not support the %q command", c.Name), "%s", c.Refusal)
	}
	flags, noColor, action := c.declare(env)
	args, err := flags.parse(args)
	if errors.Is(err, flag.ErrHelp) {
		env.UI.Printf("%s", c.help(env, flags))
		return nil
	}
	if err == nil {
		err = c.checkArgs(args)
	}
	if err != nil && env.AsPulumi() {
		return Errorf(err.Error(), "%s\nFor more, run:\n  pulumi %s --help", c.usage(env), c.Name)
	}
	if err != nil {
		return Errorf("Invalid command line", "%v\n\n%s\nFor more, run:\n  flotilla %s -help", err, c.usage(env), c.Name)
	}
	if *noColor {
		env.UI.NoColor()
	}
	return action(ctx, env, args)
}

// declare gives the command's flags, with those that all have, and what runs once they are parsed.
func (c *Command) declare(env *Env) (flags *Flags, noColor *bool, action Action) {
	flags = newFlags()
	flags.joinsShort = env.AsPulumi()
	if c.Connects {
		flags.StringVar(&env.StackFlag, "stack", "", "Use the stack called `NAME`.")
	}
	noColor = flags.Bool("no-color", false, "Write no colour or other terminal escapes.")
	action = c.Setup(flags)
	if c.Connects || c.Fleetwide {
		flags.addFleet(env)
	}
	return flags, noColor, action
}

func (c *Command) checkArgs(args []string) error {
	switch {
	case len(args) < c.MinArgs:
		return fmt.Errorf("too few arguments: %s needs %s", c.Name, c.Args)
	case c.MaxArgs >= 0 && len(args) > c.MaxArgs:
		return fmt.Errorf("too many arguments: %q was not expected; to work in another folder, put -chdir=DIR before the command", args[c.MaxArgs])
	}
	return nil
}

func (c *Command) usage(env *Env) string {
	if env.AsPulumi() {
		return strings.TrimSpace(fmt.Sprintf("Usage: pulumi %s [flags] %s", c.Name, c.Args))
	}
	return strings.TrimSpace(fmt.Sprintf("Usage: flotilla [-chdir=DIR] %s [options] %s", c.Name, c.Args))
}
