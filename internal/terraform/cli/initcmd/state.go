package initcmd

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// addStateProviders adds the providers that only the state names, since their
// objects have yet to be destroyed.
func (f *folder) addStateProviders(ctx context.Context, tree *config.Config, required install.Requirements) error {
	state, err := f.state(ctx, tree)
	if err != nil || state == nil {
		return err
	}
	isRequired := func(p addrs.Provider) bool { _, ok := required[p.String()]; return ok }
	seen := map[string]bool{}
	for _, object := range state.Objects {
		if seen[object.Provider] {
			continue
		}
		seen[object.Provider] = true
		stored, err := addrs.ParseProviderConfig(object.Provider)
		if err != nil {
			return err
		}
		if err := tfstate.CheckSource(stored.Provider); err != nil {
			return err
		}
		if p := tfstate.AdoptProvider(stored.Provider, isRequired); !isRequired(p) {
			required[p.String()] = nil
		}
	}
	return nil
}

func (f *folder) state(ctx context.Context, tree *config.Config) (*tfstate.State, error) {
	backend, err := localstate.FindBackend(f.env.Dir, f.dataDir, tree)
	if err != nil {
		return nil, err
	}
	if backend.Remote != "" {
		f.warnings = append(f.warnings, diag.Warningf("The backend was not initialized", "Flotilla neither reads nor writes the %q backend, and will not plan until it has the state. "+
			"If you have not yet brought that over, run:\n  tofu state pull | flotilla state push -", backend.Remote).At(backend.Range)...)
	}
	if f.env.Fleet() {
		return f.fleetState(ctx)
	}
	return backend.Locate(f.workspace, "").Read()
}

// fleetState gives nil for a folder that names no stack: installing needs none.
func (f *folder) fleetState(ctx context.Context) (state *tfstate.State, err error) {
	policy, err := f.env.Policy()
	if err != nil || (policy.Stack == "" && f.env.StackFlag == "") {
		return nil, err
	}
	stack, err := f.env.Stack(policy, f.workspace)
	if err != nil {
		return nil, err
	}
	err = f.env.WithClient(ctx, func(client engine.Client) error {
		snapshot, err := client.State(ctx, stack, 0)
		if err == nil {
			state, err = tfstate.FromRecords(snapshot.Records)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		f.warnf("The stack's state was not read", "Providers that only the state of %q names are not installed: %v", stack, err)
		return nil, nil
	}
	return state, err
}
