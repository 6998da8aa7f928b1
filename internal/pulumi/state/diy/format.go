package diy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// Format is the session.Language of one stack. A checkpoint's secrets, and the entries of
// the journal, are encrypted under the provider that the stack's records name.
type Format struct {
	stack *Stack
	// open gives a provider's key.
	open func(*checkpoint.SecretsProvider) (*secrets.Key, error)
	// Blind reads every secret of the checkpoint as value.Hidden, which needs no key.
	// What is read that way must not be written.
	Blind bool
	// provider is that of the last checkpoint that was read or made.
	provider atomic.Pointer[checkpoint.SecretsProvider]
}

// Format gives the stack's format, which asks for keys only when it needs them.
func (s *Stack) Format(ctx context.Context, keys *secrets.Keyring) *Format {
	return &Format{stack: s, open: func(p *checkpoint.SecretsProvider) (*secrets.Key, error) { return keys.Open(ctx, p) }}
}

// Decode reads a checkpoint.
func (f *Format) Decode(data []byte) (holder.Stack, error) {
	in, err := checkpoint.Import(data, func(provider *checkpoint.SecretsProvider, ciphertext string) (string, error) {
		if f.Blind {
			return strconv.Quote(value.Hidden), nil
		}
		return f.decrypt(provider, ciphertext)
	})
	if err != nil {
		return holder.Stack{}, fmt.Errorf("%s cannot be read: %w", f.stack.Address(), err)
	}
	provider, err := checkpoint.StoredProvider(in.Records)
	f.provider.Store(provider)
	return holder.NewStack(in.Records, in.Pending), err
}

func (f *Format) decrypt(provider *checkpoint.SecretsProvider, ciphertext string) (string, error) {
	key, err := f.open(provider)
	if err != nil {
		return "", err
	}
	return key.Decrypt(ciphertext)
}

// Encode makes a checkpoint.
func (f *Format) Encode(s holder.Stack, _ []byte) ([]byte, error) {
	if f.Blind {
		return nil, errors.New("a stack that was read without its secrets cannot be written")
	}
	stack, err := record.Load(s.Records)
	if err != nil {
		return nil, err
	}
	provider, err := checkpoint.StoredProvider(s.Records)
	if err != nil {
		return nil, err
	}
	f.provider.Store(provider)
	open := sync.OnceValues(func() (*secrets.Key, error) { return f.open(provider) })
	return checkpoint.Store(f.stack.qualified, stack, s.PendingList(), provider, func(text string) (string, string, error) {
		key, err := open()
		if err != nil {
			return "", "", err
		}
		return key.Seal(text)
	})
}

// envelope is an encrypted entry. It names its provider, since the checkpoint's may change.
type envelope struct {
	Provider   *checkpoint.SecretsProvider `json:"provider"`
	Ciphertext string                      `json:"ciphertext"`
}

// Encrypt leaves the entries of a stack that has no provider, and so no secrets, as they are.
func (f *Format) Encrypt(entry []byte) ([]byte, error) {
	provider := f.provider.Load()
	if provider == nil {
		return nil, nil
	}
	key, err := f.open(provider)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Provider: provider, Ciphertext: key.Encrypt(string(entry))})
}

// Decrypt is the inverse of Encrypt.
func (f *Format) Decrypt(data []byte) ([]byte, error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	entry, err := f.decrypt(e.Provider, e.Ciphertext)
	return []byte(entry), err
}

// resourceIn gives nil for a record that is no resource.
func resourceIn(key string, data []byte) *record.Resource {
	if !record.IsResourceKey(key) || len(data) == 0 {
		return nil
	}
	r, err := record.Decode[record.Resource](data)
	if err != nil {
		return nil
	}
	return r
}

// Object describes a record's object. Providers are the same if their configuration is,
// since each tool gives them ids of its own.
func (*Format) Object(key string, data []byte) (holder.Object, bool) {
	switch r := resourceIn(key, data); {
	case r != nil && r.Managed():
		return holder.Object{Name: r.URN, Type: r.Type(), ID: r.ID}, true
	case r != nil && r.IsProvider():
		return holder.Object{Name: r.URN, Type: key, ID: string(record.Encode(&r.Inputs)), SecretID: true}, true
	}
	return holder.Object{}, false
}

// Instance describes a record's object.
func (*Format) Instance(key string, data []byte) *session.Instance {
	r := resourceIn(key, data)
	if r == nil || !r.Managed() {
		return nil
	}
	return &session.Instance{Address: r.URN, ID: r.ID, ShownID: r.ID, Attributes: data}
}

// MetaKey is that of the identity, for which a checkpoint has no place.
func (*Format) MetaKey() string { return record.IdentityKey }

// MetaFor gives every working copy the same identity.
func (*Format) MetaFor(_, old []byte) (meta []byte, stale bool) {
	return record.Encode(&record.Identity{Organization: record.DefaultOrganization}), old == nil
}

// NoteMeta has nothing to note.
func (*Format) NoteMeta([]byte) {}

// Unsaved reads the note in an identity.
func (*Format) Unsaved(meta []byte) ([]byte, error) {
	if meta == nil {
		return nil, nil
	}
	identity, err := record.Decode[record.Identity](meta)
	if err != nil {
		return nil, err
	}
	return identity.Unsaved, nil
}

// WithUnsaved gives an identity with a note.
func (*Format) WithUnsaved(_, note []byte) ([]byte, error) {
	return record.Encode(&record.Identity{Organization: record.DefaultOrganization, Unsaved: note}), nil
}

// Exists reports whether there is a checkpoint.
func (*Format) Exists(document []byte) bool { return len(document) > 0 }

// Advice has Pulumi's commands.
func (*Format) Advice() session.Advice {
	return session.Advice{
		Writers:    `"flotilla up" or "flotilla refresh"`,
		KeepMerged: "  flotilla stack export -file merged.json\n  flotilla stack import -force -file merged.json",
	}
}
