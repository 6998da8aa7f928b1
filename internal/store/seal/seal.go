// Package seal encrypts what Flotilla stores.
//
// A sealed value is one byte of format version, one of flags, four that identify
// the key, and then AES-256-GCM output with its random nonce. The header and the
// value's place are authenticated, so a value cannot be moved to another place.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/klauspost/compress/s2"
)

const (
	format     = 1
	compressed = 1
	headerSize = 6
	keySize    = 32
	// compressFrom is the size below which compression costs more than it saves.
	compressFrom = 1024
)

// ErrWrongKey says that a value was sealed with a key that is not in the ring.
var ErrWrongKey = errors.New("the state key is not the one that this data was encrypted with")

// Ring is a list of keys. The first seals, and any of them opens.
type Ring struct{ keys []key }

type key struct {
	id   []byte
	aead cipher.AEAD
}

// NewKey returns a random key in the form that ParseRing reads.
func NewKey() string {
	raw := make([]byte, keySize)
	_, _ = rand.Read(raw) // never fails
	return base64.StdEncoding.EncodeToString(raw)
}

// ParseRing reads keys of 32 bytes in base64, separated by commas or white space.
func ParseRing(text string) (*Ring, error) {
	r := &Ring{}
	for i, field := range strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == '\ufeff' || unicode.IsSpace(c) }) {
		raw, err := base64.StdEncoding.DecodeString(field)
		if err != nil || len(raw) != keySize {
			return nil, fmt.Errorf("state key %d is not 32 bytes in base64; make one with \"openssl rand -base64 32\"", i+1)
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		id := sha256.Sum256(append([]byte("flotilla key id"), raw...))
		r.keys = append(r.keys, key{id: id[:4], aead: aead})
	}
	if len(r.keys) == 0 {
		return nil, errors.New("the state key is empty")
	}
	return r, nil
}

// Rotating reports whether the ring holds older keys too.
func (r *Ring) Rotating() bool { return len(r.keys) > 1 }

// Seal encrypts a value for a place, such as its etcd key.
func (r *Ring) Seal(place string, plain []byte) []byte {
	var flags byte
	if len(plain) >= compressFrom {
		if small := s2.Encode(nil, plain); len(small) < len(plain) {
			flags, plain = compressed, small
		}
	}
	k := r.keys[0]
	out := append(make([]byte, 0, headerSize+len(plain)+k.aead.Overhead()), format, flags)
	out = append(out, k.id...)
	return k.aead.Seal(out, nil, plain, append([]byte(place), out...))
}

// Open decrypts what Seal made for the same place.
func (r *Ring) Open(place string, sealed []byte) ([]byte, error) {
	if len(sealed) < headerSize {
		return nil, errors.New("the stored value is cut off")
	}
	header := sealed[:headerSize]
	if header[0] != format {
		return nil, fmt.Errorf("the stored value has format %d, and this release reads format %d", header[0], format)
	}
	for _, k := range r.keys {
		if !bytes.Equal(k.id, header[2:]) {
			continue
		}
		plain, err := k.aead.Open(nil, nil, sealed[headerSize:], append([]byte(place), header...))
		if err != nil {
			return nil, errors.New("the stored value is damaged")
		}
		if header[1]&compressed != 0 {
			return s2.Decode(nil, plain)
		}
		return plain, nil
	}
	return nil, ErrWrongKey
}

// Current reports whether a value is sealed with the first key.
func (r *Ring) Current(sealed []byte) bool {
	return len(sealed) >= headerSize && bytes.Equal(sealed[2:headerSize], r.keys[0].id)
}

// LoadRing reads the keys from text, or from a file if text is empty.
func LoadRing(text, file string) (*Ring, error) {
	if text == "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading the state key: %w", err)
		}
		text = string(content)
	}
	return ParseRing(text)
}
