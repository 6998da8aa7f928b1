package cli

import (
	"bufio"
	"context"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonplan"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/stateedit"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var stateReadCommands = []command.Command{
	{
		Name: "state list", Aliases: []string{"state ls"}, Args: "[ADDRESS...]", MaxArgs: -1,
		Summary: "List the resource instances in the state", Help: "An address selects a module, a resource or an instance.",
		Connects: true, Setup: stateList,
	},
	{
		Name: "state show", Args: "ADDRESS", MinArgs: 1, MaxArgs: 1,
		Summary: "Show one resource instance", Connects: true, Setup: stateShow,
	},
	{
		Name: "state pull", Summary: "Write the state to standard output, as a terraform.tfstate",
		Connects: true, Setup: statePull,
	},
}

func errNoState() error {
	return command.Errorf("No state was found", "This stack has no state yet. Check the folder, the workspace and the stack's name, or run \"flotilla apply\".")
}

func errNoInstance(address addrs.Instance) error {
	return command.Errorf("No such resource instance", "The state has no instance at %s. To see those that it has, run \"flotilla state list\".", address)
}

func stateList(flags *command.Flags) command.Action {
	o := new(options)
	o.readFlags(flags)
	id := flags.String("id", "", "List only the instances whose id attribute is `ID`.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		f, err := openRoot(env, o)
		if err != nil {
			return err
		}
		state, err := f.readState(ctx, "state list")
		if err != nil {
			return err
		}
		if isAbsent(state) {
			return errNoState()
		}
		objects, err := selectAll(state, targets)
		if err != nil {
			return err
		}
		var addresses []string
		for i, object := range objects {
			if (i == 0 || objects[i-1].Address != object.Address) && (*id == "" || object.ID() == *id) {
				addresses = append(addresses, object.Address.String())
			}
		}
		if stream := jsonstream.Of(env.UI); stream != nil {
			stream.Addresses(addresses)
		}
		return printLines(env, addresses)
	}
}

// printLines writes a list, unless -json has its place.
func printLines(env *command.Env, lines []string) error {
	if env.UI.Diverted() {
		return nil
	}
	out := bufio.NewWriter(env.UI.Out())
	for _, line := range lines {
		_, _ = out.WriteString(terminal.CleanLine(line) + "\n")
	}
	return out.Flush()
}

// selectAll gives what each target covers, or everything if there is none.
func selectAll(state *tfstate.State, targets []addrs.Target) ([]*tfstate.Object, error) {
	if len(targets) == 0 {
		return state.Objects, nil
	}
	var objects []*tfstate.Object
	for _, target := range targets {
		selected := stateedit.Select(state, target)
		kind := "resource"
		if target.IsModule() {
			kind = "module"
		} else if target.Keyed() {
			kind = "resource instance"
		}
		if len(selected) == 0 {
			return nil, command.Errorf("Unknown "+kind, "The current state contains no %s %s. One that was added to the configuration appears after the next \"flotilla apply\".", kind, target)
		}
		objects = append(objects, selected...)
	}
	return objects, nil
}

func stateShow(flags *command.Flags) command.Action {
	o := new(options)
	o.readFlags(flags)
	o.sensitiveFlag(flags)
	flags.BoolVar(&o.json, "json", false, "Write it as a state with nothing else, in the form of \"show -json\".")
	return func(ctx context.Context, env *command.Env, args []string) error {
		address, err := addrs.ParseInstance(args[0])
		if err != nil {
			return invalidAddress(args[0], err)
		}
		state, schemas, err := stateAndSchemas(ctx, env, o, "state show", nil)
		if err != nil {
			return err
		}
		object := stateedit.Current(state, address)
		switch {
		case isAbsent(state):
			return errNoState()
		case object == nil:
			return errNoInstance(address)
		}
		if o.json {
			document, err := jsonplan.State(&tfstate.State{Meta: state.Meta, Objects: []*tfstate.Object{object}}, schemas)
			if err != nil {
				return err
			}
			return printJSON(env, document)
		}
		return render.Object(env.UI.Out(), object, object.SchemaIn(schemas), renderOptions(env, o))
	}
}

func statePull(flags *command.Flags) command.Action {
	o := new(options)
	o.readFlags(flags)
	version := flags.Int64("version", 0, "Give the state as version `N` left it; see \"flotilla state history\".")
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := openRoot(env, o)
		if err != nil {
			return err
		}
		var state *tfstate.State
		if flags.Given("version") {
			state, err = f.readVersion(ctx, *version)
		} else {
			state, err = f.readState(ctx, "state pull")
			if err == nil {
				err = f.noteHandover(false)
			}
		}
		if err != nil || isAbsent(state) {
			return err
		}
		text, err := state.Marshal()
		if err == nil {
			_, err = env.UI.Out().Write(terminal.CleanJSON(text))
		}
		return err
	}
}

// readVersion leaves the state file alone, so that it works when that is in dispute.
func (f *folder) readVersion(ctx context.Context, version int64) (state *tfstate.State, err error) {
	if version < 1 {
		return nil, command.Errorf("Invalid version", "Versions start at 1. To list them, run \"flotilla state history\".")
	}
	name, err := f.historyName(ctx)
	if err != nil {
		return nil, err
	}
	err = f.WithClient(ctx, func(client engine.Client) error {
		snapshot, err := client.State(ctx, name, version)
		if err == nil {
			state, err = tfstate.FromSnapshot(snapshot)
		}
		return err
	})
	return state, err
}
