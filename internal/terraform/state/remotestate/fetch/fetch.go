// Package fetch is the executor that reads terraform_remote_state from remote backends.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// New makes the executor of kind remotestate.Kind.
func New(site engine.Site) engine.Executor { return reader{site, outputs} }

// NewPlacer makes the executor of kind remotestate.PlaceKind.
func NewPlacer(site engine.Site) engine.Executor { return reader{site, address} }

// Address answers a remotestate.Fetch as that executor does.
func Address(ctx context.Context, site engine.Site, payload []byte) (string, error) {
	data, err := reader{site, address}.answer(ctx, payload)
	return string(data), err
}

// reader is its own seat, since nothing stays open between jobs.
type reader struct {
	site engine.Site
	read func(context.Context, backend.State) ([]byte, error)
}

func (r reader) Open(context.Context, []byte) (engine.Seat, error) { return r, nil }
func (reader) Alive() bool                                         { return true }
func (reader) Close()                                              {}

func (r reader) Run(ctx context.Context, job engine.Job) engine.Result {
	data, err := r.answer(ctx, job.Payload)
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf("Unable to read remote state", "%v", err)}
	}
	return engine.Result{Data: data}
}

func (r reader) answer(ctx context.Context, payload []byte) ([]byte, error) {
	var request remotestate.Fetch
	if err := wire.Unmarshal(payload, &request); err != nil {
		return nil, err
	}
	settings, err := request.Settings.DecodeUnmarked(cty.DynamicPseudoType)
	if err != nil {
		return nil, err
	}
	opened, err := backends.Open(ctx, request.Backend, settings, backends.Env{Dir: r.site.Dir, Vars: r.site.Env, StateOnly: true})
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	place, err := opened.Open(ctx, cmp.Or(request.Workspace, backend.DefaultWorkspace))
	if errors.Is(err, backend.ErrNoWorkspaces) {
		return nil, fmt.Errorf("the workspace %q is named, but %w", request.Workspace, err)
	}
	if err != nil {
		return nil, err
	}
	defer place.Close()
	return r.read(ctx, place)
}

func address(_ context.Context, place backend.State) ([]byte, error) {
	return []byte(place.Address()), nil
}

// outputs leaves the rest of the state, and its secrets, on this machine.
func outputs(ctx context.Context, place backend.State) ([]byte, error) {
	state, err := remote.Read(ctx, place)
	if err != nil {
		return nil, err
	}
	if state == nil {
		return nil, fmt.Errorf("no stored state was found at %s", place.Address())
	}
	records := map[string][]byte{}
	for _, output := range state.Outputs {
		write := output.Put()
		records[write.Key] = write.Value
	}
	return wire.Marshal(records)
}
