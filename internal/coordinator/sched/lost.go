package sched

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// A call that has no answer goes through these stages, and keeps its permit in all of them:
//
//	its worker is away      it may be running, and is waited for
//	its worker is lost      its provider has stopped; so too if the worker says Unknown
//	the quarantine passes   the cloud has stopped, and the program is told
//
// A run that is stopped does not sit these out. It leaves a journal.Unsettled instead.

// returnTime is how long a worker may be away before others get its reads and its idle
// seats. After a stall of etcd every worker is away for a moment.
const returnTime = 2 * time.Second

// setAway takes note that a worker's lease has ended, or that it has one again.
func (s *Scheduler) setAway(w *worker, away bool) {
	if w.Away == away {
		return
	}
	w.Away = away
	w.silent = false
	w.absences++
	if !away {
		return
	}
	absence := w.absences
	s.timers.add(timer{at: s.now.Add(returnTime), then: func() {
		if w.absences == absence && !w.lost {
			s.workAround(w)
		}
	}})
}

// workAround makes elsewhere the calls of a silent worker that change nothing.
func (s *Scheduler) workAround(w *worker) {
	// Nobody can stand in for the user's machine.
	w.silent = w.Peer != s.cfg.Client
	kept := 0
	for _, a := range s.open() {
		switch {
		case a.worker != w:
		case a.intent.Effect == engine.Read && w.silent:
			s.void(a)
		case a.talk == nil || !a.talk.over:
			kept++
		}
	}
	if kept > 0 {
		text := fmt.Sprintf("Worker %s is silent, and its calls may still be running. It has about %s to come back.", w.ID, w.Cutoff)
		s.tell(engine.Progress{Stage: engine.StageNotice, Text: text})
	}
}

// WorkerLost says that a worker's providers are known to have stopped.
func (s *Scheduler) WorkerLost(now time.Time, id string) {
	s.now = now
	w, ok := s.workers[id]
	if !ok || w.lost {
		return
	}
	w.lost = true
	for _, a := range s.open() {
		if a.worker == w {
			s.lose(a)
		}
	}
}

// lose settles an attempt whose worker is lost.
func (s *Scheduler) lose(a *attempt) {
	reason := fmt.Sprintf("worker %s was lost", a.worker.ID)
	switch {
	case a.phase == quarantined:
	case s.needsQuarantine(a):
		s.quarantine(a, nil, noAnswer(reason))
	default:
		s.giveUp(a, reason)
	}
}

func noAnswer(reason string) diag.List {
	return diag.Errorf("No answer from the provider", "The call may have started when %s.", reason)
}

// giveUp ends an attempt that has no result.
func (s *Scheduler) giveUp(a *attempt, reason string) {
	if a.talk != nil {
		s.loseSession(a, reason)
		return
	}
	s.endUnknown(a, nil, noAnswer(reason))
}

func (s *Scheduler) endUnknown(a *attempt, done *messages.Done, why diag.List) {
	rulings := make([]ruling, len(a.members))
	for i := range rulings {
		rulings[i] = s.judge(a, i, engine.Result{Status: engine.Unknown, Diags: why})
	}
	s.end(a, done, rulings)
}

func (s *Scheduler) needsQuarantine(a *attempt) bool {
	changes := a.intent.Effect == engine.Create || a.intent.Effect == engine.Change
	return changes && !a.intent.Repeatable && s.mayStart(a.intent.Effect)
}

// quarantine keeps an attempt open, with its permit, while the cloud may still
// be working on it. A result that arrives meanwhile is taken.
func (s *Scheduler) quarantine(a *attempt, done *messages.Done, why diag.List) {
	s.vacate(a)
	a.phase = quarantined
	a.quiet = s.now.Add(s.cfg.Quarantine)
	s.tellAll(a, engine.StageRetrying, fmt.Sprintf("its outcome is unknown; giving the cloud %s to finish it", s.cfg.Quarantine))
	s.timers.add(timer{at: a.quiet, early: true, then: func() {
		switch {
		case a.phase != quarantined:
		case done != nil:
			s.rule(a, *done)
		default:
			s.endUnknown(a, nil, why)
		}
	}})
}

// unsettled describes an attempt that is ending although it may yet have its effect.
// It is nil for any other.
func (s *Scheduler) unsettled(a *attempt, done *messages.Done, rulings []ruling) *journal.Unsettled {
	in := a.intent
	unknown := rulings[0].Status != engine.NotStarted
	if done != nil {
		unknown = done.Result.Status == engine.Unknown
	}
	if !unknown || in.Effect == engine.Read {
		return nil
	}
	u := &journal.Unsettled{Run: s.cfg.Run, Attempt: in.Attempt, Worker: in.Worker, Peer: in.Peer, Ticket: in.Ticket}
	switch {
	case !a.quiet.IsZero():
		u.Until = a.quiet.UTC()
	case done != nil || a.worker.lost:
		u.Until = s.now.Add(s.cfg.Quarantine).UTC()
	}
	if !u.MayRun(s.now) {
		return nil
	}
	for _, m := range in.Members {
		u.Addresses = append(u.Addresses, m.Address)
	}
	slices.Sort(u.Addresses)
	return u
}
