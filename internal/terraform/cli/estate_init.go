package cli

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

// initForAll gives "init", among some commands, the flags of an estate.
func initForAll(commands []command.Command) []command.Command {
	init := &commands[slices.IndexFunc(commands, func(c command.Command) bool { return c.Name == "init" })]
	setup := init.Setup
	init.Setup = func(f *command.Flags) command.Action {
		action := setup(f)
		o := new(estateOptions)
		o.estateFlags(f)
		vars, passOn := interceptVars(f)
		return func(ctx context.Context, env *command.Env, args []string) error {
			if err := o.checkEstate(env); err != nil {
				return err
			}
			if !o.all {
				passOn(*vars)
				return action(ctx, env, args)
			}
			passOn(fromFolder(env, *vars))
			given, err := givenInputs(env, *vars)
			if err != nil {
				return err
			}
			return initAll(ctx, env, o, given, action)
		}
	}
	return commands
}

// interceptVars keeps -var and -var-file from the command that has declared them, until they are passed on.
func interceptVars(f *command.Flags) (vars *[]config.VarFlag, passOn func([]config.VarFlag)) {
	vars = new([]config.VarFlag)
	own := map[bool]flag.Value{}
	for file, name := range map[bool]string{false: "var", true: "var-file"} {
		own[file] = f.Lookup(name).Value
		f.Lookup(name).Value = varCollector{vars, file}
	}
	return vars, func(vars []config.VarFlag) {
		for _, v := range vars {
			_ = own[v.File].Set(v.Value) // it takes any text
		}
	}
}

type varCollector struct {
	vars *[]config.VarFlag
	file bool
}

func (varCollector) String() string { return "" }

func (c varCollector) Set(value string) error {
	*c.vars = append(*c.vars, config.VarFlag{File: c.file, Value: value})
	return nil
}

// initAll takes one stack after the other, so that each provider is downloaded once, and a question is clearly one stack's.
func initAll(ctx context.Context, env *command.Env, o *estateOptions, given config.Inputs, init command.Action) error {
	// The messages of each stack's own init would not say whose they are.
	view := newEstateView(env, &options{json: o.flags.Lookup("json").Value.String() == "true"})
	if err := o.flags.Set("json", "false"); err != nil {
		return err
	}
	folders, err := findStacks(env, given, false)
	if err != nil {
		return err
	}
	if o.changed != "" {
		env.UI.Noticef("Initializing every stack, since only then can a command tell which of them %s affects.", o.changed)
	}
	environ, err := withPluginCache(env)
	if err != nil {
		return err
	}
	failed := 0
	for i, folder := range folders {
		found := new(findings)
		ui := terminal.New(env.UI.In(), env.UI.Out(), env.UI.ErrOut(), env.Getenv)
		ui.Divert(found)
		own := env.In(filepath.Join(env.Dir, folder), ui)
		own.Environ = environ
		err := init(ctx, own, nil)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !errors.Is(err, command.ErrShown) {
			found.Diagnostics(diag.FromError(err))
		}
		view.diagnostics(folder, found.list)
		if err != nil {
			failed++
			continue
		}
		env.UI.Resultf("%s Initialized. (%d of %d)", engine.Qualified(folder, ""), i+1, len(folders))
	}
	if failed > 0 {
		return command.Errorf("Not all stacks are initialized", "See the errors of %s above.", command.Count(failed, "stack"))
	}
	env.UI.Resultf("\n"+success(env, "Flotilla has initialized %s!"), command.Count(len(folders), "stack"))
	return nil
}

// withPluginCache gives an environment in which the stacks share their providers. Unless the
// user has a cache, that is in the data folder of the command's own.
func withPluginCache(env *command.Env) ([]string, error) {
	settings, diags := cliconfig.Load(env.Dir, env.Environ)
	if diags.HasErrors() || settings.PluginCache != "" {
		return env.Environ, diags.Err()
	}
	cache := filepath.Join(install.DataDir(env.Dir, env.Environ), "providers")
	return append(slices.Clip(env.Environ), "TF_PLUGIN_CACHE_DIR="+cache), os.MkdirAll(cache, 0o755)
}
