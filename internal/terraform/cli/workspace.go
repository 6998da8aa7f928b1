package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// trackedLimit is how many objects the refusal to delete a workspace names.
const trackedLimit = 20

var workspaceCommands = []command.Command{
	{Name: "workspace list", Summary: "List the workspaces", Connects: true, Setup: workspaceList},
	{Name: "workspace show", Summary: "Show the name of the selected workspace", Connects: true, Setup: workspaceShow},
	{
		Name: "workspace new", Args: "NAME", MinArgs: 1, MaxArgs: 1,
		Summary: "Make a workspace, with a state of its own, and select it", Connects: true, Setup: workspaceNew,
	},
	{
		Name: "workspace select", Args: "NAME", MinArgs: 1, MaxArgs: 1,
		Summary: "Select a workspace", Connects: true, Setup: workspaceSelect,
	},
	{
		Name: "workspace delete", Args: "NAME", MinArgs: 1, MaxArgs: 1,
		Summary: "Delete a workspace and its state", Connects: true, Setup: workspaceDelete,
	},
}

// workspaces is a folder with the names of its workspaces, the default one first.
type workspaces struct {
	*folder
	names []string
}

// workspaceAction lists the workspaces, and checks the name given, before calling work.
func workspaceAction(flags *command.Flags, o *options, work func(ctx context.Context, w workspaces, name string) error) command.Action {
	o.varFlags(flags)
	return func(ctx context.Context, env *command.Env, args []string) error {
		name := strings.Join(args, "")
		if err := localstate.CheckWorkspace(name); err != nil && len(args) > 0 {
			return err
		}
		f, err := openRoot(env, o)
		if err != nil {
			return err
		}
		names, err := f.workspaceNames(ctx)
		if err != nil {
			return err
		}
		return work(ctx, workspaces{f, names}, name)
	}
}

func (f *folder) workspaceNames(ctx context.Context) (names []string, err error) {
	if f.notReady != nil {
		return nil, f.notReady
	}
	if !f.Fleet() || f.declared.Remote() {
		return f.allWorkspaces(ctx)
	}
	base, err := f.Stack(f.policy, localstate.DefaultWorkspace)
	if err != nil {
		return nil, err
	}
	err = f.WithClient(ctx, func(client engine.Client) error {
		stacks, err := client.Stacks(ctx)
		for _, stack := range stacks {
			if name, ok := strings.CutPrefix(stack, base+command.WorkspaceSeparator); ok {
				names = append(names, name)
			}
		}
		return err
	})
	slices.Sort(names)
	return append([]string{localstate.DefaultWorkspace}, names...), err
}

func (w workspaces) require(name string) error {
	if slices.Contains(w.names, name) {
		return nil
	}
	return command.Errorf(fmt.Sprintf("Workspace %q doesn't exist", name), "To make it, run:\n  flotilla workspace new %s", name)
}

func (w workspaces) checkNotOverridden() error {
	if w.Getenv("TF_WORKSPACE") == "" {
		return nil
	}
	return command.Errorf("The workspace is overridden", "TF_WORKSPACE selects %q. Change or unset that variable, and try again.", w.workspace)
}

func workspaceList(flags *command.Flags) command.Action {
	return workspaceAction(flags, new(options), func(_ context.Context, w workspaces, _ string) error {
		if stream := jsonstream.Of(w.UI); stream != nil {
			stream.Workspaces(w.names, w.workspace)
		}
		var lines []string
		for _, name := range w.names {
			mark := "  "
			if name == w.workspace {
				mark = "* "
			}
			lines = append(lines, mark+name)
		}
		if err := printLines(w.Env, append(lines, "")); err != nil {
			return err
		}
		if w.Getenv("TF_WORKSPACE") != "" {
			w.UI.Noticef("The active workspace is being overridden using the TF_WORKSPACE environment variable.")
		}
		return nil
	})
}

func workspaceShow(flags *command.Flags) command.Action {
	new(options).varFlags(flags)
	return func(_ context.Context, env *command.Env, _ []string) error {
		name, err := localstate.Workspace(install.DataDir(env.Dir, env.Environ), env.Getenv("TF_WORKSPACE"))
		if err == nil {
			env.UI.Printf("%s\n", name)
		}
		return err
	}
}

func workspaceNew(flags *command.Flags) command.Action {
	o := new(options)
	o.lockFlags(flags)
	from := flags.String("state", "", "Start it with the state in `FILE`.")
	return workspaceAction(flags, o, func(ctx context.Context, w workspaces, name string) error {
		if err := w.checkNotOverridden(); err != nil && name != w.workspace {
			return err
		}
		if slices.Contains(w.names, name) {
			return command.Errorf(fmt.Sprintf("Workspace %q already exists", name), "To use it, run:\n  flotilla workspace select %s", name)
		}
		return w.create(ctx, name, *from)
	})
}

