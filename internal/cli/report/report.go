// Package report explains where a run's time went, from its journal.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// Report is the analysis of one run.
type Report struct {
	Run journal.Run
	// Total is the whole run; Planning and Asking are its parts before any change.
	Total, Planning, Asking time.Duration
	// Calls are the attempts that have ended, in the order of their ends.
	Calls []*Call
	// Spent sums them up, and OnPath those of the critical path.
	Spent, OnPath Times
	// Path is the chain of calls that ended last, each made ready by the one before.
	Path []*Call
	// Parents are the limits' keys, the most waited for first.
	Parents []Parent
	Advice  string
}

// Times splits the life of calls.
type Times struct{ Permit, Rate, Slot, Work time.Duration }

func (t *Times) add(u Times) {
	*t = Times{t.Permit + u.Permit, t.Rate + u.Rate, t.Slot + u.Slot, t.Work + u.Work}
}

// Call is one attempt at a change.
type Call struct {
	Times
	Address  string
	Action   engine.Action
	Worker   string
	Provider string
	Limits   []string
	Rates    []string
	Failed   bool
	// Ready is counted from the start of the run; the Times follow it in their order.
	Ready time.Duration

	seat  string
	cause *Call
}

func (c *Call) start() time.Duration { return c.Ready + c.Permit + c.Rate + c.Slot }
func (c *Call) end() time.Duration   { return c.start() + c.Work }

// Parent is one key of a limit.
type Parent struct {
	Times
	Name  string
	Calls int
	// Peak is the most calls that ran under it at once.
	Peak int
}

// New analyses a run, which may still be going on.
func New(run journal.Run, entries []journal.Entry, now time.Time) *Report {
	r := &Report{Run: run, Total: cmp.Or(run.Ended, now).Sub(run.Started)}
	r.Planning = cmp.Or(run.Asked, run.Approved, run.Ended, now).Sub(run.Started)
	if !run.Asked.IsZero() {
		r.Asking = cmp.Or(run.Approved, run.Ended, now).Sub(run.Asked)
	}
	r.readCalls(entries)
	if len(r.Calls) > 0 {
		for c := r.Calls[len(r.Calls)-1]; c != nil; c = c.cause {
			r.Path = append(r.Path, c)
			r.OnPath.add(c.Times)
		}
		slices.Reverse(r.Path)
	}
	r.findParents()
	r.Advice = r.advise()
	return r
}

func (r *Report) readCalls(entries []journal.Entry) {
	intents, byKey := map[uint64]*journal.Intent{}, map[string]*Call{}
	for _, e := range entries {
		if e.Intent != nil {
			intents[e.Intent.Attempt] = e.Intent
		}
		if e.End == nil || intents[e.End.Attempt] == nil {
			continue
		}
		in, end := intents[e.End.Attempt], e.End
		first := in.Members[0]
		c := &Call{
			Address: engine.Qualified(first.Folder, first.Address), Action: in.Action, Worker: in.Worker, Provider: in.Name, Limits: in.Limits, Rates: in.Rates,
			Ready: in.Ready.Sub(r.Run.Started), seat: fmt.Sprint(in.Provider, "#", in.Seat),
			Failed: slices.ContainsFunc(end.Verdicts, func(v journal.Verdict) bool { return v.Status != engine.OK }),
			// A retry follows from the attempt before it.
			cause: cmp.Or(byKey[first.Key], byKey[first.Cause]),
		}
		if len(in.Members) > 1 {
			c.Address += fmt.Sprintf(" and %d more", len(in.Members)-1)
		}
		// Only the coordinator's clock places a call; the worker's gives its length.
		if c.Work = end.At.Sub(in.Placed); end.Answered {
			c.Work = min(c.Work, end.Took)
		}
		c.Rate = in.Paced
		c.Permit = max(in.Permitted.Sub(in.Ready)-c.Rate, 0)
		c.Slot = max(end.At.Sub(in.Permitted)-c.Work, 0)
		for _, m := range in.Members {
			byKey[m.Key] = c
		}
		r.Calls = append(r.Calls, c)
		r.Spent.add(c.Times)
	}
}

func (r *Report) findParents() {
	calls := map[string][]*Call{}
	for _, c := range r.Calls {
		for _, limit := range c.Limits {
			calls[limit] = append(calls[limit], c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		p := Parent{Name: name, Calls: len(calls[name]), Peak: peak(calls[name])}
		for _, c := range calls[name] {
			p.add(c.Times)
		}
		r.Parents = append(r.Parents, p)
	}
	slices.SortStableFunc(r.Parents, func(a, b Parent) int { return cmp.Compare(b.Permit, a.Permit) })
}

// peak is the most of the calls that worked at once.
func peak(calls []*Call) (most int) {
	var starts, ends []time.Duration
	for _, c := range calls {
		starts, ends = append(starts, c.start()), append(ends, c.end())
	}
	slices.Sort(starts)
	slices.Sort(ends)
	ended := 0
	for i, start := range starts {
		for ended < i && ends[ended] <= start {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}
