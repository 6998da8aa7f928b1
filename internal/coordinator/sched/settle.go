package sched

import (
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// maxTries bounds the attempts at a call whose provider keeps dying.
const maxTries = 3

// ruling is a verdict, with what the scheduler does about it.
type ruling struct {
	journal.Verdict
	// delay comes before the next attempt, and reason explains it.
	delay  time.Duration
	reason string
	// free says that the attempt does not count as a try.
	free bool
}

// answered settles an attempt by its worker's result.
func (s *Scheduler) answered(a *attempt, done messages.Done) {
	if done.Refused {
		a.worker.Draining = true
		s.end(a, &done, a.each(ruling{Verdict: journal.Verdict{Again: true, Status: engine.NotStarted}, free: true}))
		return
	}
	if a.talk != nil {
		a.talk.result = &done
		s.resumeSession(a)
		return
	}
	r := &done.Result
	if !allowed(r.Writes, a.intent.Members[0].Records) {
		*r = engine.Result{Status: engine.Unknown, Diags: diag.Errorf("Invalid result", "Worker %s answered with a record that is not this call's.", a.worker.ID)}
	}
	if r.Status == engine.Unknown && s.needsQuarantine(a) {
		if a.phase != quarantined {
			s.quarantine(a, &done, r.Diags)
		}
		return
	}
	s.rule(a, done)
}

// rule ends an attempt by what its result means for each of its calls.
func (s *Scheduler) rule(a *attempt, done messages.Done) {
	rulings := make([]ruling, len(a.members))
	if !a.intent.Batch {
		rulings[0] = s.judge(a, 0, done.Result)
	} else {
		answers := batchAnswers(done.Result)
		for i, m := range a.intent.Members {
			rulings[i] = s.judgeItem(a, i, done.Result, answers[m.Address])
		}
	}
	s.end(a, &done, rulings)
}

// void ends an attempt that provably has had no effect.
func (s *Scheduler) void(a *attempt) {
	s.end(a, nil, a.each(ruling{Verdict: journal.Verdict{Again: true, Status: engine.NotStarted}, free: true}))
}

func (a *attempt) each(r ruling) []ruling { return slices.Repeat([]ruling{r}, len(a.members)) }

func (a *attempt) tries(member int) int {
	if c := a.members[member].call; c != nil {
		return c.tries + 1
	}
	return 1
}

// judge decides what a result means for one call.
func (s *Scheduler) judge(a *attempt, member int, r engine.Result) ruling {
	in, tries := a.intent, a.tries(member)
	address := in.Members[member].Address
	ru := ruling{Verdict: journal.Verdict{Status: r.Status, Data: r.Data, Diags: r.Diags.About(address), ID: r.ID}}
	if r.Status != engine.OK && !ru.Diags.HasErrors() {
		ru.Diags = append(ru.Diags, diag.Diagnostic{Summary: "The call failed without a message", Address: address})
	}
	going := s.mayStart(in.Effect)
	repeatable := in.Effect != engine.Create || in.Repeatable
	switch r.Status {
	case engine.OK:
	case engine.Failed:
		if going && a.mayBlameWidth() {
			a.blameWidth()
			return ruling{Verdict: journal.Verdict{Again: true, Status: r.Status}, delay: calmDown, free: true}
		}
		// A create that left an object is over, whatever its error says.
		if going && (in.Effect != engine.Create || len(r.Writes) == 0) {
			ru.delay, ru.Again = s.cfg.Retry(in.Members[member].Folder, in.Type, ru.Diags.Err().Error(), tries, s.cfg.Rand.Float64())
			ru.Unsure = ru.Again && len(r.Writes) > 0
		}
	case engine.NotStarted:
		// Under a halt, the next attempt is skipped.
		if ru.Again = !going || tries < maxTries; !ru.Again {
			ru.Status = engine.Failed
		}
	default:
		ru.Status = engine.Unknown
		ru.WasVacant = !in.Members[member].Locator.IsZero()
		switch {
		case repeatable && going && tries < maxTries:
			ru.Again, ru.Unsure = true, in.Effect == engine.Change
		case in.Effect == engine.Read && !going:
			ru.Again = true
		case in.Effect == engine.Read, in.Repeatable:
			ru.Status = engine.Failed
		}
	}
	if ru.Again && going {
		ru.reason = firstError(ru.Diags)
	}
	return ru
}

// judgeItem decides what an adapter's result means for one item.
func (s *Scheduler) judgeItem(a *attempt, member int, r engine.Result, answer messages.BatchAnswer) ruling {
	r.Data = nil
	switch {
	case answer.ID != "":
		return ruling{Verdict: journal.Verdict{ImportID: answer.ID, ID: answer.ID}}
	case answer.Error != "":
		r = engine.Result{Status: engine.Failed, Diags: diag.Errorf("The batch adapter could not create the object", "%s", answer.Error)}
	case r.Status == engine.OK:
		r = engine.Result{Status: engine.Unknown, Diags: diag.Errorf("No answer from the batch adapter", "Its output has neither an id nor an error for this item.")}
	}
	return s.judge(a, member, r)
}

func firstError(diags diag.List) string {
	for _, d := range diags {
		if !d.Warning {
			line, _, _ := strings.Cut(diag.Diagnostic{Summary: d.Summary, Detail: d.Detail}.String(), "\n")
			return line
		}
	}
	return ""
}

// end commits an attempt's rulings, and then acts on them. done is nil if the
// worker did not answer.
func (s *Scheduler) end(a *attempt, done *messages.Done, rulings []ruling) {
	if !s.keepForHandOver(a) {
		s.vacate(a)
	}
	s.endFetch(a, done)
	// The worker may not have said when the call began.
	began := s.now
	if done != nil {
		began = began.Add(-done.Took)
	}
	s.spend(a.pass, began)
	in := a.intent
	unsettled := s.unsettled(a, done, rulings)
	a.phase = ending
	s.stopIfVital(in, rulings)
	entry := &journal.Entry{End: &journal.End{Attempt: in.Attempt, At: s.now}, Folder: in.Members[0].Folder}
	if done != nil {
		entry.End.Answered, entry.End.Started, entry.End.Took = true, done.Started, done.Took
		entry.Writes = done.Result.Writes
	}
	// A call that is safe to repeat holds up no later run once its provider has stopped.
	if unsettled != nil && (!in.Repeatable || unsettled.Running()) {
		entry.Unsettled = unsettled
	}
	for i := range rulings {
		ru := &rulings[i]
		ru.MayRun = ru.Status == engine.Unknown && unsettled != nil
		entry.End.Verdicts = append(entry.End.Verdicts, ru.Verdict)
		if mark, ok := s.markFor(in, i, *ru, entry); ok {
			entry.Marks = append(entry.Marks, mark)
		}
	}
	then := func() {
		delete(s.attempts, in.Attempt)
		if a.seat != nil {
			s.timers.add(timer{at: s.now.Add(handOver), early: true, then: func() { s.stopHanding(a) }})
		}
		if done != nil {
			s.ack(a.worker, in.Attempt)
		} else if in.Effect != engine.Read {
			s.abandoned[in.Attempt] = true
		}
		for i, ru := range rulings {
			s.enact(a, i, ru, entry)
		}
	}
	if in.Effect == engine.Read {
		then()
		return
	}
	st := step{entry: entry, then: then}
	switch {
	case unsettled == nil:
		st.release = in.Ticket
	case !unsettled.Running():
		st.expire = in.Ticket
	}
	s.steps = append(s.steps, st)
}

// markFor returns what a ruling does to the stack's pending creates.
func (s *Scheduler) markFor(in *journal.Intent, member int, ru ruling, entry *journal.Entry) (journal.Mark, bool) {
	m := in.Members[member]
	reason := firstError(ru.Diags)
	switch {
	case ru.ImportID != "":
		reason = "A batch made it, and it has not been imported yet."
	case in.Effect == engine.Create && ru.Status == engine.Unknown && !ru.Again:
	default:
		return journal.Mark{Address: m.Address}, m.Resolves && len(entry.Writes) > 0
	}
	p := &journal.Pending{
		Pending: engine.Pending{
			Address: m.Address, Type: in.Type, Action: in.Action, Run: s.cfg.Run, Worker: in.Worker,
			Since: s.now.UTC(), Reason: reason, Holds: m.Holds, ImportID: ru.ImportID,
			Locator: m.Locator, Values: m.Values,
		},
		Attempt: in.Attempt, Peer: in.Peer, Batch: in.Batch, Records: m.Records,
	}
	if u := entry.Unsettled; u != nil {
		p.Running = u.Running()
		p.Until = u.Until
	}
	return journal.Mark{Address: m.Address, Pending: p}, true
}

// enact carries out a committed ruling.
func (s *Scheduler) enact(a *attempt, member int, ru ruling, entry *journal.Entry) {
	m, c := a.intent.Members[member], a.members[member].call
	event := engine.Progress{Folder: m.Folder, Address: m.Address, Action: a.intent.Action, Took: entry.End.Took, Text: ru.ID}
	switch {
	case ru.Again:
		event.Stage, event.Text = engine.StageRetrying, ru.reason
	case ru.Status == engine.OK:
		event.Stage = engine.StageDone
	case ru.Status == engine.Unknown && a.intent.Effect == engine.Create:
		event.Stage, event.Text = engine.StagePending, firstError(ru.Diags)
	default:
		event.Stage = engine.StageFailed
	}
	if !ru.Again || ru.reason != "" {
		s.tell(event)
	}
	delete(s.adopted, m.Key)
	switch {
	case c == nil:
		s.cfg.Past.Note(m.Key, ru.Verdict, entry.Writes)
	case !ru.Again:
		s.conclude(c, ru.Outcome(entry.Writes), &Timing{Intent: a.intent, End: entry.End})
	default:
		if !ru.free {
			c.tries++
		}
		c.unsure = c.unsure || ru.Unsure
		if ru.delay == 0 || !s.mayStart(c.Effect) {
			s.admit(c)
		} else {
			s.retrying++
			s.timers.add(timer{at: s.now.Add(ru.delay), early: true, then: func() {
				s.retrying--
				s.admit(c)
			}})
		}
	}
}
