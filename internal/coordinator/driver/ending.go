package driver

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// A cancelled run's program is told so every cancelEvery, and is killed when it has
// let deafLimit notices' time pass without an answer. That is a little under two
// seconds in one expression, or in one callback.
const (
	cancelEvery = 250 * time.Millisecond
	deafLimit   = 7
)

// End is how a run ends.
type End struct {
	// Run is the run's last description.
	Run journal.Run
	// Ending lacks the pending creates, which the stack has.
	Ending engine.Ending
}

// Going reports whether the program is at work, and the run has not been stopped.
func (d *Driver) Going() bool { return d.summary == nil && !d.halted() }

func (d *Driver) halted() bool { return d.run.Halt != engine.Going }

// Stop cancels or aborts the run, on the user's word. Calls in flight are told to wind up.
func (d *Driver) Stop(now time.Time, halt engine.Halt) {
	d.halt(now, max(halt, engine.Cancel))
	d.sched.Interrupt(now)
}

func (d *Driver) halt(now time.Time, halt engine.Halt) {
	d.now = now
	if halt <= d.run.Halt {
		return
	}
	if d.Going() {
		d.tellCancelled()
	}
	d.run.Halt = halt
	d.describe()
	d.sched.Halt(now, halt)
	d.Answer(now, false)
	if d.inReview != nil {
		d.reply(host.Reply{ID: d.endReview().ID})
	}
}

// Fail cancels the run for a reason of the engine's own. The first reason is kept,
// and calls in flight are left to finish.
func (d *Driver) Fail(now time.Time, why diag.List) {
	if d.run.Fault == nil {
		d.run.Fault = why
		d.work.Fault = why
		d.notice("%s", why[0])
	}
	d.halt(now, engine.Cancel)
}

// ProgramLost says that the program has ended without finishing. The run fails, once
// the calls in flight have ended and their results are committed.
func (d *Driver) ProgramLost(now time.Time, why diag.List) {
	if d.summary == nil {
		d.finish(engine.Summary{})
		d.Fail(now, why)
	}
}

func (d *Driver) finish(summary engine.Summary) {
	d.summary = &summary
	d.work.Kill = true
	d.sched.Finish()
}

// tellCancelled tells the program that the run is cancelled, and goes on doing so to
// see that it still listens: it may start to spin at any later callback.
func (d *Driver) tellCancelled() {
	switch {
	case d.summary != nil:
		return
	case d.unheard == deafLimit:
		d.finish(engine.Summary{})
		return
	case d.unheard == 0:
		d.reply(host.Reply{Cancelled: true})
	}
	d.unheard++
	d.sched.After(d.now.Add(cancelEvery), d.tellCancelled)
}

func (d *Driver) end() *End {
	end := &End{Run: d.run, Ending: engine.Ending{Run: d.run.ID, Summary: *d.summary}}
	diags := slices.Concat(d.summary.Diags, d.run.Fault)
	switch {
	case d.halted() && d.run.Fault == nil:
		end.Run.Status = journal.Cancelled
		end.Ending.Cancelled = true
		if !diags.HasErrors() {
			diags = append(diags, diag.Errorf("The run was cancelled", "What it had done is kept.")...)
		}
	case diags.HasErrors():
		end.Run.Status = journal.Failed
	default:
		end.Run.Status = journal.Succeeded
	}
	if end.Run.Review != nil {
		review := *end.Run.Review
		review.Expires = time.Time{}
		end.Run.Review = &review
	}
	// The reason may quote a value, so it stays only in the ending.
	end.Run.Fault = nil
	end.Run.Ended = d.now.UTC()
	end.Ending.Summary.Diags = diags
	return end
}
