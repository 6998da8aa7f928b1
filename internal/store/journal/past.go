package journal

import (
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Past is what a run's earlier owners did, by call key.
type Past struct {
	// Done holds the calls that are over, and Edits the commits made.
	Done  map[string]engine.Outcome
	Edits map[string]bool
	// Values holds what the program has recorded.
	Values map[string][]byte
	// Unsure holds the calls whose next attempt must read first.
	Unsure map[string]bool
	// Open lists the attempts that have not ended, oldest first.
	Open []*Intent
	// Stop is set if the run may start no more changes.
	Stop *Stop
}

// Recall reads a run's entries, which Stack.Rewind has given their Writes.
func Recall(entries []Entry) Past {
	p := Past{Done: map[string]engine.Outcome{}, Edits: map[string]bool{}, Values: map[string][]byte{}, Unsure: map[string]bool{}}
	open := map[uint64]*Intent{}
	for _, e := range entries {
		switch {
		case e.Intent != nil:
			open[e.Intent.Attempt] = e.Intent
		case e.End != nil:
			for i, v := range e.End.Verdicts {
				p.Note(open[e.End.Attempt].Members[i].Key, v, e.Writes)
			}
			delete(open, e.End.Attempt)
		case e.Stop != nil:
			p.Stop = e.Stop
		case e.Value != nil && e.Value.SameAs != "":
			p.Values[e.Value.Key] = p.Values[e.Value.SameAs]
		case e.Value != nil:
			p.Values[e.Value.Key] = e.Value.Data
		default:
			p.Edits[e.Edit] = true
		}
	}
	for _, attempt := range slices.Sorted(maps.Keys(open)) {
		p.Open = append(p.Open, open[attempt])
	}
	return p
}

// Of picks the entries that are about the stack in a folder.
func Of(folder string, entries []Entry) (picked []Entry) {
	for _, e := range entries {
		if e.Folder == folder {
			picked = append(picked, e)
		}
	}
	return picked
}

// Empty reports whether no call or edit has had an effect, or may have.
func (p Past) Empty() bool { return len(p.Done)+len(p.Edits)+len(p.Unsure)+len(p.Open) == 0 }

// Note adds a committed verdict on a call.
func (p Past) Note(key string, v Verdict, writes []engine.Write) {
	switch {
	case !v.Again:
		p.Done[key] = v.Outcome(writes)
	case v.Unsure:
		p.Unsure[key] = true
	}
}
