package lifecycle

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/executor/mock"
)

// useMock puts a mock in the provider's place, for this task alone.
func (r *resource) useMock() {
	chosen := r.given(r.target.Mock, cty.DynamicPseudoType).Value
	stand := mock.Provider{Real: r.Plugin, Block: r.schema.Block, Chosen: chosen}
	r.Provider = &Provider{Source: r.Source, Plugin: stand, Catalog: r.Catalog, settings: r.settings}
}
