package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// This file has what changes when the binary runs under the name "pulumi".
// A command asks env.AsPulumi() where its own output differs.

// Commands returns all that can be typed under that name. Of two commands with
// one name the first counts, so ours hide the shared ones.
func Commands(shared []command.Command) []command.Command {
	commands := slices.Concat(namesakes(), Language().Commands, shared, refusedCommands())
	for i, c := range commands {
		if c.Setup != nil {
			commands[i].Setup = asPulumi(c.Setup)
		}
	}
	return commands
}

// namesakes mean something else, or nothing, under the name "flotilla".
func namesakes() []command.Command {
	return []command.Command{
		{Name: "version", Summary: "Show the release of Pulumi that Flotilla follows", Setup: setupVersion},
		{Name: "cancel", Args: "[NAME]", MaxArgs: 1, Summary: "Free the stack's lock, which stops a Flotilla run that holds it", Connects: true, Setup: setupStackUnlock},
		{Name: "stack", Summary: "Describe the stack", Connects: true, Setup: setupStackDescribe},
	}
}

func setupVersion(*command.Flags) command.Action {
	return func(_ context.Context, env *command.Env, _ []string) error {
		// The SDKs parse all of the output, and choose their flags by it.
		env.UI.Printf("v%s\n", task.PulumiVersion)
		return nil
	}
}

// Pulumi's exit codes, beside 0 and 1.
const (
	exitUsage     = 2
	exitNoStack   = 6
	exitChanges   = 7
	exitCancelled = 8
)

// codedError ends a command with one of those codes, or with 1 under the name "flotilla".
type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

// withExit gives an error, which may be command.ErrShown, its exit code under the name "pulumi".
func withExit(code int, err error) error { return codedError{err, code} }

func asPulumi(setup func(*command.Flags) command.Action) func(*command.Flags) command.Action {
	return func(flags *command.Flags) command.Action {
		action := setup(flags)
		declareGlobalFlags(flags)
		return func(ctx context.Context, env *command.Env, args []string) error {
			if err := applyGlobalFlags(flags, env); err != nil {
				return err
			}
			return conclude(env, action(ctx, env, args))
		}
	}
}

// conclude gives an error the words and the exit code that Pulumi's callers look for.
func conclude(env *command.Env, err error) error {
	if errors.Is(err, engine.ErrBusy) {
		return command.Errorf("the stack is currently locked by another command", "%v", err)
	}
	coded, ok := errors.AsType[codedError](err)
	if !ok {
		return err
	}
	if !errors.Is(err, command.ErrShown) {
		env.UI.Diagnostics(diag.FromError(err))
	}
	return command.Exit(coded.code)
}

// LeadingFlags are the flags with a value that may stand before a command's last word.
var LeadingFlags = []string{
	"C", "cwd", "color", "v", "verbose", "tracing", "tracing-header", "otel-traces", "profiling", "memprofilerate",
	"s", "stack", "config-file",
}

// declareGlobalFlags adds those of Pulumi's global flags that the command has not declared itself.
func declareGlobalFlags(flags *command.Flags) {
	// Logging and emoji change only what Pulumi would show. A state is checked whatever the user says.
	for _, name := range []string{"non-interactive", "emoji", "fully-qualify-stack-names", "logflow", "logtostderr", "disable-integrity-checking"} {
		if !flags.Known(name) {
			flags.Bool(name, false, "")
		}
	}
	for _, name := range []string{"cwd", "color", "verbose"} {
		if !flags.Known(name) {
			flags.String(name, "", "")
		}
	}
	for _, name := range []string{"tracing", "tracing-header", "otel-traces", "profiling", "memprofilerate"} {
		if !flags.Known(name) {
			flags.Refuse(name, "To trace a run, set OTEL_EXPORTER_OTLP_ENDPOINT.")
		}
	}
	shorts := map[string]string{"C": "cwd", "e": "emoji", "Q": "fully-qualify-stack-names", "v": "verbose", "s": "stack", "j": "json", "y": "yes"}
	for short, name := range shorts {
		if !flags.Known(short) && flags.Lookup(name) != nil {
			flags.Alias(short, name)
		}
	}
}

func applyGlobalFlags(flags *command.Flags, env *command.Env) error {
	given := func(name string) string { return flags.Lookup(name).Value.String() }
	if given("non-interactive") == "true" {
		env.UI.NoQuestions()
	}
	switch colour := given("color"); colour {
	case "never", "raw":
		env.UI.NoColor()
	case "", "auto", "always":
	default:
		return fmt.Errorf("--color takes always, never, raw or auto, and not %q", colour)
	}
	if dir := given("cwd"); dir != "" {
		if err := env.ChangeDir(dir); err != nil {
			return fmt.Errorf("--cwd: %w", err)
		}
	}
	// Pulumi works from any folder of a project.
	if root := project.Root(env.Dir); root != "" && root != env.Dir {
		env.UserDir = env.Dir
		return env.ChangeDir(root)
	}
	return nil
}
