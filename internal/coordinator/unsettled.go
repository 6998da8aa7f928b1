package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// A run that is stopped may end before its calls do. Each such call stays in etcd as a
// journal.Unsettled, and keeps its permit and its stack until it is known to have ended
// and its quarantine has passed. Any coordinator may take it a step further.

const (
	settleEvery = 500 * time.Millisecond
	// namedCalls is how many addresses an error names.
	namedCalls = 3
)

func (t *term) watchUnsettled() {
	for pause(t.ctx, settleEvery) {
		if err := t.settle(t.ctx, "", t.workersHolding()); err != nil {
			t.Log.Debug("cannot settle the calls of ended runs", "error", err)
		}
	}
}

// settle advances the unsettled calls of a stack, or of all. held, which may be nil,
// reports whether a worker that is present may still have a call.
func (t *term) settle(ctx context.Context, stack string, held func(journal.Unsettled) bool) error {
	calls, err := t.Store.Unsettled(ctx, stack)
	if err != nil || len(calls) == 0 {
		return err
	}
	if _, err := t.Roster.Refresh(ctx); err != nil {
		return err
	}
	for _, c := range calls {
		_, present := t.Roster.Get(c.Worker)
		switch {
		case !c.MayRun(time.Now()):
			err = errors.Join(err, t.forgetCall(ctx, c))
		case c.Running() && (!present || held != nil && !held(c.Unsettled)):
			err = errors.Join(err, t.quarantineCall(ctx, c))
		}
	}
	return err
}

func (t *term) quarantineCall(ctx context.Context, c state.Unsettled) error {
	return t.Store.Quarantine(ctx, c, time.Now().Add(t.Quarantine).UTC())
}

func (t *term) forgetCall(ctx context.Context, c state.Unsettled) error {
	var release []clientv3.Op
	if c.Ticket != "" {
		release = append(release, t.Permits.Release(c.Ticket))
	}
	return t.Store.Forget(ctx, c, release...)
}

// workersHolding returns a function for one round of settle, which asks each worker
// once about each run. A worker may never have got its task, and would then never speak of it.
func (t *term) workersHolding() func(journal.Unsettled) bool {
	type question struct {
		worker wire.Peer
		run    string
	}
	type answer struct {
		attempts []uint64
		err      error
	}
	answers := map[question]answer{}
	return func(c journal.Unsettled) bool {
		a, asked := answers[question{c.Peer, c.Run}]
		if !asked {
			// The question closes the run on the worker, so the run must have ended.
			if _, a.err = t.ended(c.Run); a.err == nil || errors.Is(a.err, state.ErrNoRun) {
				a.err = t.Bus.Request(t.ctx, c.Peer, messages.Holding{Run: c.Run}, &a.attempts, settleEvery)
			}
			answers[question{c.Peer, c.Run}] = a
		}
		return a.err != nil || slices.Contains(a.attempts, c.Attempt)
	}
}

// refuseRetry keeps "state resolve" from ending a pending create whose call may be running.
func (t *term) refuseRetry(w messages.WriteState) error {
	if w.Command != engine.CommandResolve {
		return nil
	}
	calls, err := t.Store.Unsettled(t.ctx, w.Stack)
	calls = slices.DeleteFunc(calls, func(c state.Unsettled) bool {
		resolved := slices.ContainsFunc(c.Addresses, func(address string) bool { return slices.Contains(w.Edit.Resolves, address) })
		return !resolved || !c.MayRun(time.Now())
	})
	if err != nil || len(calls) == 0 {
		return err
	}
	return unsettledError(calls)
}

// beginSettled is Store.BeginSettled, which first settles what it can, and says what is left.
func (t *term) beginSettled(info journal.Run, saved map[string][]byte) (*state.Log, error) {
	hold, err := t.Store.BeginSettled(t.ctx, t.owner, info, saved)
	if !errors.Is(err, engine.ErrUnsettled) {
		return hold, err
	}
	// This is a stack's name, or "" for all.
	scope := info.Folders()[""]
	if err := t.settle(t.ctx, scope, nil); err != nil {
		return nil, err
	}
	hold, err = t.Store.BeginSettled(t.ctx, t.owner, info, saved)
	if !errors.Is(err, engine.ErrUnsettled) {
		return hold, err
	}
	calls, err := t.Store.Unsettled(t.ctx, scope)
	if err != nil {
		return nil, err
	}
	return nil, unsettledError(slices.DeleteFunc(calls, func(c state.Unsettled) bool {
		_, has := info.FolderOf(c.Stack)
		return !has
	}))
}

// unsettledError says which calls may be running, and until when.
func unsettledError(calls []state.Unsettled) error {
	if len(calls) == 0 {
		return fmt.Errorf("%w: its result is being recorded", engine.ErrUnsettled)
	}
	var addresses []string
	last := calls[0]
	for _, c := range calls {
		addresses = append(addresses, c.Addresses...)
		if c.Running() || !last.Running() && c.Until.After(last.Until) {
			last = c
		}
	}
	what := strings.Join(addresses[:min(len(addresses), namedCalls)], ", ")
	if more := len(addresses) - namedCalls; more > 0 {
		what += fmt.Sprintf(" and %d more", more)
	}
	why := fmt.Sprintf("worker %s has not been heard to end it", last.Worker)
	if !last.Running() {
		why = "the cloud may be working on it until " + last.Until.UTC().Format(time.TimeOnly+" MST")
	}
	return fmt.Errorf("%w: run %s ended with no answer about %s, and %s", engine.ErrUnsettled, last.Run, what, why)
}
