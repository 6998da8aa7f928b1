package localstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// An estate is one run, and so has one store for all its stacks. It borrows each from the
// store that the file has by itself. At any moment only one store may know more than the file:
//
//   - Before the loan, the file's own store gives the file all that it knows; see Yield.
//   - The estate's copy is made anew from the file.
//   - While a run may change that copy, a note in the file's own store leads every command to it.
//     The note goes when the file has caught up, so after a crash it stays.

// note says where a stack is on loan.
type note struct {
	// Estate is the path to the estate's folder from that of the state file. It holds if both are moved.
	Estate string `json:"estate"`
	Stack  string `json:"stack"`
}

// loan is a Location's part in this.
type loan struct {
	// own is the file's own location, if the store is an estate's.
	own *Location
	to  note
	// noted says that the note is there, and so that the estate's copy counts.
	noted bool
}

func (l Location) notePath() string {
	if l.loan.own != nil {
		return l.loan.own.notePath()
	}
	return strings.TrimSuffix(l.markerPath(), ".json") + ".loan"
}

func (l Location) readNote() (n note, found bool, err error) {
	text, err := os.ReadFile(l.notePath())
	if errors.Is(err, fs.ErrNotExist) {
		return n, false, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &n)
	}
	if err != nil {
		return n, false, fmt.Errorf("reading %s: %w", l.notePath(), err)
	}
	return n, true, nil
}

// followNote leads from the file's own location to the one that has the stack.
func (l Location) followNote(find func(place string) (statedir.Store, error)) (Location, error) {
	n, found, err := l.readNote()
	if !found {
		return l, err
	}
	store, err := find(filepath.Join(l.realFolder(), n.Estate))
	l = l.on(store, n)
	l.loan.noted = true
	return l, err
}

func (l Location) realFolder() string { return statedir.Resolve(filepath.Dir(l.Path)) }

func (l Location) on(store statedir.Store, n note) Location {
	borrowed := l
	if l.loan.own == nil {
		borrowed.loan.own = &l
	}
	borrowed.loan.to = n
	borrowed.loan.noted = l.loan.noted && l.loan.to == n
	borrowed.Store = store
	borrowed.Stack = n.Stack
	return borrowed
}

// Borrowed gives the location as a stack in the store of the estate in a folder.
func (l Location) Borrowed(estate string, store statedir.Store, stack string) (Location, error) {
	estate, err := filepath.Rel(l.realFolder(), statedir.Resolve(estate))
	return l.on(store, note{Estate: estate, Stack: stack}), err
}

// MustYield reports whether the location's store may know what the file lacks, or may have a
// word to say about the file. A session there must then Yield before the stack is borrowed.
func (l Location) MustYield(borrowed Location) bool {
	if borrowed.loan.noted {
		return false
	}
	m, found, err := l.readMarker()
	if err != nil || l.loan.noted || m.Open || m.Agreed.Pending != "" {
		return true
	}
	if !found {
		return false
	}
	if text, err := os.ReadFile(l.Path); err == nil && hashFile(text) == m.Agreed.File {
		return false
	}
	_, ok, _ := l.Peek() // an error is the session's to report
	return !ok
}

// Yield leaves the pending creates to the file alone. The store would otherwise bring back
// those that an estate has settled meanwhile.
func (s *Session) Yield(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	snapshot, err := s.store.State(ctx, s.Stack, 0)
	if err != nil || len(snapshot.Pending) == 0 {
		return err
	}
	// From here on the file counts as changed, and so is read again.
	s.marker.Agreed.File = ""
	s.marker.Agreed.Pending = ""
	if err := s.writeMarker(s.marker); err != nil {
		return err
	}
	_, err = s.store.Write(ctx, s.Stack, "lend to an estate", snapshot.Revision, engine.Edit{Resolves: addressesOf(snapshot.Pending)})
	return err
}

func addressesOf(pending []engine.Pending) (addresses []string) {
	for _, p := range pending {
		addresses = append(addresses, p.Address)
	}
	return addresses
}

// checkLoan refuses a location that was worked out before another command, which has had
// the file since, was interrupted.
func (l Location) checkLoan() error {
	n, found, err := l.readNote()
	interrupted := found != l.loan.noted || found && n != l.loan.to
	if l.loan.own != nil && !found {
		m, _, _ := l.loan.own.readMarker()
		interrupted = m.Open
	}
	if err != nil || !interrupted {
		return err
	}
	return diag.Errorf("Another command has just used this state", "It had %s while this one was starting, and was interrupted. Run the command again.", l.Name()).Err()
}

// copyFile makes an estate's copy anew, whatever it holds.
func (s *Session) copyFile(ctx context.Context) error {
	text, err := s.file.read()
	if err != nil {
		return err
	}
	revision, err := s.store.Revision(ctx, s.Stack)
	if err != nil || len(text) > 0 && hashFile(text) == s.marker.Agreed.File && revision == s.marker.Agreed.Revision {
		return err
	}
	var file *tfstate.State
	if !s.file.made {
		if file, err = s.parse(text); err != nil {
			return err
		}
	}
	if file == nil {
		file = new(tfstate.State)
	}
	snapshot, err := s.store.State(ctx, s.Stack, 0)
	if err != nil {
		return err
	}
	records := file.Records()
	edit := engine.Edit{Writes: tfstate.Diff(snapshot.Records, records), Resolves: addressesOf(snapshot.Pending), Pends: file.Pending}
	if revision = snapshot.Revision; len(edit.Writes)+len(edit.Resolves)+len(edit.Pends) > 0 {
		if revision, err = s.store.Write(ctx, s.Stack, "adopt "+s.Name(), snapshot.Revision, edit); err != nil {
			return fmt.Errorf("adopting %s: %w", s.Name(), err)
		}
	}
	s.marker = marker{Agreed: pointOf(text, file, records, revision)}
	return nil
}

// Prepare leaves the note, if a run may change a stack that is on loan. Nothing else is
// needed: the store has each result as it comes, and the file follows.
func (s *Session) Prepare(_ context.Context, request *engine.Request) error {
	if !request.Changes || s.loan.own == nil || s.loan.noted {
		return nil
	}
	text, err := json.Marshal(s.loan.to)
	if err == nil {
		err = s.loan.own.makeMarkerFolder()
	}
	if err == nil {
		err = atomicfile.Write(s.notePath(), text, 0o600)
	}
	s.loan.noted = err == nil
	return err
}

// endLoan follows the file's last write.
func (s *Session) endLoan() error {
	if !s.loan.noted {
		return nil
	}
	return os.RemoveAll(s.notePath())
}
