package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// A working copy that differs from the backend is nearly always just old, and is then
// overwritten. It is believed on three kinds of evidence:
//   - It has the note of a command that gave up writing; see leaveUnsaved.
//   - The journal ends inside a run of this working copy, which has gone on alone.
//   - The backend has a pending create of one of its runs, and it knows the outcome.

// The working copy's history shows these for what a session writes.
const (
	commandRead    = engine.CommandReadBackend
	commandUnsaved = engine.CommandKeepUnsaved
)

// conflictLimit is how many differing objects a refusal names.
const conflictLimit = 20

// reconcile brings the backend and the working copy into agreement.
func (s *Session) reconcile(ctx context.Context) error {
	for told := false; ; {
		err := s.reconcileOnce(ctx)
		if !errors.Is(err, engine.ErrBusy) && !errors.Is(err, engine.ErrMoved) {
			return err
		}
		if open, ok := errors.AsType[stillOpen](err); ok && !told {
			told = true
			s.options.Warn("Waiting for an earlier run to end",
				"Run %s has lost its hold on the state and starts nothing new, but its calls in flight are still at work. \"flotilla cancel\" can end it sooner.", open.run)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

type stillOpen struct{ run string }

func (e stillOpen) Error() string { return "run " + e.run + " has not ended" }
func (e stillOpen) Unwrap() error { return engine.ErrBusy }

func (s *Session) reconcileOnce(ctx context.Context) error {
	writers, err := s.listWriters(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(writers, func(w engine.Writer) bool { return w.Open }); i >= 0 {
		switch {
		case writers[i].Command == commandRead:
			return engine.ErrBusy
		case s.holder.Claimed():
			return stillOpen{writers[i].Run}
		}
		// That run holds the state, and its working copy is the latest there is.
		return nil
	}
	snapshot, err := s.store.State(ctx, s.stack, 0)
	if err != nil {
		return err
	}
	if !s.holder.Claimed() && snapshot.Revision != s.revision {
		if err := s.holder.Reread(ctx); err != nil {
			return err
		}
	}
	s.revision = snapshot.Revision
	found, err := s.combine(snapshot, writers)
	if err != nil {
		return err
	}
	// A backend that has no lock gets what is owed to it from any command, as one with a lock does.
	owed := !found.Stack.Equal(s.holder.Stack())
	if owed && !s.holder.Claimed() && !s.options.NoLock && !s.options.Overwriting {
		if err := s.holder.Claim(ctx); err != nil {
			return err
		}
		return engine.ErrMoved
	}
	if s.holder.Claimed() && !s.options.Overwriting {
		if err := s.holder.Outwait(ctx, found.Stack); err != nil {
			return err
		}
		s.format.NoteMeta(s.metaOf(snapshot))
		err := s.holder.Save(ctx, found.Stack, false)
		// Credentials that may only read and lock can still plan.
		readOnly := errors.Is(err, backend.ErrDenied) && !s.holder.HasJournal()
		if err != nil && !readOnly {
			return fmt.Errorf("writing what an earlier run left to %s: %w", s.stack, err)
		}
	}
	return s.adopt(ctx, snapshot, found.Stack)
}

func (s *Session) listWriters(ctx context.Context) ([]engine.Writer, error) {
	writers, err := s.store.Writers(ctx, s.stack)
	s.known = map[string]bool{}
	for _, w := range writers {
		s.known[w.Run] = true
	}
	return writers, err
}

// combine gives the backend's state with what the working copy can be believed on.
func (s *Session) combine(snapshot engine.Snapshot, writers []engine.Writer) (holder.Found, error) {
	found := s.holder.Found()
	local := s.stackOf(snapshot)
	unsaved, err := s.format.Unsaved(s.metaOf(snapshot))
	switch {
	case err != nil:
		return found, err
	case len(found.Unfinished) == 1 && !found.Merged && continues(writers, found.Unfinished[0]):
		found.Stack = local
	default:
		if len(unsaved) > 0 {
			if err := found.Restore(s.format, unsaved, local); err != nil {
				return found, err
			}
		}
		s.settlePending(found.Stack, local, writers)
	}
	if len(found.Conflicts) > 0 && !s.options.Overwriting {
		return found, s.conflict(found.Conflicts)
	}
	if found.Merged && s.holder.Claimed() && !s.options.Overwriting {
		s.options.Warn("The results of an interrupted run have been added to the state",
			"Something else has written %s since run %s was interrupted. The objects of both are kept; read the plan before you apply it.",
			s.stack, strings.Join(found.Unfinished, " and "))
	}
	return found, nil
}

// continues reports whether the working copy has had a run, and has not been overwritten since.
func continues(writers []engine.Writer, run string) bool {
	i := slices.IndexFunc(writers, func(w engine.Writer) bool { return w.Run == run })
	return i >= 0 && !slices.ContainsFunc(writers[i:], func(w engine.Writer) bool { return w.Command == commandRead || w.Command == engine.CommandDeleteStack })
}

// settlePending ends the backend's pending creates whose outcome the working copy has.
func (s *Session) settlePending(truth, local holder.Stack, writers []engine.Writer) {
	var theirs, ours map[string]map[string]*Instance
	for _, p := range truth.PendingList() {
		if !slices.ContainsFunc(writers, func(w engine.Writer) bool { return w.Run == p.Run }) {
			continue
		}
		// Only the engine that sent a call can tell that it has ended.
		p.Running = local.Pending[p.Address].Running
		p.InFlight = false
		truth.Pending[p.Address] = p
		if own, pending := local.Pending[p.Address]; pending {
			if own.Run == p.Run && own.ImportID != "" {
				truth.Pending[p.Address] = own
			}
			continue
		}
		if ours == nil {
			theirs = s.objectsByAddress(truth)
			ours = s.objectsByAddress(local)
		}
		switch gained := gains(theirs[p.Address], ours[p.Address], p); {
		case gained == nil && continues(writers, p.Run):
			// It was never sent, or made nothing.
			delete(truth.Pending, p.Address)
		case gained == nil:
		case gains(ours[p.Address], theirs[p.Address], engine.Pending{}) == nil:
			for key := range theirs[p.Address] {
				delete(truth.Records, key)
			}
			for key := range ours[p.Address] {
				truth.Records[key] = local.Records[key]
			}
			delete(truth.Pending, p.Address)
		default:
			p.Reason = fmt.Sprintf("it made the object with id %q, but the state has got another there since", gained.ShownID)
			truth.Pending[p.Address] = p
		}
	}
}

// objectsByAddress gives the current and deposed objects of each instance, by key.
func (s *Session) objectsByAddress(stack holder.Stack) map[string]map[string]*Instance {
	all := map[string]map[string]*Instance{}
	for key, record := range stack.Records {
		if o := s.format.Instance(key, record); o != nil {
			if all[o.Address] == nil {
				all[o.Address] = map[string]*Instance{}
			}
			all[o.Address][key] = o
		}
	}
	return all
}

// gains returns an object that after has and before lacks, or nil. The end of a pending
// provisioner counts too, which makes its object untainted.
func gains(before, after map[string]*Instance, p engine.Pending) *Instance {
	for key, o := range after {
		had := false
		for _, old := range before {
			had = had || o.ID != "" && o.ID == old.ID || bytes.Equal(o.Attributes, old.Attributes)
		}
		provisioned := p.Action.Provisioner() != "" && before[key] != nil && before[key].Tainted && !o.Tainted
		if !had || provisioned {
			return o
		}
	}
	return nil
}

// adopt brings the working copy to a state.
func (s *Session) adopt(ctx context.Context, snapshot engine.Snapshot, truth holder.Stack) error {
	local := s.stackOf(snapshot)
	edit := local.EditTo(truth)
	// The engine's own record of a pending create is what lets it take a late result.
	edit.Pends = slices.DeleteFunc(edit.Pends, func(p engine.Pending) bool {
		own, has := local.Pending[p.Address]
		return has && own.Run == p.Run && own.ImportID == p.ImportID && (p.InFlight || !own.InFlight)
	})
	owed, _ := s.format.Unsaved(s.metaOf(snapshot)) // combine has read it
	// What could not be written yet must outlive the evidence that this write ends.
	unsaved := s.holder.Unsaved(truth)
	meta, stale := s.format.MetaFor(s.Document(), s.metaOf(snapshot))
	unchanged := len(edit.Writes)+len(edit.Resolves)+len(edit.Pends) == 0
	if unchanged && (len(unsaved) > 0 || len(owed) == 0 && !stale) {
		return nil
	}
	meta, err := s.format.WithUnsaved(meta, unsaved)
	if err != nil {
		return err
	}
	if dropped := s.droppedPending(edit); len(dropped) > 0 {
		s.options.Warn("Pending creates are no longer in the state",
			"%s does not name these any more: %s. Either they were resolved elsewhere, or another tool has written the state. If not the first, look for their objects.",
			s.stack, strings.Join(dropped, ", "))
	}
	if !s.format.Exists(s.Document()) && len(truth.Records) == 0 && len(s.objectsByAddress(local)) > 0 {
		s.options.Warn("The backend no longer has this state",
			"There is nothing at %s, though Flotilla last saw objects there. If it was deleted by mistake, \"flotilla state history\" lists versions "+
				"that \"flotilla state pull -version N\" gives back.", s.stack)
	}
	edit.Writes = append(edit.Writes, engine.Write{Key: s.format.MetaKey(), Value: meta})
	revision, err := s.store.Write(ctx, s.stack, commandRead, snapshot.Revision, edit)
	if err != nil {
		return fmt.Errorf("copying the state in %s: %w", s.stack, err)
	}
	s.revision = revision
	_, err = s.listWriters(ctx)
	return err
}

// droppedPending lists the working copy's pending creates that end for no known reason.
// Where there is a journal, only a Flotilla command can have ended them.
func (s *Session) droppedPending(edit engine.Edit) []string {
	if s.holder.HasJournal() || s.options.NoLock {
		return nil
	}
	return edit.Resolves[:min(len(edit.Resolves), conflictLimit)]
}

func (s *Session) conflict(conflicts []holder.Conflict) error {
	var lines strings.Builder
	for _, c := range conflicts[:min(len(conflicts), conflictLimit)] {
		fmt.Fprintf(&lines, "  %s: the run left %s; the state has %s\n", c.Name, c.Ours, c.Theirs)
	}
	if more := len(conflicts) - conflictLimit; more > 0 {
		fmt.Fprintf(&lines, "  and %d more\n", more)
	}
	return diag.Errorf("The state and an interrupted run disagree",
		"A Flotilla run ended before it had written its results to %s, and something else has written there since. "+
			"These differ, so some objects may exist twice. Nothing has been changed.\n\n%s\n"+
			"Delete or import the run's objects as you see fit. Then, to keep the state's side of these and both sides of all else:\n%s",
		s.stack, lines.String(), s.format.Advice().KeepMerged).Err()
}
