package executor

import (
	"context"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/lifecycle"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/provisioner"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func invalid(detail string, args ...any) engine.Result {
	return engine.Result{Status: engine.Failed, Diags: diag.Errorf("Invalid call", detail, args...)}
}

type providerSeat struct {
	provider *lifecycle.Provider
	// configured is how configuring the provider went.
	configured engine.Result
	// process and release are nil for the built-in provider.
	process *plugin.Process
	release func()
	// took is how long it took to start.
	took time.Duration
}

func (s *providerSeat) Run(ctx context.Context, job engine.Job) engine.Result {
	var request step.Request
	if err := wire.Unmarshal(job.Payload, &request); err != nil {
		return invalid("The call to provider %s cannot be read: %s.", s.provider.Source, err)
	}
	if request.Ready || s.configured.Status != engine.OK {
		result := s.configured
		result.Diags = append(diag.List(nil), result.Diags...)
		return result
	}
	if job.Interrupted() {
		return engine.Result{Status: engine.NotStarted}
	}
	if s.process != nil {
		calls, release := job.WindUp(ctx, s.process.Stop)
		defer release()
		return s.provider.Run(calls, &request, job)
	}
	return s.provider.Run(ctx, &request, job)
}

func (s *providerSeat) Alive() bool { return s.process == nil || s.process.Alive() }

func (s *providerSeat) Close() {
	if s.release != nil {
		s.provider.CloseAll()
		s.release()
	}
}

// provisionerSeat has no process of its own. Each command ends with its job.
type provisionerSeat struct{ site engine.Site }

func (s provisionerSeat) Run(ctx context.Context, job engine.Job) engine.Result {
	var request step.Request
	if err := wire.Unmarshal(job.Payload, &request); err != nil {
		return invalid("The call to a provisioner cannot be read: %s.", err)
	}
	if request.Provision == nil {
		return invalid("A provisioner can only provision.")
	}
	if !request.Provision.Connection.IsZero() {
		return provisioner.Remote(ctx, s.site, request.Provision, job)
	}
	return provisioner.Local(ctx, s.site, request.Provision, job)
}

func (provisionerSeat) Alive() bool { return true }
func (provisionerSeat) Close()      {}
