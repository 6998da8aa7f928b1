package cli

import (
	"bytes"
	"context"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// run finds the stack of an operation, and performs the operation on it.
func (f *folder) run(ctx context.Context, r *request) error {
	// A backend may change the organization in the stack's name, which the program is told.
	remote, err := f.findRemote(ctx)
	if err != nil {
		return err
	}
	if err := f.describe(ctx, r); err != nil {
		return err
	}
	if err := f.serveReferences(ctx, r, remote != nil); err != nil {
		return err
	}
	if remote != nil {
		// As in Pulumi, a preview takes no lock.
		o := session.Options{Operation: r.command, NoLock: r.PreviewOnly}
		return f.inBackend(ctx, remote, o, func(s *state) error { return f.runInBackend(ctx, s, r) })
	}
	return f.withOwnStore(ctx, func(client engine.Client) error {
		s, err := f.find(ctx, client)
		if err != nil {
			return err
		}
		if err := f.checkNotPulumis(s); err != nil {
			return err
		}
		if !r.PreviewOnly && !f.env.Fleet() {
			if err := f.remember(lastUsedNote); err != nil {
				return err
			}
		}
		_, err = f.perform(ctx, client, engine.Request{Stack: s.Stored}, r)
		return err
	})
}

func (f *folder) runInBackend(ctx context.Context, s *state, r *request) (err error) {
	if err := f.checkProject(s); err != nil {
		return err
	}
	start := engine.Request{Stack: s.Stored, Changes: !r.PreviewOnly}
	if !start.Changes {
		_, err := f.perform(ctx, s.client, start, r)
		return err
	}
	if err := f.secure(ctx, s, r.configFile); err != nil {
		return err
	}
	if err := s.session.Prepare(ctx, &start); err != nil {
		return err
	}
	began := time.Now()
	var did performed
	s.session.During(ctx, flushPeriod, func() { did, err = f.perform(ctx, s.client, start, r) })
	if !did.began {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	closing := s.session.Rewrite(ctx)
	if closing == nil {
		closing = f.record(ctx, s, r, did, began)
	}
	return f.bothErrors(err, closing)
}

// checkProject refuses another project's stack, which the old layout lets have the same name.
func (f *folder) checkProject(s *state) error {
	if !s.remote.Flat() {
		return nil
	}
	if err := s.load(); err != nil || s.Root == nil || urn.Project(s.Root.URN) == f.file.Name {
		return err
	}
	return command.Errorf("The stack is another project's",
		"%s has the resources of %s, which an update from %s would delete. In this backend's layout, all projects share the stacks' names.",
		s.Stored, urn.Project(s.Root.URN), f.file.Name)
}

// secure puts the checkpoint under the stack's key, before anything is made that could not be written without.
func (f *folder) secure(ctx context.Context, s *state, configFile string) error {
	write, err := f.providerWrite(ctx, configFile, s.Records)
	if err != nil || bytes.Equal(write.Value, s.Records[write.Key]) {
		return err
	}
	return s.edit(ctx, "change secrets provider", engine.Edit{Writes: []engine.Write{write}})
}

// providerWrite opens the key under which a stack with these records is to be written, and names it.
func (f *folder) providerWrite(ctx context.Context, configFile string, records map[string][]byte) (engine.Write, error) {
	file, err := f.configFile(configFile)
	if err != nil {
		return engine.Write{}, err
	}
	stored, err := checkpoint.StoredProvider(records)
	if err != nil {
		return engine.Write{}, err
	}
	key, err := f.stackKey(ctx, file, stored)
	if err != nil {
		return engine.Write{}, err
	}
	return key.Provider.Put(), nil
}

// configFile reads the file at a path, or the stack's own if that is "".
func (f *folder) configFile(path string) (*project.StackFile, error) {
	if path == "" {
		return f.stackFile()
	}
	return f.file.OpenStack(f.env.Path(path))
}
