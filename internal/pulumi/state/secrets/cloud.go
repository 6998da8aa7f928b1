package secrets

import (
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

var services = map[string]any{}

var errNoServices = errors.New("only passphrase secrets are supported; `pulumi stack change-secrets-provider passphrase` converts others")

func (r *Keyring) newWrapped(context.Context, string) (*Key, error) { return nil, errNoServices }

func (r *Keyring) unwrap(context.Context, *checkpoint.SecretsProvider) (*Key, error) {
	return nil, errNoServices
}
