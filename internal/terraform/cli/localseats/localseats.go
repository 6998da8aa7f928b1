// Package localseats asks the providers that init has installed for their schemas and
// functions. That needs no engine, no lock and no credentials.
package localseats

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
)

// Seats starts each provider when it is first needed.
type Seats struct {
	*seats.Seats
	host *host
}

// New gives the providers of a configuration. The caller closes them.
func New(ctx context.Context, site engine.Site, in *job.Input, root *config.Config) *Seats {
	h := &host{ctx: ctx, executor: executor.New(site), open: map[string]engine.Seat{}}
	return &Seats{seats.New(h, in, root), h}
}

// Load fills Schemas with the types of the configuration.
func (s *Seats) Load() (diags diag.List) {
	s.LoadSchemas(nil, func(_ bool, found diag.List) { diags = found })
	for len(s.host.due) > 0 {
		next := s.host.due[0]
		s.host.due = s.host.due[1:]
		next()
	}
	s.ReleaseBare()
	return diags
}

// Close ends the providers.
func (s *Seats) Close() {
	for _, seat := range s.host.open {
		seat.Close()
	}
	s.host.executor.Close()
}

// host is the part of an engine.Host that unconfigured providers need.
type host struct {
	engine.Host
	ctx      context.Context
	executor engine.Executor
	open     map[string]engine.Seat
	// due holds the callbacks, which must not run inside Call.
	due []func()
}

func (h *host) Wait(c engine.Call) engine.Outcome {
	seat := h.open[c.Provider.Key]
	if seat == nil {
		var err error
		if seat, err = h.executor.Open(h.ctx, c.Provider.Spec); err != nil {
			return engine.Outcome{Result: engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}}
		}
		h.open[c.Provider.Key] = seat
	}
	return engine.Outcome{Result: seat.Run(h.ctx, engine.Job{Payload: c.Payload, Log: func(string) {}})}
}

func (h *host) Call(c engine.Call, done func(engine.Outcome)) {
	h.due = append(h.due, func() { done(h.Wait(c)) })
}

func (h *host) Release(p *engine.Provider) {
	if seat := h.open[p.Key]; seat != nil {
		seat.Close()
		delete(h.open, p.Key)
	}
}
