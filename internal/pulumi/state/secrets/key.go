// Package secrets encrypts and decrypts as Pulumi's secrets providers do: with AES-256-GCM,
// under a key that comes from a passphrase or that a cloud's key service has wrapped.
package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

const keySize = 32

// Key encrypts the secrets of one stack. It is safe for concurrent use.
type Key struct {
	// Provider is what must be stored to get the key again.
	Provider *checkpoint.SecretsProvider
	aead     cipher.AEAD
}

func newKey(raw []byte) (*Key, error) {
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &Key{aead: aead}, err
}

// Encrypt seals a text.
func (k *Key) Encrypt(text string) string {
	nonce := random(k.aead.NonceSize())
	return join(nonce, base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nonce, []byte(text), nil)))
}

// Seal is Encrypt as a checkpoint.Sealer.
func (k *Key) Seal(text string) (field, sealed string, err error) {
	return "ciphertext", k.Encrypt(text), nil
}

// Decrypt is the inverse of Encrypt.
func (k *Key) Decrypt(sealed string) (string, error) {
	nonce, rest, err := split(sealed)
	data, dataErr := base64.StdEncoding.DecodeString(rest)
	if err != nil || dataErr != nil || len(nonce) != k.aead.NonceSize() {
		return "", errors.New("the secret is damaged, or was encrypted by another kind of secrets provider")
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
