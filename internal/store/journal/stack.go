package journal

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Stack is a stack's content.
type Stack struct {
	Records map[string][]byte
	Pending map[string]*Pending
}

// NewStack returns an empty stack.
func NewStack() Stack {
	return Stack{Records: map[string][]byte{}, Pending: map[string]*Pending{}}
}

// Clone returns a stack that changes independently. Values are shared.
func (s Stack) Clone() Stack {
	return Stack{Records: maps.Clone(s.Records), Pending: maps.Clone(s.Pending)}
}

// PendingList returns the pending creates in the order of their addresses.
func (s Stack) PendingList() []engine.Pending {
	var list []engine.Pending
	for _, address := range slices.Sorted(maps.Keys(s.Pending)) {
		list = append(list, s.Pending[address].Pending)
	}
	return list
}

// Apply makes the entry's changes, and notes in it how to undo them.
func (s Stack) Apply(e *Entry) {
	e.Undo, e.Unmark = nil, nil
	for _, w := range e.Writes {
		undo := s.write(w)
		// An edit is not replayed with its writes, so it need not note idle ones.
		if e.End != nil || !bytes.Equal(undo.Value, w.Value) {
			e.Undo = append(e.Undo, undo)
		}
	}
	for _, m := range e.Marks {
		if m.Pending != nil && m.Pending.Digest == nil {
			m.Pending.Digest = s.Digest(m.Pending.Records)
		}
		if undo := s.mark(m); undo.Pending != nil || m.Pending != nil {
			e.Unmark = append(e.Unmark, undo)
		}
	}
}

// Rewind undoes entries, which must be the last that were applied, and gives
// them back their Writes.
func (s Stack) Rewind(entries []Entry) {
	for i := range slices.Backward(entries) {
		e := &entries[i]
		e.Writes = make([]engine.Write, len(e.Undo))
		for j, w := range slices.Backward(e.Undo) {
			e.Writes[j] = s.write(w)
		}
		for _, m := range slices.Backward(e.Unmark) {
			s.mark(m)
		}
	}
}

func (s Stack) write(w engine.Write) (undo engine.Write) {
	undo = engine.Write{Key: w.Key, Value: s.Records[w.Key]}
	if len(w.Value) == 0 {
		delete(s.Records, w.Key)
	} else {
		s.Records[w.Key] = w.Value
	}
	return undo
}

func (s Stack) mark(m Mark) (undo Mark) {
	undo = Mark{Address: m.Address, Pending: s.Pending[m.Address]}
	if m.Pending == nil {
		delete(s.Pending, m.Address)
	} else {
		s.Pending[m.Address] = m.Pending
	}
	return undo
}

// Digest sums up the values of some records.
func (s Stack) Digest(keys []string) []byte {
	h := sha256.New()
	for _, key := range keys {
		fmt.Fprintf(h, "%d:", len(s.Records[key]))
		h.Write(s.Records[key])
	}
	return h.Sum(nil)
}
