package engine

import (
	"context"
	"time"
)

// AnswerTime is how long a call that the user has aborted may take to answer. The
// scheduler waits a little longer than this for the worker.
const AnswerTime = 2 * time.Second

// Interrupted reports whether the user has stopped the run.
func (j Job) Interrupted() bool { return j.Interrupt != nil && j.Interrupt.Err() != nil }

// WindUp has stop called when the user interrupts the job, and returns the context
// for the job's calls. An abort ends ctx, but that context lasts for AnswerTime more,
// since only an answer can say what was made.
//
// A ctx that ends with no interrupt belongs to a job that nobody waits for. stop is
// not called then, because it would reach the other jobs of the process too.
func (j Job) WindUp(ctx context.Context, stop func()) (calls context.Context, release func()) {
	if j.Interrupt == nil {
		return ctx, func() {}
	}
	calls, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	forgetInterrupt := context.AfterFunc(j.Interrupt, stop)
	forgetAbort := context.AfterFunc(ctx, func() {
		if j.Interrupted() {
			time.AfterFunc(AnswerTime, giveUp)
		} else {
			giveUp()
		}
	})
	return calls, func() {
		forgetInterrupt()
		forgetAbort()
		giveUp()
	}
}
