package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Estate is what the host of a stack can do besides, if the run has other stacks too.
type Estate interface {
	// Outputs gives those of the stack that a terraform_remote_state names, as they will be
	// once that is applied. They are nil for a state that the estate does not have.
	Outputs(config cty.Value, done func(map[string]cty.Value, diag.List))
	// SawUnknown reports whether Outputs has given any that is not known yet.
	SawUnknown() bool
}

// UntilApply is in the detail of every error about a value that a plan needs, and that is not known yet.
const UntilApply = "cannot be determined until apply"

// Basis is plan.Plan.Basis for a host's stack.
func Basis(host engine.Host) []byte {
	pending := map[string]engine.Pending{}
	for _, p := range host.Pending() {
		pending[p.Address] = p
	}
	return (&stack{records: host.Records()}).basis(pending)
}

// handOver does what an apply does before its approval, and sends the whole plan.
func (r *run) handOver(p *plan.Plan) {
	a, ok := r.newApplier(p)
	if !ok {
		r.finish(false)
		return
	}
	a.checkPaths(a.then(func() {
		data, err := p.Encode()
		r.then(func() { r.send(job.Message{Plan: data}) })(r.report(diag.FromError(err)))
	}))
}

// readRemoteState takes the outputs from the run itself, if it has that stack.
func (w *walk) readRemoteState(in *instance, target step.Target, config *values.Config, done func(schema.Value, *tfstate.Object)) {
	estate, ok := w.host.(Estate)
	if !ok {
		w.readStoredState(in, target, config, done)
		return
	}
	estate.Outputs(config.Value, func(outputs map[string]cty.Value, diags diag.List) {
		switch {
		case !w.about(in, diags):
			done(schema.Value{}, nil)
		case outputs == nil:
			w.readStoredState(in, target, config, done)
		default:
			done(w.remoteObject(in, target, remotestate.Value(config.Value, outputs)))
		}
	})
}

// checkSettings keeps a provider from planning without what another stack is yet to tell
// it. It would look for its objects in the wrong place, and might plan to make them again.
func (w *walk) checkSettings(config *values.Config) diag.List {
	estate, ok := w.host.(Estate)
	if !ok || config == nil || !estate.SawUnknown() || config.Value.IsWhollyKnown() {
		return nil
	}
	return diag.Errorf("Invalid provider configuration", "It depends on values that %s.", UntilApply)
}
