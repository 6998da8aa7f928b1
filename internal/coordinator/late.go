package coordinator

import (
	"errors"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// late takes results that come after their run has ended. While another run has
// the stack it fails, and the worker offers them again.
func (t *term) late(from wire.Peer, late messages.Late) (none messages.Empty, err error) {
	info, err := t.ended(late.Run)
	if errors.Is(err, state.ErrNoRun) {
		info.ID = late.Run
		info.Stack, err = t.stackAwaiting(late.Run)
	}
	if err != nil {
		return none, err
	}
	if info.Stack == "" {
		for _, done := range late.Results() {
			t.Log.Error("a late result belongs to no stack that is kept", "run", late.Run, "worker", from.ID, "id", done.Result.ID)
		}
		return none, nil
	}
	past, err := t.Store.Journal(t.ctx, late.Run)
	if err != nil {
		return none, err
	}
	folders := map[uint64]string{}
	for _, e := range past {
		if e.Intent != nil {
			folders[e.Intent.Attempt] = e.Folder
		}
	}
	byFolder := map[string][]messages.Done{}
	for _, done := range uncommitted(late.Results(), past) {
		byFolder[folders[done.Attempt]] = append(byFolder[folders[done.Attempt]], done)
	}
	for folder, results := range byFolder {
		// A read has no intent, and so belongs to no stack of an estate.
		if stack, has := info.Folders()[folder]; has {
			err = errors.Join(err, t.recordLate(from, info, stack, results, journal.Of(folder, past)))
		}
	}
	return none, err
}

// recordLate takes the late results of one of a run's stacks.
func (t *term) recordLate(from wire.Peer, info journal.Run, name string, results []messages.Done, past []journal.Entry) error {
	record := journal.Run{ID: messages.NewRunID(time.Now()), Stack: name, Command: journal.CommandLate, Client: info.Client}
	return t.edit(record, func(hold *state.Log, stack state.Stack) error {
		entries, superseded := sched.Late(stack.Stack, from, info.ID, results, past)
		for _, text := range superseded {
			t.Log.Error("a late result was superseded", "run", info.ID, "stack", name, "notice", text)
			if err := hold.Notify(t.ctx, text); err != nil {
				return err
			}
		}
		if len(entries) > 0 {
			if err := hold.Commit(t.ctx, entries, nil, nil); err != nil {
				return err
			}
		}
		return t.endCalls(name, from, info.ID, results)
	})
}

// uncommitted leaves out the results that only lost their acknowledgement, as most late ones have.
func uncommitted(results []messages.Done, past []journal.Entry) []messages.Done {
	committed := map[uint64]bool{}
	for _, e := range past {
		if e.End != nil {
			committed[e.End.Attempt] = e.End.Answered || e.End.Verdicts[0].Status == engine.NotStarted
		}
	}
	return slices.DeleteFunc(results, func(done messages.Done) bool { return committed[done.Attempt] })
}

// endCalls settles the calls that late results are about. One whose outcome its worker
// does not know either has a quarantine ahead of it.
func (t *term) endCalls(stack string, from wire.Peer, run string, results []messages.Done) error {
	calls, err := t.Store.Unsettled(t.ctx, stack)
	for _, c := range calls {
		i := slices.IndexFunc(results, func(done messages.Done) bool { return done.Attempt == c.Attempt })
		switch {
		case i < 0 || c.Run != run || c.Peer != from:
		case results[i].Result.Status != engine.Unknown:
			err = errors.Join(err, t.forgetCall(t.ctx, c))
		case c.Running():
			err = errors.Join(err, t.quarantineCall(t.ctx, c))
		}
	}
	return err
}

// stackAwaiting finds the stack that has a pending create of an expired run.
func (t *term) stackAwaiting(run string) (string, error) {
	names, err := t.Store.Stacks(t.ctx)
	for _, name := range names {
		stack, err := t.Store.Read(t.ctx, name, 0)
		if err != nil || slices.ContainsFunc(stack.PendingList(), func(p engine.Pending) bool { return p.Run == run }) {
			return name, err
		}
	}
	return "", err
}
