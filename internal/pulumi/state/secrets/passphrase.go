package secrets

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

const (
	iterations = 1_000_000
	// probe is encrypted in the salt, to tell a wrong passphrase.
	probe = "pulumi"
)

func derive(phrase string, salt []byte) (*Key, error) {
	raw, err := pbkdf2.Key(sha256.New, phrase, salt, iterations, keySize)
	if err != nil {
		return nil, err
	}
	return newKey(raw)
}

// FromPassphrase makes a key with a fresh salt.
func FromPassphrase(phrase string) (*Key, error) {
	salt := random(8)
	k, err := derive(phrase, salt)
	if err == nil {
		k.Provider = checkpoint.Passphrase(join(salt, k.Encrypt(probe)))
	}
	return k, err
}

func openPassphrase(phrase, state string) (*Key, error) {
	salt, sealed, err := split(state)
	if err != nil {
		return nil, errors.New("the encryption salt is damaged")
	}
	k, err := derive(phrase, salt)
	if err != nil {
		return nil, err
	}
	if text, _ := k.Decrypt(sealed); text != probe {
		return nil, errors.New("the passphrase is incorrect")
	}
	return k, nil
}
