package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// mock gives the step.Target.Mock of an instance, which is zero outside tests.
func (r *run) mock(in *instance) schema.Value {
	chosen, mocked := r.root.Mock(in.addr, in.node.Resource.Provider.Provider.Addr)
	if !mocked {
		return schema.Value{}
	}
	encoded, err := schema.Encode(chosen, cty.DynamicPseudoType)
	if err != nil {
		// Going on without it would make a real object.
		panic("a test's constant cannot be encoded: " + err.Error())
	}
	return encoded
}

// providerConfig evaluates a provider block. A mock's has no encoding, so its provider is never configured.
func (r *run) providerConfig(n *graph.Node, scope eval.Scope) (*values.Config, diag.List) {
	if r.root.Mocked(n.Provider.Addr) {
		return &values.Config{Value: n.Body.Schema.EmptyValue()}, nil
	}
	return values.Decode(scope, n.Body)
}

// showOpened passes the value of an ephemeral resource to a test's assertions.
func (r *run) showOpened(in *instance, value schema.Value) {
	if r.input.Bundle.Test != nil {
		r.host.Show(engine.Fleeting+in.addr.String(), job.Message{Opened: &job.Opened{Address: in.addr, Value: value}}.Encode())
	}
}

// noteDrawn keeps for a test's assertions what they could not evaluate again.
func (a *applier) noteDrawn(n *graph.Node) {
	if a.input.Bundle.Test == nil {
		return
	}
	if a.summary.Drawn == nil {
		a.summary.Drawn = values.Drawn{}
	}
	a.values.NoteDrawn(n, a.summary.Drawn)
}
