package sched

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// dialogue is a session's exchange with the program. A session's end is neither
// journaled nor acknowledged: its worker keeps every ask and the result until the
// run closes, because a new owner must hear them all again.
type dialogue struct {
	// asks holds those that have come and are not yet delivered.
	asks map[int]messages.Ask
	// received counts the asks that have come without a gap, and delivered those
	// that the program has.
	received, delivered int
	answered            map[int]bool
	// unheard holds the replies that the worker has not confirmed; replies counts all.
	unheard []messages.Reply
	replies int
	result  *messages.Done
	// over says that the program has the outcome.
	over bool
}

func newDialogue() *dialogue {
	return &dialogue{asks: map[int]messages.Ask{}, answered: map[int]bool{}}
}

func (s *Scheduler) hearAsk(a *attempt, ask messages.Ask) {
	t := a.talk
	if ask.Seq < t.received {
		return
	}
	t.asks[ask.Seq] = ask
	for _, ok := t.asks[t.received]; ok; _, ok = t.asks[t.received] {
		t.received++
	}
	s.resumeSession(a)
}

// resumeSession delivers what the program is ready for: each ask after the
// replies that preceded it, and the outcome after the last ask.
func (s *Scheduler) resumeSession(a *attempt) {
	t, c := a.talk, a.members[0].call
	if t == nil || t.over || c == nil {
		return
	}
	c.session = a
	for t.delivered < t.received {
		ask := t.asks[t.delivered]
		if slices.ContainsFunc(ask.After, func(seq int) bool { return !t.answered[seq] }) {
			break
		}
		delete(t.asks, t.delivered)
		t.delivered++
		s.deliver(Delivery{Call: c, Ask: &ask})
	}
	if t.result == nil || t.delivered < t.result.Asks {
		return
	}
	t.over = true
	s.vacate(a)
	r := t.result.Result
	r.Writes, r.Diags = nil, r.Diags.About(c.Address)
	stage := engine.StageDone
	switch {
	case r.Status == engine.NotStarted && s.halt != messages.Going:
		stage = engine.StageSkipped
	case r.Status != engine.OK:
		stage, r.Status = engine.StageFailed, engine.Failed
	}
	s.tell(engine.Progress{Stage: stage, Address: c.Address, Action: c.Action, Took: t.result.Took})
	end := &journal.End{Attempt: a.intent.Attempt, Started: t.result.Started, Took: t.result.Took, At: s.now}
	s.conclude(c, engine.Outcome{Result: r}, &Timing{Intent: a.intent, End: end})
}

// loseSession fails a session whose worker will say no more.
func (s *Scheduler) loseSession(a *attempt, reason string) {
	t := a.talk
	if t.over || t.result != nil && t.received >= t.result.Asks {
		return
	}
	// Asks that the program has not seen are dropped: nobody waits for the replies.
	t.received = t.delivered
	t.result = &messages.Done{Result: engine.Result{
		Status: engine.Failed,
		Diags:  diag.Errorf("The program was cut off", "It was still running when %s.", reason),
	}}
	a.phase = ending
	s.vacate(a)
	s.resumeSession(a)
}

// Reply answers an ask of a session.
func (s *Scheduler) Reply(c *Call, ask int, data []byte) {
	a := c.session
	t := a.talk
	if t.answered[ask] || t.over {
		return
	}
	t.answered[ask] = true
	reply := messages.Reply{Attempt: a.intent.Attempt, Seq: t.replies, Ask: ask, Data: data}
	t.replies++
	t.unheard = append(t.unheard, reply)
	orders := s.ordersFor(a.worker)
	orders.Replies = append(orders.Replies, reply)
	s.resumeSession(a)
}

func (s *Scheduler) resendReplies(a *attempt, heard int) {
	t := a.talk
	t.unheard = slices.DeleteFunc(t.unheard, func(r messages.Reply) bool { return r.Seq < heard })
	if len(t.unheard) > 0 {
		orders := s.ordersFor(a.worker)
		orders.Replies = append(orders.Replies, t.unheard...)
	}
}
