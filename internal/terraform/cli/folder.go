package cli

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/declared"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// folder is what a command knows of the configuration before it connects.
type folder struct {
	*command.Env
	*options
	dataDir   string
	workspace string
	policy    command.Policy
	inputs    config.Inputs
	// declared is the backend; backend has its files, if it is not remote.
	declared *declared.Backend
	backend  localstate.Backend
	// notReady is why the state cannot be used before another init.
	notReady error
	// opened is the remote backend, once it has been dialled. planning says that it is for a run.
	opened   backend.Backend
	planning bool
	// config and bundle hold only the root module if openRoot made the folder.
	config *config.Config
	bundle config.Bundle
	// borrowed is the state file's location in the store of an estate, if the run is one's.
	borrowed *localstate.Location
	// keys is nil if nothing is encrypted.
	keys *encryption.Keys
	// warnings come from reading them.
	warnings diag.List
}

// openFolder reads all but the configuration.
func openFolder(env *command.Env, o *options) (f *folder, err error) {
	env.UI.Folding = o.folding
	env.UI.Omit = o.omit
	f = &folder{Env: env, options: o, dataDir: install.DataDir(env.Dir, env.Environ)}
	f.useBackend(nil)
	if env.Fleet() && (o.state != "" || o.stateOut != "" || o.backup != "" && o.backup != "-") {
		return nil, command.Errorf("A fleet has no state file",
			"The -state, -state-out and -backup options name local files, but this command would use the state on the fleet.")
	}
	if f.workspace, err = localstate.Workspace(f.dataDir, env.Getenv("TF_WORKSPACE")); err != nil {
		return nil, err
	}
	if f.policy, err = env.Policy(); err != nil {
		return nil, err
	}
	var diags diag.List
	f.inputs, diags = config.CollectInputs(env.Dir, env.Environ, o.vars)
	f.inputs = append(f.inputs, o.given...)
	return f, diags.Err()
}

// openRoot reads only the root module, which says where the state is.
func openRoot(env *command.Env, o *options) (*folder, error) {
	return collect(env, o, config.CollectRoot)
}

// openConfig reads the whole configuration.
func openConfig(env *command.Env, o *options) (*folder, error) {
	return collect(env, o, config.Collect)
}

func collect(env *command.Env, o *options, read func(string, config.Options) (*config.Config, config.Bundle, diag.List)) (*folder, error) {
	f, err := openFolder(env, o)
	if err != nil {
		return nil, err
	}
	var diags diag.List
	f.config, f.bundle, diags = read(env.Dir, config.Options{DataDir: f.dataDir, Workspace: f.workspace, Inputs: f.inputs})
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	f.warnings = diags
	f.findKeys()
	f.findBackend()
	return f, nil
}

// requireFiles keeps a command run in the wrong folder from planning to destroy everything.
func (f *folder) requireFiles() error {
	if len(f.config.Module.Files) > 0 {
		return nil
	}
	return command.Errorf("No configuration files",
		"%s holds no .tf files and no Pulumi.yaml. Going on without a configuration would mark everything for destruction. If that is what you want, run \"flotilla destroy\".", f.Dir)
}

// completeVariables asks for those that have no value, and checks them all.
func (f *folder) completeVariables(ctx context.Context) error {
	if f.mayAsk(f.Env) {
		for _, v := range f.inputs.Missing(f.config.Module) {
			answer, err := f.UI.Ask(ctx, terminal.Question{Title: "var." + v.Name, Detail: v.Description, Secret: v.Sensitive || v.Ephemeral})
			if errors.Is(err, terminal.ErrNoAnswer) {
				break
			}
			if err != nil {
				return err
			}
			f.inputs = f.inputs.With(v.Name, answer)
		}
	}
	_, diags := f.inputs.Values(f.config.Module)
	return diags.Err()
}

// complete adds to an input what the folder decides. The warnings are the caller's to show.
func (f *folder) complete(in *job.Input) diag.List {
	in.Bundle, in.Workspace = f.keys.Withhold(f.bundle), f.workspace
	in.SetVariablesWithoutKeys(f.config.Module, f.inputs)
	f.setPaths(in)
	var diags diag.List
	if in.Providers, diags = install.Select(f.Dir, f.Environ, f.config.Requirements()); !diags.HasErrors() {
		f.addLockedProviders(in.Providers)
	}
	return slices.Concat(f.warnings, diags)
}

// setPaths tells a run where it is on the user's machine. A saved plan may have been made elsewhere.
func (f *folder) setPaths(in *job.Input) {
	in.Dir = f.Dir
	in.Home, _ = os.UserHomeDir()
	in.Cwd = ""
	if f.StartDir != f.Dir {
		in.Cwd = f.StartDir
	}
}

// addLockedProviders offers the run every other provider that is installed, for
// the objects in the state whose blocks have gone. The run names one that it lacks.
func (f *folder) addLockedProviders(selected map[string]install.Selection) {
	locks, _ := lockfile.Read(f.Dir)
	for source := range locks {
		provider, err := addrs.ParseProvider(source)
		if err != nil {
			continue
		}
		source = tfstate.AdoptProvider(provider, func(addrs.Provider) bool { return false }).String()
		if _, ok := selected[source]; !ok {
			more, _ := install.Select(f.Dir, f.Environ, install.Requirements{source: nil})
			maps.Copy(selected, more)
		}
	}
}

// prepare makes the input of a run that evaluates the configuration.
func (f *folder) prepare(ctx context.Context, in *job.Input) error {
	f.planning = true
	if _, err := f.stackName(ctx); err != nil {
		return err
	}
	// Missing providers are reported before the user is asked anything.
	if err := f.Check(f.complete(in)); err != nil {
		return err
	}
	if err := f.completeVariables(ctx); err != nil {
		return err
	}
	in.SetVariablesWithoutKeys(f.config.Module, f.inputs)
	return f.tryKeys()
}

// location is the workspace's state file.
func (f *folder) location() localstate.Location {
	l := f.backend.Locate(f.workspace, f.state)
	l.Cipher = f.cipher()
	if f.backup == "-" {
		l.Backup = ""
	} else if f.backup != "" {
		l.Backup = f.Path(f.backup)
	}
	return l
}

// stored is location with its store, which the embedded fleet will then open.
func (f *folder) stored() (localstate.Location, error) {
	l, err := f.location().WithStore(f.FindStore)
	if err == nil {
		f.UseStore(l.Store)
	}
	return l, err
}

// stackName is a remote backend's address. Without one it comes from the policy on a
// fleet, and else from the state file.
func (f *folder) stackName(ctx context.Context) (name string, err error) {
	if f.notReady != nil {
		return "", f.notReady
	}
	if err := f.askForKeys(ctx); err != nil {
		return "", err
	}
	if f.declared.Remote() {
		err = f.withRemote(ctx, func(state backend.State) error {
			name = state.Address()
			return nil
		})
		return name, err
	}
	if f.Fleet() {
		return f.Stack(f.policy, f.workspace)
	}
	l, err := f.stored()
	if err != nil {
		return "", err
	}
	return f.Stack(f.policy, l.Stack)
}
