package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// stack is a folder's stack, in an engine that is open.
type stack struct {
	*folder
	// command is what the user typed, for lists of runs and versions.
	command string
	name    string
	client  engine.Client
	// home is nil where a fleet has the only copy.
	home home
	// place is where the embedded fleet keeps its copy.
	place localstate.Location
}

// home is a session on the place where a stack's state lives: a local file, or a
// team's backend. It holds that place's lock, and keeps it and the engine in step.
type home interface {
	// Meta is the lineage and serial that count.
	Meta() tfstate.Meta
	// Prepare comes before a run, and During surrounds one that may change the stack.
	Prepare(ctx context.Context, request *engine.Request) error
	During(ctx context.Context, period time.Duration, run func())
	// Outdated reports whether the state has yet to be written under the first method of its encryption.
	Outdated() bool
	// Ensure writes the state, even if it is empty or only Outdated.
	Ensure(ctx context.Context) error
	// Pushed writes the state under the lineage and serial of "state push".
	Pushed(ctx context.Context, meta tfstate.Meta) error
	Close(ctx context.Context) error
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

// withStack connects and calls work. The state's home is locked meanwhile, and up
// to date afterwards.
func (f *folder) withStack(ctx context.Context, name string, a access, work func(*stack) error) (err error) {
	s := &stack{folder: f, command: name}
	if s.name, err = f.stackName(ctx); err != nil {
		return err
	}
	f.Patience = f.lockTimeout
	if a == using {
		if err := f.checkWhereabouts(ctx); err != nil {
			return err
		}
	}
	// For a remote backend this is the folder's own store.
	location := f.location()
	if !f.Fleet() {
		if location, err = f.stored(); err != nil {
			return err
		}
	}
	if f.borrowed != nil {
		location = *f.borrowed
		s.name = location.Stack
	}
	s.place = location
	return f.WithClient(ctx, func(client engine.Client) error {
		s.client = client
		switch {
		case f.declared.Remote():
			return s.inBackend(ctx, a, work)
		case client.Embedded():
			return s.inFile(ctx, location, a, work)
		case a == using:
			if err := s.checkBroughtOver(ctx); err != nil {
				return err
			}
		}
		return work(s)
	})
}

func (s *stack) inBackend(ctx context.Context, a access, work func(*stack) error) error {
	return s.withRemote(ctx, func(state backend.State) error {
		session, err := remote.Open(ctx, s.client, state, s.cipher(), remote.Options{
			Operation: s.command, NoLock: s.noLock, LockTimeout: s.lockTimeout, Overwriting: a == forcing, Warn: s.UI.Warnf,
		})
		if err != nil {
			return err
		}
		return s.at(ctx, session, work)
	})
}

func (s *stack) inFile(ctx context.Context, location localstate.Location, a access, work func(*stack) error) error {
	session, err := localstate.Open(ctx, s.client, location, localstate.Options{
		Operation: s.command, NoLock: s.noLock, LockTimeout: s.lockTimeout, Overwriting: a == forcing, Warn: s.UI.Warnf,
	})
	if err != nil {
		return err
	}
	return s.at(ctx, session, work)
}

// at calls work, and closes the home. The user hears of both errors, if there are two.
func (s *stack) at(ctx context.Context, h home, work func(*stack) error) error {
	s.home = h
	err := s.protectStore()
	if err == nil {
		err = work(s)
	}
	closeErr := s.home.Close(ctx)
	if closeErr == nil {
		closeErr = s.protectStore()
	}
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
	if err == nil && s.home != nil {
		state.Meta.Lineage, state.Meta.Serial = s.home.Meta().Lineage, s.home.Meta().Serial
	}
	return state, snapshot, err
}

func isAbsent(s *tfstate.State) bool {
	return s.Meta.Lineage == "" && len(s.Objects) == 0 && len(s.Outputs) == 0
}

// readState is for commands that need nothing else. It can mostly do
// without an engine and a lock, and so works during an apply.
func (f *folder) readState(ctx context.Context, name string) (state *tfstate.State, err error) {
	if _, err := f.stackName(ctx); err != nil {
		return nil, err
	}
	if err := f.checkWhereabouts(ctx); err != nil {
		return nil, err
	}
	if f.declared.Remote() {
		return f.readRemote(ctx)
	}
	if !f.Fleet() {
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

// run follows a run, and meanwhile keeps the state's home from falling far behind.
func (s *stack) run(ctx context.Context, in *job.Input, request engine.Request, view command.View) (summary job.Summary, ending engine.Ending, err error) {
	request.Language, request.Stack, request.Command = job.Language, s.name, s.command
	request.Input, request.Policy, request.Parallelism = in.Encode(), s.policy.Source, s.parallelism
	request.Ephemeral = in.Ephemeral
	request.EphemeralFiles = in.SecretFiles()
	request.Changes = in.Operation == job.Apply || in.Operation == job.Import
	if s.home != nil {
		if err := s.home.Prepare(ctx, &request); err != nil {
			return summary, ending, err
		}
	}
	follow := func() { ending, err = s.Run(ctx, s.client, request, view) }
	if s.home != nil && request.Changes {
		s.home.During(ctx, localstate.FlushPeriod, follow)
	} else {
		follow()
	}
	if err == nil && s.home != nil && request.Changes {
		err = s.home.Ensure(context.WithoutCancel(ctx))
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
	return s.answer(ctx, in)
}

// answer is ask for an input that is complete.
func (s *stack) answer(ctx context.Context, in *job.Input) (answer job.Message, err error) {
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
