package graph

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

// CheckUses checks the references of an expression that is no part of the configuration,
// as if it stood in the root module.
func (g *Graph) CheckUses(uses *eval.Uses) diag.List {
	b := &builder{Graph: g}
	for i := range uses.Refs {
		b.checkReference(site{module: g.Root}, &uses.Refs[i])
	}
	return b.diags
}
