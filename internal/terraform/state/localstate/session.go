package localstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// FlushPeriod is how often the file is written during a run.
const FlushPeriod = 20 * time.Second

// flushRest times the length of a flush is the least pause after it. At a fixed
// period, the bytes written would grow as the square of the stack's size.
const flushRest = 100

// Store is the part of an engine.Client that holds stacks.
type Store interface {
	State(ctx context.Context, stack string, version int64) (engine.Snapshot, error)
	Revision(ctx context.Context, stack string) (int64, error)
	Write(ctx context.Context, stack, command string, revision int64, e engine.Edit) (int64, error)
}

// Options says how a Session begins.
type Options struct {
	// Operation is shown to whoever finds the file locked.
	Operation   string
	NoLock      bool
	LockTimeout time.Duration
	// Overwriting leaves the two sides as they are, however they differ, since
	// both are about to be replaced.
	Overwriting bool
	// Warn tells the user of something done unasked.
	Warn func(summary, detail string, args ...any)
}

// Session holds a state file's lock for the length of one command. Its methods
// are not for concurrent use.
type Session struct {
	Location
	store   Store
	options Options
	file    *stateFile
	marker  marker
	// backedUp says that the backup holds the file as the command found it.
	backedUp bool
	// agreed says that the two sides have agreed during this session.
	agreed bool
	// outdated says that the file is under a fallback of the cipher.
	outdated bool
}

// Open locks the file and brings it and the store into agreement. The caller
// holds the folder's lock, and must Close the session.
func Open(ctx context.Context, store Store, l Location, o Options) (*Session, error) {
	m, _, err := l.readMarker()
	if err != nil {
		return nil, err
	}
	file, err := openFile(ctx, l, o)
	if err != nil {
		return nil, err
	}
	if err := l.checkLoan(); err != nil {
		return nil, errors.Join(err, file.close())
	}
	if m.Open {
		file.sweep()
	}
	s := &Session{Location: l, store: store, options: o, file: file, marker: m}
	err = s.inspect()
	if err == nil && !o.Overwriting {
		if err = s.reconcile(ctx); err == nil {
			s.agreed, s.marker.Open = true, true
			err = s.writeMarker(s.marker)
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.close())
	}
	return s, nil
}

// inspect refuses a file that the cipher cannot read, even if the store has its state or it is
// about to be replaced: it would be written under a key that the team does not have, or none.
func (s *Session) inspect() error {
	text, err := s.file.read()
	if err == nil {
		s.outdated, err = s.Cipher.Inspect(s.Name(), text)
	}
	return err
}

// Outdated reports whether the file has yet to be written under the cipher's first method.
func (s *Session) Outdated() bool { return s.outdated }

// Meta is the file's lineage and serial, which count rather than the store's.
func (s *Session) Meta() tfstate.Meta {
	return tfstate.Meta{Lineage: s.marker.Agreed.Lineage, Serial: s.marker.Agreed.Serial}
}

// Flush writes the file if the store has changed.
func (s *Session) Flush(ctx context.Context) error {
	snapshot, moved, err := s.storeSince(ctx)
	if err != nil || !moved {
		return err
	}
	return s.export(snapshot, nil)
}

// Ensure is Flush, and also writes a file for a stack that is still empty, or in the place of an outdated one.
func (s *Session) Ensure(ctx context.Context) error {
	if s.marker.Agreed.File != hashFile(nil) && !s.outdated {
		return s.Flush(ctx)
	}
	snapshot, err := s.store.State(ctx, s.Stack, 0)
	if err != nil {
		return err
	}
	return s.export(snapshot, nil)
}

// Pushed writes the file under a lineage and serial that "state push" has just
// put in the store.
func (s *Session) Pushed(ctx context.Context, meta tfstate.Meta) error {
	snapshot, err := s.store.State(ctx, s.Stack, 0)
	if err != nil {
		return err
	}
	return s.export(snapshot, &meta)
}

