package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/console"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/localseats"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/inspect"
)

var consoleCommand = command.Command{
	Name:     "console",
	Summary:  "Evaluate expressions against the state",
	Help:     "It reads expressions from standard input, and prints their values. It changes nothing, and holds no lock while it waits.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		o := new(options)
		o.readFlags(f)
		o.lockFlags(f)
		o.diagnosticFlags(f)
		f.Refuse("plan", "To see planned values, use \"flotilla plan\", or a test with command = plan.")
		return func(ctx context.Context, env *command.Env, _ []string) error { return runConsole(ctx, env, o) }
	},
}

func runConsole(ctx context.Context, env *command.Env, o *options) error {
	f, err := openConfig(env, o)
	if err != nil {
		return err
	}
	in := new(job.Input)
	if err := f.complete(in).Err(); err != nil {
		return err
	}
	variables, err := f.variablesSoFar()
	if err != nil {
		return err
	}
	state, err := f.readState(ctx, "console")
	if err != nil {
		return err
	}
	providers := localseats.New(ctx, f.site(), in, f.config)
	defer providers.Close()
	if err := providers.Load().Err(); err != nil {
		return err
	}
	scope, diags := inspect.New(inspect.Options{
		Root: f.config, Schemas: providers.Schemas, Variables: variables, State: state,
		Workspace: f.workspace, Cwd: cmp.Or(in.Cwd, in.Dir), Provided: providers.Functions,
		BuiltIn: funcs.Table(funcs.Options{Files: userfiles.Disk{Dir: in.Dir, Home: in.Home}, Dir: in.Dir, Home: in.Home}),
	})
	if scope == nil {
		return diags.Err()
	}
	// Warnings would go to standard output, among the values.
	if diags.HasErrors() {
		env.UI.Diagnostics(slices.DeleteFunc(diags, func(d diag.Diagnostic) bool { return d.Warning }))
		env.UI.Warnf("Some values could not be worked out", "Expressions that need them may give \"(known after apply)\".")
	}
	return console.Run(ctx, env.UI, scope)
}

// site is where the CLI itself starts providers.
func (f *folder) site() engine.Site {
	return engine.Site{Dir: f.Dir, Local: true, CacheDir: statedir.CacheDir(f.Getenv), Env: connect.WithoutCredentials(f.Environ), Log: f.Log.Providers}
}

// variablesSoFar takes a required variable that has no value for unknown.
func (f *folder) variablesSoFar() (_ map[string]cty.Value, err error) {
	inputs := f.inputs
	for _, v := range inputs.Missing(f.config.Module) {
		if inputs, err = inputs.WithValue(v.Name, cty.DynamicVal); err != nil {
			return nil, err
		}
	}
	variables, diags := inputs.Values(f.config.Module)
	return variables, diags.Err()
}
