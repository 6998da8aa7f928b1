package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// Only `stack init`, `stack select -create` and `stack import` make a stack. Every
// other command refuses one that does not exist: an update of it would make a
// second copy of what the user has under another name or in another place.

// state is a stack as it is stored: by Flotilla, or in a backend.
type state struct {
	record.Place
	// Stack is nil until load is called.
	*record.Stack
	// client is nil for a stack that is only read.
	client engine.Client
	// remote is nil for a stack that Flotilla stores. Otherwise Place is the working
	// copy, which session keeps in step for as long as there is a client.
	remote  *diy.Stack
	session *session.Session
}

func (s *state) load() (err error) {
	s.Stack, err = record.Load(s.Records)
	return err
}

// edit changes the stack, in its backend too.
func (s *state) edit(ctx context.Context, name string, e engine.Edit) (err error) {
	s.Revision, err = s.client.Write(ctx, s.Stored, name, s.Revision, e)
	if err != nil || s.session == nil {
		return err
	}
	return s.session.Flush(ctx)
}

// locate reads the stack that Flotilla stores, which need not exist.
func (f *folder) locate(ctx context.Context, client engine.Client) (*state, error) {
	place, err := f.name.Locate(func(stored string) (engine.Snapshot, error) { return client.State(ctx, stored, 0) })
	return &state{Place: place, client: client}, err
}

// find is locate that refuses a stack which does not exist.
func (f *folder) find(ctx context.Context, client engine.Client) (*state, error) {
	s, err := f.locate(ctx, client)
	if err == nil && !s.Exists() {
		err = f.notStored(ctx, s)
	}
	return s, err
}

// withOwnStore connects to where Flotilla stores the stacks that have no backend.
func (f *folder) withOwnStore(ctx context.Context, do func(engine.Client) error) error {
	f.env.UseStore(f.store)
	f.env.Patience = f.lockTimeout
	return f.env.WithClient(ctx, do)
}

// withPlace calls do with the stack that Flotilla stores, which need not exist.
func (f *folder) withPlace(ctx context.Context, do func(*state) error) error {
	return f.withOwnStore(ctx, func(client engine.Client) error {
		s, err := f.locate(ctx, client)
		if err != nil {
			return err
		}
		return do(s)
	})
}

// withStack calls do with the stack in an engine, wherever it lives. It refuses one that does not exist.
func (f *folder) withStack(ctx context.Context, o session.Options, do func(*state) error) error {
	remote, err := f.findRemote(ctx)
	if err != nil {
		return err
	}
	if remote != nil {
		return f.inBackend(ctx, remote, o, do)
	}
	return f.withOwnStore(ctx, func(client engine.Client) error {
		s, err := f.find(ctx, client)
		if err != nil {
			return err
		}
		return do(s)
	})
}

// withState loads the stack for a change, or as a version of its history left it.
func (f *folder) withState(ctx context.Context, version int64, do func(*state) error) error {
	return f.withStack(ctx, session.Options{Operation: "edit", NoLock: version != 0}, func(s *state) (err error) {
		if version != 0 {
			s.Snapshot, err = s.client.State(ctx, s.Stored, version)
		}
		if err == nil {
			err = s.load()
		}
		if err != nil {
			return err
		}
		return do(s)
	})
}

// read loads the stack. One in a backend needs no engine and no lock, and without reveal no key.
func (f *folder) read(ctx context.Context, reveal bool) (s *state, err error) {
	remote, err := f.findRemote(ctx)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		return f.readRemote(ctx, remote, reveal)
	}
	err = f.withState(ctx, 0, func(loaded *state) error {
		s = &state{Place: loaded.Place, Stack: loaded.Stack}
		return nil
	})
	return s, err
}

// checkExists refuses a stack that does not exist.
func (f *folder) checkExists(ctx context.Context) error {
	if remote, err := f.findRemote(ctx); remote != nil || err != nil {
		return err
	}
	return f.withStack(ctx, session.Options{}, func(*state) error { return nil })
}

// mostListed keeps the error for a mistyped name short.
const mostListed = 20

// notStored is the error for a stack that Flotilla does not store, and that has no backend which Flotilla can use.
func (f *folder) notStored(ctx context.Context, s *state) error {
	names, err := f.stacks(ctx, s.client)
	if err != nil {
		return err
	}
	return f.noSuchStack(names, f.keptElsewhere(s))
}

func (f *folder) noSuchStack(names []record.Name, elsewhere string) error {
	var listed, advice []string
	for _, name := range names[:min(len(names), mostListed)] {
		listed = append(listed, name.String())
	}
	if len(listed) > 0 {
		advice = append(advice, fmt.Sprintf("The project %s has: %s.", f.file.Name, strings.Join(listed, ", ")))
	}
	if elsewhere != "" {
		advice = append(advice, elsewhere)
	} else {
		advice = append(advice, fmt.Sprintf("If it has been deployed from another folder or with Pulumi, export it there and bring it over:\n  flotilla stack import -stack %s FILE", f.name))
	}
	advice = append(advice, "If it is new, make it:\n  flotilla stack init "+f.name.String())
	// These are Pulumi's words, which scripts look for.
	return withExit(exitNoStack, command.Errorf("no stack named '"+f.name.String()+"' found", "%s", strings.Join(advice, "\n")))
}

// keptElsewhere says where the resources of a stack that does not exist here may
// be, and how to reach them; or "" if nothing points anywhere.
func (f *folder) keptElsewhere(s *state) string {
	if s.Unclaimed {
		return f.name.ClaimAdvice()
	}
	if advice := f.keptOnAFleet(); advice != "" {
		return advice
	}
	if advice := f.keptByPulumi(); advice != "" {
		return advice
	}
	if backend := f.traces().Backend(); backend != "" && !f.hasBackend() {
		return unusableBackend(backend, f.name.String())
	}
	return ""
}

func (f *folder) keptOnAFleet() string {
	if f.policy.Stack != "" && !f.env.Fleet() {
		return fmt.Sprintf("flotilla.hcl names the stack %q, but no fleet is named. If that stack is on one, set FLOTILLA_NATS_URL.", f.policy.Stack)
	}
	return ""
}

// keptByPulumi says what to do if Pulumi is known to have resources in a stack of the name.
func (f *folder) keptByPulumi() string {
	path := f.traces().Checkpoint(f.name.Stack)
	if path == "" {
		return ""
	}
	root, _, _ := strings.Cut(filepath.ToSlash(path), "/.pulumi/stacks/")
	return fmt.Sprintf("Pulumi keeps a state for it in %s. To work on that one, log in to its backend:\n  flotilla login file://%s", path, root)
}

// checkNotPulumis refuses a stack that was made here, is still empty, and has since been deployed with Pulumi.
func (f *folder) checkNotPulumis(s *state) error {
	identity, err := record.IdentityOf(s.Records)
	if identity == nil || identity.Separate || len(s.Records) > 1 || len(s.Pending) > 0 {
		return err
	}
	if advice := f.keptByPulumi(); advice != "" {
		return command.Errorf("Pulumi manages the stack "+f.name.String(),
			"It is empty here, so an update would make every resource a second time. %s\n"+
				"If the two are different stacks, run `flotilla stack rm` and then `flotilla stack init -force`.", advice)
	}
	return nil
}
