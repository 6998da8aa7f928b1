package cli

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tfflags"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// options holds the flags that several commands share. Each group has a method
// that declares it, and the zero value stands for the defaults.
type options struct {
	vars []config.VarFlag
	// given takes the place of vars in the stacks of an estate, which has read them once for all.
	given config.Inputs

	state, stateOut, backup string
	noLock                  bool
	lockTimeout             time.Duration

	noInput       bool
	parallelism   int
	folding       terminal.Folding
	json, concise bool
	showSensitive bool
	// omit, if set, picks the warnings that -deprecation hides.
	omit func(diag.Diagnostic) bool
}

func (o *options) varFlags(f *command.Flags) { tfflags.Vars(f, &o.vars) }

// readFlags are for every command that reads the state.
func (o *options) readFlags(f *command.Flags) {
	o.varFlags(f)
	f.StringVar(&o.state, "state", "", "Without a fleet, keep the state in `FILE` instead of terraform.tfstate.")
}

func (o *options) lockFlags(f *command.Flags) {
	tfflags.Off(f, &o.noLock, "lock", "Do not take the lock of the state file or the backend. Flotilla's own runs still exclude each other.")
	f.DurationVar(&o.lockTimeout, "lock-timeout", 0, "Wait up to `DURATION` for a state that is in use.")
}

// writeFlags are for every command that changes the state.
func (o *options) writeFlags(f *command.Flags) {
	o.readFlags(f)
	o.lockFlags(f)
	f.StringVar(&o.backup, "backup", "", "Without a fleet, keep the previous state in `FILE`; \"-\" keeps none.")
	f.Bool("ignore-remote-version", false, "")
}

func (o *options) diagnosticFlags(f *command.Flags) {
	tfflags.Folding(f, &o.folding)
	o.deprecationFlag(f)
}

func (o *options) sensitiveFlag(f *command.Flags) {
	f.BoolVar(&o.showSensitive, "show-sensitive", false, "Show sensitive values.")
}

// callFlags are for every command that has providers work on the state.
func (o *options) callFlags(f *command.Flags) {
	o.writeFlags(f)
	o.diagnosticFlags(f)
	tfflags.Off(f, &o.noInput, "input", "Do not ask for variables that have no value.")
	f.Func("parallelism", "Have at most `N` calls in flight. By default each provider process takes 10 changes, and reads find their own width.", func(text string) (err error) {
		if o.parallelism, err = strconv.Atoi(text); err != nil || o.parallelism < 0 {
			return errors.New("it takes a whole number that is not negative")
		}
		return nil
	})
}

func (o *options) mayAsk(env *command.Env) bool {
	input, err := strconv.ParseBool(env.Getenv("TF_INPUT"))
	return !o.noInput && !o.json && (err != nil || input)
}

// planOptions holds the flags that shape a plan.
type planOptions struct {
	options
	destroy, refreshOnly, noRefresh bool
	minimalRefresh, mayForget       bool
	targets, targetFiles            *[]string
	excludes, excludeFiles          *[]string
	replace                         *[]string
}

func (o *planOptions) planFlags(f *command.Flags) {
	o.callFlags(f)
	o.sensitiveFlag(f)
	f.BoolVar(&o.json, "json", false, "Write messages as lines of JSON, and ask nothing.")
	f.BoolVar(&o.concise, "concise", false, "Show no progress.")
	tfflags.Off(f, &o.noRefresh, "refresh", "Do not read the objects first; plan from the state as it is.")
	f.BoolVar(&o.minimalRefresh, "minimal-refresh", false, "Read only the objects that would change, and those that they refer to.")
	o.targets = f.Strings("target", "Plan only the resource or module at `ADDRESS`, and what it needs. May be repeated.")
	o.targetFiles = f.Strings("target-file", "Like -target, for each line of `FILE`.")
	o.excludes = f.Strings("exclude", "Leave out the resource or module at `ADDRESS`, and what needs it. May be repeated.")
	o.excludeFiles = f.Strings("exclude-file", "Like -exclude, for each line of `FILE`.")
	o.replace = new([]string)
}

