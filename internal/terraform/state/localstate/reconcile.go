package localstate

import (
	"context"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// differenceLimit is how many differing objects a conflict names.
const differenceLimit = 20

const unknownRevision = -1

func (s *Session) reconcile(ctx context.Context) error {
	if s.loan.own != nil && !s.loan.noted {
		return s.copyFile(ctx)
	}
	text, err := s.file.read()
	if err != nil {
		return err
	}
	hash := hashFile(text)
	// An interrupted command leaves behind the empty file that it locked.
	if len(text) == 0 && s.marker.Open && s.marker.Agreed.File == hash {
		s.file.made = true
	}
	if w := s.marker.Writing; w != nil && w.File == hash {
		s.marker.Agreed = *w
	}
	s.marker.Writing = nil

	snapshot, storeMoved, err := s.storeSince(ctx)
	if err != nil {
		return err
	}
	if snapshot.Revision == 0 {
		// The store is new, whatever the marker remembers.
		s.marker.Agreed, storeMoved = origin(), false
	}
	if hash != s.marker.Agreed.File || len(text) == 0 && !s.file.made {
		// Pending creates alone are never in dispute: both sides' are kept.
		return s.reconcileFile(ctx, text, storeMoved && hashRecords(snapshot.Records) != s.marker.Agreed.Records)
	}
	if storeMoved {
		return s.export(snapshot, nil)
	}
	return nil
}

// reconcileFile deals with a file that is not the agreed one.
func (s *Session) reconcileFile(ctx context.Context, text []byte, storeMoved bool) error {
	var file *tfstate.State
	var err error
	if !s.file.made {
		if file, err = s.parse(text); err != nil {
			return err
		}
	}
	snapshot, err := s.store.State(ctx, s.Stack, 0)
	if err != nil {
		return err
	}
	if file == nil && !s.wrote(s.marker) {
		return s.startAfresh(ctx, snapshot, storeMoved)
	}
	if file == nil {
		return s.restore(snapshot)
	}
	next := pointOf(text, file, file.Records(), snapshot.Revision)
	switch {
	case next.Records == hashRecords(snapshot.Records):
	case storeMoved && next.Records == s.marker.Agreed.Records && follows(file.Meta, s.marker.Agreed):
		// The file was only saved again.
		s.marker.Agreed = next
		return s.export(snapshot, nil)
	case storeMoved:
		return s.conflict("both it and Flotilla's own copy have changed since they last agreed, as when another tool is run after an interrupted apply", file, snapshot)
	case !follows(file.Meta, s.marker.Agreed) && hasObjects(snapshot.Records) && s.wrote(s.marker):
		return s.conflict(s.whyNotNewer(file.Meta), file, snapshot)
	}
	return s.adopt(ctx, file, next, snapshot)
}

// adopt gives the store a file's state.
func (s *Session) adopt(ctx context.Context, file *tfstate.State, next point, snapshot engine.Snapshot) (err error) {
	edit := file.Replacing(snapshot)
	if next.Records != hashRecords(snapshot.Records) || len(edit.Pends) > 0 {
		if next.Revision, err = s.store.Write(ctx, s.Stack, "adopt "+s.Name(), snapshot.Revision, edit); err != nil {
			return fmt.Errorf("adopting %s: %w", s.Name(), err)
		}
	}
	// The store may have pending creates that the file has lost; the next Flush is to look.
	if len(snapshot.Pending) > 0 {
		next.Revision = unknownRevision
	}
	s.marker.Agreed = next
	return nil
}

// restore writes a file that has gone.
func (s *Session) restore(snapshot engine.Snapshot) error {
	if hashRecords(snapshot.Records) == hashRecords(nil) {
		s.marker.Agreed = origin()
		s.marker.Agreed.Revision = unknownRevision
		return nil
	}
	s.options.Warn(s.Name()+" was missing and has been written again",
		"Flotilla keeps its own copy of the state in %s. To start from an empty state, delete that folder as well as the file.", s.Store.Dir)
	return s.export(snapshot, nil)
}

// startAfresh gives a new checkout with no file an empty state, as OpenTofu does. The
// store's objects may be another configuration's, which this one would delete.
func (s *Session) startAfresh(ctx context.Context, snapshot engine.Snapshot, storeMoved bool) (err error) {
	if storeMoved && hasObjects(snapshot.Records) {
		return diag.Errorf("An interrupted run has left objects that no state file has",
			"It ran in an earlier checkout at this path, and %[1]s is gone. Nothing has been changed. To get its state back, find the last version with "+
				"\"flotilla state history\", and run:\n  flotilla state pull -version N > recovered.tfstate\n  flotilla state push -force recovered.tfstate\n"+
				"To start from an empty state instead, delete %[2]s.", s.Name(), s.Store.Dir).Err()
	}
	if hasObjects(snapshot.Records) {
		s.options.Warn("There is no "+s.Name()+", so the state starts empty",
			"An earlier checkout at this path had one. \"flotilla state history\" lists its versions, and \"flotilla state pull -version N\" gives one back.")
	}
	s.marker.Agreed = origin()
	s.marker.Agreed.Revision = snapshot.Revision
	if len(snapshot.Records) > 0 {
		s.marker.Agreed.Revision, err = s.store.Write(ctx, s.Stack, "start afresh", snapshot.Revision, new(tfstate.State).Replacing(snapshot))
	}
	return err
}

func hasObjects(records map[string][]byte) bool {
	for key := range records {
		if tfstate.IsObjectKey(key) {
			return true
		}
	}
	return false
}

func (s *Session) whyNotNewer(file tfstate.Meta) string {
	if agreed := s.marker.Agreed; file.Lineage != agreed.Lineage {
		return fmt.Sprintf("it has the lineage %q, and so is unrelated to the state that Flotilla knows here (%q)", file.Lineage, agreed.Lineage)
	}
	return fmt.Sprintf("it has serial %d, and so is older than the state that Flotilla knows here (serial %d)", file.Serial, s.marker.Agreed.Serial)
}

// Differences lists, as a paragraph, the objects in which Flotilla's copy of a state
// differs from the one in another place.
func Differences(ours, theirs map[string][]byte, place string) string {
	var lines []string
	for _, w := range tfstate.Diff(ours, theirs) {
		record, where := w.Value, "differs"
		switch {
		case !tfstate.IsObjectKey(w.Key):
			continue
		case record == nil:
			record, where = ours[w.Key], "only in Flotilla's copy"
		case ours[w.Key] == nil:
			where = "only in " + place
		}
		if object, err := tfstate.DecodeObject(record); err == nil {
			lines = append(lines, fmt.Sprintf("  %s: %s\n", object, where))
		}
	}
	if more := len(lines) - differenceLimit; more > 0 {
		lines = append(lines[:differenceLimit], fmt.Sprintf("  and %d more\n", more))
	}
	if len(lines) > 0 {
		lines = append(lines, "\n")
	}
	return strings.Join(lines, "")
}

func (s *Session) conflict(why string, file *tfstate.State, snapshot engine.Snapshot) error {
	return diag.Errorf("The state file and Flotilla's copy disagree",
		"%[1]s was not adopted: %[2]s. Nothing has been changed.\n\n%[3]s"+
			"To keep the file (Flotilla's copy stays in \"flotilla state history\"):\n  flotilla state push -force %[1]s\n"+
			"To keep Flotilla's copy, move the file away, and the next command writes it again:\n  mv %[1]s %[1]s.other",
		s.Name(), why, Differences(snapshot.Records, file.Records(), "the file")).Err()
}
