package run

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// activityPatience is how long the driver may take to say what it is doing. It is not
// stepped while the run's stacks are being loaded, or its end is being stored.
const activityPatience = 500 * time.Millisecond

// Activity says what the run is doing. It is empty if the run is beginning or ending.
func (r *Run) Activity() messages.Activity {
	answer := make(chan messages.Activity, 1)
	r.events.Put(func(d *driver.Driver, _ time.Time) { answer <- d.Activity() })
	select {
	case activity := <-answer:
		return activity
	case <-r.ctx.Done():
	case <-time.After(activityPatience):
	}
	return messages.Activity{}
}
