package kms

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
)

// Vault is a key in the transit engine of Vault or OpenBao.
type Vault struct {
	// Client may be nil.
	Client    *http.Client
	Address   string
	Token     string
	Namespace string
	// Engine is where the engine is mounted: "transit" if it is empty.
	Engine string
	Name   string
	// AssociatedData must be the same for Unwrap as for Wrap.
	AssociatedData []byte
}

type vaultMessage struct {
	Plaintext      []byte `json:"plaintext,omitempty"`
	Ciphertext     string `json:"ciphertext,omitempty"`
	Bits           int    `json:"bits,omitempty"`
	AssociatedData []byte `json:"associated_data,omitempty"`
}

// Wrap implements Key.
func (k Vault) Wrap(ctx context.Context, dataKey []byte) ([]byte, error) {
	answer, err := k.call(ctx, "encrypt", vaultMessage{Plaintext: dataKey})
	return got(k.String(), []byte(answer.Ciphertext), err)
}

// Generate has the service make a data key of so many bytes. A policy allows that apart from Wrap.
func (k Vault) Generate(ctx context.Context, length int) (dataKey, wrapped []byte, err error) {
	answer, err := k.call(ctx, "datakey/plaintext", vaultMessage{Bits: 8 * length})
	wrapped, err = got(k.String(), []byte(answer.Ciphertext), err)
	return answer.Plaintext, wrapped, err
}

// Unwrap implements Key.
func (k Vault) Unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	answer, err := k.call(ctx, "decrypt", vaultMessage{Ciphertext: string(wrapped)})
	return got(k.String(), answer.Plaintext, err)
}

// String leaves the token out.
func (k Vault) String() string { return "the transit key " + k.Name }

func (k Vault) call(ctx context.Context, verb string, question vaultMessage) (vaultMessage, error) {
	address, err := url.JoinPath(k.Address, "v1", cmp.Or(k.Engine, "transit"), verb, url.PathEscape(k.Name))
	if err != nil {
		return vaultMessage{}, err
	}
	// A proxy that signs in for the user asks for the first header, and takes no token.
	header := http.Header{"X-Vault-Request": {"true"}}
	if k.Token != "" {
		header.Set("X-Vault-Token", k.Token)
	}
	if k.Namespace != "" {
		header.Set("X-Vault-Namespace", k.Namespace)
	}
	question.AssociatedData = k.AssociatedData
	var answer struct{ Data vaultMessage }
	err = post(ctx, k.Client, address, header, question, &answer)
	return answer.Data, err
}
