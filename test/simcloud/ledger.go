package simcloud

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// Call is one line of the ledger.
type Call struct {
	Op      Op     `json:"op"`
	Type    string `json:"type,omitempty"`
	Name    string `json:"name,omitempty"`
	ID      string `json:"id,omitempty"`
	Parent  string `json:"parent,omitempty"`
	Region  string `json:"region,omitempty"`
	Private string `json:"private,omitempty"`
	// Items names the objects that a Batch asked for.
	Items []string `json:"items,omitempty"`
	// Made lists the ids of the objects that the call made, whatever it answered.
	Made []string `json:"made,omitempty"`
	// PID is the calling process, and PPID its parent: the worker.
	PID  int `json:"pid"`
	PPID int `json:"ppid"`
	// Start and End are ticks of one counter, so they order all events exactly.
	// End is 0 while the call is in flight.
	Start int       `json:"start"`
	End   int       `json:"end,omitempty"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	Error string    `json:"error,omitempty"`
	// Busy says that the parent refused the call.
	Busy bool `json:"busy,omitempty"`
}

// Before reports whether c had ended when other started.
func (c Call) Before(other Call) bool { return c.End != 0 && c.End < other.Start }

func (c Call) occupiesParent() bool { return c.Parent != "" && c.Op.Changes() }

// Ledger is a list of calls, in the order in which they started.
type Ledger []Call

// Ledger returns every call so far, including those in flight.
func (c *Cloud) Ledger() Ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ledger)
}

// WaitFor blocks until ready accepts the ledger. ready must not call the cloud.
func (c *Cloud) WaitFor(t testing.TB, ready func(Ledger) bool) {
	t.Helper()
	if !c.await(func() bool { return ready(c.ledger) }) {
		t.Fatalf("the ledger never came to the awaited state:\n%s", c.Ledger())
	}
}

// Where returns the calls that keep accepts.
func (l Ledger) Where(keep func(Call) bool) Ledger {
	var kept Ledger
	for _, c := range l {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// Matching returns the calls that m selects; Match{} gives all changes.
func (l Ledger) Matching(m Match) Ledger { return l.Where(m.matches) }

// Ended returns the calls that are no longer in flight.
func (l Ledger) Ended() Ledger { return l.Where(func(c Call) bool { return c.End != 0 }) }

// Busy returns the calls that a busy parent refused.
func (l Ledger) Busy() Ledger { return l.Where(func(c Call) bool { return c.Busy }) }

// ByProcess groups the calls by the provider process that made them.
func (l Ledger) ByProcess() map[int]Ledger { return group(l, func(c Call) int { return c.PID }) }

// ByWorker groups the calls by the parent of the provider process that made them.
func (l Ledger) ByWorker() map[int]Ledger { return group(l, func(c Call) int { return c.PPID }) }

// ByParent groups the calls by the parent of their object.
func (l Ledger) ByParent() map[string]Ledger {
	return group(l, func(c Call) string { return c.Parent })
}

func group[K comparable](l Ledger, key func(Call) K) map[K]Ledger {
	groups := map[K]Ledger{}
	for _, c := range l {
		groups[key(c)] = append(groups[key(c)], c)
	}
	return groups
}

// Overlap is the greatest number of these calls that were in flight at once.
func (l Ledger) Overlap() int {
	var open []Call
	most := 0
	for _, c := range l {
		open = append(slices.DeleteFunc(open, func(earlier Call) bool { return earlier.Before(c) }), c)
		most = max(most, len(open))
	}
	return most
}

// MadeTwice returns the names of which more than one object was made, sorted.
func (l Ledger) MadeTwice() []string {
	made := map[string]int{}
	var names []string
	for _, c := range l {
		for _, id := range c.Made {
			name := id[:strings.LastIndexByte(id, '-')]
			if made[name]++; made[name] == 2 {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// String gives one line for each call.
func (l Ledger) String() string {
	var b strings.Builder
	for _, c := range l {
		fmt.Fprintf(&b, "%4d..%-4d %-9s %s name=%q id=%q parent=%q pid=%d/%d %s\n",
			c.Start, c.End, c.Op, c.Type, c.Name, c.ID, c.Parent, c.PPID, c.PID, c.Error)
	}
	return b.String()
}
