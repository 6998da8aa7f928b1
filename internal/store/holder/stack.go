package holder

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Format is how a language keeps a stack in a document.
type Format interface {
	// Decode reads a document that is not empty.
	Decode(data []byte) (Stack, error)
	// Encode makes the document that follows previous, which may be empty.
	Encode(s Stack, previous []byte) ([]byte, error)
	// Object describes the real thing that a record stands for, if it stands for one.
	Object(key string, record []byte) (Object, bool)
}

// Cipher is what a Format also implements if the journal must not hold a stack's contents in clear.
type Cipher interface {
	// Encrypt gives nil if there is nothing to encrypt with, and the entry may stay as it is.
	Encrypt(entry []byte) ([]byte, error)
	Decrypt(data []byte) ([]byte, error)
}

// StrictCipher is a Cipher that may refuse entries in clear, which anyone could have written.
type StrictCipher interface {
	Cipher
	AllowPlain() error
}

// Object is a real thing that a stack tracks.
type Object struct {
	// Name is what the user calls it. Two objects with one Type and ID are the same thing.
	Name, Type, ID string
	// SecretID says that the ID must not be shown.
	SecretID bool
}

// Stack is what a document or a journal holds.
type Stack struct {
	Records map[string][]byte
	// Pending is by address. It includes the creates that are under way.
	Pending map[string]engine.Pending
}

// NewStack copies records and pending creates, either of which may be nil.
func NewStack(records map[string][]byte, pending []engine.Pending) Stack {
	s := Stack{Records: make(map[string][]byte, len(records)), Pending: map[string]engine.Pending{}}
	maps.Copy(s.Records, records)
	s.Apply(engine.Edit{Pends: pending})
	return s
}

// Clone returns a stack that changes independently. Values are shared.
func (s Stack) Clone() Stack {
	return Stack{Records: maps.Clone(s.Records), Pending: maps.Clone(s.Pending)}
}

// PendingList returns the pending creates in the order of their addresses.
func (s Stack) PendingList() (list []engine.Pending) {
	for _, address := range slices.Sorted(maps.Keys(s.Pending)) {
		list = append(list, s.Pending[address])
	}
	return list
}

// Apply makes an edit.
func (s Stack) Apply(e engine.Edit) {
	for _, w := range e.Writes {
		s.put(w.Key, w.Value)
	}
	for _, address := range e.Resolves {
		delete(s.Pending, address)
	}
	for _, p := range e.Pends {
		s.Pending[p.Address] = p
	}
}

func (s Stack) put(key string, value []byte) {
	if len(value) == 0 {
		delete(s.Records, key)
	} else {
		s.Records[key] = value
	}
}

// EditTo returns the edit that turns s into next.
func (s Stack) EditTo(next Stack) (e engine.Edit) {
	for _, key := range slices.Sorted(maps.Keys(next.Records)) {
		if !bytes.Equal(s.Records[key], next.Records[key]) {
			e.Writes = append(e.Writes, engine.Write{Key: key, Value: next.Records[key]})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Records)) {
		if next.Records[key] == nil {
			e.Writes = append(e.Writes, engine.Write{Key: key})
		}
	}
	for _, p := range s.PendingList() {
		if _, kept := next.Pending[p.Address]; !kept {
			e.Resolves = append(e.Resolves, p.Address)
		}
	}
	for _, p := range next.PendingList() {
		old, was := s.Pending[p.Address]
		same := old.Run == p.Run && old.Action == p.Action && old.Reason == p.Reason && old.ImportID == p.ImportID
		if !was || !same || old.Running != p.Running || old.InFlight != p.InFlight {
			e.Pends = append(e.Pends, p)
		}
	}
	return e
}

// Equal reports whether two stacks hold the same.
func (s Stack) Equal(other Stack) bool { return isEmpty(s.EditTo(other)) }

func isEmpty(e engine.Edit) bool { return len(e.Writes)+len(e.Resolves)+len(e.Pends) == 0 }

// sum stands for a record or a document.
type sum [12]byte

func sumOf(data []byte) sum {
	whole := sha256.Sum256(data)
	return sum(whole[:len(sum{})])
}
