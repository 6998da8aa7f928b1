package driver

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// Activity says what the run is doing, and what it waits for. It changes nothing.
func (d *Driver) Activity() messages.Activity {
	activity := d.sched.Activity()
	if d.question != nil || d.inReview != nil {
		activity.Waits = slices.Insert(activity.Waits, 0, messages.Wait{For: messages.AwaitApproval})
	}
	return activity
}
