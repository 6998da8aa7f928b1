package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// stack is a folder's stack, on a fleet or in step with its state file.
type stack struct {
	*folder
	// command is what the user typed, for lists of runs and versions.
	command string
	name    string
	client  engine.Client
	// file is nil on a fleet.
	file *localstate.Session
}

// access is how a command comes to a stack.
type access uint8

const (
	// using needs the state to be the stack's true one.
	using access = iota
	// pushing is about to bring that state.
	pushing
	// forcing is about to replace whatever there is.
	forcing
)

// withStack connects and calls work. Without a fleet, the state file is locked
// meanwhile and up to date afterwards.
func (f *folder) withStack(ctx context.Context, name string, a access, work func(*stack) error) error {
	s := &stack{folder: f, command: name}
	var err error
	if s.name, err = f.stackName(); err != nil {
		return err
	}
	if err := f.checkNotOnFleet(); err != nil && a == using {
		return err
	}
	f.Patience = f.lockTimeout
	return f.WithClient(ctx, func(client engine.Client) error {
		s.client = client
		return s.with(ctx, a, work)
	})
}

func (s *stack) with(ctx context.Context, a access, work func(*stack) error) (err error) {
	if !s.client.Embedded() {
		if a == using {
			if err := s.checkBroughtOver(ctx); err != nil {
				return err
			}
		}
		return work(s)
	}
	location, err := s.stored()
	if err != nil {
		return err
	}
	s.file, err = localstate.Open(ctx, s.client, location, localstate.Options{
		Operation: s.command, NoLock: s.noLock, LockTimeout: s.lockTimeout,
		Pushing: a != using, Overwriting: a == forcing, Warn: s.UI.Warnf,
	})
	if err != nil {
		return err
	}
	err = work(s)
	closeErr := s.file.Close(ctx)
	if _, isExit := errors.AsType[command.Exit](err); closeErr != nil && (err == nil || isExit) {
		return closeErr
	}
	if closeErr != nil && closeErr.Error() != err.Error() {
		s.UI.Diagnostics(diag.FromError(closeErr))
	}
	return err
}

func managed(s *tfstate.State) []*tfstate.Object {
	return slices.DeleteFunc(slices.Clone(s.Objects), func(o *tfstate.Object) bool { return o.Address.Resource.Mode != addrs.Managed })
}

// read returns the stack as it is. A stack with no state has no lineage.
func (s *stack) read(ctx context.Context) (*tfstate.State, engine.Snapshot, error) {
	snapshot, err := s.client.State(ctx, s.name, 0)
	if err != nil {
		return nil, snapshot, err
	}
	state, err := tfstate.FromSnapshot(snapshot)
	if err == nil && s.file != nil {
		state.Meta.Lineage, state.Meta.Serial = s.file.Meta().Lineage, s.file.Meta().Serial
	}
	return state, snapshot, err
}

func isAbsent(s *tfstate.State) bool {
	return s.Meta.Lineage == "" && len(s.Objects) == 0 && len(s.Outputs) == 0
}

// readState is for commands that need nothing else. Without a fleet it
// can mostly do without starting one, and so works during an apply.
func (f *folder) readState(ctx context.Context, name string) (state *tfstate.State, err error) {
	if !f.Fleet() {
		if _, err := f.stackName(); err != nil {
			return nil, err
		}
		if err := f.checkNotOnFleet(); err != nil {
			return nil, err
		}
		location, err := f.stored()
		if err != nil {
			return nil, err
		}
		switch state, ok, err := location.Peek(); {
		case err != nil:
			return nil, err
		case ok && state == nil:
			return new(tfstate.State), nil
		case ok:
			return state, nil
		}
	}
	err = f.withStack(ctx, name, using, func(s *stack) (err error) {
		state, _, err = s.read(ctx)
		return err
	})
	return state, err
}

// write makes state the stack's, provided that the stack is still as in before.
func (s *stack) write(ctx context.Context, before engine.Snapshot, state *tfstate.State) error {
	edit := state.Replacing(before)
	return s.WhileBusy(ctx, func() error {
		_, err := s.client.Write(ctx, s.name, s.command, before.Revision, edit)
		return err
	})
}

// run follows a run, and meanwhile keeps the state file from falling far behind.
func (s *stack) run(ctx context.Context, in *job.Input, request engine.Request, view command.View) (summary job.Summary, ending engine.Ending, err error) {
	request.Language, request.Stack, request.Command = job.Language, s.name, s.command
	request.Input, request.Policy, request.Parallelism = in.Encode(), s.policy.Source, s.parallelism
	request.Ephemeral = in.Ephemeral
	request.EphemeralFiles = in.Variables.Files()
	request.Changes = in.Operation == job.Apply || in.Operation == job.Import
	follow := func() { ending, err = s.Run(ctx, s.client, request, view) }
	if s.file != nil && request.Changes {
		s.file.During(ctx, localstate.FlushPeriod, follow)
	} else {
		follow()
	}
	if err == nil && s.file != nil && request.Changes {
		err = s.file.Ensure(context.WithoutCancel(ctx))
	}
	if err == nil {
		summary, err = job.DecodeSummary(ending.Summary.Data)
	}
	return summary, ending, err
}

// ask runs an operation that changes nothing and answers with one message.
func (s *stack) ask(ctx context.Context, operation job.Operation) (answer job.Message, err error) {
	in := &job.Input{Operation: operation}
	if err := s.complete(in).Err(); err != nil {
		return answer, err
	}
	var decodeErr error
	_, _, err = s.run(ctx, in, engine.Request{}, command.View{
		Quiet:   true,
		Message: func(data []byte) { answer, decodeErr = job.DecodeMessage(data) },
	})
	if err != nil {
		return answer, err
	}
	return answer, decodeErr
}
