// Package keyring gives a command the encryption of its folder.
package keyring

import (
	"context"
	"errors"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
)

// New gives nil if nothing is encrypted.
func New(env *command.Env, root *config.Module, inputs config.Inputs) *encryption.Keys {
	return encryption.New(root, inputs, backends.Env{Dir: env.Dir, Vars: env.Environ})
}

// Ask asks for the variables that the keys need and that have no value. It returns the inputs with the answers.
func Ask(ctx context.Context, env *command.Env, keys *encryption.Keys, inputs config.Inputs) (config.Inputs, error) {
	for _, v := range keys.Missing() {
		answer, err := env.UI.Ask(ctx, terminal.Question{Title: "var." + v.Name, Detail: v.Description, Secret: v.Sensitive || v.Ephemeral})
		if errors.Is(err, terminal.ErrNoAnswer) {
			break
		}
		if err != nil {
			return nil, err
		}
		inputs = inputs.With(v.Name, answer)
		keys.SetInputs(inputs)
	}
	return inputs, nil
}
