package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// StopChanges ends as NotStarted every create and change that has not been sent,
// now and later. Reads, sessions and edits go on. The stop is journalled with its
// reason, ahead of the failure that caused it, so that it binds later owners too.
func (s *Scheduler) StopChanges(now time.Time, why diag.List) {
	s.now = now
	if s.stopped != nil {
		return
	}
	s.stopped = &journal.Stop{Why: why}
	s.steps = append(s.steps, step{entry: &journal.Entry{Stop: s.stopped}})
	s.timers.hasten(now)
	s.skipBlocked()
	for _, p := range s.hungry {
		var reads []*unit
		for len(p.queue) > 0 {
			u := s.dequeue(p)
			if s.mayStart(u.effect()) {
				reads = append(reads, u)
			} else {
				s.drop(u, s.skip)
			}
		}
		// They left the heap in order, so they form one again.
		p.queue = reads
		s.waiting += len(reads)
	}
}

// Stopped reports whether creates and changes are no longer started.
func (s *Scheduler) Stopped() bool { return !s.mayStart(engine.Change) }

// mayStart reports whether a call with an effect of this kind may get an attempt.
func (s *Scheduler) mayStart(effect engine.Effect) bool {
	changes := effect == engine.Create || effect == engine.Change
	return s.halt == messages.Going && (s.stopped == nil || !changes)
}

// skipBlocked ends the calls that wait for a batch, a permit, a rate or the mirror.
func (s *Scheduler) skipBlocked() {
	s.skipUnannounced()
	s.skipPaced()
	for _, c := range s.items {
		s.skip(c)
	}
	s.items = nil
	for _, ticket := range slices.Sorted(maps.Keys(s.tickets)) {
		s.drop(s.tickets[ticket], s.skip)
	}
	clear(s.tickets)
	clear(s.backlog)
}

// stopIfVital stops the changes if a vital call has failed for good. That cannot
// be left to the program: the call's slot would be given away before it hears.
func (s *Scheduler) stopIfVital(in *journal.Intent, rulings []ruling) {
	for i, ru := range rulings {
		pending := in.Effect == engine.Create && ru.Status == engine.Unknown
		if in.Members[i].Vital && ru.Status != engine.OK && !ru.Again && !pending {
			s.StopChanges(s.now, ru.Diags)
		}
	}
}
