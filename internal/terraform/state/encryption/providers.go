package encryption

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"hash"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// provider is a key provider whose arguments are in order.
type provider interface {
	// generate gives a new key, and the JSON from which recover gives it again. That is stored in clear.
	generate(ctx context.Context) (key, meta []byte, err error)
	recover(ctx context.Context, meta []byte) ([]byte, error)
}

var providerKinds = map[string]struct {
	schema func() *schema.Block
	open   func(context.Context, arguments) (provider, error)
}{
	"aws_kms":     {awsSchema, openAWS},
	"azure_vault": {azureSchema, openAzure},
	"external":    {externalSchema, openExternal},
	"gcp_kms":     {googleSchema, openGoogle},
	"openbao":     {baoSchema, openBao},
	"pbkdf2":      {pbkdf2Schema, openPBKDF2},
}

// withMeta is the end of a generate.
func withMeta(key []byte, meta any, err error) (_, encoded []byte, _ error) {
	if err != nil {
		return nil, nil, err
	}
	encoded, err = json.Marshal(meta)
	return key, encoded, err
}

var errDamagedMeta = errors.New("what it has stored about its key is damaged, or is from another kind of key provider")

func readMeta(stored []byte, meta any) error {
	if json.Unmarshal(stored, meta) != nil {
		return errDamagedMeta
	}
	return nil
}

func random(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.Read(data) // it never fails
	return data
}

// maxLength bounds keys and salts, in bytes.
const maxLength = 1024

func (a arguments) length(name string, fallback int) int {
	n := a.Count(name, fallback)
	if n < 1 || n > maxLength {
		a.Invalid(name, "must be from 1 to %d", maxLength)
	}
	return n
}

const (
	minPassphrase = 16
	minIterations = 200_000
	// maxIterations keeps a damaged file from taking hours to refuse.
	maxIterations = 100_000_000
)

var hashes = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

type passphrase struct {
	text       string
	saltLength int
	settings   pbkdf2Meta
}

type pbkdf2Meta struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	Hash       string `json:"hash_function"`
	KeyLength  int    `json:"key_length"`
}

func pbkdf2Schema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, "passphrase hash_function"),
		settings.Of(cty.Number, "key_length iterations salt_length"),
		settings.Of(cty.DynamicPseudoType, "chain"),
	)}
}

func openPBKDF2(_ context.Context, a arguments) (provider, error) {
	p := passphrase{
		text:       cmp.Or(a.String("passphrase"), string(a.key("chain"))),
		saltLength: a.length("salt_length", 32),
		settings: pbkdf2Meta{
			Iterations: a.Count("iterations", 600_000),
			Hash:       cmp.Or(a.String("hash_function"), "sha512"),
			KeyLength:  a.length("key_length", 32),
		},
	}
	a.Exclusive("passphrase", "chain")
	if len(p.text) < minPassphrase {
		a.Invalid("passphrase", `or the key from "chain" must have at least %d characters`, minPassphrase)
	}
	if n := p.settings.Iterations; n < minIterations || n > maxIterations {
		a.Invalid("iterations", "must be from %d to %d", minIterations, maxIterations)
	}
	if hashes[p.settings.Hash] == nil {
		a.Invalid("hash_function", `must be "sha256" or "sha512"`)
	}
	return p, a.Err()
}

func (p passphrase) generate(context.Context) (key, meta []byte, err error) {
	chosen := p.settings
	chosen.Salt = random(p.saltLength)
	key, err = p.derive(chosen)
	return withMeta(key, chosen, err)
}

func (p passphrase) recover(_ context.Context, stored []byte) ([]byte, error) {
	var meta pbkdf2Meta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	if hashes[meta.Hash] == nil || meta.Iterations < 1 || meta.Iterations > maxIterations || meta.KeyLength > maxLength {
		return nil, errDamagedMeta
	}
	return p.derive(meta)
}

func (p passphrase) derive(meta pbkdf2Meta) ([]byte, error) {
	key, err := pbkdf2.Key(hashes[meta.Hash], p.text, meta.Salt, meta.Iterations, meta.KeyLength)
	if err != nil {
		return nil, fmt.Errorf("deriving a key from the passphrase: %w", err)
	}
	return key, nil
}
