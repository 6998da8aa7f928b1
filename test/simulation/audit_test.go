package simulation

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// This file holds the promises of docs/reliability.md. But for the intents, they are
// judged by what the cloud sees and what the stack holds.

// auditStart holds that a task with an effect starts after its intent, on the worker that
// the intent names while that has a lease, and before the journal says that it never started.
func (c *call) auditStart() {
	var intent *journal.Intent
	for _, e := range c.run.journal {
		switch {
		case e.Intent != nil && e.Intent.Attempt == c.Task.Attempt:
			intent = e.Intent
		case e.End != nil && e.End.Attempt == c.Task.Attempt && (e.End.Answered || e.End.Verdicts[0].Status == engine.NotStarted):
			c.w.fail("started after its end: attempt %x of %s", c.Task.Attempt, c.run.id)
		}
	}
	record := c.w.etcd.workers[c.incarnation]
	switch {
	case intent == nil:
		c.w.fail("effect before intent: attempt %x of %s", c.Task.Attempt, c.run.id)
	case intent.Worker != c.incarnation || record == nil || record.Away:
		c.w.fail("started without its lease: attempt %x of %s, for %s, on %s", c.Task.Attempt, c.run.id, intent.Worker, c.incarnation)
	}
}

// lives reports whether a call is in flight and promised its permit and its address. That
// promise ends a quarantine after its provider has really stopped, whatever anyone believes.
func (c *call) lives() bool {
	return c.w.now.Before(c.ends) && (c.stopped.IsZero() || c.w.now.Sub(c.stopped) < quarantine)
}

// auditSubject holds that nothing is changed while an earlier call on it lives.
func (c *call) auditSubject(subject string) {
	for _, other := range c.w.cloud.calls {
		made := slices.ContainsFunc(other.made, func(o *object) bool { return o.id == subject })
		if other != c && other.lives() && (made || slices.Contains(other.subjects, subject)) {
			c.w.fail("overtaken: %s changes %s while attempt %x of %s is running", c.run.id, subject, other.Task.Attempt, other.run.id)
		}
	}
	c.subjects = append(c.subjects, subject)
}

func (c *call) auditLimit(l limit) {
	cl := c.w.cloud
	cl.calls = slices.DeleteFunc(cl.calls, func(other *call) bool { return !other.lives() })
	holders := 0
	for _, other := range cl.calls {
		if slices.Contains(other.limits, l) {
			holders++
		}
	}
	if holders > l.max {
		c.w.fail("excess permit holder: %d calls under %s, the last for %s", holders, l.key, c.run.id)
	}
}

// auditCreate holds that nothing is made in place of an object that the state has never had.
func (c *call) auditCreate(o *object) {
	s := c.run.stack
	for _, other := range s.objects() {
		if other.id == o.id || other.Name == o.Name && other.typ == o.typ && !s.hasStored(other.id) {
			c.w.fail("made twice: %s of %s, after %s of %s", o.address, o.run.id, other.address, other.run.id)
		}
	}
}

var objectID = regexp.MustCompile(`obj-[0-9a-f]{10}`)

// auditEffect holds that no effect is repeated blindly, or uses what a takeover could lose.
func (c *call) auditEffect(what, arguments string) {
	_, subject, _ := strings.Cut(what, " ")
	c.auditSubject(subject)
	if _, again := c.run.effects[what]; again && !c.Task.Unsure {
		c.w.fail("repeated blindly: %s of %s", what, c.run.id)
	}
	for _, used := range slices.Concat(takenValue.FindAllString(arguments, -1), objectID.FindAllString(arguments, -1)) {
		own := slices.ContainsFunc(c.made, func(o *object) bool { return o.id == used })
		if !own && !c.run.stack.hasStored(used) {
			c.w.fail("used before it was committed: %s, by %s of %s", used, what, c.run.id)
		}
	}
}

// valueAudit holds that user code gets no answer before the values that its program had recorded by then are committed.
type valueAudit struct {
	recorded, committed int
	// needs has that count for each answer, by the answer's first byte.
	needs map[*byte]int
}

func (v *valueAudit) noteRequests(requests []host.Request) {
	if v.needs == nil {
		v.needs = map[*byte]int{}
	}
	for _, r := range requests {
		switch {
		case r.Record != nil:
			v.recorded++
		case r.Answer != nil:
			v.needs[&r.Answer.Data[0]] = v.recorded
		}
	}
}

func (v *valueAudit) noteCommit(c *sched.Commit) {
	for _, e := range c.Entries {
		if e.Value != nil {
			v.committed++
		}
	}
}

