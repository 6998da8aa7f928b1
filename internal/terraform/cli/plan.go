package cli

import (
	"context"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/planfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

const exitChanges = command.Exit(2)

var planCommand = command.Command{
	Name:     "plan",
	Summary:  "Show the changes that the configuration calls for",
	Help:     "Nothing is changed. To carry out exactly these changes later, save them with -out and give the file to \"flotilla apply\".",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		p := new(planner)
		p.planFlags(f)
		p.modeFlags(f)
		// Scripts give a plan the options of its apply. It writes no state.
		f.String("state-out", "", "")
		p.estateFlags(f)
		f.StringVar(&p.out, "out", "", "Save the plan in `FILE`, which then holds sensitive values, in clear unless the configuration encrypts plans.")
		f.BoolVar(&p.detailed, "detailed-exitcode", false, "Exit with 0 for no changes, 1 for an error and 2 for changes.")
		f.StringVar(&p.generated, "generate-config-out", "", "Write a resource block for each import block that lacks one into `FILE`, which must be new.")
		return p.run
	},
}

type planner struct {
	planOptions
	estateOptions
	out       string
	generated string
	detailed  bool
}

// open checks the flags, reads the folder and makes the run's input.
func (o *planOptions) open(ctx context.Context, env *command.Env, operation job.Operation) (*folder, *job.Input, error) {
	in, err := o.request(env, operation)
	if err != nil {
		return nil, nil, err
	}
	f, err := openConfig(env, &o.options)
	if err != nil {
		return nil, nil, err
	}
	if in.Mode != plan.Destroy {
		if err := f.requireFiles(); err != nil {
			return nil, nil, err
		}
	}
	return f, in, f.prepare(ctx, in)
}

func (p *planner) run(ctx context.Context, env *command.Env, _ []string) error {
	if err := p.checkEstate(env); err != nil {
		return err
	}
	if p.all {
		return p.runAll(ctx, env)
	}
	v := newView(env, &p.options)
	f, in, err := p.open(ctx, env, job.Plan)
	if err != nil {
		return err
	}
	in.Full, v.keep = p.out != "", p.out != ""
	return f.withStack(ctx, "plan", using, func(s *stack) error {
		if err := s.generateConfig(ctx, in, p.generated); err != nil {
			return err
		}
		summary, _, err := s.run(ctx, in, engine.Request{}, v.observe())
		// A plan that failed is saved too, as under OpenTofu: it can be shown, and it
		// takes the place of an earlier one that could be applied by mistake.
		if v.encoded != nil {
			if err := p.save(s, in, v.encoded); err != nil {
				return err
			}
		}
		switch {
		case err != nil:
			return err
		case v.err != nil:
			return v.err
		case !summary.HasChanges:
			return nil
		}
		p.advise(env)
		if p.detailed {
			return exitChanges
		}
		return nil
	})
}

func (s *stack) planFile(in *job.Input, encoded []byte) ([]byte, error) {
	file := planfile.File{Input: in.Encode(), Plan: encoded, EncryptsState: s.cipher().Encrypts()}
	if s.declared.Remote() {
		file.Backend = &planfile.Backend{Type: s.declared.Type, Settings: s.declared.Config}
	} else {
		file.StatePath = s.location().Name()
	}
	if s.Fleet() || s.declared.Remote() {
		file.Stack = s.name
	}
	data, err := file.Encode()
	if err != nil {
		return nil, err
	}
	return s.keys.Plan(s.workspace).Encrypt(data)
}

func (p *planner) save(s *stack, in *job.Input, encoded []byte) error {
	data, err := s.planFile(in, encoded)
	if err == nil {
		err = atomicfile.Write(s.Path(p.out), data, 0o600)
	}
	if err != nil {
		return command.Errorf("Failed to write plan file", "%v", err)
	}
	return nil
}

func (p *planner) advise(env *command.Env) {
	if p.json || env.Getenv("TF_IN_AUTOMATION") != "" {
		return
	}
	width := env.UI.Width() - 1
	env.UI.Printf("\n" + env.UI.Style().Faint(strings.Repeat("─", width)) + "\n\n")
	if p.out == "" {
		env.UI.Printf("%s\n", terminal.Wrap(`Note: You didn't use the -out option to save this plan, so Flotilla can't guarantee to take exactly these actions if you run "flotilla apply" now.`, width))
		return
	}
	env.UI.Printf("Saved the plan to: %s\n\nTo perform exactly these actions, run the following command to apply:\n    flotilla apply %q\n", p.out, p.out)
}
