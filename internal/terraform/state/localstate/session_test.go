package localstate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// folder is a project whose store is in memory, so that a test can stop a
// session at any point. The command tests cover the real store.
type folder struct {
	*testing.T
	Location
	engine.Snapshot
	reads    int
	warnings []string
}

func newFolder(t *testing.T) *folder {
	dir, state := t.TempDir(), t.TempDir()
	location, err := NewBackend(dir, filepath.Join(dir, ".terraform"), "", "").Locate(DefaultWorkspace, "").WithStore(func(place string) (statedir.Store, error) {
		return statedir.Find(func(string) string { return state }, dir, place)
	})
	if err != nil {
		t.Fatal(err)
	}
	return &folder{T: t, Location: location, Snapshot: engine.Snapshot{Records: map[string][]byte{}}}
}

type store struct{ f *folder }

func (s store) Revision(context.Context, string) (int64, error) { return s.f.Revision, nil }

func (s store) State(context.Context, string, int64) (engine.Snapshot, error) {
	s.f.reads++
	return engine.Snapshot{Revision: s.f.Revision, Records: maps.Clone(s.f.Records), Pending: s.f.Pending}, nil
}

func (s store) Write(_ context.Context, _, _ string, _ int64, e engine.Edit) (int64, error) {
	for _, w := range e.Writes {
		if s.f.Records[w.Key] = w.Value; w.Value == nil {
			delete(s.f.Records, w.Key)
		}
	}
	if len(e.Resolves) > 0 {
		s.f.Pending = nil
	}
	s.f.Revision++
	return s.f.Revision, nil
}

func object(name string) *tfstate.Object {
	return &tfstate.Object{
		Address:  addrs.Instance{Resource: addrs.Resource{Type: "t", Name: name}},
		Provider: `provider["registry.opentofu.org/hashicorp/t"]`, Attributes: []byte(`{}`),
	}
}

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) try(o Options) (*Session, error) {
	o.Warn = func(summary, _ string, _ ...any) { f.warnings = append(f.warnings, summary) }
	return Open(f.Context(), store{f}, f.Location, o)
}

func (f *folder) open() *Session {
	f.Helper()
	s, err := f.try(Options{})
	f.must(err)
	return s
}

// create commits objects, as a run does.
func (f *folder) create(names ...string) {
	for _, name := range names {
		_, _ = store{f}.Write(f.Context(), "", "", 0, engine.Edit{Writes: []engine.Write{object(name).Put()}})
	}
}

func (f *folder) apply(names ...string) {
	f.Helper()
	s := f.open()
	f.create(names...)
	f.must(s.Close(f.Context()))
}

// crash is an apply that is killed.
func (f *folder) crash(names ...string) {
	s := f.open()
	f.create(names...)
	f.must(s.file.f.Close())
}

// tofu writes the file as another tool would.
func (f *folder) tofu(lineage string, serial uint64, names ...string) {
	state := &tfstate.State{Meta: tfstate.Meta{Lineage: lineage, Serial: serial}}
	for _, name := range names {
		state.Objects = append(state.Objects, object(name))
	}
	text, err := state.Marshal()
	f.must(errors.Join(err, os.WriteFile(f.Path, text, 0o600)))
}

func (f *folder) holds(path, want string) {
	f.Helper()
	text, err := os.ReadFile(path)
	f.must(err)
	state, err := tfstate.Parse(path, text)
	f.must(err)
	if got := fmt.Sprint(state.Meta.Serial, state.Objects); got != want {
		f.Errorf("%s holds %s, want %s", filepath.Base(path), got, want)
	}
}

func (f *folder) refuses(says ...string) {
	f.Helper()
	before, _ := os.ReadFile(f.Path)
	revision := f.Revision
	_, err := f.try(Options{})
	for _, text := range says {
		if !strings.Contains(fmt.Sprint(err), text) {
			f.Errorf("got %v, want %q", err, text)
		}
	}
	if after, _ := os.ReadFile(f.Path); string(after) != string(before) || f.Revision != revision {
		f.Error("a refusal changed something")
	}
}

func TestAlternatingTools(t *testing.T) {
	f := newFolder(t)
	f.tofu("L", 3, "a")
	f.apply("b")
	f.holds(f.Path, "4 [t.a t.b]")
	f.holds(f.Backup, "3 [t.a]")
	f.tofu("L", 5, "b")
	f.apply("c")
	f.holds(f.Path, "6 [t.b t.c]")
}

func TestUnchangedStackCostsNothing(t *testing.T) {
	f := newFolder(t)
	f.apply()
	if _, err := os.Stat(f.Path); err == nil {
		t.Error("a command that stored nothing left a file")
	}
	f.apply("a")
	f.reads = 0
	f.apply()
	if f.reads > 0 {
		t.Error("the store was read")
	}
	f.apply("a")
	f.holds(f.Path, "1 [t.a]")
}

