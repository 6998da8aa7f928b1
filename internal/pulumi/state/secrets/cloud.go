package secrets

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

// Wrapper is a key that never leaves its service.
type Wrapper interface {
	Wrap(ctx context.Context, dataKey []byte) ([]byte, error)
	Unwrap(ctx context.Context, wrapped []byte) ([]byte, error)
}

var schemes = []string{"awskms", "azurekeyvault", "gcpkms", "hashivault"}

// Pulumi stores what Azure has wrapped in Azure's own base64, inside its usual one.
const azure = "azurekeyvault://"

func (r *Keyring) newWrapped(ctx context.Context, url string) (*Key, error) {
	service, err := r.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	wrapped, err := service.Wrap(ctx, random(keySize))
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(url, azure) {
		wrapped = base64.RawURLEncoding.AppendEncode(nil, wrapped)
	}
	// A user who may encrypt but not decrypt must find that out before any secret rests on the key.
	return unwrap(ctx, service, checkpoint.Cloud(url, base64.StdEncoding.EncodeToString(wrapped)))
}

func (r *Keyring) openWrapped(ctx context.Context, provider *checkpoint.SecretsProvider) (*Key, error) {
	url, _ := provider.Wrapped()
	if err := CheckName(url); err != nil {
		return nil, err
	}
	service, err := r.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	return unwrap(ctx, service, provider)
}

func unwrap(ctx context.Context, service Wrapper, provider *checkpoint.SecretsProvider) (*Key, error) {
	url, text := provider.Wrapped()
	wrapped, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, errors.New("the stack's encryptedkey is damaged: it is not base64")
	}
	// A few of Pulumi's releases left the inner one out.
	if inner, err := base64.RawURLEncoding.AppendDecode(nil, wrapped); err == nil && strings.HasPrefix(url, azure) {
		wrapped = inner
	}
	raw, err := service.Unwrap(ctx, wrapped)
	if err != nil {
		return nil, fmt.Errorf("the stack's key cannot be decrypted with %s: %w", url, err)
	}
	if len(raw) != keySize {
		return nil, fmt.Errorf("the stack's encryptedkey holds %d bytes, and a key has %d", len(raw), keySize)
	}
	key, err := newKey(raw)
	if err == nil {
		key.Provider = provider
	}
	return key, err
}
