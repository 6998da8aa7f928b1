package run

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
)

// observer implements driver.Observer: it makes a run's spans and metrics.
type observer struct {
	// trace is nil, and does nothing, while tracing is off.
	trace     *telemetry.Run
	permitted func(time.Duration)
}

func newObserver(r *Run) observer {
	info := telemetry.RunInfo{ID: r.info.ID, Stack: r.info.Stack, Trace: r.info.Trace, Started: r.info.Started, Epoch: r.epoch}
	return observer{trace: telemetry.NewRun(info), permitted: r.shared.Permitted}
}

func (o observer) Call(c *host.Call) (string, func(sched.Delivery)) {
	span := o.trace.Call(c.Member.Key, c.Parent, engine.Qualified(c.Member.Folder, c.Member.Address), string(c.Action), c.Effect == engine.Session)
	return span.Parent(), func(d sched.Delivery) {
		waits := waitsOf(d.Timing)
		if waits != nil && len(waits.Limits) > 0 && o.permitted != nil {
			o.permitted(waits.Permitted.Sub(waits.Ready))
		}
		o.trace.EndCall(span, d.Call.Key, waits, d.Outcome.Status != engine.OK)
	}
}

func (o observer) Barrier(session string, since time.Time, failed bool) {
	o.trace.Barrier(session, since, failed)
}

func waitsOf(t *sched.Timing) *telemetry.Waits {
	if t == nil {
		return nil
	}
	waits := &telemetry.Waits{Ready: t.Intent.Ready, Permitted: t.Intent.Permitted, Started: t.Intent.Placed, Limits: t.Intent.Limits}
	// The worker's clock is believed only where it fits between two readings of ours.
	if t.End.Started.After(waits.Started) && t.End.Started.Before(t.End.At) {
		waits.Started = t.End.Started
	}
	return waits
}
