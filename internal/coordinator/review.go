package coordinator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/edit"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// reviewFor gives the terms on which stacks may be changed, or nil if none is protected.
func (t *term) reviewFor(stacks ...string) (review *journal.Review) {
	for _, rule := range t.rightsOf("").approvals(stacks...) {
		if review == nil {
			review = &journal.Review{Wait: rule.Wait}
		}
		review.Wait = min(review.Wait, rule.Wait)
		review.Teams = slices.Compact(slices.Sorted(slices.Values(append(review.Teams, rule.By...))))
	}
	return review
}

func (t *term) decide(from wire.Peer, d messages.Decide) (lacking []string, err error) {
	r, driven := t.find(d.Run)
	if !driven {
		run, err := t.ended(d.Run)
		if err == nil {
			err = fmt.Errorf("run %s does not wait for approval: it has ended, and %s", run.ID, wordStatus(run.Status))
		}
		return nil, err
	}
	run, err := t.Store.Run(t.ctx, d.Run)
	if err != nil {
		return nil, err
	}
	if d.Approve {
		// The submitter's rights may have been taken away during the wait.
		if err := t.rightsOf(run.Client.User).mayRun(run); err != nil {
			return nil, err
		}
	}
	if run.InReview() && run.Review.Round == d.Round {
		action := journal.AuditRejected
		if d.Approve {
			action = journal.AuditApproved
		}
		if err := t.auditRun(from.User, action, run, fmt.Sprintf("plan %d of %s", d.Round+1, run.Client.User)); err != nil {
			return nil, err
		}
	} else if run.Review == nil || run.Review.Round == d.Round {
		return nil, fmt.Errorf("run %s does not wait for approval: it is %s", run.ID, run.Status)
	}
	rules := t.rightsOf(from.User).approvals(stacksIn(run)...)
	lacking, err = r.Decide(driver.Verdict{User: from.User, Round: d.Round, Approve: d.Approve, Lacking: func(approvers []string) (unmet []string) {
		for _, rule := range rules {
			if !slices.ContainsFunc(approvers, rule.Takes) {
				unmet = append(unmet, rule.Name)
			}
		}
		return unmet
	}})
	if errors.Is(err, driver.ErrNotInReviewYet) {
		err = fmt.Errorf("%w: %w", rpc.ErrUnreachable, err)
	}
	return lacking, err
}

func wordStatus(status journal.RunStatus) string {
	if status == journal.Cancelled {
		return "was cancelled"
	}
	return string(status)
}

// editToReview gives the part of a write that a second person must approve, or nil.
// Deleting a stack is removing all that it holds, and then an empty stack.
func (t *term) editToReview(w messages.WriteState) (_ *engine.Edit, revision int64, _ error) {
	if followsBackend(w) || t.reviewFor(w.Stack) == nil {
		return nil, 0, nil
	}
	e := engine.Edit{Writes: w.Edit.Writes, Resolves: w.Edit.Resolves, Pends: w.Edit.Pends}
	revision = w.Revision
	if w.Delete {
		stack, err := t.Store.Read(t.ctx, w.Stack, 0)
		if err != nil {
			return nil, 0, err
		}
		e, revision = emptying(stack), stack.Revision
	}
	if len(e.Writes)+len(e.Resolves)+len(e.Pends) == 0 {
		return nil, 0, nil
	}
	return &e, revision, nil
}

func emptying(stack state.Stack) (e engine.Edit) {
	for key := range stack.Records {
		e.Writes = append(e.Writes, engine.Write{Key: key})
	}
	for address := range stack.Pending {
		e.Resolves = append(e.Resolves, address)
	}
	return e
}

// startEdit starts the run that has an edit approved, and then makes it.
func (t *term) startEdit(from wire.Peer, w messages.WriteState, e engine.Edit, revision int64) error {
	input, err := wire.Marshal(e)
	if err != nil {
		return err
	}
	request := engine.Request{
		Language: edit.Language, Stack: w.Stack, Command: w.Command, Input: input,
		Changes: true, Approved: true, Checking: true, AtRevision: &revision,
	}
	if _, err := t.start(from, messages.Start{Run: w.Run, Request: request, Host: w.Host}); err != nil {
		return err
	}
	return messages.ErrInReview
}

func (t *term) readLog(from wire.Peer, l messages.ReadLog) (page messages.LogPage, err error) {
	// In this order, no events come after the ending.
	run, err := t.Store.Run(t.ctx, l.Run)
	if err != nil {
		return page, err
	}
	if err := t.auditReader(from, run); err != nil {
		return page, err
	}
	parts, last, err := state.Output[[]messages.Event](t.ctx, t.Store, l.Run, l.After)
	page = messages.LogPage{Events: slices.Concat(parts...), After: last}
	if err == nil && len(parts) == 0 && !run.Ended.IsZero() {
		page.Ending, err = t.Store.Ending(t.ctx, l.Run)
	}
	return page, err
}
