package sched

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// Interrupt cancels the run on the user's word: the calls in flight are told to
// wind up, and their answers are awaited. Every later order repeats it, so a lost
// message is made good by the next probe.
func (s *Scheduler) Interrupt(now time.Time) {
	s.interrupted = true
	s.Halt(now, messages.Cancel)
	for _, a := range s.open() {
		s.ordersFor(a.worker)
	}
}
