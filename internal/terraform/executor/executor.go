// Package executor opens the seats of Terraform runs: provider plugins, the
// built-in provider and provisioners.
package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/builtin"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/lifecycle"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// New makes the executor of kind step.Kind for one run.
func New(site engine.Site) engine.Executor {
	e := &executor{site: site, renewal: defaultRenewal, pools: map[build]*pool{}}
	e.helpers, e.endHelpers = context.WithCancel(context.Background())
	return e
}

type executor struct {
	site    engine.Site
	renewal renewal
	// helpers ends with the run. What providers leave running on a worker lasts until then.
	helpers    context.Context
	endHelpers context.CancelFunc

	mu    sync.Mutex
	pools map[build]*pool
}

// build is one version of one provider.
type build struct{ source, version, override string }

var builtIn = sync.OnceValue(func() *lifecycle.Provider {
	return &lifecycle.Provider{Source: addrs.BuiltIn.String(), Plugin: builtin.Provider{}, Catalog: plugin.CatalogOf(schema.Builtin())}
})

func (e *executor) Open(ctx context.Context, encoded []byte) (engine.Seat, error) {
	var spec step.Spec
	if err := wire.Unmarshal(encoded, &spec); err != nil {
		return nil, fmt.Errorf("cannot read which provider to start: %w", err)
	}
	switch spec.Source {
	case step.LocalExec, step.RemoteExec:
		return provisionerSeat{e.site}, nil
	case addrs.BuiltIn.String():
		return &providerSeat{provider: builtIn()}, nil
	}
	seat, err := e.start(ctx, spec)
	switch {
	case err != nil:
		return nil, err
	case spec.Config.IsZero() || seat.configured.Status != engine.OK || slices.Contains(e.site.Env, keepVariable+"=1"):
		return seat, nil
	}
	return newRenewingSeat(seat, e.renewal, func(ctx context.Context) (*providerSeat, error) { return e.start(ctx, spec) }), nil
}

// start gives a seat a process, and configures it if the spec has a configuration.
func (e *executor) start(ctx context.Context, spec step.Spec) (*providerSeat, error) {
	p, began := e.pool(spec), time.Now()
	proc, err := p.acquire(ctx, !spec.Config.IsZero())
	if err != nil {
		return nil, err
	}
	seat := &providerSeat{
		provider: &lifecycle.Provider{Source: spec.Source, Plugin: proc.Process, Catalog: proc.catalog},
		process:  proc.Process,
		release:  sync.OnceFunc(func() { p.release(proc) }),
	}
	if !spec.Config.IsZero() {
		// A refusal is kept as the answer to every call, so that it keeps its paths.
		if seat.configured = seat.provider.Configure(ctx, spec.Config); seat.configured.Status == engine.NotStarted {
			seat.Close()
			return nil, seat.configured.Diags.Err()
		}
	}
	seat.took = time.Since(began)
	return seat, nil
}

func (e *executor) pool(spec step.Spec) *pool {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := build{spec.Source, spec.Version, spec.Override}
	if e.pools[key] == nil {
		e.pools[key] = newPool(e.helpers, e.site, install.Selection{Source: spec.Source, Version: spec.Version, Hashes: spec.Hashes, Override: spec.Override})
	}
	return e.pools[key]
}

func (e *executor) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	var closing sync.WaitGroup
	for _, p := range e.pools {
		closing.Go(p.close)
	}
	closing.Wait()
	e.endHelpers()
}
