// Package session is one command's session on a state in a team's backend, in either language.
//
// The backend is the truth. The engine's stack, which the backend's address names, is a
// working copy: it is brought to the backend's state when a session opens, and keeps the
// history. It gives something back only on evidence that the backend lacks it; see
// reconcile.go. The lock, the journal and the fence are package holder's.
package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// Store is the part of an engine.Client that holds stacks.
type Store interface {
	State(ctx context.Context, stack string, version int64) (engine.Snapshot, error)
	Revision(ctx context.Context, stack string) (int64, error)
	Write(ctx context.Context, stack, command string, revision int64, e engine.Edit) (int64, error)
	Writers(ctx context.Context, stack string) ([]engine.Writer, error)
}

// Options says how a Session begins. With Overwriting it also admits a document that
// conflicts with the journal, and writes nothing before Overwrite.
type Options = holder.Options

// Session holds a backend's lock for the length of one command. Its methods are not for
// concurrent use.
type Session struct {
	store   Store
	stack   string
	options Options
	holder  *holder.Holder
	format  Language

	// revision is the working copy's when the backend last had all of it.
	revision int64
	// known holds the working copy's writers when the session last reconciled it.
	known map[string]bool
	// run is the latest whose groups came, until its results are written. It is read only when none can come.
	run string
	// unsettled says that the journal must stay, and failure why the last write failed.
	unsettled bool
	failure   error
}

// Open takes the lock, folds in the journal of a run that died, and brings the engine's
// stack, which is named state.Address(), to the backend's state. The end of ctx means that
// the user will wait no longer for the backend. The caller must Close the session, and
// then the state.
func Open(ctx context.Context, store Store, state backend.State, format Language, o Options) (*Session, error) {
	if o.Warn == nil {
		o.Warn = func(string, string, ...any) {}
	}
	s := &Session{store: store, stack: state.Address(), options: o, format: format}
	// Without a lock, the working copy must not be newer than what is read from the backend.
	before, err := store.Revision(ctx, s.stack)
	if err != nil {
		return nil, err
	}
	s.holder, err = holder.Open(ctx, state, s.format, o)
	if err != nil {
		return nil, err
	}
	s.revision = before
	if err := s.reconcile(ctx); err != nil {
		return nil, errors.Join(err, s.holder.Close(ctx, false))
	}
	return s, nil
}

// Document gives the document that was last read or written.
func (s *Session) Document() []byte { return s.holder.Document() }

// Prepare hooks a run up to the journal, if it may change the stack. It must come before
// the run, and after request.Changes is set.
func (s *Session) Prepare(ctx context.Context, request *engine.Request) error {
	if !request.Changes {
		return nil
	}
	if !s.holder.Claimed() {
		if err := s.holder.Claim(ctx); err != nil {
			return err
		}
		if err := s.reconcile(ctx); err != nil {
			return err
		}
	}
	request.Mirror = &engine.Mirror{Keep: s.keep, Lease: s.holder.Lease()}
	return nil
}

func (s *Session) keep(ctx context.Context, g engine.Group) error {
	s.run = g.Run
	edit := g.Edit
	edit.Writes = slices.DeleteFunc(slices.Clone(edit.Writes), func(w engine.Write) bool {
		if w.Key == s.format.MetaKey() {
			s.format.NoteMeta(w.Value)
		}
		return w.Key == s.format.MetaKey()
	})
	if g.Resumed {
		snapshot, err := s.store.State(ctx, s.stack, 0)
		if err != nil {
			return err
		}
		now := s.stackOf(snapshot)
		now.Apply(edit)
		edit = s.holder.Stack().EditTo(now)
	}
	return s.holder.Append(ctx, g.Run, edit)
}

// During calls run, and writes the document each period until it returns.
func (s *Session) During(ctx context.Context, period time.Duration, run func()) {
	ctx, stop := context.WithCancel(ctx)
	var writer sync.WaitGroup
	writer.Go(func() {
		for pause := period; s.holder.Claimed(); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			began := time.Now()
			// The holder tells of a backend that fails, and the run of a holder that is stopped.
			_ = s.holder.Checkpoint(ctx)
			// At a fixed period, the bytes written would grow as the square of the stack's size.
			pause = max(period, min(20*time.Since(began), 15*period))
		}
	})
	defer writer.Wait()
	defer stop()
	run()
}

// Flush writes the document if the engine's stack has changed. No run may be being followed.
func (s *Session) Flush(ctx context.Context) error { return s.flush(ctx, false) }

// Rewrite is Flush, and writes the document even if nothing has changed.
func (s *Session) Rewrite(ctx context.Context) error { return s.flush(ctx, true) }

// Overwrite is Rewrite that also ends Options.Overwriting.
func (s *Session) Overwrite(ctx context.Context) error {
	s.options.Overwriting = false
	return s.flush(ctx, true)
}

func (s *Session) flush(ctx context.Context, force bool) error {
	// A write that has failed has used up its patience, and Close would only repeat it.
	if s.failure == nil && !s.options.Overwriting {
		s.failure = s.save(ctx, force)
	}
	return s.failure
}

