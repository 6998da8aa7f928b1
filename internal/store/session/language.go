package session

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// Language is what a session needs to know of a language's records and documents.
//
// A working copy has one record of its own, the meta record, which no journal or
// document holds. An absent one is nil.
type Language interface {
	holder.Format
	MetaKey() string
	// MetaFor gives the meta record of a copy of a document, and whether old differs in a way that matters.
	MetaFor(document, old []byte) (meta []byte, stale bool)
	// NoteMeta is told of the meta record before a document is written.
	NoteMeta(meta []byte)
	// Unsaved reads from a meta record the note of holder.Unsaved, which WithUnsaved puts there.
	Unsaved(meta []byte) ([]byte, error)
	WithUnsaved(meta, note []byte) ([]byte, error)
	// Exists reports whether a document stands for a state, even an empty one.
	Exists(document []byte) bool
	// Instance describes the object of a record, or gives nil if it has none.
	Instance(key string, record []byte) *Instance
	Advice() Advice
}

// Instance is an object, as far as it tells what came of a create.
type Instance struct {
	// Address is that of the create. ShownID is the ID, unless that is secret.
	Address, ID, ShownID string
	// Attributes tell objects apart that have no ID.
	Attributes []byte
	Tainted    bool
}

// Advice has the commands that messages name.
type Advice struct {
	// Writers are the commands that write what the backend is owed.
	Writers string
	// KeepMerged is the lines that keep a state as it is read, with its journal folded in.
	KeepMerged string
}

func (s *Session) metaOf(snapshot engine.Snapshot) []byte {
	return snapshot.Records[s.format.MetaKey()]
}

func (s *Session) stackOf(snapshot engine.Snapshot) holder.Stack {
	stack := holder.NewStack(snapshot.Records, snapshot.Pending)
	delete(stack.Records, s.format.MetaKey())
	return stack
}
