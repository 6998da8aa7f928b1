package job

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

// SetVariablesWithoutKeys is SetVariables, less the values that the Bundle has withheld. The
// folder has those, and so is kept from being stored, as it is for ephemeral ones.
func (in *Input) SetVariablesWithoutKeys(root *config.Module, all config.Inputs) {
	in.SetVariables(root, all.Without(in.Bundle.Withheld))
	if in.Ephemeral == nil && !in.Bundle.Withheld.IsZero() {
		in.Ephemeral = encode(config.Inputs{})
	}
}

// SecretFiles names those that may hold an ephemeral value or a key.
func (in *Input) SecretFiles() []string {
	return slices.Concat(in.Variables.Files(), in.Bundle.Withheld.Files)
}
