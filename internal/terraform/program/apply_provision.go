package program

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// provisioners lists those of a resource that run on its creation, or its deletion.
func provisioners(n *graph.Node, onDestroy bool) (list []graph.Provisioner) {
	for _, p := range n.Resource.Provisioners {
		if p.OnDestroy == onDestroy {
			list = append(list, p)
		}
	}
	return list
}

// provision runs provisioners in turn. The success of the last commits onSuccess.
func (a *applier) provision(in *instance, scope eval.Scope, list []graph.Provisioner, onSuccess []engine.Write, done func(ok bool)) {
	p := list[0]
	request, diags := provisionRequest(scope, p)
	if !a.about(in, diags) {
		done(false)
		return
	}
	address := in.addr.String()
	call := engine.Call{
		Key:      "provision " + strconv.FormatBool(p.OnDestroy) + " " + strconv.Itoa(len(list)) + " " + address,
		Provider: a.seats.Provisioner(p.Type), Effect: engine.Create, Holds: in.node.Resource.Declared,
		Address: address, Type: in.addr.Resource.Type, Action: engine.Provisioning(p.Type), Priority: in.priority,
	}
	if len(list) == 1 && onSuccess != nil {
		request.OnSuccess, call.Records = onSuccess, []string{onSuccess[0].Key}
	}
	a.seats.Call(call, step.Request{Provision: request}, func(r seats.Reply) {
		a.about(in, r.Placed(p.Body))
		if r.Status == engine.Unknown {
			a.hold(address, call.Holds)
		}
		if !r.OK() || len(list) == 1 {
			done(r.OK())
			return
		}
		a.provision(in, scope, list[1:], onSuccess, done)
	})
}

// connection lays a provisioner's own connection block over its resource's.
func connection(scope eval.Scope, p graph.Provisioner) (cty.Value, diag.List) {
	if len(p.Connections) == 0 {
		return cty.NilVal, eval.ErrorAt(p.DeclRange, "Missing connection configuration for provisioner",
			"The %s provisioner needs a connection block, in itself or in its resource.", p.Type)
	}
	settings := map[string]cty.Value{}
	for _, body := range p.Connections {
		value, diags := scope.Decode(body)
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		for name, setting := range value.AsValueMap() {
			if own, ok := settings[name]; !ok || own.IsNull() {
				settings[name] = setting
			}
		}
	}
	return cty.ObjectVal(settings), nil
}

// provisionRequest evaluates a provisioner. It is nil after an error.
func provisionRequest(scope eval.Scope, p graph.Provisioner) (*step.Provision, diag.List) {
	config, diags := values.Decode(scope, p.Body)
	if config == nil {
		return nil, diags
	}
	request := &step.Provision{Type: p.Type, Config: config.Encoded, Continue: p.Continue}
	if p.Type == step.LocalExec {
		return request, diags
	}
	settings, problems := connection(scope, p)
	if problems.HasErrors() {
		return nil, problems
	}
	var err error
	request.Connection, err = schema.Encode(settings, schema.Connection.ImpliedType())
	if err != nil {
		return nil, diag.FromError(err)
	}
	return request, diags
}
