package initcmd

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/terraform/cli/keyring"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
)

// keys gives the encryption under which init reads and copies states.
func (f *folder) keys(ctx context.Context, root *config.Module, mayAsk bool) (*encryption.Keys, error) {
	inputs, _ := config.CollectInputs(f.env.Dir, f.env.Environ, f.vars) // reading the configuration has told what is wrong
	keys := keyring.New(f.env, root, inputs)
	if mayAsk {
		if _, err := keyring.Ask(ctx, f.env, keys, inputs); err != nil {
			return nil, err
		}
	}
	return keys, keys.State(f.workspace).Check()
}
