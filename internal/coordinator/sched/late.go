package sched

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// allowed reports whether every write is to one of the given records.
func allowed(writes []engine.Write, records []string) bool {
	return !slices.ContainsFunc(writes, func(w engine.Write) bool { return !slices.Contains(records, w.Key) })
}

// batchAnswers reads a batch adapter's result. It is empty if that is unreadable.
func batchAnswers(r engine.Result) messages.BatchAnswers {
	var answers messages.BatchAnswers
	if wire.Unmarshal(r.Data, &answers) != nil {
		return nil
	}
	return answers
}

// Late judges results that come after their run has ended. It returns the entries that
// record them, for one commit, and what the user must be told about any that were
// superseded. past is the run's journal, if that still exists.
func Late(s journal.Stack, from wire.Peer, run string, results []messages.Done, past []journal.Entry) (entries []journal.Entry, superseded []string) {
	for _, done := range results {
		entry, notices := judgeLate(s, from, messages.Late{Run: run, Done: done}, past)
		if len(entry.Marks) > 0 {
			entries = append(entries, entry)
		}
		superseded = append(superseded, notices...)
	}
	return entries, superseded
}

func judgeLate(s journal.Stack, from wire.Peer, late messages.Late, past []journal.Entry) (entry journal.Entry, superseded []string) {
	entry.Edit = "late"
	result := late.Done.Result
	answers := batchAnswers(result)
	settled := map[string]bool{}
	for _, address := range slices.Sorted(maps.Keys(s.Pending)) {
		p := s.Pending[address]
		if p.Run != late.Run || p.Attempt != late.Done.Attempt || p.Peer != from {
			continue
		}
		switch answer := answers[address]; {
		case p.Batch && answer.ID != "":
			named := *p
			named.ImportID = answer.ID
			entry.Marks = append(entry.Marks, journal.Mark{Address: address, Pending: &named})
		case p.Batch && answer.Error != "", result.Status == engine.NotStarted, p.Batch && result.Status == engine.Failed:
			entry.Marks = append(entry.Marks, journal.Mark{Address: address})
		case p.Batch, result.Status == engine.Unknown:
			// The worker knows no more than we do.
		case allowed(result.Writes, p.Records) && (len(result.Writes) == 0 || bytes.Equal(p.Digest, s.Digest(p.Records))):
			entry.Writes = result.Writes
			entry.Marks = append(entry.Marks, journal.Mark{Address: address})
		default:
			continue
		}
		settled[address] = true
	}

	intent, end := find(past, late.Done.Attempt)
	if intent == nil {
		// The run's journal has expired, so its pending creates are all there is to go by.
		if len(settled) == 0 && len(result.Writes) > 0 {
			superseded = append(superseded, supersededText(late.Run, "call", result.Writes[0].Key, result.ID))
		}
		return entry, superseded
	}
	if intent.Peer != from || intent.Repeatable || end != nil && end.Answered {
		return entry, nil
	}
	for _, m := range intent.Members {
		id := result.ID
		if intent.Batch {
			id = answers[m.Address].ID
		}
		if !settled[m.Address] && (len(result.Writes) > 0 || id != "") && !reachedAgain(past, m.Address, id) {
			superseded = append(superseded, supersededText(late.Run, string(intent.Action), m.Address, id))
		}
	}
	return entry, superseded
}

// reachedAgain reports whether the run has itself stored that very object since, as it does
// when it adopts a lost create or repeats a lost update.
func reachedAgain(past []journal.Entry, address, id string) bool {
	attempts := map[uint64]bool{}
	for _, e := range past {
		switch {
		case e.Intent != nil:
			attempts[e.Intent.Attempt] = e.Intent.Members[0].Address == address
		case e.End != nil && attempts[e.End.Attempt]:
			if verdict := e.End.Verdicts[0]; verdict.Status == engine.OK && id != "" && verdict.ID == id {
				return true
			}
		}
	}
	return false
}

func find(entries []journal.Entry, attempt uint64) (intent *journal.Intent, end *journal.End) {
	for _, e := range entries {
		if e.Intent != nil && e.Intent.Attempt == attempt {
			intent = e.Intent
		} else if e.End != nil && e.End.Attempt == attempt {
			end = e.End
		}
	}
	return intent, end
}

func supersededText(run, action, address, id string) string {
	if id != "" {
		address += fmt.Sprintf(" [id=%s]", id)
	}
	return fmt.Sprintf("The %s of %s in run %s finished after the run had given it up and the stack had moved on. "+
		"Its result was not written to the state. Check whether it left an object that the state does not hold.", action, address, run)
}
