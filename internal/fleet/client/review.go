package client

import (
	"context"
	"errors"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// User is the NATS login, as the fleet spells it.
func (c *Client) User() string { return wire.Token(c.bus.Self().User) }

// Approve approves the plan of one of a run's rounds, which count from 0, as a second
// person. It returns the approval rules that still lack an approver.
func (c *Client) Approve(ctx context.Context, run string, round int) (lacking []string, err error) {
	err = c.ask(ctx, run, messages.Decide{Run: run, Round: round, Approve: true}, &lacking)
	return lacking, err
}

// Reject ends a run that waits with the plan of a round.
func (c *Client) Reject(ctx context.Context, run string, round int) error {
	return c.ask(ctx, run, messages.Decide{Run: run, Round: round}, new([]string))
}

// Log reads the events that are kept with a run, from the start or from after an earlier page.
func (c *Client) Log(ctx context.Context, run, after string) (page messages.LogPage, err error) {
	err = c.ask(ctx, "", messages.ReadLog{Run: run, After: after}, &page)
	return page, err
}

// ErrStillGoing ends a Replay of a run that has not ended.
var ErrStillGoing = errors.New("the run has not ended")

const replayEvery = 250 * time.Millisecond

// Replay passes a run's kept events to an observer. When it has caught up with a run that
// goes on, it waits for more as long as wait says so. That is given the last event that began a review.
func (c *Client) Replay(ctx context.Context, run string, o engine.Observer, wait func(inReview *messages.Event) bool) (engine.Ending, error) {
	f := &follower{Client: c, run: run, observer: o, seen: map[string]bool{}}
	var inReview *messages.Event
	for after := ""; ; {
		page, err := c.Log(ctx, run, after)
		if err != nil {
			return engine.Ending{}, err
		}
		after = page.After
		for _, e := range page.Events {
			if e.InReview {
				inReview = &e
			}
			if err := f.observe(ctx, e, true); err != nil {
				return engine.Ending{}, err
			}
		}
		switch {
		case page.Ending != nil:
			return *page.Ending, nil
		case len(page.Events) > 0:
			continue
		case !wait(inReview):
			return engine.Ending{}, ErrStillGoing
		}
		select {
		case <-ctx.Done():
			return engine.Ending{}, context.Cause(ctx)
		case <-time.After(replayEvery):
		}
	}
}

// Audit passes on the entries of the audit trail that the user may see, oldest first.
func (c *Client) Audit(ctx context.Context, since time.Time, each func(journal.Audit) error) error {
	for request := (messages.ReadAudit{Since: since.UnixMicro()}); ; {
		var page messages.AuditPage
		if err := c.ask(ctx, "", request, &page); err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if err := each(entry); err != nil {
				return err
			}
		}
		if page.After == "" {
			return nil
		}
		request.After = page.After
	}
}

// awaitEdit follows the run of a write that needs approval, and then makes what is left of it.
func (c *Client) awaitEdit(ctx context.Context, w messages.WriteState) (int64, error) {
	if err := c.followEdit(ctx, w.Run); err != nil {
		return 0, err
	}
	revision, err := c.Revision(ctx, w.Stack)
	if err != nil || !w.Delete && !w.Edit.Checked {
		return revision, err
	}
	w.Revision = revision
	w.Edit = engine.Edit{Checked: w.Edit.Checked}
	return c.write(ctx, w)
}

func (c *Client) followEdit(ctx context.Context, run string) error {
	tell := func(events []engine.Progress) {
		for _, e := range events {
			c.opts.Notice(e.Text)
		}
	}
	ending, err := c.follow(ctx, run, engine.Observer{Progress: tell}, false)
	if ctx.Err() != nil {
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortPatience)
		defer cancel()
		return errors.Join(err, c.Cancel(stopping, run, false))
	}
	if err != nil {
		return err
	}
	return ending.Summary.Diags.Err()
}
