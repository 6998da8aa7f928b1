package encryption

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

const version = "v0"

// envelope is an encrypted file. Only a state's has a serial and a lineage, which backends go by.
type envelope struct {
	Serial  *uint64  `json:"serial,omitempty"`
	Lineage string   `json:"lineage,omitempty"`
	Meta    metadata `json:"meta"`
	Data    []byte   `json:"encrypted_data"`
	Version string   `json:"encryption_version"`
}

// metadata is what each key provider needs to give its key again, as JSON, by its address or alias.
type metadata map[string][]byte

// envelopeOf gives nil for what is not encrypted, or is damaged past telling.
func envelopeOf(data []byte) *envelope {
	text := textfile.Source(data)
	e := new(envelope)
	if !bytes.Contains(text, []byte(`"encryption_version"`)) || json.Unmarshal(text, e) != nil || e.Version == "" {
		return nil
	}
	return e
}

// IsEncrypted reports whether data is what Encrypt gives under some key.
func IsEncrypted(data []byte) bool { return envelopeOf(data) != nil }

// IsState reports whether data is an encrypted state, and not a plan.
func IsState(data []byte) bool {
	e := envelopeOf(data)
	return e != nil && e.Serial != nil
}

// ErrKeys is wrapped by the error for a file that may be whole, but that the cipher cannot or may not read.
// Such a file must not be taken for a damaged one.
var ErrKeys = errors.New("the encryption does not fit")

type keysError struct{ error }

func (e keysError) Unwrap() []error { return []error{e.error, ErrKeys} }

// Cipher writes with one method, and reads with that or its fallbacks. It is safe for concurrent use.
type Cipher struct {
	keys      *Keys
	workspace string
	// methods is empty if invalid is set.
	methods []*config.EncryptionPart
	invalid error

	// These belong to the mutex of keys. One key serves for all that a command writes.
	writer  method
	meta    metadata
	readers map[readerKey]method
}

type readerKey struct {
	method *config.EncryptionPart
	meta   string
}

// Encrypts reports whether what the cipher writes is encrypted.
func (c *Cipher) Encrypts() bool {
	return c != nil && (c.invalid != nil || c.methods[0].Type != unencrypted)
}

// Check tells what is wrong with the cipher's block, as far as that needs no key.
func (c *Cipher) Check() error {
	if c == nil {
		return nil
	}
	return c.invalid
}

// Prepare gets the key to write with and tries it, so that nothing is changed whose state could not be saved.
func (c *Cipher) Prepare() error {
	_, err := c.Encrypt([]byte(version))
	return err
}

// Encrypt gives plain itself if the cipher does not encrypt.
func (c *Cipher) Encrypt(plain []byte) ([]byte, error) { return c.encrypt(envelope{}, plain) }

func (c *Cipher) encrypt(e envelope, plain []byte) ([]byte, error) {
	if !c.Encrypts() {
		return plain, nil
	}
	writer, meta, err := c.forWriting()
	if err != nil {
		return nil, err
	}
	if e.Data, err = writer.encrypt(plain); err != nil {
		return nil, failed(c.methods[0], err)
	}
	e.Meta = meta
	e.Version = version
	return json.Marshal(e)
}

func (c *Cipher) forWriting() (method, metadata, error) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	if c.writer != nil || c.invalid != nil {
		return c.writer, c.meta, c.invalid
	}
	d := c.newDerivation(metadata{}, writing)
	writer, err := d.method(c.methods[0])
	if err != nil {
		return nil, nil, err
	}
	c.writer = writer
	c.meta = d.meta
	return c.writer, c.meta, nil
}

func (c *Cipher) forReading(part *config.EncryptionPart, meta metadata) (method, error) {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	key := readerKey{part, fmt.Sprint(meta)}
	if c.readers[key] != nil {
		return c.readers[key], nil
	}
	reader, err := c.newDerivation(meta, reading).method(part)
	if err == nil {
		c.readers[key] = reader
	}
	return reader, err
}

// Decrypt gives what a file holds; what names it in errors. Outdated says that Encrypt would have used
// another method. A file that is not encrypted is given as it is, if a method allows that.
func (c *Cipher) Decrypt(what string, data []byte) (plain []byte, outdated bool, err error) {
	e := envelopeOf(data)
	if e == nil {
		return data, c.Encrypts(), c.AllowPlain(what)
	}
	return c.decrypt(what, e)
}

// AllowPlain refuses a file that is not encrypted, unless a method allows that: anyone could have written it.
func (c *Cipher) AllowPlain(what string) error {
	isPlain := func(part *config.EncryptionPart) bool { return part.Type == unencrypted }
	switch {
	case c == nil || slices.ContainsFunc(c.methods, isPlain):
		return nil
	case c.invalid != nil:
		return keysError{c.invalid}
	}
	return keysError{diag.Errorf("Encountered unencrypted payload without unencrypted method configured",
		"%s is not encrypted, so anyone could have written it. If it is from before the encryption, declare method \"unencrypted\" \"migrate\" {} "+
			"and give the block that has %s a fallback:\n\n  fallback {\n    method = method.unencrypted.migrate\n  }", what, c.methods[0].Address).Err()}
}

func (c *Cipher) decrypt(what string, e *envelope) (plain []byte, outdated bool, err error) {
	const summary = "Decryption failed"
	switch {
	case c == nil:
		return nil, false, keysError{diag.Errorf(summary, "%s is encrypted, and cannot be read without an encryption configuration. "+
			"Give its method in the encryption block or in %s.", what, config.EncryptionVariable).Err()}
	case c.invalid != nil:
		return nil, false, keysError{c.invalid}
	case e.Version != version:
		return nil, false, keysError{diag.Errorf(summary, "%s has the encryption version %.20q, and Flotilla reads %q.", what, e.Version, version).Err()}
	}
	var tries strings.Builder
	for i, part := range c.methods {
		reader, err := c.forReading(part, e.Meta)
		if err == nil {
			plain, err = reader.decrypt(e.Data)
		}
		if err == nil {
			return plain, i > 0, nil
		}
		fmt.Fprintf(&tries, "\n  %s: %v", part.Address, err)
	}
	return nil, false, keysError{diag.Errorf(summary, "%s cannot be decrypted with any method that is given:\n%s\n\n"+
		"If its key has been changed, give the earlier one in a fallback block.", what, tries.String()).Err()}
}

func failed(part *config.EncryptionPart, err error) error {
	return diag.Errorf("Unable to use "+part.Address, "%v", err).At(part.DeclRange).Err()
}
