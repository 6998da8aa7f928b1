package cli

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

var checkCommand = command.CheckCommand(func(flags *command.Flags, check *command.Check) command.Action {
	o := new(options)
	o.callFlags(flags)
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := openConfig(env, o)
		if err != nil {
			return err
		}
		if f.declared.Remote() {
			return command.Errorf("There is nothing to check", "This stack's state is in its backend, which a restore of the fleet does not touch.")
		}
		if err := f.requireFiles(); err != nil {
			return err
		}
		in := &job.Input{Operation: job.Check}
		if err := f.prepare(ctx, in); err != nil {
			return err
		}
		return f.withStack(ctx, command.CheckName, using, func(s *stack) error { return s.check(ctx, in, check) })
	}
})

func (s *stack) check(ctx context.Context, in *job.Input, check *command.Check) error {
	before, err := s.client.State(ctx, s.name, 0)
	if err != nil {
		return err
	}
	summary, _, err := s.run(ctx, in, engine.Request{}, command.View{})
	if err != nil {
		return err
	}
	return check.Conclude(ctx, s.Env, s.client, s.name, before, summary.Forgotten)
}
