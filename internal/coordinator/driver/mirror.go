package driver

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// mirror is the request's, or nil.
func (d *Driver) mirror() *engine.Mirror {
	if d.cfg.Request == nil {
		return nil
	}
	return d.cfg.Request.Mirror
}

// keep has the CLI make a group durable. Groups go on after a failure, since the results
// of the calls in flight may still find room.
func (d *Driver) keep(group engine.Group) {
	d.groups++
	request := &messages.Keep{Epoch: d.cfg.Epoch, Number: d.groups, Group: group}
	d.errand(Errand{Keep: request}, func(result Result) {
		if result.Error != "" && d.Going() {
			d.Fail(d.now, diag.Errorf("The run cannot be recorded in the state's backend",
				"Nothing new is started, since %s. What the run has done is kept.", result.Error))
		}
		d.sched.Mirrored(d.now)
	})
}
