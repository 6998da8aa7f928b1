package initcmd

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tfflags"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules/source"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
)

// folder is the configuration's folder while a command prepares it.
type folder struct {
	env       *command.Env
	dataDir   string
	workspace string
	config    *cliconfig.Config
	vars      []config.VarFlag
	testDir   string
	// suite is set by collect.
	suite *config.Suite
	// warnings are shown together at the end.
	warnings diag.List
}

// folderFlags declares the flags that all the commands have. What it returns
// gives a folder even with an error.
func folderFlags(flags *command.Flags) func(*command.Env) (*folder, error) {
	f := &folder{}
	tfflags.TestDir(flags, &f.testDir)
	var folding terminal.Folding
	tfflags.Vars(flags, &f.vars)
	tfflags.Folding(flags, &folding)
	json := flags.Bool("json", false, "Write messages as lines of JSON.")
	return func(env *command.Env) (_ *folder, err error) {
		env.UI.Folding = folding
		f.warnings = nil
		if *json {
			env.UI.NoColor()
			jsonstream.Start(env.UI, env.Version)
		}
		f.env, f.dataDir = env, install.DataDir(env.Dir, env.Environ)
		if f.workspace, err = localstate.Workspace(f.dataDir, env.Getenv("TF_WORKSPACE")); err != nil {
			return f, err
		}
		var diags diag.List
		f.config, diags = cliconfig.Load(env.Dir, env.Environ)
		return f, f.check(diags)
	}
}

func (f *folder) say(line string) { f.env.UI.Resultf("%s", line) }

func (f *folder) heading(text string) { f.env.UI.Resultf("\n"+f.env.UI.Style().Bold("%s"), text) }

func (f *folder) warnf(summary, detail string, args ...any) {
	f.warnings = append(f.warnings, diag.Warningf(summary, detail, args...)...)
}

func (f *folder) check(diags diag.List) error {
	if !diags.HasErrors() {
		f.warnings = append(f.warnings, diags...)
	}
	return diags.Err()
}

func (f *folder) end(err error) error {
	return f.env.Check(append(f.warnings, diag.FromError(err)...))
}

func (f *folder) collect(installer func(config.Request) (config.Origin, diag.List)) (*config.Config, error) {
	inputs, diags := config.CollectInputs(f.env.Dir, f.env.Environ, f.vars)
	if err := f.check(diags); err != nil {
		return nil, err
	}
	options := config.Options{DataDir: f.dataDir, Workspace: f.workspace, Inputs: inputs, Install: installer}
	tree, _, diags := config.Collect(f.env.Dir, options)
	if err := f.check(diags); err != nil {
		return nil, err
	}
	f.suite, diags = config.ReadSuite(f.env.Dir, f.testDir)
	for _, d := range diags {
		// A test file that cannot be run must not stand in the way of a deployment.
		d.Warning = true
		f.warnings = append(f.warnings, d)
	}
	return tree, f.check(f.suite.CollectModules(f.env.Dir, options))
}

// installModules calls begin before the first module, if there is one.
func (f *folder) installModules(ctx context.Context, upgrade bool, begin func()) (*config.Config, error) {
	begin = sync.OnceFunc(begin)
	installer := modules.New(modules.Options{Dir: f.env.Dir, DataDir: f.dataDir, Config: f.config, Upgrade: upgrade, Say: f.say})
	tree, err := f.collect(func(r config.Request) (config.Origin, diag.List) {
		begin()
		record, err := installer.Install(ctx, modules.Call{Key: r.Key, Source: r.Source, Version: r.Version, Dir: r.Dir})
		if err != nil {
			return config.Origin{}, diag.Errorf("Failed to install module", "Module %q: %v.", r.Key, err).At(r.Range)
		}
		return config.Origin{Source: record.Source, Version: record.Version, Dir: record.Dir}, nil
	})
	if saveErr := installer.Save(err == nil); err == nil {
		err = saveErr
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return tree, err
}

// copyModule fills the folder, which may hold only hidden files, with a module's.
func (f *folder) copyModule(ctx context.Context, address string) error {
	entries, err := os.ReadDir(f.env.Dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") }) {
		return command.Errorf("Can't populate non-empty directory", "-from-module needs an empty folder, and %s is not.", f.env.Dir)
	}
	src, err := source.Parse(address)
	if err != nil {
		return command.Errorf("Invalid -from-module", "%v.", err)
	}
	work, err := os.MkdirTemp("", "flotilla-module-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	f.say("Copying configuration from " + src.Redacted() + "...")
	installer := modules.New(modules.Options{Dir: f.env.Dir, DataDir: work, Config: f.config, Say: func(string) {}})
	record, err := installer.Install(ctx, modules.Call{Key: "root", Source: address, Dir: src.Package})
	if err != nil {
		return command.Errorf("Failed to install module", "%v.", err)
	}
	from := f.env.Path(record.Dir)
	if rel, err := filepath.Rel(from, f.env.Dir); err == nil && filepath.IsLocal(rel) {
		return command.Errorf("Invalid -from-module", "A module cannot be copied into a folder of its own.")
	}
	return os.CopyFS(f.env.Dir, os.DirFS(from))
}
