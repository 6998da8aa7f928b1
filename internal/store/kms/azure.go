package kms

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"
)

// Azure is a key in Azure Key Vault or Managed HSM.
type Azure struct {
	Credential azcore.TokenCredential
	Options    azcore.ClientOptions
	// Vault is a URL such as "https://NAME.vault.azure.net".
	Vault string
	Name  string
	// Version is the newest if it is empty.
	Version string
	// Algorithm is "RSA-OAEP-256" if it is empty.
	Algorithm string
}

// AzureWrapped is all that unwrapping may need. Only symmetric keys have more than a ciphertext and a version.
type AzureWrapped struct {
	Ciphertext        []byte
	IV                []byte
	Tag               []byte
	AuthenticatedData []byte
	Version           string
	Algorithm         string
}

// Wrap implements Key, for an RSA key.
func (k Azure) Wrap(ctx context.Context, dataKey []byte) ([]byte, error) {
	wrapped, err := k.Encrypt(ctx, dataKey)
	return wrapped.Ciphertext, err
}

// Unwrap implements Key, for an RSA key.
func (k Azure) Unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	return k.Decrypt(ctx, AzureWrapped{Ciphertext: wrapped})
}

// Encrypt is Wrap for any key, and tells which version of it was used.
func (k Azure) Encrypt(ctx context.Context, dataKey []byte) (AzureWrapped, error) {
	client, err := k.client()
	if err != nil {
		return AzureWrapped{}, k.failed(err)
	}
	algorithm := k.algorithm("")
	out, err := client.Encrypt(ctx, k.Name, k.Version, azkeys.KeyOperationParameters{Algorithm: &algorithm, Value: dataKey}, nil)
	if err != nil {
		return AzureWrapped{}, k.failed(err)
	}
	if out.KID == nil || len(out.Result) == 0 {
		return AzureWrapped{}, k.failed(errors.New("the answer is empty"))
	}
	return AzureWrapped{
		Ciphertext: out.Result, IV: out.IV, Tag: out.AuthenticationTag, AuthenticatedData: out.AdditionalAuthenticatedData,
		Version: out.KID.Version(), Algorithm: string(algorithm),
	}, nil
}

// Decrypt undoes Encrypt.
func (k Azure) Decrypt(ctx context.Context, w AzureWrapped) ([]byte, error) {
	client, err := k.client()
	if err != nil {
		return nil, k.failed(err)
	}
	out, err := client.Decrypt(ctx, k.Name, cmp.Or(w.Version, k.Version), azkeys.KeyOperationParameters{
		Algorithm: new(k.algorithm(w.Algorithm)), Value: w.Ciphertext,
		IV: w.IV, AuthenticationTag: w.Tag, AdditionalAuthenticatedData: w.AuthenticatedData,
	}, nil)
	if err != nil {
		return nil, k.failed(err)
	}
	return out.Result, nil
}

func (k Azure) algorithm(stored string) azkeys.EncryptionAlgorithm {
	return azkeys.EncryptionAlgorithm(cmp.Or(stored, k.Algorithm, "RSA-OAEP-256"))
}

func (k Azure) client() (*azkeys.Client, error) {
	return azkeys.NewClient(k.Vault, k.Credential, &azkeys.ClientOptions{ClientOptions: k.Options})
}

func (k Azure) failed(err error) error {
	return fmt.Errorf("the key %s in %s: %w", k.Name, k.Vault, err)
}
