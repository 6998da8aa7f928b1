package cli

import (
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

const (
	applyName   = "apply"
	destroyName = "destroy"
	refreshName = "refresh"
)

var applyCommand = command.Command{
	Name: applyName, Args: "[PLAN]", MaxArgs: 1,
	Summary:  "Create, change and destroy objects to match the configuration",
	Help:     "It shows a plan and asks for approval. Given a plan saved by \"flotilla plan -out\", it carries that out without asking, unless the state has changed since.",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		a := newApplier(f, applyName)
		a.modeFlags(f)
		return a.run
	},
}

var destroyCommand = command.Command{
	Name: destroyName, MaxArgs: 1,
	Summary:  "Destroy every object that the stack tracks",
	Help:     "It is the same as \"flotilla apply -destroy\".",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		a := newApplier(f, destroyName)
		a.destroy = true
		return a.run
	},
}

var refreshCommand = command.Command{
	Name:     refreshName,
	Summary:  "Bring the state up to date with the objects",
	Help:     "It does not ask first. To see the differences before they are stored, use \"flotilla apply -refresh-only\".",
	Connects: true,
	Setup: func(f *command.Flags) command.Action {
		a := &applier{name: refreshName, autoApprove: true}
		a.planFlags(f)
		a.stateOutFlag(f)
		a.refreshOnly = true
		return a.run
	},
}

var errNobodyToAsk = command.Errorf("Plan file or auto-approve required",
	"Flotilla cannot ask for approval when -json is set. Apply a saved plan, or use -auto-approve.")

type applier struct {
	planOptions
	estateOptions
	name                string
	autoApprove, detach bool
}

func newApplier(f *command.Flags, name string) *applier {
	a := &applier{name: name}
	a.planFlags(f)
	a.stateOutFlag(f)
	a.estateFlags(f)
	f.BoolVar(&a.autoApprove, "auto-approve", false, "Do not ask for approval.")
	f.BoolVar(&a.mayForget, "suppress-forget-errors", false, "Let a destroy succeed though it forgets objects that have lifecycle.destroy = false.")
	f.BoolVar(&a.detach, "detach", false, "On a fleet, return once the plan is approved, and leave the run going. A run that needs this machine is followed to its end.")
	return a
}

func (a *applier) run(ctx context.Context, env *command.Env, args []string) error {
	if all, err := a.runEstate(ctx, env, args); all {
		return err
	}
	v := newView(env, &a.options)
	v.hidePlan = a.name == refreshName
	f, in, err := a.input(ctx, env, args)
	if err != nil {
		return err
	}
	v.workspace = f.workspace
	if v.stream != nil && in.SavedPlan != nil {
		saved, err := plan.Decode(in.SavedPlan)
		if err != nil {
			return err
		}
		v.stream.Changes(saved)
	}
	return f.withChangingStack(ctx, a.name, func(s *stack) error {
		request := engine.Request{Approved: a.autoApprove || in.SavedPlan != nil, Detach: a.detach}
		if a.detach {
			request.MayRead = in.Bundle.MayRead(userfiles.Disk{Dir: env.Dir, Home: in.Home}.ReadFile)
		}
		summary, ending, err := s.run(ctx, in, request, v.observe())
		if err != nil || ending.Detached {
			return err
		}
		if a.name != refreshName {
			v.applied(a.name, summary.Done)
		}
		if a.name == destroyName {
			return v.err
		}
		return errors.Join(v.err, v.outputs(ctx, s))
	})
}

func (a *applier) input(ctx context.Context, env *command.Env, args []string) (*folder, *job.Input, error) {
	switch {
	case len(args) > 0 && a.name == destroyName:
		return nil, nil, command.Errorf("Destroy can't be called with a plan file",
			"If this plan was made with \"flotilla plan -destroy\", apply it with:\n  flotilla apply %q", args[0])
	case len(args) > 0:
		return a.openSaved(ctx, env, args[0])
	case a.json && !a.autoApprove:
		return nil, nil, errNobodyToAsk
	}
	return a.open(ctx, env, job.Apply)
}

func attach(ctx context.Context, env *command.Env, client engine.Client, run string) error {
	v := newView(env, new(options))
	observer := v.observe()
	observer.Approve = nil
	ending, err := env.Attach(ctx, client, run, observer)
	if err != nil {
		return err
	}
	summary, err := job.DecodeSummary(ending.Summary.Data)
	switch {
	case err != nil || !summary.Applied:
	case summary.Mode == plan.Destroy:
		v.applied(destroyName, summary.Done)
	default:
		v.applied(applyName, summary.Done)
	}
	return errors.Join(err, v.err)
}
