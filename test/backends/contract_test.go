package backends

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

// subject is a backend under test, with what it lacks.
type subject struct {
	*servers.Server
	noWorkspaces, noConditions bool
	// nameless says that all locks have the same id.
	nameless bool
}

func withTable(s *servers.Server) *servers.Server { return s.With("dynamodb_table", servers.Table) }

func onlyTable(s *servers.Server) *servers.Server { return withTable(s).With("use_lockfile", nil) }

var fakes = map[string]func(testing.TB) subject{
	"s3 file":  func(t testing.TB) subject { return subject{Server: servers.S3(t)} },
	"s3 table": func(t testing.TB) subject { return subject{Server: onlyTable(servers.S3(t))} },
	"s3 both":  func(t testing.TB) subject { return subject{Server: withTable(servers.S3(t))} },
	"http": func(t testing.TB) subject {
		return subject{Server: servers.HTTP(t), noWorkspaces: true, noConditions: true}
	},
	"gcs":     func(t testing.TB) subject { return subject{Server: servers.GCS(t)} },
	"azurerm": func(t testing.TB) subject { return subject{Server: servers.Azure(t)} },
	"cloud": func(t testing.TB) subject {
		return subject{Server: servers.Cloud(t).With("workspaces", servers.Object{"tags": []string{"app"}}), nameless: true}
	},
	"remote": func(t testing.TB) subject {
		return subject{Server: servers.Remote(t).With("workspaces", servers.Object{"prefix": "app-"}), nameless: true}
	},
}

func TestContract(t *testing.T) {
	t.Parallel()
	for name, start := range fakes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contract(t, start(t))
		})
	}
}

// contract is what package backend promises. Its parts share the server, and leave the lock free.
func contract(t *testing.T, s subject) {
	t.Run("documents", s.documents)
	t.Run("locks", s.locks)
	t.Run("one winner", s.oneWinner)
	if !s.nameless {
		t.Run("takeover", s.takeOver)
	}
	if s.open(t).Beside() != nil {
		t.Run("beside", s.beside)
	}
	t.Run("workspaces", s.workspaces)
}

func (s subject) workspace() string {
	if s.noWorkspaces {
		return backend.DefaultWorkspace
	}
	return "blue"
}

