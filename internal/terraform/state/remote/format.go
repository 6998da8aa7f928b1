package remote

import (
	"cmp"
	"encoding/json"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// format is the session.Language of a Terraform state. Its stacks have no record at
// tfstate.MetaKey: each document takes its lineage and serial from the one before.
type format struct {
	address string
	cipher  *encryption.Cipher

	mu sync.Mutex
	// lineage is for a first document, and pushed replaces what the one before has.
	lineage string
	pushed  *tfstate.Meta
	// encoded is the latest document from Encode, whose key need not be derived again.
	encoded []byte
}

func (f *format) Decode(data []byte) (holder.Stack, error) {
	state, err := f.cipher.Parse(f.address, data)
	if err != nil {
		return holder.Stack{}, err
	}
	s := holder.NewStack(state.Records(), state.Pending)
	delete(s.Records, tfstate.MetaKey)
	return s, nil
}

func (f *format) Encode(s holder.Stack, previous []byte) ([]byte, error) {
	state, err := stateOf(s)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	state.Meta = metaOf(previous)
	state.Meta.Serial++
	state.Meta.Lineage = cmp.Or(state.Meta.Lineage, f.lineage, tfstate.NewMeta().Lineage)
	if f.pushed != nil {
		state.Meta = *f.pushed
	}
	// What is written is in this version's terms, whoever wrote the last.
	state.Meta.Writer = ""
	f.encoded, err = f.cipher.Marshal(state)
	return f.encoded, err
}

func (f *format) lastEncoded() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.encoded
}

// Encrypt, Decrypt and AllowPlain treat the journal as the state is treated.
func (f *format) Encrypt(entry []byte) ([]byte, error) {
	if !f.cipher.Encrypts() {
		return nil, nil
	}
	return f.cipher.Encrypt(entry)
}

func (f *format) Decrypt(data []byte) ([]byte, error) {
	entry, _, err := f.cipher.Decrypt(f.journalName(), data)
	return entry, err
}

func (f *format) AllowPlain() error { return f.cipher.AllowPlain(f.journalName()) }

func (f *format) journalName() string { return "The journal beside " + f.address }

func (f *format) Object(key string, record []byte) (holder.Object, bool) {
	o := objectIn(key, record)
	if o == nil || o.Address.Resource.Mode != addrs.Managed {
		return holder.Object{}, false
	}
	return holder.Object{Name: o.String(), Type: o.Address.Resource.Type, ID: o.ID(), SecretID: o.ShownID() == ""}, true
}

// NoteMeta has a first document agree with the engine's stack.
func (f *format) NoteMeta(metaRecord []byte) {
	meta, _ := tfstate.DecodeMeta(metaRecord) // without it the document starts a lineage of its own
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lineage = cmp.Or(meta.Lineage, f.lineage)
}

func (f *format) push(meta *tfstate.Meta) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pushed = meta
}

// objectIn gives nil for a record that is no object.
func objectIn(key string, record []byte) *tfstate.Object {
	if !tfstate.IsObjectKey(key) {
		return nil
	}
	o, _ := tfstate.DecodeObject(record) // an absent record is no object
	return o
}

// metaOf gives the zero Meta for a document that is empty or damaged.
func metaOf(document []byte) tfstate.Meta {
	var header struct {
		Lineage string `json:"lineage"`
		Serial  uint64 `json:"serial"`
		Writer  string `json:"terraform_version"`
	}
	text, _ := syntax.DecodeJSON("", document)
	_ = json.Unmarshal(text, &header)
	return tfstate.Meta{Lineage: header.Lineage, Serial: header.Serial, Writer: header.Writer}
}

func stateOf(s holder.Stack) (*tfstate.State, error) {
	return tfstate.FromSnapshot(engine.Snapshot{Records: s.Records, Pending: s.PendingList()})
}
