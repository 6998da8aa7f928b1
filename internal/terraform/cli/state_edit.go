package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/stateedit"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var stateEditCommands = []command.Command{
	{
		Name: "state push", Args: "FILE", MinArgs: 1, MaxArgs: 1,
		Summary:  "Replace the state with a terraform.tfstate",
		Help:     "FILE may be \"-\" for standard input. A state of another lineage, or an older one, is refused.",
		Connects: true, Setup: statePush,
	},
	{
		Name: "state mv", Aliases: []string{"state move"}, Args: "SOURCE DESTINATION", MinArgs: 2, MaxArgs: 2,
		Summary: "Give a module, a resource or an instance another address", Connects: true, Setup: stateMove,
	},
	{
		Name: "state rm", Aliases: []string{"state remove"}, Args: "ADDRESS...", MinArgs: 1, MaxArgs: -1,
		Summary: "Forget resource instances, without destroying their objects", Connects: true, Setup: stateRemove,
	},
	{
		Name: "state replace-provider", Args: "FROM TO", MinArgs: 2, MaxArgs: 2,
		Summary: "Hand the resources of one provider to another", Connects: true, Setup: replaceProvider,
	},
}

var taintCommand = command.Command{
	Name: "taint", Args: "ADDRESS", MinArgs: 1, MaxArgs: 1,
	Summary:  "Mark a resource instance to be replaced by the next apply",
	Connects: true, Setup: func(f *command.Flags) command.Action { return setTainted(f, "taint", true) },
}

var untaintCommand = command.Command{
	Name: "untaint", Args: "ADDRESS", MinArgs: 1, MaxArgs: 1,
	Summary:  "Take that mark off a resource instance",
	Connects: true, Setup: func(f *command.Flags) command.Action { return setTainted(f, "untaint", false) },
}

// errUnchanged ends an edit that has nothing to store.
var errUnchanged = errors.New("unchanged")

// openForEdit opens the folder for a command that edits the state. For the "state" commands,
// -state names a file even where the configuration has a remote backend.
func openForEdit(env *command.Env, o *options, name string) (*folder, error) {
	f, err := openRoot(env, o)
	if err != nil || env.Fleet() || !strings.HasPrefix(name, "state ") {
		return f, err
	}
	if o.state != "" {
		f = f.inStateFile(o.state, o.backup)
	}
	if !f.declared.Remote() && f.backup == "" {
		f.backup = f.datedBackup()
	}
	return f, nil
}

// change edits a state, and gives what to tell the user once that is stored.
type change func(*tfstate.State, []engine.Pending) (report string, err error)

func edit(ctx context.Context, env *command.Env, o *options, name string, change change) error {
	f, err := openForEdit(env, o, name)
	if err != nil {
		return err
	}
	return f.edit(ctx, name, change)
}

// edit stores what change makes of the state, and then shows what it reports.
func (f *folder) edit(ctx context.Context, name string, change change) error {
	var report string
	err := f.withChangingStack(ctx, name, func(s *stack) error {
		state, before, err := s.read(ctx)
		if err != nil {
			return err
		}
		if report, err = change(state, before.Pending); err != nil {
			return err
		}
		state.Meta.Serial++
		return s.write(ctx, before, state)
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return err
	}
	f.UI.Printf("%s", report)
	return nil
}

func stateMove(flags *command.Flags) command.Action {
	o := new(options)
	o.writeFlags(flags)
	dryRun := flags.Bool("dry-run", false, "Only say what would move.")
	flags.StringVar(&o.stateOut, "state-out", "", "Without a fleet, move the objects into the state in `FILE`, which is made if it is missing.")
	backupOut := flags.String("backup-out", "", "Keep what the file of -state-out held before in `FILE`.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		ends, err := parseTargets(args)
		if err != nil {
			return err
		}
		f, err := openForEdit(env, o, "state mv")
		if err != nil {
			return err
		}
		if f.namesAnotherFile(o.stateOut) {
			into := f.inStateFile(o.stateOut, *backupOut)
			into.backup = cmp.Or(into.backup, into.datedBackup())
			moves, err := f.moveBetween(ctx, into, ends[0], ends[1], *dryRun)
			if err == nil {
				env.UI.Printf("%s", movesReport(moves, *dryRun))
			}
			return err
		}
		return f.edit(ctx, "state mv", func(state *tfstate.State, pending []engine.Pending) (string, error) {
			if err := refusePending(pending, ends); err != nil {
				return "", err
			}
			moves, err := stateedit.Move(state, ends[0], ends[1])
			if err == nil && *dryRun {
				err = errUnchanged
			}
			return movesReport(moves, *dryRun), err
		})
	}
}

func movesReport(moves []stateedit.Moved, dryRun bool) string {
	lines := make([]string, len(moves))
	for i, m := range moves {
		lines[i] = fmt.Sprintf("%q to %q", m.From, m.To)
	}
	if dryRun {
		return prefixed("Would move ", lines)
	}
	return prefixed("Move ", lines) + fmt.Sprintf("Successfully moved %d object(s).\n", len(moves))
}

// refusePending keeps a pending create at the address that guards it.
func refusePending(pending []engine.Pending, targets []addrs.Target) error {
	for _, p := range pending {
		address, err := addrs.ParseInstance(p.Address)
		for _, target := range targets {
			if err == nil && target.Contains(address) {
				return command.Errorf("A create is pending there", "The outcome at %s is unknown. %s", p.Address, command.ResolveAdvice)
			}
		}
	}
	return nil
}

func prefixed[T any](prefix string, items []T) string {
	var b strings.Builder
	for _, item := range items {
		fmt.Fprintf(&b, "%s%v\n", prefix, item)
	}
	return b.String()
}

func stateRemove(flags *command.Flags) command.Action {
	o := new(options)
	o.writeFlags(flags)
	dryRun := flags.Bool("dry-run", false, "Only say what would be forgotten.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		return edit(ctx, env, o, "state rm", func(state *tfstate.State, _ []engine.Pending) (string, error) {
			switch removed := stateedit.Remove(state, targets); {
			case isAbsent(state):
				return "", errNoState()
			case *dryRun && len(removed) == 0:
				return "Would have removed nothing.\n", errUnchanged
			case *dryRun:
				return prefixed("Would remove ", removed), errUnchanged
			case len(removed) == 0:
				return "", command.Errorf("Invalid target address", "No matching objects found. To see those that there are, run \"flotilla state list\".")
			default:
				return prefixed("Removed ", removed) + fmt.Sprintf("Successfully removed %d resource instance(s).\n", len(removed)), nil
			}
		})
	}
}

