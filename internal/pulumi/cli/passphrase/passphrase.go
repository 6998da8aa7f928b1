// Package passphrase encrypts and decrypts as Pulumi's passphrase secrets
// provider does: AES-256-GCM under a key from PBKDF2.
package passphrase

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// ErrIncorrect is returned by Open for another passphrase than the state was made with.
var ErrIncorrect = errors.New("the passphrase is incorrect")

const (
	iterations = 1_000_000
	// probe is encrypted in the state, to tell a wrong passphrase.
	probe = "pulumi"
)

// Key encrypts the secrets of one stack.
type Key struct {
	// State is a stack file's encryptionsalt.
	State string
	aead  cipher.AEAD
}

func derive(phrase string, salt []byte) (*Key, error) {
	key, err := pbkdf2.Key(sha256.New, phrase, salt, iterations, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &Key{aead: aead}, err
}

// New makes a key with a fresh salt.
func New(phrase string) (*Key, error) {
	salt := random(8)
	k, err := derive(phrase, salt)
	if err == nil {
		k.State = join(salt, k.Encrypt(probe))
	}
	return k, err
}

// Open makes the key of a state.
func Open(phrase, state string) (*Key, error) {
	salt, sealed, err := split(state)
	if err != nil {
		return nil, errors.New("the encryption salt is damaged")
	}
	k, err := derive(phrase, salt)
	if err != nil {
		return nil, err
	}
	if text, _ := k.Decrypt(sealed); text != probe {
		return nil, ErrIncorrect
	}
	k.State = state
	return k, nil
}

// Encrypt seals a text.
func (k *Key) Encrypt(text string) string {
	nonce := random(k.aead.NonceSize())
	return join(nonce, base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nonce, []byte(text), nil)))
}

// Decrypt is the inverse of Encrypt.
func (k *Key) Decrypt(sealed string) (string, error) {
	nonce, rest, err := split(sealed)
	data, dataErr := base64.StdEncoding.DecodeString(rest)
	if err != nil || dataErr != nil || len(nonce) != k.aead.NonceSize() {
		return "", errors.New("the secret is damaged, or was not encrypted with a passphrase")
	}
	text, err := k.aead.Open(nil, nonce, data, nil)
	if err != nil {
		return "", errors.New("the secret is damaged, or was encrypted for another stack")
	}
	return string(text), nil
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func join(head []byte, rest string) string {
	return "v1:" + base64.StdEncoding.EncodeToString(head) + ":" + rest
}

func split(text string) (head []byte, rest string, err error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 || parts[0] != "v1" {
		return nil, "", errors.New("unknown format")
	}
	head, err = base64.StdEncoding.DecodeString(parts[1])
	return head, parts[2], err
}
