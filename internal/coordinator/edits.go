package coordinator

import (
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// edit changes a stack in a run that has no program, so that the change has the
// stack's lock and a place in its history.
func (t *term) edit(info journal.Run, change func(*state.Log, state.Stack) error) error {
	if !t.claim(info.ID) {
		return rpc.ErrUnreachable
	}
	defer t.unclaim(info.ID)
	info.Changes, info.Status, info.Started = true, journal.Applying, time.Now().UTC()
	hold, err := t.Store.Begin(t.ctx, t.owner, info, nil)
	if err != nil {
		return err
	}
	found, _, err := hold.Load(t.ctx)
	if err == nil {
		err = change(hold, found[""])
	}
	ending := engine.Ending{Run: info.ID, Summary: engine.Summary{Diags: diag.FromError(err)}}
	if failed := t.Guard.Release(hold); failed != nil {
		t.Log.Warn("a deleted stack keeps its owner", "stack", info.Stack, "error", failed)
	}
	closing := hold.End(t.ctx, ending, nil, func(run *journal.Run) {
		if run.Status, run.Ended = journal.Succeeded, time.Now().UTC(); err != nil {
			run.Status = journal.Failed
		}
	})
	if err != nil {
		return err
	}
	return closing
}

func (t *term) writeState(from wire.Peer, w messages.WriteState) (after engine.Snapshot, err error) {
	if err := checkNames(w.Run, w.Stack, true); err != nil {
		return after, err
	}
	reviewed, revision, err := t.editToReview(w)
	if err == nil && reviewed != nil {
		if err = t.refuseRetry(w); err == nil {
			err = t.startEdit(from, w, *reviewed, revision)
		}
	}
	if err != nil {
		return after, err
	}
	err = t.edit(journal.Run{ID: w.Run, Stack: w.Stack, Command: w.Command, Host: w.Host, Client: from}, func(hold *state.Log, stack state.Stack) error {
		if err := t.admitWrite(from, w, hold, stack); err != nil {
			return err
		}
		switch {
		case w.Delete:
			return hold.DeleteStack(t.ctx)
		case stack.Revision != w.Revision:
			return engine.ErrMoved
		}
		var with []clientv3.Op
		if w.Edit.Checked {
			with = append(with, state.MarkChecked(w.Stack))
		}
		err := hold.Commit(t.ctx, []journal.Entry{journal.EditEntry("edit", w.Edit)}, with, nil)
		if err == nil {
			after.Revision, err = t.Store.Revision(t.ctx, w.Stack)
		}
		return err
	})
	if errors.Is(err, state.ErrExists) {
		return t.writtenBefore(w)
	}
	return after, err
}

// admitWrite comes when the stack is locked, since it may have been made or filled meanwhile.
func (t *term) admitWrite(from wire.Peer, w messages.WriteState, hold *state.Log, stack state.Stack) error {
	if err := mayWriteState(t.rightsOf(from.User), from, w); err != nil {
		return err
	}
	if w.Delete && t.reviewFor(w.Stack) != nil && len(stack.Records)+len(stack.Pending) > 0 {
		return engine.ErrMoved
	}
	if err := t.refuseRetry(w); err != nil {
		return err
	}
	if err := t.own(hold); err != nil {
		return err
	}
	return t.auditRun(from.User, journal.AuditEdited, hold.Run(), w.Command)
}

// writtenBefore answers a write whose first answer was lost.
func (t *term) writtenBefore(w messages.WriteState) (after engine.Snapshot, err error) {
	info, err := t.ended(w.Run)
	if err != nil {
		return after, err
	}
	entries, err := t.Store.Journal(t.ctx, w.Run)
	if err == nil && len(entries) == 0 && info.Status != journal.Succeeded {
		err = fmt.Errorf("%q was interrupted, and changed nothing; run it again", w.Command)
	}
	if err == nil {
		after.Revision, err = t.Store.Revision(t.ctx, w.Stack)
	}
	return after, err
}
