package encryption

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

const unencrypted = "unencrypted"

// method has the key for one purpose, and so serves for only one of its two jobs.
type method interface {
	encrypt(plain []byte) ([]byte, error)
	decrypt(data []byte) ([]byte, error)
}

// methodKinds makes methods, which note with their arguments what is wrong with those.
var methodKinds = map[string]struct {
	arguments []settings.Names
	open      func(arguments) method
}{
	"aes_gcm":   {[]settings.Names{settings.Of(cty.DynamicPseudoType, "keys!"), settings.Of(cty.List(cty.Number), "aad")}, newAESGCM},
	"external":  {[]settings.Names{settings.Of(cty.DynamicPseudoType, "keys"), settings.Of(cty.List(cty.String), "encrypt_command! decrypt_command!")}, newExternalMethod},
	unencrypted: {nil, func(arguments) method { return noMethod{} }},
}

func (d *derivation) method(part *config.EncryptionPart) (method, error) {
	kind, known := methodKinds[part.Type]
	if !known {
		return nil, unknownType(part, slices.Sorted(maps.Keys(methodKinds)))
	}
	a, err := d.evaluate(part, &schema.Block{Attributes: settings.Attributes(kind.arguments...)})
	if err != nil {
		return nil, err
	}
	m := kind.open(a)
	return m, diag.FromError(a.Err()).At(part.DeclRange).Err()
}

// noMethod is tried like any other on what is encrypted. What is not never comes to a method.
type noMethod struct{}

func (noMethod) encrypt(plain []byte) ([]byte, error) { return plain, nil }
func (noMethod) decrypt([]byte) ([]byte, error)       { return nil, errors.New("it is encrypted") }

// aesGCM stores a random nonce, and then the sealed bytes.
type aesGCM struct {
	aead cipher.AEAD
	aad  []byte
}

func newAESGCM(a arguments) method {
	var m aesGCM
	if a.Has("aad") {
		m.aad = a.bytes("aad", a.Value("aad"))
	}
	key := a.key("keys")
	block, err := aes.NewCipher(key)
	if err == nil {
		m.aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil && a.Err() == nil {
		a.Invalid("keys", "gives a key of %d bytes, and AES-GCM needs 16, 24 or 32", len(key))
	}
	return m
}

func (m aesGCM) encrypt(plain []byte) ([]byte, error) {
	return m.aead.Seal(nil, nil, plain, m.aad), nil
}

func (m aesGCM) decrypt(data []byte) ([]byte, error) {
	plain, err := m.aead.Open(nil, nil, data, m.aad)
	if err != nil {
		return nil, errors.New("the key is wrong, or the data has been changed")
	}
	return plain, nil
}
