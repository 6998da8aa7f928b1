package cli

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

var checkCommand = command.CheckCommand(func(flags *command.Flags, check *command.Check) command.Action {
	r := &request{command: command.CheckName}
	r.declareConfig(flags)
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		remote, err := f.findRemote(ctx)
		if err != nil {
			return err
		}
		if remote != nil {
			return command.Errorf("There is nothing to check", "The stack's state is in %s, which a fleet's restore does not touch.", remote.Address())
		}
		if err := f.describe(ctx, r); err != nil {
			return err
		}
		return f.env.WithClient(ctx, func(client engine.Client) error { return f.check(ctx, client, r.Project, check) })
	})
})

// check first stores a refresh, since an update trusts the state and would repeat a replacement.
func (f *folder) check(ctx context.Context, client engine.Client, project task.Project, check *command.Check) error {
	s, err := f.find(ctx, client)
	if err != nil {
		return err
	}
	run := func(in task.Input) (engine.Ending, error) {
		return f.env.Run(ctx, client, engine.Request{
			Language: task.Language, Stack: s.Stored, Command: command.CheckName, Input: task.Encode(in), Policy: f.policy.Source,
			Changes: !in.PreviewOnly, Checking: true, Approved: true,
		}, command.View{})
	}
	if _, err := run(task.Input{Project: project, Operation: task.Refresh, SkipPreview: true}); err != nil {
		return err
	}
	before, err := client.State(ctx, s.Stored, 0)
	if err != nil {
		return err
	}
	ending, err := run(task.Input{Project: project, Operation: task.Check, PreviewOnly: true})
	if err != nil {
		return err
	}
	outcome, err := task.Decode[task.Outcome](ending.Summary.Data)
	if err != nil {
		return err
	}
	return check.Conclude(ctx, f.env, client, s.Stored, before, outcome.Forgotten)
}
