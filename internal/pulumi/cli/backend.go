package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy/dial"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// Where the user has a backend of Pulumi's, that is where a stack lives. The engine then
// has a working copy, in a store of the stack's own, so that a project's stacks can run at once.

// flushPeriod is how often a run writes the checkpoint. Its journal has all that lies between.
const flushPeriod = 20 * time.Second

func declareLockTimeout(flags *command.Flags) *time.Duration {
	return flags.Duration("lock-timeout", 0, "Wait up to `DURATION` for a stack that is locked.")
}

// hasBackend reports whether the user has a backend that Flotilla can use.
func (f *folder) hasBackend() bool { return dial.Supports(f.traces().Backend()) }

// openBackend dials the user's backend, once.
func (f *folder) openBackend(ctx context.Context) (_ *diy.Backend, err error) {
	if f.backend == nil {
		f.backend, err = f.dial(ctx, f.traces().Backend())
	}
	return f.backend, err
}

func (f *folder) dial(ctx context.Context, address string) (*diy.Backend, error) {
	opened, err := dial.Open(ctx, address, dial.Env{Dir: f.env.Path("."), Getenv: f.env.Getenv})
	if err != nil {
		return nil, command.Errorf("Cannot open the backend "+shownURL(address), "%v", err)
	}
	return opened, nil
}

// shownURL leaves out where a password may be.
func shownURL(address string) string {
	address, _, _ = strings.Cut(address, "?")
	scheme, rest, _ := strings.Cut(address, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && scheme != "file" {
		return scheme + "://" + rest[at+1:]
	}
	return address
}

// unusableBackend names a backend that Flotilla does not ask, and says how a stack comes over from it.
func unusableBackend(address, stack string) string {
	if address == project.SealedLogin {
		return "Pulumi's login here is encrypted or damaged, so Flotilla cannot tell which backend it names. Set PULUMI_BACKEND_URL."
	}
	name := shownURL(address)
	if strings.HasPrefix(address, "http") {
		name = "Pulumi Cloud (" + name + ")"
	}
	return fmt.Sprintf("Pulumi uses %[1]s here, which Flotilla does not support. If `pulumi stack ls` shows the stack, "+
		"bring it over to a bucket or a folder, the first two steps with Pulumi's own CLI:\n"+
		"  pulumi stack change-secrets-provider passphrase --stack %[2]s\n"+
		"  pulumi stack export --stack %[2]s --file stack.json\n"+
		"  flotilla login s3://BUCKET\n"+
		"  flotilla stack import -stack %[3]s -file stack.json", name, stack, path.Base(stack))
}

func errUnusable(address string) error {
	return command.Errorf("The backend is not supported", "%s", unusableBackend(address, "STACK"))
}

// findRemote is whereabouts that refuses a stack which the backend should have, and lacks.
func (f *folder) findRemote(ctx context.Context) (*diy.Stack, error) {
	remote, exists, err := f.whereabouts(ctx)
	if err == nil && remote != nil && !exists {
		err = f.notInBackend(ctx, remote)
	}
	return remote, err
}

func (f *folder) notInBackend(ctx context.Context, remote *diy.Stack) error {
	names, err := remote.Stacks(ctx, f.name.Project)
	if err != nil {
		return err
	}
	return f.noSuchStack(names, "There is nothing at "+remote.Address()+".")
}

// withWorkingCopy connects to the fleet, or opens the first of the stack's stores that is
// free. Which command may change the stack is for the backend's lock to say.
func (f *folder) withWorkingCopy(ctx context.Context, remote *diy.Stack, do func(engine.Client) error) error {
	f.env.Patience = 0
	for place := remote.Address(); ; place += "+" {
		store, err := f.env.FindStore(place)
		if err != nil {
			return err
		}
		f.env.UseStore(store)
		opened := false
		err = f.env.WithClient(ctx, func(client engine.Client) error {
			opened = true
			return do(client)
		})
		if opened || f.env.Fleet() || !errors.Is(err, engine.ErrBusy) {
			return err
		}
	}
}

func (f *folder) holding(remote *diy.Stack, o session.Options) session.Options {
	o.LockTimeout = f.lockTimeout
	o.Warn = f.env.UI.Warnf
	return remote.Holding(o)
}

// inBackend calls do while the working copy is in step with the backend, whose lock is held unless o says otherwise.
func (f *folder) inBackend(ctx context.Context, remote *diy.Stack, o session.Options, do func(*state) error) error {
	return f.withWorkingCopy(ctx, remote, func(client engine.Client) error {
		opened, err := session.Open(ctx, client, remote, remote.Format(ctx, f.keys), f.holding(remote, o))
		if err != nil {
			return err
		}
		s := &state{Place: record.Place{Stored: remote.Address()}, client: client, remote: remote, session: opened}
		s.Snapshot, err = client.State(ctx, s.Stored, 0)
		if err == nil && len(opened.Document()) == 0 {
			err = f.notInBackend(ctx, remote) // It was removed while we waited for its lock.
		}
		if err == nil {
			err = do(s)
		}
		return f.bothErrors(err, opened.Close(ctx))
	})
}

// bothErrors returns the error that ends the command, and shows that of its closing if there are two.
func (f *folder) bothErrors(err, closing error) error {
	if closing == nil || errors.Is(err, closing) {
		return err
	}
	if _, isExit := errors.AsType[command.Exit](err); err == nil || isExit {
		return closing
	}
	f.env.UI.Diagnostics(diag.FromError(closing))
	return err
}

// readRemote gives the checkpoint with what its journal holds.
func (f *folder) readRemote(ctx context.Context, remote *diy.Stack, reveal bool) (*state, error) {
	format := remote.Format(ctx, f.keys)
	format.Blind = !reveal
	found, err := holder.Read(ctx, remote, format)
	if err != nil {
		return nil, err
	}
	s := &state{remote: remote}
	s.Snapshot = engine.Snapshot{Records: found.Stack.Records, Pending: found.Stack.PendingList()}
	return s, s.load()
}

// Locate has the commands that belong to no language open the store of the folder's stack.
// Whatever fails here fails again where the stack is needed.
func Locate(env *command.Env) {
	f, err := openFolder(env)
	if err != nil || env.Fleet() {
		return
	}
	remote, exists, err := f.whereabouts(context.Background())
	if err != nil || !exists {
		return
	}
	if store, err := env.FindStore(remote.Address()); err == nil {
		env.UseStore(store)
	}
}

// stackName is command.Language.Stack.
func stackName(ctx context.Context, env *command.Env, client engine.Client) (string, error) {
	f, err := openFolder(env)
	if err != nil {
		return "", err
	}
	// Without a fleet, Locate has decided already, and the store that it chose is in use.
	if store, err := env.Store(); env.Fleet() || err != nil || store != f.store {
		remote, err := f.findRemote(ctx)
		if err != nil {
			return "", err
		}
		if remote != nil {
			return remote.Address(), nil
		}
	}
	s, err := f.find(ctx, client)
	return s.Stored, err
}

// within is command.Language.Within.
func within(ctx context.Context, env *command.Env, name string, work func(engine.Client, string) error) error {
	f, err := openFolder(env)
	if err != nil {
		return err
	}
	o := session.Options{Operation: name, NoLock: name != engine.CommandResolve}
	return f.withStack(ctx, o, func(s *state) error { return work(s.client, s.Stored) })
}
