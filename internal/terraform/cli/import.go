package cli

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var importCommand = command.Command{
	Name: "import", Args: "ADDRESS ID", MinArgs: 2, MaxArgs: 2,
	Summary:  "Track an existing object as a resource instance",
	Help:     "The configuration must have a resource block for ADDRESS. The provider's documentation says what form ID takes.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		f.Refuse("config", "To work in another folder, put -chdir=DIR before the command.")
		return importer(f, false)
	},
}

func adopt(f *command.Flags) command.Action { return importer(f, true) }

// importer makes the action that imports; with resolve, to end a pending create.
func importer(flags *command.Flags, resolve bool) command.Action {
	o := new(options)
	o.callFlags(flags)
	name := "import"
	if resolve {
		name = "state resolve"
	}
	return func(ctx context.Context, env *command.Env, args []string) error {
		address, err := parseManaged(args[0])
		if err != nil {
			return err
		}
		f, err := openConfig(env, o)
		if err != nil {
			return err
		}
		in := &job.Input{Operation: job.Import, Address: address.String(), ID: args[1], Resolve: resolve}
		if err := f.prepare(ctx, in); err != nil {
			return err
		}
		return f.withStack(ctx, name, using, func(s *stack) error {
			if _, _, err := s.run(ctx, in, engine.Request{Approved: true}, newView(env, o).observe()); err != nil {
				return err
			}
			env.UI.Printf("\n"+success(env, "Import successful!")+"\n\n%s is now in the state, and Flotilla manages it from here on.\n", address)
			return nil
		})
	}
}
