package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// asksCloud reports whether a read is one that a provider cannot answer by itself.
func asksCloud(c engine.Call, request step.Request) bool {
	if p := request.Plan; p != nil {
		return p.Prior != nil && !p.SkipRefresh || !p.Import.IsZero()
	}
	return c.Effect == engine.Read && (request.Read != nil || request.Open != nil || request.Look != nil)
}

// fetched is the object that such a read is about, as far as that is known beforehand.
func fetched(in *instance, request step.Request) cty.Value {
	ty := in.node.Resource.Schema.Block.ImpliedType()
	value := cty.UnknownVal(ty)
	var err error
	switch {
	case request.Plan != nil && request.Plan.Prior != nil:
		value, err = request.Plan.Prior.Value(ty)
	case request.Plan != nil && !request.Plan.Config.IsZero():
		value, err = request.Plan.Config.Decode(ty)
	case request.Read != nil:
		value, err = request.Read.Config.Decode(ty)
	case request.Open != nil:
		value, err = request.Open.Config.Decode(ty)
	}
	if err != nil {
		// The record is of an earlier version of the schema.
		return cty.UnknownVal(ty)
	}
	return value
}
