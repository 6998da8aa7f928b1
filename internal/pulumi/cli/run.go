package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

func runCommands() []command.Command {
	return []command.Command{
		{Name: "preview", Aliases: []string{"plan"}, Summary: "Show what an update would change", Connects: true, Setup: setupRun("preview", task.Up)},
		{Name: "up", Aliases: []string{"apply", "update"}, Summary: "Create, update and delete resources as the program says", Connects: true, Setup: setupRun("up", task.Up)},
		{Name: "refresh", Summary: "Bring the state in line with the real resources", Connects: true, Setup: setupRun("refresh", task.Refresh)},
		{Name: "destroy", Aliases: []string{"down"}, Summary: "Delete the stack's resources", Connects: true, Setup: setupRun("destroy", task.Destroy)},
		{Name: "import", Args: "[TYPE NAME ID]", MaxArgs: 3, Summary: "Take existing objects into the stack", Connects: true, Setup: setupImport,
			Help: "Name one object, or list many in a -file. No code is generated: add the resources to the program before the next update."},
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

	// client is the address of an inline program.
	client string

	// These say where Pulumi's events go, and what is in them.
	eventLog                           string
	plain, showSames, showReplacements bool

	// message, execKind and execAgent are for the stack's history.
	message, execKind, execAgent string
}

// refusedFlags are those of Pulumi and OpenTofu that have no counterpart here.
var refusedFlags = map[string]string{
	"out":                "A Pulumi preview cannot be saved, since the program runs again for the update.",
	"save-plan":          "Update plans are not supported.",
	"plan":               "Update plans are not supported.",
	"strict":             "Update plans are not supported. Without -skip-preview, an update deletes only what its preview showed.",
	"policy-pack":        "Policy packs are not supported.",
	"policy-pack-config": "Policy packs are not supported.",
	"attach-debugger":    "Start the program under the debugger yourself, as an inline program of the Automation API.",
	"import-file":        "Write the file for `import -file` by hand.",
	"ignore-protect":     "Run `flotilla state unprotect` first.",
	"remove":             "Run `flotilla stack rm` afterwards.",
	"secrets-provider":   "Give it to `flotilla stack init`.",
	"override-env":       "Environments need Pulumi ESC.",
	"config-path":        "Use `flotilla config set -path`.",
	"remote":             "Pulumi Deployments are not supported. A fleet runs the calls elsewhere.",
	"var":                "Use -config, or `flotilla config set`.",
	"var-file":           "Use -config-file.",
}

func (r *request) declare(flags *command.Flags) {
	flags.BoolVar(&r.PreviewOnly, "preview-only", r.command == "preview", "")
	if r.command != "preview" {
		flags.BoolVar(&r.yes, "yes", false, "Do not ask for approval.")
		flags.Alias("y", "yes")
		flags.Alias("auto-approve", "yes")
		flags.BoolVar(&r.SkipPreview, "skip-preview", false, "Go ahead with no preview and no approval.")
		flags.BoolVar(&r.detach, "detach", false, "Leave the run to the fleet once it is approved, if it needs nothing on this machine.")
	}
	flags.BoolVar(&r.json, "json", false, "Write the preview and the result as JSON, one to a line. Under the name pulumi, write Pulumi's JSON.")
	flags.StringVar(&r.eventLog, "event-log", "", "Write Pulumi's engine events to `FILE`, or send them to tcp://HOST:PORT.")
	flags.BoolVar(&r.showSames, "show-sames", false, "")
	flags.BoolVar(&r.showReplacements, "show-replacement-steps", false, "")
	flags.BoolVar(&r.hideOutputs, "suppress-outputs", false, "Do not show the stack's outputs.")
	flags.IntVar(&r.parallelism, "parallelism", 0, "Have at most `N` calls in flight. By default each provider process takes 10 changes, and reads find their own width.")
	flags.Alias("parallel", "parallelism")
	flags.Alias("p", "parallelism")
	r.declareConfig(flags)
	// These change only what Pulumi or OpenTofu would show or ask.
	for _, name := range []string{
		"diff", "debug", "urns", "show-config", "show-reads", "show-full-output", "suppress-progress", "suppress-permalink",
		"skip-plugin-pre-install", "skip-pending-creates", "input", "lock",
	} {
		flags.Bool(name, false, "")
	}
	flags.StringVar(&r.message, "message", "", "Keep `TEXT` with the run in the stack's history.")
	flags.StringVar(&r.execKind, "exec-kind", "cli", "")
	flags.StringVar(&r.execAgent, "exec-agent", "", "")
	flags.Alias("m", "message")
	flags.Alias("d", "debug")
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
		r.declareChoice(flags)
		if name != "preview" {
			flags.Alias("f", "skip-preview")
		}
		flags.BoolVar(&r.ExpectNoChanges, "expect-no-changes", false, "Fail if anything changes.")
		flags.BoolVar(&r.detailedExit, "detailed-exitcode", false, "Exit with 2 if there are changes.")
		flags.BoolVar(&r.RunProgram, "run-program", false, "Run the program for a refresh or destroy, so that providers have their present configuration and hooks run.")
		flags.StringVar(&r.client, "client", "", "")
		flags.StringVar(&r.memory, "program-memory", "", "Stop the program if it takes more than `SIZE`, such as 512MiB; 0 for no cap. "+
			"The default is $FLOTILLA_PROGRAM_MEMORY, or 2GiB.")
		var pendingPairs []string
		if operation == task.Refresh {
			flags.BoolVar(&r.ClearPending, "clear-pending-creates", false, "Forget the pending creates, so that the next update tries them again.")
			flags.Func("import-pending-creates", "Adopt the object of a pending create. Give it twice: with the `URN`, and then with the id.", appendTo(&pendingPairs))
		} else {
			flags.BoolVar(&r.RefreshFirst, "refresh", false, "Read the real resources first.")
			flags.Alias("r", "refresh")
			flags.BoolVar(&r.ContinueOnError, "continue-on-error", false, "After a step has failed, go on with all that does not depend on it.")
		}
		switch operation {
		case task.Up:
			r.declareUp(flags)
		case task.Destroy:
			flags.BoolVar(&r.ExcludeProtected, "exclude-protected", false, "Keep the protected resources and all that they need, and delete the rest.")
		}
		return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
			if len(pendingPairs)%2 != 0 {
				return errors.New("-import-pending-creates must be given twice for each resource: with its URN, and then with its id")
			}
			for pair := range slices.Chunk(pendingPairs, 2) {
				r.Adoptions = append(r.Adoptions, task.Adoption{URN: pair[0], ID: pair[1]})
			}
			r.RefreshFirst = r.RefreshFirst || f.file.Options.Refresh == "always" && !flags.Given("refresh")
			if err := r.complete(flags, f.env); err != nil {
				return err
			}
			return f.run(ctx, r)
		})
	}
}

