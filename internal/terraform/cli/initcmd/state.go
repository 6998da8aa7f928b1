package initcmd

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/declared"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// addStateProviders adds the providers that only the state names, since their
// objects have yet to be destroyed.
func addStateProviders(state *tfstate.State, required install.Requirements) error {
	if state == nil {
		return nil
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

// state reads the state of a folder with no remote backend.
func (f *folder) state(ctx context.Context, local *declared.Backend, keys *encryption.Keys) (*tfstate.State, error) {
	if f.env.Fleet() {
		return f.fleetState(ctx)
	}
	files := localstate.NewBackend(f.env.Dir, f.dataDir, local.Text("path"), local.Text("workspace_dir"))
	file := files.Locate(f.workspace, "")
	file.Cipher = keys.State(f.workspace)
	return file.Read()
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
