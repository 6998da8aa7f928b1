package holder

import (
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// unsaved says which records of a working copy never reached the backend. The values
// stay in the working copy.
type unsaved struct {
	// Chain and Documents are the backend as the holder may have left it.
	Chain     string           `msgpack:"chain"`
	Documents []sum            `msgpack:"documents"`
	Was       map[string][]sum `msgpack:"was"`
}

// Unsaved returns a note of what the backend lacks of a stack, for a later command's
// Found.Restore. It is nil if the backend lacks nothing.
func (h *Holder) Unsaved(s Stack) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	edits := slices.Clone(h.unsaved)
	if rest := h.stack.EditTo(s); !isEmpty(rest) {
		edits = append(edits, h.describe("", rest))
	}
	changes := changesOf(edits)
	// A create that was only announced leaves nothing to save.
	if len(edits) == 0 || len(changes)+len(s.Pending) == 0 {
		return nil
	}
	note := unsaved{Chain: h.chain, Documents: append(slices.Clone(h.announced), sumOf(h.document.Data)), Was: map[string][]sum{}}
	for key, c := range changes {
		note.Was[key] = c.was
	}
	data, err := wire.Marshal(note)
	if err != nil {
		panic(fmt.Sprintf("holder: a note is plain data, yet cannot be encoded: %v", err))
	}
	return data
}

// Restore adds to f.Stack what an earlier command could not write, and left in a working copy.
func (f *Found) Restore(format Format, note []byte, copy Stack) error {
	var u unsaved
	if err := wire.Unmarshal(note, &u); err != nil {
		return fmt.Errorf("the note of what an earlier command could not write is damaged: %w", err)
	}
	maps.Copy(f.Stack.Pending, copy.Pending)
	othersWorked := slices.ContainsFunc(f.marked, func(id string) bool { return id != u.Chain }) && len(f.Unfinished) > 0
	if slices.Contains(u.Documents, sumOf(f.Document)) && !othersWorked {
		for key := range u.Was {
			f.Stack.put(key, copy.Records[key])
		}
		return nil
	}
	changes := map[string]change{}
	for key, was := range u.Was {
		changes[key] = change{was: was, value: copy.Records[key]}
	}
	f.Conflicts = append(f.Conflicts, merge(format, f.Stack, changes)...)
	return nil
}
