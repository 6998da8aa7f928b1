package driver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// On a protected stack, the submitter's yes only passes the plan on to a second person.
// The run keeps its stacks meanwhile, so the plan cannot go stale.

// Verdict is a second person's word on the plan of one round.
type Verdict struct {
	User    string
	Round   int
	Approve bool
	// Lacking gives the rules that a list of approvers leaves unmet.
	Lacking func(approvers []string) []string
	// Done is called once, when the verdict is stored or refused.
	Done func(lacking []string, err error)
}

// beginReview stores that the run waits, and for how long.
func (d *Driver) beginReview(r host.Request) {
	review := *d.run.Review
	review.Expires = d.now.Add(review.Wait).UTC()
	review.Round = r.Approve.Round
	review.Local = d.needsClient(r)
	review.ApprovedBy = nil
	d.run.Review = &review
	d.awaitReview(r)
}

// awaitReview is where a later owner takes the wait up.
func (d *Driver) awaitReview(r host.Request) {
	review := d.run.Review
	r.Approve.Local = review.Local
	d.inReview = &r
	d.run.LostOwners = 0
	d.markWaiting()
	d.describe(func() {
		d.notice("Waiting for a second person of %s, until %s:\n  flotilla logs %[3]s\n  flotilla approve %[3]s%s",
			teams(review.Teams), review.Expires.Format("2006-01-02 15:04 MST"), d.run.ID, roundFlag(review.Round))
		d.work.Events = append(d.work.Events, messages.Event{InReview: true, Round: review.Round, Local: review.Local})
	})
	d.sched.After(review.Expires, func() {
		if d.inReview == &r {
			d.Fail(d.now, diag.Errorf("The approval has expired", "Nobody approved the plan within %s, so it was not carried out.", review.Wait))
		}
	})
}

func teams(names []string) string {
	if len(names) == 1 {
		return "the team " + names[0]
	}
	return "the teams " + strings.Join(names, ", ")
}

func roundFlag(round int) string {
	if round == 0 {
		return ""
	}
	return fmt.Sprintf(" -plan=%d", round+1)
}

// Decide takes a verdict, whose user has been found fit to give it.
func (d *Driver) Decide(now time.Time, v Verdict) {
	d.now = now
	if err := d.checkVerdict(v); err != nil {
		v.Done(nil, err)
		return
	}
	if !v.Approve {
		d.Fail(now, diag.Errorf("The plan was rejected", "%s has rejected it, so it was not carried out.", v.User))
		d.describe(func() { v.Done(nil, nil) })
		return
	}
	review := *d.run.Review
	if !slices.Contains(review.ApprovedBy, v.User) {
		review.ApprovedBy = append(slices.Clip(review.ApprovedBy), v.User)
		d.notice("%s has approved the plan.", v.User)
	}
	d.run.Review = &review
	lacking := v.Lacking(review.ApprovedBy)
	if len(lacking) == 0 {
		d.storeApproval(d.endReview())
	}
	d.describe(func() { v.Done(lacking, nil) })
}

// ErrNotInReviewYet is for a verdict that comes while a new owner takes the run up again.
var ErrNotInReviewYet = errors.New("the run is being taken over")

func (d *Driver) checkVerdict(v Verdict) error {
	switch {
	case d.inReview == nil && d.run.InReview() && d.Going():
		return ErrNotInReviewYet
	case d.inReview == nil:
		return fmt.Errorf("run %s does not wait for approval: it is %s", d.run.ID, d.run.Status)
	case v.Round != d.run.Review.Round:
		return fmt.Errorf("run %s waits with its plan %d, and not plan %d; read that one first", d.run.ID, d.run.Review.Round+1, v.Round+1)
	case !d.now.Before(d.run.Review.Expires):
		return fmt.Errorf("the approval of run %s has expired", d.run.ID)
	}
	return nil
}

// endReview returns the request that waited.
func (d *Driver) endReview() host.Request {
	r := *d.inReview
	d.inReview = nil
	review := *d.run.Review
	review.Expires = time.Time{}
	d.run.Review = &review
	return r
}

// unapproved reports whether a request would change a protected stack before anyone has approved.
// The programs know better; this holds whatever they do.
func (d *Driver) unapproved(r host.Request) bool {
	if d.run.Review == nil || d.approved() {
		return false
	}
	if r.Commit != nil {
		e := r.Commit.Edit
		return len(e.Writes)+len(e.Resolves)+len(e.Pends) > 0
	}
	return r.Call != nil && (r.Call.Effect == engine.Create || r.Call.Effect == engine.Change)
}

func (d *Driver) notice(text string, args ...any) {
	notice := engine.Progress{Stage: engine.StageNotice, Text: fmt.Sprintf(text, args...)}
	d.work.Events = append(d.work.Events, messages.Event{Progress: []engine.Progress{notice}})
}
