package tfstate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// State is a whole stack.
type State struct {
	// Meta is zero for a stack that has never been written.
	Meta Meta
	// Objects are in order of address; a current object precedes those it deposed.
	Objects []*Object
	// Outputs are in order of name.
	Outputs []*Output
	Checks  Checks
	// Pending is no part of the records, but travels with the file.
	Pending []engine.Pending
}

// FromRecords decodes a stack's records.
func FromRecords(records map[string][]byte) (*State, error) {
	s := &State{Objects: make([]*Object, 0, len(records))}
	for key, record := range records {
		if err := s.add(key, record); err != nil {
			return nil, fmt.Errorf("cannot read %q of the stack's state: %w", key, err)
		}
	}
	s.Sort()
	return s, nil
}

func (s *State) add(key string, record []byte) (err error) {
	switch {
	case key == MetaKey:
		s.Meta, err = DecodeMeta(record)
	case key == ChecksKey:
		s.Checks, err = DecodeChecks(record)
	case IsObjectKey(key):
		var o *Object
		o, err = DecodeObject(record)
		s.Objects = append(s.Objects, o)
	case IsOutputKey(key):
		var o *Output
		o, err = DecodeOutput(record)
		s.Outputs = append(s.Outputs, o)
	default:
		err = errors.New("it is not a record of a Terraform stack")
	}
	return err
}

// Sort puts objects and outputs in order again, after a change.
func (s *State) Sort() {
	slices.SortFunc(s.Objects, func(a, b *Object) int {
		return cmp.Or(a.Address.Compare(b.Address), strings.Compare(a.Deposed, b.Deposed))
	})
	slices.SortFunc(s.Outputs, func(a, b *Output) int { return strings.Compare(a.Name, b.Name) })
}

// Records encodes the state.
func (s *State) Records() map[string][]byte {
	records := make(map[string][]byte, len(s.Objects)+len(s.Outputs)+2)
	put := func(w engine.Write) { records[w.Key] = w.Value }
	if s.Meta != (Meta{}) {
		put(s.Meta.Put())
	}
	if len(s.Checks) > 0 {
		put(s.Checks.Put())
	}
	for _, o := range s.Objects {
		put(o.Put())
	}
	for _, o := range s.Outputs {
		put(o.Put())
	}
	return records
}

// Diff lists, in order of key, the writes that turn one set of records into another.
func Diff(from, to map[string][]byte) []engine.Write {
	var writes []engine.Write
	for key, record := range to {
		if !bytes.Equal(from[key], record) {
			writes = append(writes, engine.Write{Key: key, Value: record})
		}
	}
	for key := range from {
		if _, kept := to[key]; !kept {
			writes = append(writes, engine.Write{Key: key})
		}
	}
	slices.SortFunc(writes, func(a, b engine.Write) int { return strings.Compare(a.Key, b.Key) })
	return writes
}