func (v *valueAudit) audit(w *world, replies []messages.Reply) {
	for _, r := range replies {
		if v.needs[&r.Data[0]] > v.committed {
			w.fail("answered before a value was committed: ask %d of attempt %x", r.Ask, r.Attempt)
		}
	}
}

func (s *stack) hasStored(text string) bool {
	return slices.ContainsFunc(s.stored, func(data []byte) bool { return bytes.Contains(data, []byte(text)) })
}

// objects lists those that the stack's runs have made.
func (s *stack) objects() (made []*object) {
	for _, id := range slices.Sorted(maps.Keys(s.w.cloud.objects)) {
		if o := s.w.cloud.objects[id]; o.run != nil && o.run.stack == s {
			made = append(made, o)
		}
	}
	return made
}

// untracked lists the live objects that are not in the state, and were not dropped on purpose.
func (s *stack) untracked() []*object {
	tracked := s.project.ids(s.Records)
	return slices.DeleteFunc(s.objects(), func(o *object) bool {
		return o.deleted || slices.Contains(tracked, o.id) || s.hasStored(o.id) && s.project.mayForget(o)
	})
}

// auditObjects holds that every object is in the state or named as pending.
func (s *stack) auditObjects() {
	for _, o := range s.untracked() {
		p := s.Pending[o.address]
		if p == nil && !slices.ContainsFunc(s.PendingList(), func(p engine.Pending) bool { return p.ImportID == o.id }) {
			s.w.fail("result lost: %s of %s is neither in the state nor pending", o.address, o.run.id)
		}
	}
}

// auditLateResults holds that what a live worker saw made is, in the end, known by its id.
func (s *stack) auditLateResults() {
	for _, o := range s.untracked() {
		named := slices.ContainsFunc(s.notices, func(notice string) bool { return strings.Contains(notice, o.id) }) ||
			slices.ContainsFunc(s.PendingList(), func(p engine.Pending) bool { return p.ImportID == o.id })
		if o.witness != nil && !o.witness.dead && !named {
			s.w.fail("result lost: a live worker saw %s of %s made, and nothing has its id", o.address, o.run.id)
		}
	}
}

// audit checks a run that has just ended, and notes its outcome.
func (r *run) audit(end driver.End) {
	s := r.stack
	s.auditObjects()
	s.auditAdoptions()
	s.w.seen[s.name+" "+string(end.Run.Status)]++
	s.w.seen["pending create"] += len(s.Pending)
	r.outcome = []string{fmt.Sprint(r.id, " ", end.Run.Status)}
	for _, d := range end.Ending.Summary.Diags {
		if strings.HasPrefix(d.Summary, "Internal error") || strings.HasPrefix(d.Summary, "Provider produced") || d.Summary == "Invalid call" {
			s.w.fail("the engine failed: %s: %s", r.id, d)
		}
	}
	if end.Run.Status == journal.Succeeded {
		r.auditSuccess()
	}
	for _, what := range slices.Sorted(maps.Keys(r.effects)) {
		r.outcome = append(r.outcome, "call "+what+" "+r.effects[what])
	}
	for _, key := range slices.Sorted(maps.Keys(s.Records)) {
		r.outcome = append(r.outcome, "record "+key+" "+s.project.comparable(s.Records[key]))
	}
	r.outcome = append(r.outcome, "summary "+string(end.Ending.Summary.Data))
}

// auditSuccess holds that a run which ends well has left nothing of its own undone.
func (r *run) auditSuccess() {
	for _, p := range r.stack.PendingList() {
		if p.Run == r.id {
			r.stack.w.fail("false success: %s has left %s pending", r.id, p.Address)
		}
	}
}

// outcomes gives what all runs came to. The values from outside are numbered in the order
// in which they appear, so two schedules agree if the same places share the same values.
func (w *world) outcomes() (lines []string) {
	numbers := map[string]string{}
	number := func(value string) string {
		if numbers[value] == "" {
			numbers[value] = fmt.Sprintf("<value %d>", len(numbers)+1)
		}
		return numbers[value]
	}
	for _, s := range w.stacks {
		for _, r := range s.runs {
			for _, line := range r.outcome {
				lines = append(lines, takenValue.ReplaceAllStringFunc(line, number))
			}
		}
	}
	return lines
}

// auditAgainst holds that the runs came to what they come to when they are left alone.
func (w *world) auditAgainst(want []string) {
	got := append(w.outcomes(), "nothing more")
	for i, line := range append(slices.Clip(want), "nothing more") {
		if got[i] != line {
			w.fail("not as when left alone:\n got  %q\n want %q", got[i], line)
			return
		}
	}
}
