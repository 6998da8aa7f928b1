package holder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Found is a state as a command finds it.
type Found struct {
	// Document is as it is stored, and Stack is that with the journal folded in.
	Document []byte
	Stack    Stack
	// Unfinished lists the runs whose results the journal has, and the document may lack.
	Unfinished []string
	// Merged says that someone else has written the document since one of them began.
	Merged bool
	// Conflicts lists what Stack leaves out of the journal for that reason.
	Conflicts []Conflict

	// stored is what the document alone holds.
	stored Stack
	// marked lists the chains that hold more than heartbeats.
	marked []string
	// late lists the documents that a stopped holder may still be about to write over this one.
	late []sum
}

// fold lays the journal over a document.
func fold(format Format, document []byte, chains []*chain) (Found, error) {
	found := Found{Document: document, stored: NewStack(nil, nil)}
	if len(bytes.TrimSpace(document)) > 0 {
		var err error
		if found.stored, err = format.Decode(document); err != nil {
			return found, err
		}
	}
	found.Stack = found.stored.Clone()
	current := sumOf(document)
	held := map[string]bool{}
	for _, c := range chains {
		for _, m := range c.marks() {
			if m.Over == current && m.Document != current && !c.folded {
				found.late = append(found.late, m.Document)
			}
			for _, id := range m.Folds {
				held[id] = held[id] || m.Document == current
			}
		}
	}
	untouched := true
	for _, c := range chains {
		marks := c.marks()
		if c.folded || len(marks) == 0 {
			continue
		}
		found.marked = append(found.marked, c.id)
		if held[c.id] {
			continue
		}
		start, follows := startOf(marks, current)
		edits := c.editsFrom(start.From)
		changes := changesOf(edits)
		if follows && untouched {
			for key, change := range changes {
				found.Stack.put(key, change.value)
			}
		} else {
			found.Conflicts = append(found.Conflicts, merge(format, found.Stack, changes)...)
		}
		foldPending(found.Stack, start.Pending, edits)
		untouched = untouched && len(changes) == 0
		if run := latestRun(start, edits); run != "" && !c.closed() {
			found.Unfinished = append(found.Unfinished, run)
			found.Merged = found.Merged || !follows
		}
	}
	return found, nil
}

// startOf gives the latest mark of a document. If there is none, someone else wrote
// it, and there is no telling which of the chain's writes they saw.
func startOf(marks []*mark, document sum) (start *mark, follows bool) {
	for _, m := range slices.Backward(marks) {
		if m.Document == document {
			return m, true
		}
	}
	return marks[0], false
}

func latestRun(start *mark, edits []edit) string {
	for _, e := range slices.Backward(edits) {
		if e.Run != "" {
			return e.Run
		}
	}
	return start.Run
}

// foldPending adds a chain's pending creates to a stack's, and ends those that the chain ended.
func foldPending(s Stack, first []engine.Pending, edits []edit) {
	own := NewStack(nil, first)
	for _, e := range edits {
		for _, address := range e.Resolves {
			if s.Pending[address].Run == own.Pending[address].Run {
				delete(s.Pending, address)
			}
		}
		own.Apply(engine.Edit{Resolves: e.Resolves, Pends: e.Pends})
	}
	s.Apply(engine.Edit{Pends: own.PendingList()})
}

// Read gives a state with its journal folded in. It takes no lock and writes nothing.
func Read(ctx context.Context, state backend.State, format Format) (Found, error) {
	document, chains, err := look(ctx, state, format)
	if err != nil {
		return Found{}, err
	}
	return fold(format, document.Data, chains)
}

// ReadAlone gives a document without decoding it, and reports whether the journal has nothing to add.
func ReadAlone(ctx context.Context, state backend.State, format Format) (document []byte, alone bool, err error) {
	found, chains, err := look(ctx, state, format)
	adds := func(c *chain) bool { return !c.folded && len(c.marks()) > 0 }
	return found.Data, !slices.ContainsFunc(chains, adds), err
}

// look reads the document and the journal while a holder may be writing both.
func look(ctx context.Context, state backend.State, format Format) (backend.Document, []*chain, error) {
	document, err := state.Read(ctx)
	if err != nil || state.Beside() == nil {
		return document, nil, err
	}
	journal := newScanner(state.Beside(), format, "")
	for {
		chains, err := journal.scan(ctx)
		if errors.Is(err, backend.ErrDenied) {
			return document, nil, nil
		}
		if err != nil {
			return document, nil, fmt.Errorf("reading the journal beside the state: %w", err)
		}
		if allFollow(chains, sumOf(document.Data)) {
			return document, chains, nil
		}
		// Either someone else wrote the document, or its holder has moved on between the two reads.
		again, err := state.Read(ctx)
		if err != nil || bytes.Equal(again.Data, document.Data) {
			return again, chains, err
		}
		document = again
	}
}

func allFollow(chains []*chain, document sum) bool {
	for _, c := range chains {
		if marks := c.marks(); len(marks) > 0 && !c.folded {
			if _, follows := startOf(marks, document); !follows {
				return false
			}
		}
	}
	return true
}
