package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Only `stack init`, `stack select -create` and `stack import` make a stack. Every
// other command refuses one that does not exist: an update of it would make a
// second copy of what the user has under another name or in another place.

// state is a stack as it is stored.
type state struct {
	record.Place
	// Stack is nil until load is called.
	*record.Stack
	client engine.Client
}

func (s *state) load() (err error) {
	s.Stack, err = record.Load(s.Records)
	return err
}

// locate reads the stack, which need not exist.
func (f *folder) locate(ctx context.Context, client engine.Client) (*state, error) {
	place, err := f.name.Locate(func(stored string) (engine.Snapshot, error) { return client.State(ctx, stored, 0) })
	return &state{Place: place, client: client}, err
}

// find reads the stack, and refuses one that does not exist.
func (f *folder) find(ctx context.Context, client engine.Client) (*state, error) {
	s, err := f.locate(ctx, client)
	if err == nil && !s.Exists() {
		err = f.noSuchStack(ctx, s)
	}
	return s, err
}

// withPlace calls do with a stack that need not exist.
func (f *folder) withPlace(ctx context.Context, do func(*state) error) error {
	return f.env.WithClient(ctx, func(client engine.Client) error {
		s, err := f.locate(ctx, client)
		if err != nil {
			return err
		}
		return do(s)
	})
}

// withState loads the stack as it is, or as a version of its history left it.
func (f *folder) withState(ctx context.Context, version int64, do func(*state) error) error {
	return f.env.WithClient(ctx, func(client engine.Client) error {
		s, err := f.find(ctx, client)
		if err == nil && version != 0 {
			s.Snapshot, err = client.State(ctx, s.Stored, version)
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

// mostListed keeps the error for a mistyped name short.
const mostListed = 20

func (f *folder) noSuchStack(ctx context.Context, s *state) error {
	names, err := f.stacks(ctx, s.client)
	if err != nil {
		return err
	}
	var listed, advice []string
	for _, name := range names[:min(len(names), mostListed)] {
		listed = append(listed, name.String())
	}
	if len(listed) > 0 {
		advice = append(advice, fmt.Sprintf("The project %s has: %s.", f.file.Name, strings.Join(listed, ", ")))
	}
	if elsewhere := f.keptElsewhere(s); elsewhere != "" {
		advice = append(advice, elsewhere)
	} else {
		advice = append(advice, fmt.Sprintf("If it has been deployed from another folder or with Pulumi, export it there and bring it over:\n  flotilla stack import -stack %s FILE", f.name))
	}
	advice = append(advice, "If it is new, make it:\n  flotilla stack init "+f.name.String())
	// These are Pulumi's words, which scripts look for.
	return command.Errorf("no stack named '"+f.name.String()+"' found", "%s", strings.Join(advice, "\n"))
}

// keptElsewhere says where the resources of a stack that does not exist here may
// be, and how to reach them; or "" if nothing points anywhere.
func (f *folder) keptElsewhere(s *state) string {
	if s.Unclaimed {
		return f.name.ClaimAdvice()
	}
	if f.policy.Stack != "" && !f.env.Fleet() {
		return fmt.Sprintf("flotilla.hcl names the stack %q, but no fleet is named. If that stack is on one, set FLOTILLA_NATS_URL.", f.policy.Stack)
	}
	if advice := f.keptByPulumi(); advice != "" {
		return advice
	}
	if backend := f.traces().RemoteBackend(); backend != "" {
		return fmt.Sprintf("Pulumi uses %s here, which Flotilla does not ask. If `pulumi stack ls` shows the stack, bring it over:\n  %s", backend, f.bringOver())
	}
	return ""
}

// keptByPulumi says what to do if Pulumi is known to have resources in a stack of the name.
func (f *folder) keptByPulumi() string {
	path := f.traces().Checkpoint(f.name.Stack)
	if path == "" {
		return ""
	}
	return fmt.Sprintf("Pulumi keeps a state for it in %s. Bring it over:\n  %s", path, f.bringOver())
}

func (f *folder) bringOver() string {
	return fmt.Sprintf("pulumi stack export --stack %[1]s --show-secrets | flotilla stack import -stack %[1]s", f.name)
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
