package cli

import (
	"context"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var importCommand = command.Command{
	Name: "import", Args: "ADDRESS ID", MinArgs: 2, MaxArgs: 2,
	Summary:  "Track an existing object as a resource instance",
	Help:     "The configuration must have a resource block for ADDRESS. The provider's documentation says what form ID takes.",
	Connects: true,
	Setup:    func(f *command.Flags) command.Action { return importer(f, false) },
}

func adopt(f *command.Flags) command.Action { return importer(f, true) }

// importer makes the action that imports; with resolve, to end a pending create.
func importer(flags *command.Flags, resolve bool) command.Action {
	o := new(options)
	o.callFlags(flags)
	name := "import"
	root := ""
	if resolve {
		name = "state resolve"
	} else {
		o.stateOutFlag(flags)
		flags.StringVar(&root, "config", "", "Take the root module from `FOLDER`. The state, the backend and what is installed stay this folder's.")
	}
	return func(ctx context.Context, env *command.Env, args []string) error {
		address, err := parseManaged(args[0])
		if err != nil {
			return err
		}
		f, err := openConfigAt(env, o, root)
		if err != nil {
			return err
		}
		in := &job.Input{Operation: job.Import, Address: address.String(), ID: args[1], Resolve: resolve}
		if err := f.prepare(ctx, in); err != nil {
			return err
		}
		return f.withChangingStack(ctx, name, func(s *stack) error {
			if _, _, err := s.run(ctx, in, engine.Request{Approved: true}, newView(env, o).observe()); err != nil {
				return err
			}
			env.UI.Printf("\n"+success(env, "Import successful!")+"\n\n%s is now in the state, and Flotilla manages it from here on.\n", address)
			return nil
		})
	}
}

// openConfigAt is openConfig with the root module of another folder, if one is named.
func openConfigAt(env *command.Env, o *options, root string) (*folder, error) {
	if root == "" {
		return openConfig(env, o)
	}
	root, err := filepath.Rel(env.Dir, env.Path(root))
	if err != nil {
		return nil, command.Errorf("Invalid -config option", "%v", err)
	}
	if root == "." {
		return openConfig(env, o)
	}
	f, err := openRoot(env, o)
	if err != nil {
		return nil, err
	}
	f.config, f.bundle, f.warnings = config.Collect(env.Dir, config.Options{
		DataDir: f.dataDir, Workspace: f.workspace, Inputs: f.inputs, Root: filepath.ToSlash(root),
	})
	return f, f.warnings.Err()
}