// create makes a workspace and selects it. stateFile may be empty.
func (w workspaces) create(ctx context.Context, name, stateFile string) (err error) {
	var state *tfstate.State
	if stateFile != "" {
		if state, err = w.readStateFile(ctx, stateFile); err != nil {
			return err
		}
	}
	w.workspace = name
	switch {
	case state != nil:
		err = w.push(ctx, state, false)
	case w.declared.Remote():
		err = w.withStack(ctx, "workspace new", pushing, func(s *stack) error { return s.home.Ensure(ctx) })
	case w.Fleet():
		err = w.withStack(ctx, "workspace new", pushing, func(s *stack) error {
			return s.write(ctx, engine.Snapshot{}, new(tfstate.State))
		})
	default:
		err = os.MkdirAll(filepath.Dir(w.location().Path), 0o755)
	}
	if err == nil {
		err = localstate.SelectWorkspace(w.dataDir, name)
	}
	if err == nil {
		w.UI.Printf(success(w.Env, "Created and switched to workspace %q!")+"\n", name)
	}
	return err
}

func workspaceSelect(flags *command.Flags) command.Action {
	orCreate := flags.Bool("or-create", false, "Make the workspace if it does not exist.")
	return workspaceAction(flags, new(options), func(ctx context.Context, w workspaces, name string) error {
		if err := w.checkNotOverridden(); err != nil {
			return err
		}
		if err := w.require(name); err != nil && *orCreate {
			return w.create(ctx, name, "")
		} else if err != nil {
			return err
		}
		if err := localstate.SelectWorkspace(w.dataDir, name); err != nil {
			return err
		}
		w.UI.Printf(success(w.Env, "Switched to workspace %q.")+"\n", name)
		return nil
	})
}

func workspaceDelete(flags *command.Flags) command.Action {
	o := new(options)
	o.lockFlags(flags)
	force := flags.Bool("force", false, "Delete it even if it tracks objects, which are then no longer managed.")
	return workspaceAction(flags, o, func(ctx context.Context, w workspaces, name string) error {
		switch err := w.require(name); {
		case err != nil:
			return err
		case name == w.workspace:
			return command.Errorf(fmt.Sprintf("Workspace %q is your active workspace", name), "Select another one, and try again.")
		case name == localstate.DefaultWorkspace:
			return command.Errorf("The default workspace cannot be deleted", "To empty it, run \"flotilla destroy\" there.")
		}
		w.workspace = name
		if err := w.deleteStack(ctx, *force); err != nil {
			return err
		}
		w.UI.Printf(success(w.Env, "Deleted workspace %q!")+"\n", name)
		return nil
	})
}

func (f *folder) deleteStack(ctx context.Context, force bool) error {
	how := pushing
	if force {
		how = forcing
	}
	err := f.withStack(ctx, "workspace delete", how, func(s *stack) error {
		if !force {
			if err := s.requireEmpty(ctx); err != nil {
				return err
			}
		}
		if f.declared.Remote() {
			return nil
		}
		if err := s.client.DeleteStack(ctx, s.name); err != nil {
			return err
		}
		if file, ok := s.home.(*localstate.Session); ok {
			return file.DeleteWorkspace()
		}
		return nil
	})
	if err != nil || !f.declared.Remote() {
		return err
	}
	return f.deleteRemote(ctx)
}

// deleteRemote follows the release of the lock, which some backends keep with the state.
func (f *folder) deleteRemote(ctx context.Context) error {
	return f.withRemote(ctx, func(state backend.State) error {
		if err := f.opened.DeleteWorkspace(ctx, f.workspace); err != nil {
			return err
		}
		if err := remote.DeleteJournal(ctx, state); err != nil {
			return err
		}
		return f.WithClient(ctx, func(client engine.Client) error { return client.DeleteStack(ctx, state.Address()) })
	})
}

func (s *stack) requireEmpty(ctx context.Context) error {
	state, snapshot, err := s.read(ctx)
	if err != nil {
		return err
	}
	var tracked []string
	for _, object := range managed(state) {
		tracked = append(tracked, object.String())
	}
	for _, p := range snapshot.Pending {
		tracked = append(tracked, p.Address+" (pending)")
	}
	if len(tracked) == 0 {
		return nil
	}
	if more := len(tracked) - trackedLimit; more > 0 {
		tracked = append(tracked[:trackedLimit], fmt.Sprintf("and %d more", more))
	}
	return command.Errorf("Workspace is not empty",
		"Workspace %q is tracking these objects:\n%s\nDestroy them first. To delete the workspace and lose track of them, use -force.", s.workspace, prefixed("  - ", tracked))
}
