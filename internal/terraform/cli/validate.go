package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/tfflags"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var validateCommand = command.Command{
	Name:     "validate",
	Summary:  "Check the configuration",
	Help:     "It needs the providers that \"flotilla init\" installs, but no variables, state or credentials.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		o := new(validateOptions)
		o.varFlags(f)
		o.diagnosticFlags(f)
		f.BoolVar(&o.json, "json", false, "Write the result as JSON.")
		f.BoolVar(&o.noTests, "no-tests", false, "Do not check the test files, or the modules that they run.")
		tfflags.TestDir(f, &o.testDir)
		estate := new(estateOptions)
		estate.estateFlags(f)
		return func(ctx context.Context, env *command.Env, _ []string) error {
			if err := estate.checkEstate(env); err != nil {
				return err
			}
			if estate.all {
				return validateAll(ctx, env, o, estate)
			}
			return validate(ctx, env, o)
		}
	},
}

type validateOptions struct {
	options
	testDir string
	noTests bool
}

// findings collects diagnostics in place of showing them.
type findings struct{ list diag.List }

func (f *findings) Diagnostics(list diag.List) { f.list = append(f.list, list...) }
func (f *findings) Notice(string)              {}

func validate(ctx context.Context, env *command.Env, o *validateOptions) error {
	found := new(findings)
	env.UI.Divert(found)
	err := runValidate(ctx, env, o)
	env.UI.Divert(nil)
	if !errors.Is(err, command.ErrShown) {
		found.Diagnostics(diag.FromError(err))
	}
	if o.json {
		return printFindings(env, found.list)
	}
	if err := env.Check(found.list); err != nil {
		return err
	}
	if len(found.list) > 0 {
		env.UI.Printf("\n" + success(env, "Success!") + " The configuration is valid, but there were some validation warnings as shown above.\n")
		return nil
	}
	env.UI.Printf(success(env, "Success!") + " The configuration is valid.\n")
	return nil
}

func runValidate(ctx context.Context, env *command.Env, o *validateOptions) error {
	f, err := openConfig(env, &o.options)
	if err != nil {
		return err
	}
	in := &job.Input{Operation: job.Validate}
	if err := env.Check(append(f.complete(in), f.inputs.Check()...)); err != nil {
		return err
	}
	inputs := []*job.Input{in}
	if !o.noTests {
		more, diags := f.testValidations(o.testDir, *in)
		if err := env.Check(diags); err != nil {
			return err
		}
		inputs = append(inputs, more...)
	}
	return env.WithClient(ctx, func(client engine.Client) error {
		s := &stack{folder: f, command: "validate", name: engine.NoStack, client: client}
		var failure error
		for _, in := range inputs {
			_, ending, err := s.run(ctx, in, engine.Request{}, command.View{Progress: func([]engine.Progress) {}})
			if ending.Cancelled || err != nil && !errors.Is(err, command.ErrShown) {
				return err
			}
			failure = cmp.Or(failure, err)
		}
		return failure
	})
}

func printFindings(env *command.Env, list diag.List) error {
	result := struct {
		FormatVersion string                  `json:"format_version"`
		Valid         bool                    `json:"valid"`
		Errors        int                     `json:"error_count"`
		Warnings      int                     `json:"warning_count"`
		Diagnostics   []jsonstream.Diagnostic `json:"diagnostics"`
	}{FormatVersion: "1.0", Valid: !list.HasErrors(), Diagnostics: jsonstream.Diagnostics(list, env.UI.Source)}
	for _, d := range list {
		if d.Warning {
			result.Warnings++
		} else {
			result.Errors++
		}
	}
	if err := env.UI.JSON(result); err != nil || result.Valid {
		return err
	}
	return command.ErrShown
}