func (o *planOptions) modeFlags(f *command.Flags) {
	f.BoolVar(&o.destroy, "destroy", false, "Plan to destroy every object.")
	f.BoolVar(&o.refreshOnly, "refresh-only", false, "Plan only to bring the state up to date with the objects.")
	f.Refuse("invoke", "Actions are Terraform's alone.")
	o.replace = f.Strings("replace", "Replace the resource instance at `ADDRESS` even if it needs no change. May be repeated.")
}

func (o *planOptions) mode() plan.Mode {
	switch {
	case o.destroy:
		return plan.Destroy
	case o.refreshOnly:
		return plan.RefreshOnly
	}
	return plan.Normal
}

// request checks the flags and turns them into the part of an input that they decide.
func (o *planOptions) request(env *command.Env, operation job.Operation) (in *job.Input, err error) {
	in = &job.Input{Operation: operation, Mode: o.mode(), SkipRefresh: o.noRefresh, MinimalRefresh: o.minimalRefresh, Replace: *o.replace, MayForget: o.mayForget}
	if in.Targets, err = readTargets(env, "target", *o.targets, *o.targetFiles); err != nil {
		return nil, err
	}
	if in.Excludes, err = readTargets(env, "exclude", *o.excludes, *o.excludeFiles); err != nil {
		return nil, err
	}
	switch {
	case o.destroy && o.refreshOnly:
		return nil, command.Errorf("Incompatible plan mode options", "The -destroy and -refresh-only options are mutually exclusive.")
	case o.refreshOnly && o.noRefresh:
		return nil, command.Errorf("Incompatible refresh options", "With both -refresh-only and -refresh=false there would be nothing to do.")
	case o.minimalRefresh && (o.refreshOnly || o.noRefresh):
		return nil, command.Errorf("Incompatible refresh options", "The -minimal-refresh option cannot be used with -refresh=false, which reads nothing, or with a refresh alone, which reads everything.")
	case len(in.Replace) > 0 && in.Mode != plan.Normal:
		return nil, command.Errorf("Unsupported plan mode", "The -replace option is allowed only in normal planning mode.")
	case len(in.Targets) > 0 && len(in.Excludes) > 0:
		return nil, command.Errorf("Invalid combination of arguments", "The target and exclude options are mutually exclusive.")
	}
	for _, text := range in.Replace {
		if _, err := parseManaged(text); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func readTargets(env *command.Env, flag string, targets, files []string) ([]string, error) {
	for _, name := range files {
		data, err := os.ReadFile(env.Path(name))
		if err != nil {
			return nil, command.Errorf("Failed to read the "+flag+" file", "%v", err)
		}
		before := len(targets)
		for line := range strings.Lines(string(textfile.Source(data))) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				targets = append(targets, line)
			}
		}
		if flag == "target" && len(targets) == before {
			return nil, command.Errorf("Empty target file", "%s names nothing, and so would not limit the plan at all.", name)
		}
	}
	for _, text := range targets {
		if _, err := addrs.ParseTarget(text); err != nil {
			return nil, command.Errorf("Invalid "+flag+" "+strconv.Quote(text), "%v", err)
		}
	}
	return targets, nil
}

func invalidAddress(text string, err error) error {
	return command.Errorf("Invalid address "+strconv.Quote(text), "%v", err)
}

func parseTargets(texts []string) ([]addrs.Target, error) {
	targets := make([]addrs.Target, len(texts))
	for i, text := range texts {
		var err error
		if targets[i], err = addrs.ParseTarget(text); err != nil {
			return nil, invalidAddress(text, err)
		}
	}
	return targets, nil
}

func parseManaged(text string) (addrs.Instance, error) {
	address, err := addrs.ParseInstance(text)
	if err == nil && address.Resource.Mode != addrs.Managed {
		err = errors.New("a managed resource is needed here, not a data source")
	}
	if err != nil {
		return address, invalidAddress(text, err)
	}
	return address, nil
}
