package holder

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// The first byte of an entry is its format. After plainFormat comes msgpack, and after
// encryptedFormat what a Cipher has made of a plain entry.
const (
	plainFormat     = 1
	encryptedFormat = 2
)

// entry is one object of a chain. An empty one is a heartbeat.
type entry struct {
	Edits []edit `msgpack:"edits,omitempty"`
	Mark  *mark  `msgpack:"mark,omitempty"`
	// Closed says that no entry follows, and that the document holds all results.
	Closed bool `msgpack:"closed,omitempty"`
	// Seal is written by a later holder, in the place of the chain's next entry.
	Seal bool `msgpack:"seal,omitempty"`
}

// edit is an engine.Edit that knows what it replaced, so that it can be merged with
// the work of others.
type edit struct {
	Run      string           `msgpack:"run,omitempty"`
	Writes   []write          `msgpack:"writes,omitempty"`
	Resolves []string         `msgpack:"resolves,omitempty"`
	Pends    []engine.Pending `msgpack:"pends,omitempty"`
}

type write struct {
	Key   string `msgpack:"key"`
	Value []byte `msgpack:"value,omitempty"`
	Was   sum    `msgpack:"was"`
}

// mark ties a chain to a document, which may be about to be written.
type mark struct {
	// The stack is the Document with the edits of the entries from number From on.
	// It may hold some of those already.
	Document sum `msgpack:"document"`
	From     int `msgpack:"from"`
	// Over is the document that it replaces.
	Over sum `msgpack:"over"`
	// Folds lists the other chains that the document holds.
	Folds []string `msgpack:"folds,omitempty"`
	// Run is the holder's latest run.
	Run string `msgpack:"run,omitempty"`
	// Pending repeats the document's pending creates, which other tools drop.
	Pending []engine.Pending `msgpack:"pending,omitempty"`
}

func (e entry) encode() []byte {
	body, err := wire.Marshal(e)
	if err != nil {
		panic(fmt.Sprintf("holder: an entry is plain data, yet cannot be encoded: %v", err))
	}
	return append([]byte{plainFormat}, body...)
}

func (e entry) tellsOfStack() bool { return len(e.Edits) > 0 || e.Mark != nil }

// encodeFor encrypts an entry that tells of the stack, if the format has a cipher.
func (e entry) encodeFor(format Format) ([]byte, error) {
	plain := e.encode()
	cipher, ok := format.(Cipher)
	if !ok || !e.tellsOfStack() {
		return plain, nil
	}
	data, err := cipher.Encrypt(plain)
	if err != nil {
		return nil, unreadable{fmt.Errorf("encrypting the journal: %w", err)}
	}
	if data == nil {
		return plain, nil
	}
	return append([]byte{encryptedFormat}, data...), nil
}

// unreadable is the error for an entry that no retry will mend.
type unreadable struct{ error }

func decodeEntry(format Format, name string, data []byte) (e entry, err error) {
	encrypted := len(data) > 0 && data[0] == encryptedFormat
	if encrypted {
		cipher, ok := format.(Cipher)
		if !ok {
			return e, unreadable{fmt.Errorf("the journal's entry %s, beside the state, is encrypted, and this command has no key", name)}
		}
		if data, err = cipher.Decrypt(data[1:]); err != nil {
			return e, unreadable{fmt.Errorf("the journal's entry %s, beside the state, cannot be decrypted: %w", name, err)}
		}
	}
	if len(data) > 0 && data[0] > encryptedFormat && data[0] < ' ' {
		return e, unreadable{fmt.Errorf("the journal's entry %s has format %d, but this version of Flotilla reads up to format %d; upgrade it", name, data[0], encryptedFormat)}
	}
	if len(data) == 0 || data[0] != plainFormat || wire.Unmarshal(data[1:], &e) != nil {
		return e, unreadable{fmt.Errorf("the journal's entry %s, beside the state, is damaged; restore it, or delete it and look for the objects of the run that wrote it", name)}
	}
	if strict, ok := format.(StrictCipher); ok && !encrypted && e.tellsOfStack() {
		if err := strict.AllowPlain(); err != nil {
			return e, unreadable{err}
		}
	}
	return e, nil
}

// foldedSuffix names the object that says that a chain is in the document.
const foldedSuffix = "folded"

var objectName = regexp.MustCompile(`^([0-9]{8}t[0-9]{6}-[0-9a-f]{12})-([0-9]{8}|` + foldedSuffix + `)$`)

func entryName(chain string, number int) string { return fmt.Sprintf("%s-%08d", chain, number) }

func foldedName(chain string) string { return chain + "-" + foldedSuffix }

// parseName gives the number -1 for a foldedName, and no chain for a name that is not ours.
func parseName(name string) (chain string, number int) {
	parts := objectName.FindStringSubmatch(name)
	if parts == nil {
		return "", 0
	}
	number, err := strconv.Atoi(parts[2])
	if err != nil {
		return parts[1], -1
	}
	return parts[1], number
}
