package program

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// readVariables gives the root module's variables their values, from the stored input and
// the ephemeral one.
func (r *run) readVariables() (diags diag.List) {
	r.input.Ephemeral = r.host.Run().Ephemeral
	inputs, err := r.input.AllVariables()
	if err != nil {
		return diag.FromError(err)
	}
	r.variables, diags = inputs.Values(r.root.Module)
	for name, value := range r.variables {
		if r.root.Module.Variables[name].Ephemeral {
			r.problems.ephemeral = append(r.problems.ephemeral, schema.Strings(value)...)
		}
	}
	return diags
}
