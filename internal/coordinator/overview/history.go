package overview

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// history is what a stack's kept runs say of it. It is made from the latest run backwards.
type history struct {
	last *messages.RunInfo
	// changing says that an open run has the stack's lock.
	changing bool
	drift    *messages.Drift
	needs    []string
	// A run on one stack finds other links than a run on many, so each kind outdates only its own.
	aloneKnown, estateKnown bool
	// begun says that the runs before this point were of a stack that has been deleted.
	begun bool
}

// histories goes through runs, which are oldest first.
func (c *Cache) histories(runs []journal.Run, sees func(journal.Run) bool) map[string]history {
	all := map[string]history{}
	for _, run := range slices.Backward(runs) {
		findings := map[string]engine.Finding{}
		for _, finding := range c.findings[run.ID] {
			findings[finding.Folder] = finding
		}
		// A run on many stacks is hidden from one who may read only some. What it has found of those is not.
		shownID := ""
		if sees(run) {
			shownID = run.ID
		}
		for folder, name := range run.Folders() {
			finding := findings[folder]
			// These are known before the run has ended.
			for _, need := range run.Needs[folder] {
				finding.Needs = append(slices.Clip(finding.Needs), run.Stacks[need])
			}
			h := all[name]
			h.add(&run, shownID, finding)
			all[name] = h
		}
	}
	return all
}

func (h *history) add(run *journal.Run, shownID string, finding engine.Finding) {
	h.begun = h.begun || run.Command == engine.CommandDeleteStack && run.Status == journal.Succeeded
	if h.begun {
		return
	}
	changing := run.Changes && run.Ended.IsZero()
	if h.last == nil || changing {
		h.last = &messages.RunInfo{ID: shownID, Command: run.Command, Status: run.Status, Started: run.Started}
	}
	h.changing = h.changing || changing
	if h.drift == nil && finding.Refreshed {
		h.drift = &messages.Drift{Objects: finding.Drifted, Run: shownID, Checked: run.Started}
	}
	known := &h.aloneKnown
	if len(run.Stacks) > 0 {
		known = &h.estateKnown
	}
	if !*known {
		h.needs = append(h.needs, finding.Needs...)
		*known = finding.AllNeeds
	}
}
