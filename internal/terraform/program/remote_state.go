package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func isRemoteState(n *graph.Node) bool {
	return n.Resource.Addr.Resource.Type == remotestate.Type && n.Resource.Provider.Provider.Addr.Provider.IsBuiltIn()
}

// readStoredState has the CLI fetch the outputs first, if they are in a remote backend.
func (w *walk) readStoredState(in *instance, target step.Target, config *values.Config, done func(schema.Value, *tfstate.Object)) {
	call, err := remotestate.FetchCall(in.addr.String(), config.Value, w.input.Bundle.Withheld.RemoteKeys)
	if !w.about(in, diag.FromError(err)) {
		done(schema.Value{}, nil)
		return
	}
	if call == nil {
		done(w.remoteState(in, target, config, nil))
		return
	}
	call.Address = in.addr.String()
	call.Priority = in.priority
	if w.values.Phase == values.Apply {
		call.Key = "fetch " + call.Address
	}
	w.host.Call(*call, func(o engine.Outcome) {
		if !w.about(in, o.Diags) || o.Status != engine.OK {
			done(schema.Value{}, nil)
			return
		}
		done(w.remoteState(in, target, config, o.Data))
	})
}

func (w *walk) remoteState(in *instance, target step.Target, config *values.Config, fetched []byte) (schema.Value, *tfstate.Object) {
	value, diags := w.values.Door.Read(in.addr.String(), func() (cty.Value, diag.List) { return remotestate.Read(w.host, config.Value, fetched) })
	if !w.about(in, diags) {
		return schema.Value{}, nil
	}
	return w.remoteObject(in, target, value)
}

// remoteObject stores what is unknown as null. Only a plan that will be made again has any.
func (w *walk) remoteObject(in *instance, target step.Target, value cty.Value) (schema.Value, *tfstate.Object) {
	s := in.node.Resource.Schema
	object := &tfstate.Object{Address: in.addr, Provider: target.Provider}
	encoded, err := schema.Encode(value, s.Block.ImpliedType())
	if err == nil {
		plain, sensitive := schema.Unmark(value)
		err = object.SetValue(schema.Mark(cty.UnknownAsNull(plain), sensitive), s)
	}
	if !w.about(in, diag.FromError(err)) {
		return schema.Value{}, nil
	}
	return encoded, object
}
