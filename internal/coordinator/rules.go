package coordinator

import (
	"errors"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Every request has one of these rules, which is asked before it is served.

// anyone is the rule of a request whose answer is nobody's secret, is checked against
// the sender's own address, or is cut down to what the sender may see.
func anyone[Request any](*rights, wire.Peer, Request) error { return nil }

func mayStart(r *rights, _ wire.Peer, s messages.Start) error {
	stacks, err := stacksOf(s)
	if err != nil {
		return err
	}
	return r.mayRun(journal.Run{Stack: s.Request.Stack, Stacks: stacks, Changes: s.Request.Changes})
}

func mayReadState(r *rights, _ wire.Peer, s messages.ReadState) error {
	if s.HeadOnly || s.OutputsSuffice && s.Version == 0 {
		return r.needIfThere(access.Outputs, s.Stack)
	}
	return r.needIfThere(access.Read, s.Stack)
}

func mayWriteState(r *rights, _ wire.Peer, w messages.WriteState) error {
	if followsBackend(w) {
		return r.need(access.Plan, w.Stack)
	}
	return r.need(access.Apply, w.Stack)
}

// followsBackend reports whether a write only keeps a working copy in step. The state
// itself is then in a backend, which its own credentials guard.
func followsBackend(w messages.WriteState) bool {
	inStep := w.Command == engine.CommandReadBackend || w.Command == engine.CommandKeepUnsaved
	return inStep && !w.Delete && strings.Contains(w.Stack, "://")
}

func mayReadNamedStack(r *rights, _ wire.Peer, q messages.Query) error {
	return r.needIfThere(access.Read, q.Name)
}

func maySeeNamedRun(r *rights, _ wire.Peer, q messages.Query) error { return r.maySee(q.Name) }

func mayFollow(r *rights, _ wire.Peer, f messages.Follow) error { return r.maySee(f.Run) }

func mayReadLog(r *rights, _ wire.Peer, l messages.ReadLog) error { return r.maySee(l.Run) }

func (r *rights) maySee(id string) error {
	if r.unlimited() {
		return nil
	}
	run, err := r.term.describe(id)
	if err != nil || r.sees(run) {
		return err
	}
	return refuseRun(run, "the user %q may not see run %s, which is another user's", r.user, id)
}

// describe gives the parts of a run's description that never change.
func (t *term) describe(id string) (journal.Run, error) {
	if r, _ := t.find(id); r != nil {
		return r.Info(), nil
	}
	return t.Store.Run(t.ctx, id)
}

func mayAnswer(r *rights, _ wire.Peer, a messages.Answer) error {
	run, err := r.term.describe(a.Run)
	switch {
	case err != nil:
		return err
	case run.Client.User != r.user:
		return refuseRun(run, "the user %q may not answer for run %s, which is another user's", r.user, a.Run)
	case !a.Approved:
		return nil
	case run.Review == nil && len(r.approvals(stacksIn(run)...)) > 0:
		return refuseRun(run, "since run %s began, its stack has come to need a second person's approval; run the command again", a.Run)
	}
	return r.mayRun(run)
}

func mayStop(r *rights, _ wire.Peer, s messages.Stop) error {
	run, err := r.term.describe(s.Run)
	if err != nil || run.Client.User == r.user || r.unlimited() {
		return err
	}
	if r.rules == nil || r.need(access.Apply, stacksIn(run)...) != nil {
		return refuseRun(run, "the user %q may not cancel run %s, which is another user's", r.user, s.Run)
	}
	return nil
}

func mayDecide(r *rights, _ wire.Peer, d messages.Decide) error {
	run, err := r.term.describe(d.Run)
	switch {
	case err != nil:
		return err
	case run.Client.User == r.user && run.Review != nil:
		return refuseRun(run, "the user %q submitted run %s, and only a second person may approve or reject it", r.user, d.Run)
	case !r.sees(run) || !r.approves(stacksIn(run)...):
		return refuseRun(run, "no approval rule lets the user %q decide on run %s", r.user, d.Run)
	}
	return nil
}

// mayReportLate keeps a CLI to the results of its user's own runs.
func mayReportLate(r *rights, from wire.Peer, late messages.Late) error {
	if from.Role != wire.Client {
		return nil
	}
	run, err := r.term.describe(late.Run)
	if errors.Is(err, state.ErrNoRun) {
		stack, err := r.term.stackAwaiting(late.Run)
		if err != nil || stack == "" {
			return err
		}
		return r.need(access.Apply, stack)
	}
	if err != nil || run.Client.User == r.user {
		return err
	}
	return refuseRun(run, "the user %q has no results to give for run %s, which is another user's", r.user, late.Run)
}
