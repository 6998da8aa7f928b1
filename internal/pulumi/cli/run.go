package cli

import (
	"context"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

func runCommands() []command.Command {
	return []command.Command{
		{Name: "preview", Aliases: []string{"plan"}, Summary: "Show what an update would change", Connects: true, Setup: setupRun("preview", task.Up)},
		{Name: "up", Aliases: []string{"apply", "update"}, Summary: "Create, update and delete resources as the program says", Connects: true, Setup: setupRun("up", task.Up)},
		{Name: "refresh", Summary: "Bring the state in line with the real resources", Connects: true, Setup: setupRun("refresh", task.Refresh)},
		{Name: "destroy", Aliases: []string{"down"}, Summary: "Delete the stack's resources", Connects: true, Setup: setupRun("destroy", task.Destroy)},
		{Name: "import", Args: "TYPE NAME ID", MinArgs: 3, MaxArgs: 3, Summary: "Take an existing object into the stack", Connects: true, Setup: setupImport,
			Help: "The resource gets its package's default provider and no parent. Add it to the program before the next update."},
	}
}

// request is a run that the user asks for.
type request struct {
	command string
	task.Input
	yes, detach, json, detailedExit, hideOutputs bool
	parallelism                                  int
	memory, configFile                           string
	config                                       []string

	// message, execKind and execAgent are for the stack's history.
	message, execKind, execAgent string
}

// refusedFlags are those of Pulumi and OpenTofu that have no counterpart here.
var refusedFlags = map[string]string{
	"out":               "A Pulumi preview cannot be saved, since the program runs again for the update.",
	"save-plan":         "Update plans are not supported.",
	"plan":              "Update plans are not supported.",
	"policy-pack":       "Policy packs are not supported.",
	"continue-on-error": "A failed step ends the run, after the steps in flight.",
	"exclude":           "Name what is to change with -target.",
	"exclude-protected": "Name what is to be deleted with -target.",
	"run-program":       "Refresh and destroy work from the state alone.",
	"var":               "Use -config, or `flotilla config set`.",
	"var-file":          "Use -config-file.",
}

func (r *request) declare(flags *command.Flags) {
	flags.BoolVar(&r.PreviewOnly, "preview-only", r.command == "preview", "")
	if r.command != "preview" {
		flags.BoolVar(&r.yes, "yes", false, "Do not ask for approval.")
		flags.Alias("y", "yes")
		flags.Alias("auto-approve", "yes")
		flags.BoolVar(&r.SkipPreview, "skip-preview", false, "Go ahead with no preview and no approval.")
		flags.Alias("f", "skip-preview")
		flags.BoolVar(&r.detach, "detach", false, "Leave the run to the fleet once it is approved, if it needs nothing on this machine.")
	}
	flags.BoolVar(&r.json, "json", false, "Write the preview and the result as JSON, one to a line.")
	flags.BoolVar(&r.hideOutputs, "suppress-outputs", false, "Do not show the stack's outputs.")
	flags.IntVar(&r.parallelism, "parallelism", 0, "Have at most `N` calls in flight. The default is 10 for each provider process.")
	flags.Alias("parallel", "parallelism")
	flags.Alias("p", "parallelism")
	r.declareConfig(flags)
	// These change only what Pulumi or OpenTofu would show or ask.
	for _, name := range []string{"diff", "suppress-progress", "suppress-permalink", "input", "lock"} {
		flags.Bool(name, false, "")
	}
	flags.StringVar(&r.message, "message", "", "Keep `TEXT` with the run in the stack's history.")
	flags.StringVar(&r.execKind, "exec-kind", "cli", "")
	flags.StringVar(&r.execAgent, "exec-agent", "", "")
	flags.Alias("m", "message")
	for name, why := range refusedFlags {
		flags.Refuse(name, why)
	}
}

func (r *request) declareConfig(flags *command.Flags) {
	flags.StringVar(&r.configFile, "config-file", "", "Read the stack's configuration from `FILE`.")
	flags.Func("config", "Set `KEY=VALUE` in the configuration, for this run only. May be repeated.", appendTo(&r.config))
	flags.Alias("c", "config")
}

func appendTo(lists ...*[]string) func(string) error {
	return func(text string) error {
		for _, list := range lists {
			*list = append(*list, text)
		}
		return nil
	}
}

func setupRun(name string, operation task.Operation) func(*command.Flags) command.Action {
	return func(flags *command.Flags) command.Action {
		r := &request{command: name, Input: task.Input{Operation: operation}}
		r.declare(flags)
		flags.Func("target", "Change only the resource of this `URN`, in which * and ** are wildcards. May be repeated.", appendTo(&r.Targets))
		flags.Alias("t", "target")
		flags.BoolVar(&r.TargetDependents, "target-dependents", false, "Also change what depends on the targets.")
		flags.BoolVar(&r.ExpectNoChanges, "expect-no-changes", false, "Fail if anything changes.")
		flags.BoolVar(&r.detailedExit, "detailed-exitcode", false, "Exit with 2 if there are changes.")
		if operation != task.Refresh {
			flags.BoolVar(&r.RefreshFirst, "refresh", false, "Read the real resources first.")
			flags.Alias("r", "refresh")
		}
		if operation == task.Up {
			flags.Func("replace", "Replace the resource of this `URN`. May be repeated.", appendTo(&r.Replace))
			flags.Func("target-replace", "Replace the resource of this `URN`, and change no other.", appendTo(&r.Replace, &r.Targets))
			flags.StringVar(&r.memory, "program-memory", "", "Stop the program if it takes more than `SIZE`, such as 512MiB; 0 for no cap. "+
				"The default is $FLOTILLA_PROGRAM_MEMORY, or 2GiB.")
			for flag, instead := range map[string]task.Operation{"destroy": task.Destroy, "refresh-only": task.Refresh} {
				flags.BoolFunc(flag, "", func(text string) error {
					set, err := strconv.ParseBool(text)
					if set {
						r.Operation = instead
					}
					return err
				})
			}
		}
		return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
			r.RefreshFirst = r.RefreshFirst || f.file.Options.Refresh == "always" && !flags.Given("refresh")
			return f.run(ctx, r)
		})
	}
}

func setupImport(flags *command.Flags) command.Action {
	r := &request{command: "import", Input: task.Input{Operation: task.Import}}
	r.declare(flags)
	flags.BoolVar(&r.Adopt.Protect, "protect", true, "Protect the resource, so that an update cannot delete it before the program has it.")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		r.Adopt.Type, r.Adopt.Name, r.Adopt.ID = args[0], args[1], args[2]
		return f.run(ctx, r)
	})
}

func setupResolve(*command.Flags) command.Action {
	return func(ctx context.Context, env *command.Env, args []string) error {
		f, err := openFolder(env)
		if err != nil {
			return err
		}
		return f.run(ctx, &request{command: "state resolve",
			Input: task.Input{Operation: task.Resolve, SkipPreview: true, Adopt: task.Adoption{URN: args[0], ID: args[1]}}})
	}
}
