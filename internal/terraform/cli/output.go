package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var outputCommand = command.Command{
	Name: "output", Args: "[NAME]", MaxArgs: 1,
	Summary:  "Show the outputs of the root module",
	Help:     "A sensitive value is hidden in the list, but shown when it is asked for by name or as JSON.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		o := new(outputPrinter)
		o.readFlags(f)
		o.sensitiveFlag(f)
		f.BoolVar(&o.json, "json", false, "Write the outputs as JSON.")
		f.BoolVar(&o.raw, "raw", false, "Write one string, number or boolean as it is, with no quotes or newline.")
		return o.run
	},
}

type outputPrinter struct {
	options
	raw bool
}

func (o *outputPrinter) run(ctx context.Context, env *command.Env, args []string) error {
	switch {
	case o.raw && o.json:
		return command.Errorf("Invalid output format", "The -raw and -json options are mutually exclusive.")
	case o.raw && len(args) == 0:
		return command.Errorf("Output name required", "You must give the name of a single output value when using the -raw option.")
	}
	env.OutputsSuffice = true
	f, err := openRoot(env, &o.options)
	if err != nil {
		return err
	}
	state, err := f.readState(ctx, "output")
	if err != nil {
		return err
	}
	const none, advice = "No outputs found", "The state has no outputs. Declare one with an output block, and run \"flotilla apply\"."
	switch {
	case len(state.Outputs) == 0 && o.raw:
		env.UI.Warnf(none, advice)
		return nil
	case len(state.Outputs) == 0 && !o.json:
		return env.Check(diag.Warningf(none, advice))
	case len(args) == 0 && o.json:
		return env.UI.JSON(outputsJSON(state.Outputs))
	case len(args) == 0:
		return printOutputs(env, &o.options, state.Outputs, true)
	}
	i := slices.IndexFunc(state.Outputs, func(o *tfstate.Output) bool { return o.Name == args[0] })
	if i < 0 {
		return command.Errorf(fmt.Sprintf("Output %q not found", args[0]),
			"The state has no output of that name. One that was added to the configuration appears after the next \"flotilla apply\".")
	}
	return o.printOne(env, state.Outputs[i])
}

func (o *outputPrinter) printOne(env *command.Env, output *tfstate.Output) error {
	if o.json {
		return printJSON(env, output.JSON)
	}
	value, err := output.Value()
	if err != nil {
		return err
	}
	if !o.raw {
		env.UI.Printf("%s\n", render.Value(value))
		return nil
	}
	text, err := convert.Convert(value, cty.String)
	switch {
	case err != nil:
		return command.Errorf("Unsupported value for raw output",
			"The -raw option only supports strings, numbers, and boolean values, but output value %q is %s. Use -json for it.", output.Name, value.Type().FriendlyName())
	case text.IsNull():
		return command.Errorf("Unsupported value for raw output", "The value for output value %q is null, so -raw mode cannot print it.", output.Name)
	case env.UI.Terminal():
		env.UI.Printf("%s", text.AsString())
		return nil
	}
	_, err = env.UI.Out().Write([]byte(text.AsString()))
	return err
}

// printJSON writes a compact document on a line.
func printJSON(env *command.Env, document []byte) error {
	_, err := env.UI.Out().Write(append(slices.Clip(terminal.CleanJSON(document)), '\n'))
	return err
}

func printOutputs(env *command.Env, o *options, outputs []*tfstate.Output, whole bool) error {
	for _, output := range outputs {
		output.Sensitive = output.Sensitive && !o.showSensitive
	}
	return render.Outputs(env.UI.Out(), outputs, whole)
}

func outputsJSON(outputs []*tfstate.Output) any {
	type entry struct {
		Sensitive  bool            `json:"sensitive"`
		Deprecated string          `json:"deprecated,omitempty"`
		Type       json.RawMessage `json:"type"`
		Value      json.RawMessage `json:"value"`
	}
	entries := map[string]entry{}
	for _, o := range outputs {
		entries[o.Name] = entry{o.Sensitive, o.Deprecated, o.Type, o.JSON}
	}
	return entries
}