func (s *Session) save(ctx context.Context, force bool) error {
	snapshot, settled, err := s.workingCopy(ctx)
	s.unsettled = !settled
	switch {
	case !settled && s.holder.Claimed():
		// The creates that may still be under way are known only from the groups.
		return errors.Join(err, s.holder.Checkpoint(ctx))
	case !settled:
		return err
	case snapshot == nil && !force && s.run == "":
		return nil
	case snapshot == nil:
		return s.write(ctx, s.holder.Stack(), force)
	}
	s.format.NoteMeta(s.metaOf(*snapshot))
	if err := s.write(ctx, s.stackOf(*snapshot), force); err != nil {
		return s.leaveUnsaved(ctx, *snapshot, err)
	}
	s.revision = snapshot.Revision
	s.run = ""
	return nil
}

// workingCopy gives the engine's stack, or nil if that is as the backend last had it and
// no run has been at work. It is not settled while a run is open.
func (s *Session) workingCopy(ctx context.Context) (snapshot *engine.Snapshot, settled bool, err error) {
	revision, err := s.store.Revision(ctx, s.stack)
	if err != nil || revision == s.revision && s.run == "" {
		return nil, err == nil, err
	}
	// A run that is not open in this list has nothing under way in the stack that is read after it.
	writers, err := s.store.Writers(ctx, s.stack)
	if err != nil {
		return nil, false, err
	}
	writers = slices.DeleteFunc(writers, func(w engine.Writer) bool { return s.known[w.Run] })
	// A command without a lock shares the working copy with those who have one, and their work is theirs to write.
	if !s.holder.Claimed() && !slices.ContainsFunc(writers, func(w engine.Writer) bool { return w.Own }) {
		return nil, true, nil
	}
	for _, w := range writers {
		switch {
		case w.Open && w.Own:
			return nil, false, nil
		case w.Command == commandRead:
			return nil, false, diag.Errorf("Another command has used this stack",
				"It has read %s into the fleet's copy while this command held the state, so that copy was not written back. "+
					"What a run had made is in the backend or named as pending. Run the command again.", s.stack).Err()
		}
	}
	now, err := s.store.State(ctx, s.stack, 0)
	return &now, err == nil, err
}

func (s *Session) write(ctx context.Context, next holder.Stack, force bool) error {
	if !s.holder.Claimed() {
		seen := s.holder.Stack()
		if !force && seen.Equal(next) {
			return nil
		}
		if err := s.holder.Claim(ctx); err != nil {
			return err
		}
		if !seen.Equal(s.holder.Stack()) {
			return errChangedUnlocked
		}
	}
	return s.holder.Save(ctx, next, force)
}

var errChangedUnlocked = errors.New("something else has changed the state since this command, which has no lock, read it")

// leaveUnsaved notes in the working copy what the backend lacks, and returns the error for the user.
func (s *Session) leaveUnsaved(ctx context.Context, snapshot engine.Snapshot, cause error) error {
	const summary = "Failed to write the state to its backend"
	// An edit is the user's to repeat, and the next command takes it back.
	if s.run == "" {
		return diag.Errorf(summary, "%s: %v\n\nRun the command again.", s.stack, cause).Err()
	}
	note := s.holder.Unsaved(s.stackOf(snapshot))
	if note == nil {
		return diag.Errorf(summary, "%s: %v\n\nNothing is lost: the results are in the journal beside the state, and the next Flotilla command, "+
			"on any machine, writes them. Do not run another tool on this state before then.", s.stack, cause).Err()
	}
	ctx = context.WithoutCancel(ctx)
	meta, err := s.format.WithUnsaved(s.metaOf(snapshot), note)
	if err == nil && s.isLastWriter(ctx) {
		_, err = s.store.Write(ctx, s.stack, commandUnsaved, snapshot.Revision, engine.Edit{Writes: []engine.Write{{Key: s.format.MetaKey(), Value: meta}}})
	}
	return diag.Errorf(summary, "%s: %v\n\nThe last results are kept in Flotilla's own copy of the state, on this machine or its fleet, and the next "+
		"%s here writes them. Elsewhere, the creates among them show as pending. "+
		"Do not run another tool on this state before then.", s.stack, errors.Join(cause, err), s.format.Advice().Writers).Err()
}

// isLastWriter is false if a command that took the state over shares the working copy, and has used it since.
func (s *Session) isLastWriter(ctx context.Context) bool {
	writers, err := s.store.Writers(ctx, s.stack)
	return err == nil && len(writers) > 0 && writers[len(writers)-1].Run == s.run
}

// Close flushes, even if ctx has ended, and unlocks. After a failed write it gives that error again.
func (s *Session) Close(ctx context.Context) error {
	err := s.Flush(context.WithoutCancel(ctx))
	closeErr := s.holder.Close(ctx, err == nil && !s.unsettled)
	if err != nil && closeErr != nil {
		s.options.Warn("The state may still be locked", "%v", closeErr)
	}
	if err != nil {
		return err
	}
	return closeErr
}