// During calls run, and flushes each period until it returns.
func (s *Session) During(ctx context.Context, period time.Duration, run func()) {
	done := make(chan struct{})
	var flusher sync.WaitGroup
	flusher.Go(func() {
		for pause := period; ; {
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
			began := time.Now()
			if err := s.Flush(ctx); err != nil && ctx.Err() == nil {
				s.options.Warn("Failed to update "+s.Name(), "%v", err)
			}
			pause = max(period, min(flushRest*time.Since(began), 15*period))
		}
	})
	defer flusher.Wait()
	defer close(done)
	run()
}

// Close flushes, even if ctx has ended, and unlocks the file.
func (s *Session) Close(ctx context.Context) error {
	var err error
	if s.agreed {
		if err = s.Flush(context.WithoutCancel(ctx)); err == nil {
			s.marker.Open = false
			err = s.writeMarker(s.marker)
		}
		if err == nil {
			err = s.endLoan()
		}
	}
	return errors.Join(err, s.file.close())
}

// storeSince reports whether the store has moved from the agreed point, and if
// so what it holds.
func (s *Session) storeSince(ctx context.Context) (snapshot engine.Snapshot, moved bool, err error) {
	agreed := &s.marker.Agreed
	if snapshot.Revision, err = s.store.Revision(ctx, s.Stack); err != nil || snapshot.Revision == agreed.Revision {
		return snapshot, false, err
	}
	if snapshot, err = s.store.State(ctx, s.Stack, 0); err != nil {
		return snapshot, false, err
	}
	if hashRecords(snapshot.Records) != agreed.Records || hashPending(snapshot.Pending) != agreed.Pending {
		return snapshot, true, nil
	}
	agreed.Revision = snapshot.Revision
	return snapshot, false, nil
}

// export writes the store's state to the file, with the next serial unless meta is given.
func (s *Session) export(snapshot engine.Snapshot, meta *tfstate.Meta) error {
	state, err := tfstate.FromSnapshot(snapshot)
	if err != nil {
		return err
	}
	if meta == nil {
		agreed := s.marker.Agreed
		meta = &tfstate.Meta{
			Lineage: cmp.Or(agreed.Lineage, state.Meta.Lineage, tfstate.NewMeta().Lineage),
			Serial:  max(agreed.Serial+1, state.Meta.Serial),
		}
	}
	state.Meta.Lineage, state.Meta.Serial = meta.Lineage, meta.Serial
	text, err := s.Cipher.Marshal(state)
	if err != nil {
		return err
	}
	next := pointOf(text, state, snapshot.Records, snapshot.Revision)
	if err := s.replaceFile(text, next); err != nil {
		return diag.Errorf("Failed to write "+s.Name(),
			"%v\n\nNothing is lost: the state is in %s, and the next Flotilla command writes the file. Do not run another tool on this folder before then.", err, s.Store.Dir).Err()
	}
	return nil
}

func (s *Session) replaceFile(text []byte, next point) error {
	old, err := s.file.read()
	if err != nil {
		return err
	}
	if s.agreed && len(old) > 0 && hashFile(old) != s.marker.Agreed.File {
		return errors.New("something else has changed the file during this command")
	}
	if err := s.backUp(old); err != nil {
		return err
	}
	s.marker.Open, s.marker.Writing = true, &next
	if err := s.writeMarker(s.marker); err != nil {
		return err
	}
	if err := s.file.replace(text); err != nil {
		return err
	}
	s.agreed, s.marker.Agreed, s.marker.Writing = true, next, nil
	s.outdated = false
	return s.writeMarker(s.marker)
}

func (s *Session) backUp(old []byte) error {
	// A damaged file must not take the place of a good backup.
	keep := len(old) > 0 && s.Backup != "" && !s.backedUp
	if keep && s.options.Overwriting {
		_, err := s.Cipher.Parse(s.Name(), old)
		keep = err == nil
	}
	if keep {
		if err := s.writeCopy(s.Backup, old); err != nil {
			return fmt.Errorf("writing the backup: %w", err)
		}
	}
	s.backedUp = true
	return nil
}