func TestInterruptedRunIsWrittenByTheNextCommand(t *testing.T) {
	f := newFolder(t)
	f.tofu("old", 1, "x")
	f.must(os.Rename(f.Path, f.Backup))
	f.crash("a")
	if _, ok, err := f.Peek(); ok || err != nil {
		t.Errorf("Peek trusted the file: %v", err)
	}
	f.apply()
	f.holds(f.Path, "1 [t.a]")
}

func TestCrashBetweenFileAndMarker(t *testing.T) {
	f := newFolder(t)
	f.apply("a")
	s := f.open()
	before := s.marker.Agreed
	f.create("b")
	f.must(s.Flush(t.Context()))
	f.create("c")
	f.must(errors.Join(f.writeMarker(marker{Agreed: before, Writing: &s.marker.Agreed, Open: true}), s.file.f.Close()))
	staged := filepath.Join(f.dir, stagedPrefix(f.Path)+"1")
	f.must(os.WriteFile(staged, nil, 0o600))
	f.apply()
	f.holds(f.Path, "3 [t.a t.b t.c]")
	if _, err := os.Stat(staged); err == nil {
		t.Error("a copy of the state was left behind")
	}
}

func TestBothSidesMoved(t *testing.T) {
	f := newFolder(t)
	f.tofu("L", 1, "a")
	f.crash("b")
	f.tofu("L", 2, "a", "c")
	f.refuses("t.b: only in Flotilla's copy", "t.c: only in the file", "state push -force")
	f.must(os.Remove(f.Path))
	f.apply()
	f.holds(f.Path, "2 [t.a t.b]")
	if len(f.warnings) != 1 {
		t.Errorf("warnings: %q", f.warnings)
	}
}

func TestOnlyANewerFileIsAdopted(t *testing.T) {
	f := newFolder(t)
	f.tofu("L", 4, "a")
	f.apply()
	f.tofu("L", 3, "b")
	f.refuses("older")
	f.tofu("M", 9, "b")
	f.refuses("unrelated")
}

func TestFileChangedDuringACommandIsNotOverwritten(t *testing.T) {
	f := newFolder(t)
	f.tofu("L", 1, "a")
	s := f.open()
	f.create("b")
	f.tofu("L", 2, "c")
	if err := s.Close(t.Context()); err == nil {
		t.Error("no error")
	}
	f.holds(f.Path, "2 [t.c]")
	f.refuses("both")
}

func TestDamagedFileBesideABackup(t *testing.T) {
	for _, text := range []string{"", "\n", `{"version":4,"resou`} {
		f := newFolder(t)
		f.tofu("L", 1, "a")
		f.must(errors.Join(os.Rename(f.Path, f.Backup), os.WriteFile(f.Path, []byte(text), 0o600)))
		f.refuses("terraform.tfstate.backup holds a state")
		if _, _, err := f.Peek(); err == nil {
			t.Errorf("Peek took %q", text)
		}
	}
}

func TestLostStoreOrMarker(t *testing.T) {
	f := newFolder(t)
	f.apply("a")
	f.must(os.Remove(f.markerPath()))
	f.apply("b")
	f.Snapshot = engine.Snapshot{Records: map[string][]byte{}}
	f.apply("c")
	f.holds(f.Path, "3 [t.a t.b t.c]")
}

func TestImportByAnotherToolEndsAPendingCreate(t *testing.T) {
	f := newFolder(t)
	f.Pending = []engine.Pending{{Address: "t.b"}}
	for serial, names := range [][]string{{"a"}, {"a", "b"}} {
		f.tofu("L", uint64(serial), names...)
		if f.apply(); len(f.Pending) != 1-serial {
			t.Errorf("with %v, pending: %v", names, f.Pending)
		}
	}
}

func TestFileIsWrittenDuringARunAndStaysTheSameFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.tofu("L", 1, "a")
		before, _ := os.Stat(f.Path)
		s := f.open()
		f.create("b")
		s.During(t.Context(), FlushPeriod, func() {
			time.Sleep(FlushPeriod)
			synctest.Wait()
			f.holds(f.Path, "2 [t.a t.b]")
		})
		f.create("c")
		f.must(s.Close(t.Context()))
		f.holds(f.Backup, "1 [t.a]")
		if after, _ := os.Stat(f.Path); !os.SameFile(before, after) {
			t.Error("a tool that waits for the lock would be left with a file that has no name")
		}
		if entries, _ := os.ReadDir(f.dir); len(entries) != 2 {
			t.Errorf("left behind: %v", entries)
		}
	})
}