func setTainted(flags *command.Flags, name string, tainted bool) command.Action {
	o := new(options)
	o.writeFlags(flags)
	o.stateOutFlag(flags)
	allowMissing := flags.Bool("allow-missing", false, "Exit with 0 even if the state has no such instance.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		address, err := parseManaged(args[0])
		if err != nil {
			return err
		}
		return edit(ctx, env, o, name, func(state *tfstate.State, _ []engine.Pending) (string, error) {
			object := stateedit.Current(state, address)
			switch {
			case object == nil && *allowMissing:
				env.UI.Diagnostics(diag.Warningf("No such resource instance", "%s was not found, which -allow-missing allows.", address))
				return "", errUnchanged
			case object == nil:
				return "", errNoInstance(address)
			case !tainted && !object.Tainted:
				return "", command.Errorf("Resource instance is not tainted", "%s is not tainted, and so it cannot be untainted.", address)
			}
			if object.Tainted = tainted; tainted {
				return fmt.Sprintf("Resource instance %s has been marked as tainted.\n", address), nil
			}
			return fmt.Sprintf("Resource instance %s has been successfully untainted.\n", address), nil
		})
	}
}

func replaceProvider(flags *command.Flags) command.Action {
	o := new(options)
	o.writeFlags(flags)
	autoApprove := flags.Bool("auto-approve", false, "Do not ask for approval.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		from, fromErr := addrs.ParseProvider(args[0])
		to, toErr := addrs.ParseProvider(args[1])
		if err := errors.Join(fromErr, toErr); err != nil {
			return command.Errorf("Invalid provider address", "%v", err)
		}
		return edit(ctx, env, o, "state replace-provider", func(state *tfstate.State, _ []engine.Pending) (string, error) {
			resources := stateedit.ReplaceProvider(state, from, to)
			if len(resources) == 0 {
				return "No matching resources found.\n", errUnchanged
			}
			env.UI.Printf("Flotilla will change the provider from %s to %s for:\n\n%s\n", from, to, prefixed("  ", resources))
			if !*autoApprove {
				yes, err := env.UI.Confirm(ctx, "Do you want to make these changes?", "Only 'yes' will be accepted to continue.")
				if err != nil {
					return "", err
				}
				if !yes {
					return "Cancelled replacing providers.\n", errUnchanged
				}
			}
			return fmt.Sprintf("Successfully replaced provider for %d resources.\n", len(resources)), nil
		})
	}
}

func statePush(flags *command.Flags) command.Action {
	o := new(options)
	o.writeFlags(flags)
	force := flags.Bool("force", false, "Replace the state whatever the lineages and serials.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		f, err := openRoot(env, o)
		if err != nil {
			return err
		}
		pushed, err := f.readStateFile(ctx, args[0])
		if err != nil {
			return err
		}
		if err := f.push(ctx, pushed, *force); err != nil {
			return err
		}
		if l := f.location(); env.Fleet() && env.Path(args[0]) == l.Path {
			env.UI.Noticef("The fleet now keeps the state, and %s will fall behind. Move it away, so that no command without the fleet acts on it.", l.Name())
		}
		return nil
	}
}

func (f *folder) readStateFile(ctx context.Context, name string) (*tfstate.State, error) {
	var data []byte
	var err error
	if name == "-" {
		name = "standard input"
		data, err = io.ReadAll(f.UI.In())
	} else {
		data, err = os.ReadFile(f.Path(name))
	}
	if err != nil {
		return nil, command.Errorf("Failed to read the state file", "%v", err)
	}
	return f.parseGiven(ctx, name, data)
}

func (f *folder) push(ctx context.Context, pushed *tfstate.State, force bool) error {
	how := pushing
	if force {
		how = forcing
	}
	return f.withStack(ctx, "state push", how, func(s *stack) error {
		current, before, err := s.read(ctx)
		if err == nil && !force {
			err = stateedit.CheckPush(current, pushed)
		}
		if err != nil {
			return err
		}
		pushed.Meta = stateedit.PushedMeta(current, pushed)
		if err := s.write(ctx, before, pushed); err != nil {
			return err
		}
		if s.home == nil {
			return s.noteHandover(true)
		}
		return s.home.Pushed(context.WithoutCancel(ctx), pushed.Meta)
	})
}