// declareChoice declares the flags that choose among the resources.
func (r *request) declareChoice(flags *command.Flags) {
	flags.Func("target", "Change only the resource of this `URN`, in which * and ** are wildcards. May be repeated.", appendTo(&r.Targets))
	flags.Alias("t", "target")
	flags.BoolVar(&r.TargetDependents, "target-dependents", false, "Also change what depends on the targets.")
	flags.Func("exclude", "Leave the resource of this `URN` as it is, with the same wildcards. May be repeated.", appendTo(&r.Excludes))
	flags.Alias("x", "exclude")
	flags.BoolVar(&r.ExcludeDependents, "exclude-dependents", false, "Also leave what depends on the excluded.")
}

func (r *request) declareUp(flags *command.Flags) {
	flags.Func("replace", "Replace the resource of this `URN`. May be repeated.", appendTo(&r.Replace))
	flags.Func("target-replace", "Replace the resource of this `URN`, and change no other.", appendTo(&r.Replace, &r.Targets))
	flags.BoolVar(&r.ShowSecrets, "show-secrets", false, "Show the stack's secret outputs.")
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

func isTrue(text string) bool { return text == "1" || strings.EqualFold(text, "true") }

// complete adds what Pulumi's variables say where no flag does, and refuses flags that do not go together.
func (r *request) complete(flags *command.Flags, env *command.Env) error {
	for flag, variable := range map[string]string{"continue-on-error": "PULUMI_CONTINUE_ON_ERROR", "run-program": "PULUMI_RUN_PROGRAM", "yes": "PULUMI_SKIP_CONFIRMATIONS"} {
		// A variable that spares the question counts only for those who have asked for Pulumi by name.
		if flag == "yes" && !env.AsPulumi() || flags.Lookup(flag) == nil || flags.Given(flag) {
			continue
		}
		if err := flags.Set(flag, strconv.FormatBool(isTrue(env.Getenv(variable)))); err != nil {
			return err
		}
	}
	r.plain = flags.Lookup("color").Value.String() == "never"
	switch {
	case len(r.Targets) > 0 && (len(r.Excludes) > 0 || r.ExcludeProtected):
		return errors.New("-target cannot be used together with -exclude or -exclude-protected")
	case r.detach && r.eventLog != "":
		return errors.New("-detach cannot be used together with -event-log, which needs this command to the end")
	}
	return nil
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