func (s subject) open(t *testing.T) backend.State { return s.State(t, s.workspace()) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func wantText(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func document(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"terraform_version":"1.11.5","serial":%d,"lineage":"é","outputs":{},"resources":[]}`, serial)
}

func newLock() backend.LockInfo {
	id := uuid.NewString()
	return backend.LockInfo{ID: id, Operation: "OperationTypeApply", Info: "<of " + id + ">", Who: "ann@ci", Version: "1", Created: time.Now()}
}

func lock(t testing.TB, state backend.State) string {
	t.Helper()
	id, err := state.Lock(t.Context(), newLock())
	check(t, err)
	return id
}

func read(t testing.TB, state backend.State) backend.Document {
	t.Helper()
	found, err := state.Read(t.Context())
	check(t, err)
	return found
}

func write(t testing.TB, state backend.State, serial int, previous string) string {
	t.Helper()
	version, err := state.Write(t.Context(), document(serial), previous)
	check(t, err)
	return version
}

func wantDocument(t testing.TB, state backend.State, serial int) {
	t.Helper()
	if got := read(t, state).Data; string(got) != string(document(serial)) {
		t.Fatalf("the state is %q, want serial %d", got, serial)
	}
}

func wantLocked(t testing.TB, err error, id string) backend.Locked {
	t.Helper()
	locked, ok := errors.AsType[*backend.Locked](err)
	if !ok || locked.ID != id {
		t.Fatalf("got %v, want the lock %s", err, id)
	}
	return *locked
}

// wantHolder takes an empty id for a free lock.
func wantHolder(t testing.TB, state backend.State, id string) {
	t.Helper()
	holder, err := state.Holder(t.Context())
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	check(t, err)
	if (holder == nil) != (id == "") || holder != nil && holder.ID != id {
		t.Fatalf("the holder is %+v, want %q", holder, id)
	}
}

func (s subject) documents(t *testing.T) {
	state := s.open(t)
	if found := read(t, state); len(found.Data) > 0 || found.Version != "" {
		t.Fatalf("a new workspace has %+v", found)
	}
	id := lock(t, state)
	first := write(t, state, 1, "")
	check(t, state.Unlock(t.Context(), id))

	id = lock(t, state)
	if found := read(t, s.open(t)); found.Version != first {
		t.Fatalf("read the version %q, wrote %q", found.Version, first)
	}
	second := write(t, state, 2, first)
	if !s.noConditions {
		for _, stale := range []string{"", first} {
			_, err := state.Write(t.Context(), document(3), stale)
			wantError(t, err, backend.ErrChanged)
		}
	}
	if again := write(t, state, 2, first); again != second {
		t.Errorf("a repeated write gave the version %q, the first %q", again, second)
	}
	wantDocument(t, s.open(t), 2)
	wantHolder(t, s.open(t), id)
	check(t, state.Unlock(t.Context(), id))
}

func (s subject) locks(t *testing.T) {
	first := s.open(t)
	second := s.open(t)
	wantHolder(t, first, "")
	info := newLock()
	id, err := first.Lock(t.Context(), info)
	check(t, err)
	if again, err := first.Lock(t.Context(), info); again != id {
		t.Fatalf("a repeated request gave %q, %v; want %q", again, err, id)
	}
	_, err = second.Lock(t.Context(), newLock())
	if locked := wantLocked(t, err, id); locked.Info != info.Info || locked.Who != info.Who {
		t.Errorf("the lock is described as %+v, want %+v", locked.LockInfo, info)
	}
	wantLocked(t, second.Unlock(t.Context(), "12345"), id)
	wantHolder(t, second, id)

	check(t, second.Unlock(t.Context(), id))
	wantHolder(t, first, "")
	next := lock(t, second)
	if err := first.Unlock(t.Context(), id); err != nil {
		wantLocked(t, err, next)
	}
	wantHolder(t, s.open(t), next)
	check(t, second.Unlock(t.Context(), next))
	check(t, second.Unlock(t.Context(), next))
	wantHolder(t, first, "")
}

// race has several commands ask for the lock at once, and gives the id of the one that gets it.
func (s subject) race(t *testing.T, ask func(backend.State) (string, error)) string {
	t.Helper()
	ids := make([]string, 4)
	var states []backend.State
	for range ids {
		states = append(states, s.open(t))
	}
	var racing sync.WaitGroup
	for i, state := range states {
		racing.Go(func() { ids[i], _ = ask(state) })
	}
	racing.Wait()
	winners := slices.DeleteFunc(ids, func(id string) bool { return id == "" })
	if len(winners) != 1 {
		t.Fatalf("the lock went to %q", winners)
	}
	return winners[0]
}

func (s subject) oneWinner(t *testing.T) {
	id := s.race(t, func(state backend.State) (string, error) { return state.Lock(t.Context(), newLock()) })
	check(t, s.open(t).Unlock(t.Context(), id))
}

func (s subject) takeOver(t *testing.T) {
	paused := s.open(t)
	taker := s.open(t)
	from := lock(t, paused)
	version := read(t, paused).Version
	_, err := taker.TakeOver(t.Context(), "12345", newLock())
	wantLocked(t, err, from)

	info := newLock()
	id, err := taker.TakeOver(t.Context(), from, info)
	check(t, err)
	if again, err := taker.TakeOver(t.Context(), from, info); again != id {
		t.Fatalf("a repeated takeover gave %q, %v; want %q", again, err, id)
	}
	wantHolder(t, paused, id)
	write(t, taker, 4, version)
	if _, err := paused.Write(t.Context(), document(5), version); err == nil {
		t.Error("the holder that was taken over could still write")
	}
	wantDocument(t, taker, 4)
	if !s.noConditions {
		from = id
		id = s.race(t, func(state backend.State) (string, error) { return state.TakeOver(t.Context(), from, newLock()) })
		wantHolder(t, paused, id)
	}
	check(t, s.open(t).Unlock(t.Context(), id))
}

func names(t testing.TB, beside backend.Objects) (all []string) {
	t.Helper()
	objects, err := beside.List(t.Context())
	check(t, err)
	for _, object := range objects {
		all = append(all, object.Name)
		if object.Age < 0 || object.Age > time.Hour {
			t.Errorf("%s has the age %s", object.Name, object.Age)
		}
	}
	return all
}

func (s subject) beside(t *testing.T) {
	beside := s.open(t).Beside()
	check(t, beside.Delete(t.Context(), "none"))
	_, err := beside.Read(t.Context(), "none")
	wantError(t, err, fs.ErrNotExist)

	want := []string{"B.tfstate", "a-1", "a.0", "b"}
	for _, name := range slices.Backward(want) {
		check(t, beside.Create(t.Context(), name, []byte("\x00\xff"+name)))
	}
	wantError(t, beside.Create(t.Context(), "b", []byte("other")), backend.ErrChanged)
	if data, err := beside.Read(t.Context(), "b"); string(data) != "\x00\xffb" {
		t.Errorf("read %q, %v", data, err)
	}
	if got := names(t, beside); !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	if got := names(t, s.State(t, backend.DefaultWorkspace).Beside()); got != nil {
		t.Errorf("another workspace has %q", got)
	}
	check(t, beside.Delete(t.Context(), "a-1", "none", "b"))
	if got := names(t, beside); !slices.Equal(got, []string{"B.tfstate", "a.0"}) {
		t.Errorf("%q are left", got)
	}
}

func (s subject) workspaces(t *testing.T) {
	b := s.Open(t)
	if s.noWorkspaces {
		_, err := b.Workspaces(t.Context())
		wantError(t, err, backend.ErrNoWorkspaces)
		_, err = b.Open(t.Context(), "blue")
		wantError(t, err, backend.ErrNoWorkspaces)
		return
	}
	wantList := func(want ...string) {
		t.Helper()
		got, err := b.Workspaces(t.Context())
		check(t, err)
		if !s.nameless {
			want = slices.Insert(want, 0, backend.DefaultWorkspace)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the workspaces are %q, want %q", got, want)
		}
	}
	amber := s.State(t, "amber")
	read(t, amber)
	wantList("blue")
	if amber.Address() == s.open(t).Address() {
		t.Errorf("two workspaces have the address %s", amber.Address())
	}
	id := lock(t, amber)
	write(t, amber, 1, "")
	check(t, amber.Unlock(t.Context(), id))
	wantList("amber", "blue")

	check(t, b.DeleteWorkspace(t.Context(), "blue"))
	wantList("amber")
	gone := s.open(t)
	if found := read(t, gone); len(found.Data) > 0 || gone.Beside() != nil && names(t, gone.Beside()) != nil {
		t.Errorf("a deleted workspace has left its state or its journal")
	}
	wantDocument(t, amber, 1)
}
