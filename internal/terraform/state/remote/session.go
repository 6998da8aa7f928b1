// Package remote is one command's session on a Terraform state in a team's backend.
// It gives package session the form of that state.
package remote

import (
	"bytes"
	"context"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/session"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Options says how a Session begins.
type Options = session.Options

// Session holds a backend's lock for the length of one command.
type Session struct {
	*session.Session
	format *format
}

// Open is session.Open for a Terraform state.
func Open(ctx context.Context, store session.Store, state backend.State, cipher *encryption.Cipher, o Options) (*Session, error) {
	if o.Overwriting {
		if err := checkKeys(ctx, state, cipher); err != nil {
			return nil, err
		}
	}
	f := &format{address: state.Address(), cipher: cipher}
	opened, err := session.Open(ctx, store, state, f, o)
	if err != nil {
		return nil, err
	}
	return &Session{Session: opened, format: f}, nil
}

// checkKeys keeps a state from being replaced under a key that the team does not have, or none.
func checkKeys(ctx context.Context, state backend.State, cipher *encryption.Cipher) error {
	document, err := state.Read(ctx)
	if err == nil {
		_, err = cipher.Inspect(state.Address(), document.Data)
	}
	return err
}

// Outdated reports whether the document has yet to be written under the cipher's first method.
func (s *Session) Outdated() bool {
	document := s.Document()
	if bytes.Equal(document, s.format.lastEncoded()) {
		return false
	}
	outdated, _ := s.format.cipher.Inspect(s.format.address, document) // the session has read it
	return outdated
}

// Meta is the document's lineage and serial, which count rather than the engine's.
func (s *Session) Meta() tfstate.Meta { return metaOf(s.Document()) }

// Ensure is Flush, and also writes a document for a state that has none, or an outdated one.
func (s *Session) Ensure(ctx context.Context) error {
	if s.format.Exists(s.Document()) && !s.Outdated() {
		return s.Flush(ctx)
	}
	return s.Rewrite(ctx)
}

// Pushed writes the document under a lineage and serial that "state push" has just put in the engine's stack.
func (s *Session) Pushed(ctx context.Context, meta tfstate.Meta) error {
	s.format.push(&meta)
	defer s.format.push(nil)
	return s.Overwrite(ctx)
}

// Read gives a state with what its journal holds, or nil if there is none. It takes no
// lock and needs no engine. The creates of a run that is under way show as pending.
func Read(ctx context.Context, state backend.State, cipher *encryption.Cipher) (*tfstate.State, error) {
	found, err := holder.Read(ctx, state, &format{address: state.Address(), cipher: cipher})
	if err != nil {
		return nil, err
	}
	meta := metaOf(found.Document)
	if meta.Lineage == "" && found.Stack.Equal(holder.NewStack(nil, nil)) {
		return nil, nil
	}
	result, err := stateOf(found.Stack)
	if err != nil {
		return nil, err
	}
	result.Meta = meta
	return result, nil
}

// DeleteJournal removes what Flotilla keeps beside a state whose workspace is being
// deleted. It comes after the Close of any session, and before that of the state.
func DeleteJournal(ctx context.Context, state backend.State) error { return holder.Purge(ctx, state) }
