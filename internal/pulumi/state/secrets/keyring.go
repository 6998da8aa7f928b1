package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

// Keyring gets keys with the user's passphrase or credentials, each only once.
// It is safe for concurrent use.
type Keyring struct {
	// Passphrase is called only when one is needed.
	Passphrase func(context.Context) (string, error)
	// NewPassphrase gives the one for a new key.
	NewPassphrase func(context.Context) (string, error)
	// Dial signs in to the key service of a URL.
	Dial func(ctx context.Context, url string) (Wrapper, error)

	mu   sync.Mutex
	keys map[string]*Key
	// newest is the passphrase of a key that this ring has made.
	newest *string
}

// CheckName returns an error unless name is one that --secrets-provider takes.
func CheckName(name string) error {
	switch scheme, _, isURL := strings.Cut(name, "://"); {
	case IsPassphrase(name), isURL && slices.Contains(schemes, scheme):
		return nil
	default:
		return fmt.Errorf("unknown secrets provider type '%s' (supported values: default, passphrase, awskms, azurekeyvault, gcpkms, hashivault)", scheme)
	}
}

// IsPassphrase reports whether a name of a secrets provider means a passphrase, as none does.
func IsPassphrase(name string) bool { return name == "" || name == "default" || name == "passphrase" }

// New makes a key under a provider: "passphrase", or the URL of a key in a cloud.
func (r *Keyring) New(ctx context.Context, name string) (key *Key, err error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if IsPassphrase(name) {
		key, err = r.newPassphrase(ctx)
	} else {
		key, err = r.newWrapped(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	r.keep(key)
	return key, nil
}

func (r *Keyring) newPassphrase(ctx context.Context) (*Key, error) {
	phrase, err := r.NewPassphrase(ctx)
	if err != nil {
		return nil, err
	}
	r.newest = &phrase
	return FromPassphrase(phrase)
}

// Open returns the key of a provider that a checkpoint or a stack's file names.
func (r *Keyring) Open(ctx context.Context, provider *checkpoint.SecretsProvider) (*Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := r.keys[identity(provider)]; key != nil {
		return key, nil
	}
	key, err := r.open(ctx, provider)
	if err != nil {
		return nil, err
	}
	key.Provider = provider
	r.keep(key)
	return key, nil
}

func (r *Keyring) open(ctx context.Context, provider *checkpoint.SecretsProvider) (*Key, error) {
	switch {
	case provider == nil:
		return nil, errors.New("no secrets provider is named for the secrets")
	case provider.Type == checkpoint.CloudType:
		return r.openWrapped(ctx, provider)
	case provider.Type == "service":
		return nil, errors.New("the secrets are encrypted by Pulumi Cloud; export the stack there with `pulumi stack export --show-secrets`")
	case provider.Type != "passphrase":
		return nil, fmt.Errorf("the secrets provider %q is not supported", provider.Type)
	}
	phrase, err := r.Passphrase(ctx)
	if err != nil {
		return nil, err
	}
	key, err := openPassphrase(phrase, provider.Salt())
	// A change of the passphrase that was cut short has left a part under the new one.
	if err != nil && r.newest != nil && *r.newest != phrase {
		return openPassphrase(*r.newest, provider.Salt())
	}
	return key, err
}

// Decrypter opens the secrets of checkpoints, under whichever provider each names.
func (r *Keyring) Decrypter(ctx context.Context) checkpoint.Decrypter {
	return func(provider *checkpoint.SecretsProvider, ciphertext string) (string, error) {
		key, err := r.Open(ctx, provider)
		if err != nil {
			return "", err
		}
		return key.Decrypt(ciphertext)
	}
}

// Keep lets the ring open what is sealed under a key that came from elsewhere.
func (r *Keyring) Keep(key *Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keep(key)
}

func (r *Keyring) keep(key *Key) {
	if r.keys == nil {
		r.keys = map[string]*Key{}
	}
	r.keys[identity(key.Provider)] = key
}

func identity(provider *checkpoint.SecretsProvider) string {
	data, _ := json.Marshal(provider) // It holds only what JSON or YAML gave.
	return string(data)
}
