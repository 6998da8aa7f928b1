package driver

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/edit"
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// approve takes the program's request to go on from planning to changing.
func (d *Driver) approve(r host.Request) {
	switch {
	case d.approved() && r.Approve.Round <= d.run.Reapproved:
		d.proceed(r)
	case d.halted():
		d.reply(host.Reply{ID: r.ID})
	case d.run.InReview() && d.run.Review.Round == r.Approve.Round:
		d.awaitReview(r)
	case d.cfg.Request.Approved:
		d.grant(r)
	default:
		d.askUser(r)
	}
}

func (d *Driver) approved() bool { return !d.run.Approved.IsZero() }

func (d *Driver) askUser(r host.Request) {
	d.question = &r
	d.work.Events = append(d.work.Events, messages.Event{Question: true, Round: r.Approve.Round})
	d.markWaiting()
}

func (d *Driver) markWaiting() {
	if d.run.Status == journal.Planning {
		d.run.Asked = d.now.UTC()
	}
	if d.run.Status != journal.Waiting {
		d.run.Status = journal.Waiting
		d.describe()
	}
}

// Asks reports whether the run waits for the answer to its question of that number.
func (d *Driver) Asks(round int) bool { return d.question != nil && d.question.Approve.Round == round }

// Answer takes the user's answer to the run's question, if there is one.
func (d *Driver) Answer(now time.Time, approved bool) {
	d.now = now
	if d.question == nil {
		return
	}
	r := *d.question
	d.question = nil
	d.work.Answered = true
	if approved {
		d.grant(r)
	} else {
		d.reply(host.Reply{ID: r.ID})
	}
}

// grant acts on the submitter's yes, after storing all that the run needs to outlive its CLI.
func (d *Driver) grant(r host.Request) {
	store := func(kept Result) {
		r.Approve.Local = r.Approve.Local || kept.Error != ""
		switch {
		case d.run.Review == nil:
			d.storeApproval(r)
		case d.Going():
			d.beginReview(r)
		default:
			d.reply(host.Reply{ID: r.ID})
		}
	}
	// The files of a run with ephemeral values may hold them, and its CLI stays anyway. An edit has none.
	if d.cfg.Embedded || len(d.cfg.Request.Ephemeral) > 0 || d.cfg.Request.Language == edit.Language {
		store(Result{})
	} else {
		d.errand(Errand{KeepFiles: true}, store)
	}
}

func (d *Driver) storeApproval(r host.Request) {
	d.run.Status = journal.Applying
	d.run.Reapproved = r.Approve.Round
	if !d.approved() {
		d.run.Approved = d.now.UTC()
	}
	d.run.LostOwners = 0
	d.describe(func() { d.proceed(r) })
}

// proceed tells the followers and the program that changes begin.
func (d *Driver) proceed(r host.Request) {
	d.work.Events = append(d.work.Events, messages.Event{Approved: true, Local: d.needsClient(r)})
	d.reply(host.Reply{ID: r.ID, Approved: true})
}

// needsClient reports whether the changes that are asked for need the user's machine.
func (d *Driver) needsClient(r host.Request) bool {
	local := r.Approve.Local || len(d.cfg.Request.Ephemeral) > 0 || d.mirror() != nil
	for _, p := range d.providers {
		// The program knows its own local providers, but not those that the policy sends there.
		local = local || p.Pool == messages.LocalPool && !p.Local
	}
	return local
}

// checkAbandoned stops a run that nobody is left to approve.
func (d *Driver) checkAbandoned() {
	switch {
	case len(d.clients) > 0 || !d.Going():
	case d.run.InReview() && !d.run.Review.Local:
	case d.cfg.Request.Language == edit.Language:
		// It needs nothing of its CLI.
	case d.run.InReview():
		d.Fail(d.now, diag.Errorf("The run was abandoned", "It needs the flotilla command that started it, which ended while the plan waited for approval."))
	case !d.approved():
		d.Fail(d.now, diag.Errorf("The run was abandoned", "The flotilla command that started it ended before any change was approved."))
	case d.question != nil:
		d.Fail(d.now, diag.Errorf("The run was abandoned", "The flotilla command that started it ended before the stacks that had waited were approved."))
	}
}
