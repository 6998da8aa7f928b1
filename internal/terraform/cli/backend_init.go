package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/initcmd"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// switchBackend is the initcmd.Switcher. The record comes after the copies, so an
// init that fails can be run again.
func switchBackend(ctx context.Context, env *command.Env, change initcmd.Switch) (*tfstate.State, error) {
	f, err := openFolder(env, &options{folding: env.UI.Folding, noInput: change.NoInput, noLock: change.NoLock, lockTimeout: change.LockTimeout})
	if err != nil {
		return nil, err
	}
	f.keys = change.Keys
	m := migration{from: f.under(change.From), to: f.under(change.To), force: change.Force}
	if change.To.Remote() {
		if _, err := m.to.openBackend(ctx); err != nil {
			return nil, err
		}
	}
	if change.Migrate {
		if err := m.run(ctx); err != nil {
			return nil, err
		}
	}
	if err := change.To.Record(f.dataDir); err != nil {
		return nil, err
	}
	if !change.To.Remote() {
		return m.to.location().Read()
	}
	if change.Migrate {
		env.UI.Resultf("Successfully configured the backend %q!", change.To.Type)
	}
	if err := m.to.settleWorkspace(ctx); err != nil {
		return nil, err
	}
	return m.to.readRemote(ctx)
}

// settleWorkspace makes sure that the selected workspace is one of the backend's.
func (f *folder) settleWorkspace(ctx context.Context) error {
	names, err := f.remoteWorkspaces(ctx)
	if err != nil {
		return err
	}
	overridden := f.Getenv("TF_WORKSPACE") != ""
	switch {
	case overridden && slices.Contains(names, f.workspace):
		return nil
	case slices.Contains(names, f.workspace):
	case len(names) == 1 && !overridden:
		f.workspace = names[0]
	default:
		return command.Errorf(fmt.Sprintf("Currently selected workspace %q does not exist", f.workspace),
			"The backend is initialised. Run \"flotilla workspace select\" or \"flotilla workspace new\", and then init again.")
	}
	if selected, _ := localstate.Workspace(f.dataDir, ""); selected == f.workspace {
		return nil
	}
	return localstate.SelectWorkspace(f.dataDir, f.workspace)
}

// migration copies a folder's states from one backend to another.
type migration struct {
	from, to *folder
	force    bool
}

// transfer is one workspace's state on its way.
type transfer struct {
	from, to *folder
	state    *tfstate.State
	// replaces is what the new place holds, if anything.
	replaces *tfstate.State
}

func (m migration) run(ctx context.Context) error {
	transfers, err := m.plan(ctx)
	if err != nil || len(transfers) == 0 {
		return err
	}
	if approved, err := m.approve(ctx, transfers); err != nil || !approved {
		return err
	}
	for _, t := range transfers {
		if err := t.run(ctx); err != nil {
			return err
		}
	}
	// As under OpenTofu, a local file goes once it is copied, or the next init would offer it again.
	for _, t := range transfers {
		if !t.from.declared.Remote() {
			if err := t.from.retireFile(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// plan lists the states that the new backend lacks.
func (m migration) plan(ctx context.Context) (transfers []transfer, err error) {
	names, err := m.from.allWorkspaces(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		t := transfer{from: m.from.in(name), to: m.to.in(name)}
		if t.state, err = t.from.readToMove(ctx); err != nil {
			return nil, err
		}
		if isEmpty(t.state) {
			continue
		}
		if t.replaces, err = t.to.readToMove(ctx); err != nil {
			return nil, err
		}
		if !tfstate.SameContent(t.state, t.replaces) || len(t.state.Pending) > len(t.replaces.Pending) {
			transfers = append(transfers, t)
		}
	}
	return transfers, nil
}

func isEmpty(s *tfstate.State) bool { return len(s.Objects)+len(s.Outputs)+len(s.Pending) == 0 }

// allWorkspaces lists the backend's own, whether or not a fleet is named.
func (f *folder) allWorkspaces(ctx context.Context) ([]string, error) {
	if f.declared.Remote() {
		return f.remoteWorkspaces(ctx)
	}
	others, err := f.backend.Workspaces()
	return append([]string{localstate.DefaultWorkspace}, others...), err
}

// readToMove reads a backend's state. A local file counts as empty if it only stands
// for a state that is elsewhere: init must never copy that over a backend's.
func (f *folder) readToMove(ctx context.Context) (*tfstate.State, error) {
	if f.declared.Remote() {
		return f.readRemote(ctx)
	}
	state, err := f.location().Read()
	if err != nil || state == nil {
		return new(tfstate.State), err
	}
	l, err := f.stored()
	switch {
	case err != nil:
		return nil, err
	case l.StandsForBackend(), l.HandedOver(), f.namesFleetStack():
		return new(tfstate.State), nil
	case f.Fleet():
		return state, nil
	}
	return f.readState(ctx, "init")
}

func (m migration) approve(ctx context.Context, transfers []transfer) (bool, error) {
	if m.force {
		return true, nil
	}
	if !m.to.mayAsk(m.to.Env) {
		return false, command.Errorf("Can't ask approval for state migration when interactive input is disabled",
			"There is state to copy to the new backend. Run init without -input=false, or with -force-copy.")
	}
	detail := ""
	for _, t := range transfers {
		detail += fmt.Sprintf("Workspace %q has %s", t.from.workspace, command.Count(len(managed(t.state)), "object"))
		if !isEmpty(t.replaces) {
			detail += fmt.Sprintf(", and would OVERWRITE a state with %s in the new backend", command.Count(len(managed(t.replaces)), "object"))
		}
		detail += ".\n"
	}
	answer, err := m.to.UI.Ask(ctx, terminal.Question{
		Title: "Do you want to copy existing state to the new backend?", Detail: detail + `Enter "yes" to copy, and "no" to use what the new backend has.`,
	})
	if answer = strings.TrimSpace(answer); err == nil && (answer == "yes" || answer == "no") {
		return answer == "yes", nil
	}
	return false, command.Errorf("The state was not copied", "The question needs \"yes\" or \"no\". Nothing has been changed.")
}

func (t transfer) run(ctx context.Context) error {
	if !isEmpty(t.replaces) {
		kept, err := t.to.keepCopy("overwritten", t.replaces)
		if err != nil {
			return err
		}
		t.to.UI.Resultf("The state that is overwritten is kept in %s", kept)
	}
	if t.to.declared.Remote() || !t.to.Fleet() || t.to.namesFleetStack() {
		if err := t.to.makeWorkspaceFolder(); err != nil {
			return err
		}
		return t.to.push(ctx, t.state, true)
	}
	text, err := t.to.cipher().Marshal(t.state)
	if err == nil {
		err = t.to.makeWorkspaceFolder()
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(t.to.location().Path, text, 0o600)
}

func (f *folder) makeWorkspaceFolder() error {
	if f.declared.Remote() {
		return nil
	}
	return os.MkdirAll(filepath.Dir(f.location().Path), 0o755)
}

// retireFile makes the local state file its own backup, and forgets the store's copy.
func (f *folder) retireFile(ctx context.Context) error {
	l, err := f.stored()
	if err != nil {
		return err
	}
	if !f.Fleet() {
		err = f.WithClient(ctx, func(client engine.Client) error { return client.DeleteStack(ctx, l.Stack) })
	}
	if err != nil {
		return err
	}
	return l.Retire()
}
