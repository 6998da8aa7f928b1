// Package initcmd holds the commands that fetch what a folder needs.
package initcmd

import (
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
)

// Commands returns init, get, "providers lock" and "providers mirror".
func Commands(switcher Switcher) []command.Command {
	return []command.Command{{
		Name:    "init",
		Summary: "Install the modules and providers that a configuration needs",
		Help: "Installs into .terraform as the CLI configuration and .terraform.lock.hcl say, and updates that lock file. " +
			"OpenTofu can use the result, and the other way round. It is safe to run again.",
		Connects: true,
		Setup:    func(flags *command.Flags) command.Action { return setupInit(flags, switcher) },
	}, {
		Name:    "get",
		Summary: "Install the modules that a configuration calls",
		Help:    "Does the part of init that concerns modules. A module that is installed is left alone, unless -update is given.",
		Setup:   setupGet,
	}, lockCommand, mirrorCommand}
}

func setupGet(flags *command.Flags) command.Action {
	update := flags.Bool("update", false, "Download every module again, at the newest version allowed.")
	open := folderFlags(flags)
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := open(env)
		if err == nil {
			_, err = f.installModules(ctx, *update, func() {})
		}
		return f.end(err)
	}
}

type initFlags struct {
	backendFlags
	backend, get, upgrade *bool
	fromModule            *string
	pluginDirs            *[]string
	readOnly              bool
}

func setupInit(flags *command.Flags, switcher Switcher) command.Action {
	o := &initFlags{
		backend:    flags.Bool("backend", true, "Set to false to look at neither the backend nor the state."),
		get:        flags.Bool("get", true, "Set to false to download no module."),
		upgrade:    flags.Bool("upgrade", false, "Take the newest modules and providers allowed, whatever is installed or locked."),
		fromModule: flags.String("from-module", "", "First copy the module at `SOURCE` into the folder, which must be empty."),
		pluginDirs: flags.Strings("plugin-dir", "Take providers only from the mirror at `PATH`. May be repeated."),
		backendFlags: backendFlags{
			settings:    flags.Strings("backend-config", "Add a `SETTING` to the backend: NAME=VALUE, or a file of them. May be repeated."),
			reconfigure: flags.Bool("reconfigure", false, "Accept new backend settings, and leave the state where it was."),
			migrate:     flags.Bool("migrate-state", false, "Accept new backend settings, and copy the state."),
			copy:        flags.Bool("force-copy", false, "Like -migrate-state, without asking, and even over another state."),
			input:       flags.Bool("input", true, "Set to false to fail rather than ask before copying a state."),
			lock:        flags.Bool("lock", true, "Set to false to copy states without their locks."),
			lockTimeout: flags.Duration("lock-timeout", 0, "Wait up to `DURATION` for a state that is in use."),
			switcher:    switcher,
		},
	}
	flags.Alias("cloud", "backend")
	flags.Func("lockfile", "With the `MODE` readonly, never change the dependency lock file.", func(mode string) error {
		if o.readOnly = mode == "readonly"; !o.readOnly && mode != "" {
			return errors.New("the only mode is readonly")
		}
		return nil
	})
	// Scripts pass it, but no server runs a version of Flotilla.
	flags.Bool("ignore-remote-version", false, "")
	open := folderFlags(flags)
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := open(env)
		if err == nil {
			err = o.run(ctx, f)
		}
		return f.end(err)
	}
}

func (o *initFlags) run(ctx context.Context, f *folder) error {
	if *o.fromModule != "" {
		if err := f.copyModule(ctx, *o.fromModule); err != nil {
			return err
		}
	}
	tree, err := o.load(ctx, f)
	if err != nil {
		return err
	}
	if len(tree.Module.Files) == 0 && len(f.suite.Files) == 0 {
		f.heading("Flotilla initialized in an empty directory!")
		f.say("The directory has no configuration files. Write some, then run init again.")
		return nil
	}
	required := install.Requirements(f.suite.Requirements(tree))
	if *o.backend {
		f.heading("Initializing the backend...")
		state, err := f.initBackend(ctx, tree, o.backendFlags)
		if err != nil {
			return err
		}
		if err := addStateProviders(state, required); err != nil {
			return err
		}
	}
	if err := o.installProviders(ctx, f, required); err != nil {
		return err
	}
	f.heading("Flotilla has been successfully initialized!")
	f.say("\nRun \"flotilla plan\" to see what would change. Run init again whenever the\nconfiguration's modules or providers change.")
	return nil
}

func (o *initFlags) load(ctx context.Context, f *folder) (*config.Config, error) {
	if !*o.get {
		return f.collect(nil)
	}
	return f.installModules(ctx, *o.upgrade, func() { f.heading("Initializing modules...") })
}

func (o *initFlags) installProviders(ctx context.Context, f *folder, required install.Requirements) error {
	f.heading("Initializing provider plugins...")
	options := install.Options{Dir: f.env.Dir, Config: f.config, Upgrade: *o.upgrade, ReadOnly: o.readOnly, Say: f.say}
	if options.Upgrade && options.ReadOnly {
		return command.Errorf("Incompatible flags", "-upgrade changes the dependency lock file, which -lockfile=readonly forbids.")
	}
	for _, dir := range *o.pluginDirs {
		if dir != "" {
			options.PluginDirs = append(options.PluginDirs, f.env.Path(dir))
		}
	}
	return f.check(install.Init(ctx, options, required))
}
