package testcmd

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// fileRun is one test file while it runs.
type fileRun struct {
	*runner
	file *config.TestFile
	// subjects is in order of their last apply.
	subjects []*subject
	// outputs holds those of the runs so far, by name.
	outputs map[string]cty.Value
}

// setting is a run block with its variables worked out: all that a plan or a destroy needs.
type setting struct {
	run    *config.TestRun
	root   *config.Config
	bundle config.Bundle
	inputs config.Inputs
	// written holds the variables as the test gives them, with those that the module does not declare.
	written map[string]cty.Value
}

// result is what came of a run block.
type result struct {
	run    *config.TestRun
	status status
	diags  diag.List

	set  *setting
	plan *plan.Plan
	// state is the one after the apply, or else the plan's prior state.
	state *tfstate.State
	drawn values.Drawn
	// opened is in order of time.
	opened []*job.Opened
	// verbose says that the plan or the state is to be shown.
	verbose bool
}

// note reports whether the run may go on.
func (r *result) note(diags diag.List) bool {
	r.diags = append(r.diags, diags...)
	if diags.HasErrors() {
		r.status = errored
	}
	return !diags.HasErrors()
}

func (r *runner) runFile(ctx context.Context, file *config.TestFile) (results []*result) {
	f := &fileRun{runner: r, file: file, outputs: map[string]cty.Value{}}
	worst := passed
	for _, run := range file.Runs {
		outcome := &result{run: run}
		// A failed assertion leaves the objects as they were meant to be. An error may not.
		if worst != errored && !r.stopped.Load() {
			f.execute(ctx, outcome)
		}
		worst = max(worst, outcome.status)
		results = append(results, outcome)
	}
	if !r.aborted.Load() {
		r.view.file(file.Name, worst, results)
	}
	for _, s := range slices.Backward(f.subjects) {
		f.cleanUp(ctx, s)
	}
	return results
}

func (f *fileRun) execute(ctx context.Context, r *result) {
	set, diags := f.prepare(r.run)
	if !r.note(diags) {
		return
	}
	r.set = set
	carryOut := f.apply
	if r.run.PlanOnly {
		carryOut = f.plan
	}
	if r.note(carryOut(ctx, f.subject(r.run), r)) {
		f.assert(ctx, r)
	}
}

// plan and apply give the diagnostics that were not expected.
func (f *fileRun) plan(ctx context.Context, s *subject, r *result) diag.List {
	planning := f.call(ctx, s.stack, f.planInput(r.set))
	state, err := tfstate.FromRecords(planning.plan.Prior)
	r.plan = planning.plan
	r.state = state
	r.opened = planning.opened
	expected := newExpectations(r.set)
	return expected.judge(slices.Concat(planning.diags, expected.undecided(r.plan), diag.FromError(err)))
}

func (f *fileRun) apply(ctx context.Context, s *subject, r *result) diag.List {
	if err := f.sortObjects(ctx, s, r.set); err != nil {
		return diag.FromError(err)
	}
	in := f.planInput(r.set)
	planning := f.call(ctx, s.stack, in)
	expected := newExpectations(r.set)
	diags := expected.beforeApply(planning.diags)
	if diags.HasErrors() {
		return diags
	}
	diags = append(diags, s.forgotten(planning.plan)...)
	f.applying(s, r.set, planning.plan)
	in.Operation = job.Apply
	in.SavedPlan = planning.encodedPlan
	applying := f.call(ctx, s.stack, in)
	state, err := f.read(ctx, s.stack)
	r.plan = planning.plan
	r.state = state
	r.drawn = applying.summary.Drawn
	r.opened = slices.Concat(planning.opened, applying.opened)
	// The apply repeats some of the plan's warnings.
	more := slices.DeleteFunc(expected.judge(applying.diags), func(d diag.Diagnostic) bool { return slices.Contains(diags, d) })
	return slices.Concat(diags, more, diag.FromError(err))
}

func (r *runner) planInput(set *setting) *job.Input {
	in := r.input(set, job.Plan)
	in.Full = true
	in.SkipRefresh = set.run.SkipRefresh
	in.Targets = set.run.Targets
	in.Replace = set.run.Replace
	if set.run.RefreshOnly {
		in.Mode = plan.RefreshOnly
	}
	return in
}

func (r *runner) input(set *setting, operation job.Operation) *job.Input {
	in := r.Base
	in.Operation = operation
	in.Bundle = set.bundle
	in.Bundle.Withheld.RemoteKeys = r.Base.Bundle.Withheld.RemoteKeys
	in.Ephemeral = nil
	in.SetVariables(set.root.Module, set.inputs)
	return &in
}

// reply is what came of one run of the engine.
type reply struct {
	// plan is empty and Errored if none was shown.
	plan        *plan.Plan
	encodedPlan []byte
	opened      []*job.Opened
	summary     job.Summary
	diags       diag.List
}

func (r *reply) receive(data []byte) {
	message, err := job.DecodeMessage(data)
	r.diags = slices.Concat(r.diags, message.Warnings, diag.FromError(err))
	if message.Opened != nil {
		r.opened = append(r.opened, message.Opened)
	}
	if message.Plan == nil {
		return
	}
	shown, err := plan.Decode(message.Plan)
	if err != nil {
		r.diags = append(r.diags, diag.FromError(err)...)
		return
	}
	r.plan = shown
	r.encodedPlan = message.Plan
}

func (r *runner) call(ctx context.Context, stack string, in *job.Input) *reply {
	out := &reply{plan: &plan.Plan{Errored: true}}
	if r.aborted.Load() {
		out.diags = diag.Errorf("Test interrupted", "The command was stopped.")
		return out
	}
	request := engine.Request{
		Language: job.Language, Stack: stack, Command: "test", Input: in.Encode(), Ephemeral: in.Ephemeral,
		Policy: r.Policy, Changes: in.Operation == job.Apply, Approved: true,
	}
	ending, err := r.client.Run(ctx, request, engine.Observer{Interrupts: r.halts, Message: out.receive})
	if err == nil {
		out.summary, err = job.DecodeSummary(ending.Summary.Data)
	}
	out.diags = slices.Concat(out.diags, ending.Summary.Diags, diag.FromError(err))
	return out
}

func (r *runner) read(ctx context.Context, stack string) (*tfstate.State, error) {
	snapshot, err := r.client.State(ctx, stack, 0)
	if err != nil {
		return nil, err
	}
	return tfstate.FromSnapshot(snapshot)
}
