package backends

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

func eachFake(t *testing.T, test func(*testing.T, subject)) {
	t.Parallel()
	for name, start := range fakes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func changes(r servers.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && r.Action != "GetItem"
}

// quick turns off the pauses of the AWS SDK's own retries.
func quick(s *servers.Server) *servers.Server {
	if s.Type != "s3" {
		return s
	}
	return s.With("max_retries", 1)
}

// repeat does as the holder of a state does after an error that may pass.
func repeat(t *testing.T, try func() error) {
	t.Helper()
	var err error
	for range 5 {
		err = try()
		if _, locked := errors.AsType[*backend.Locked](err); err == nil || locked || errors.Is(err, backend.ErrChanged) {
			break
		}
	}
	check(t, err)
}

// Every second change is carried out without an answer. None may pass for another's doing.
func TestLostAnswers(t *testing.T) {
	eachFake(t, func(t *testing.T, s subject) {
		s.Server = quick(s.Server)
		var count atomic.Int32
		s.Intercept(func(r servers.Request) servers.Fault {
			return servers.Fault{Lose: changes(r) && !strings.HasSuffix(r.Key, "-md5") && count.Add(1)%2 == 1}
		})
		state := s.open(t)
		var id, version string
		info := newLock()
		repeat(t, func() (err error) {
			id, err = state.Lock(t.Context(), info)
			return err
		})
		for serial := range 2 {
			previous := version
			repeat(t, func() (err error) {
				version, err = state.Write(t.Context(), document(serial), previous)
				return err
			})
		}
		if found := read(t, state); found.Version != version {
			t.Errorf("the version is %q, but the write gave %q", found.Version, version)
		}
		repeat(t, func() error { return state.Unlock(t.Context(), id) })
		wantHolder(t, s.open(t), "")
	})
}

// cutOff lets a number of changes through, and refuses the rest. It reports whether it has refused any.
func cutOff(s *servers.Server, allowed int32) func() bool {
	var count atomic.Int32
	s.Intercept(func(r servers.Request) servers.Fault {
		if changes(r) && count.Add(1) > allowed {
			return servers.Fault{Status: http.StatusUnauthorized}
		}
		return servers.Fault{}
	})
	return func() bool {
		s.Intercept(nil)
		return count.Load() > allowed
	}
}

// Wherever a command dies in taking the lock, or in taking it over, the next can take it over or force it.
func TestDeathWhileLocking(t *testing.T) {
	eachFake(t, func(t *testing.T, s subject) {
		if s.nameless || s.noConditions {
			t.Skip("its lock is one request")
		}
		s.Server = quick(s.Server)
		for _, from := range []string{"nobody", "a holder"} {
			for _, next := range []string{"take over", "force"} {
				for allowed := int32(1); s.diesLocking(t, from == "a holder", allowed); allowed++ {
					s.recover(t, next == "force")
				}
				s.recover(t, true)
			}
		}
	})
}

func (s subject) diesLocking(t *testing.T, takesOver bool, allowed int32) bool {
	from := "1"
	if takesOver {
		from = lock(t, s.open(t))
	}
	dying := s.open(t)
	died := cutOff(s.Server, allowed)
	_, _ = dying.TakeOver(t.Context(), from, newLock())
	return died()
}

func (s subject) recover(t *testing.T, forces bool) {
	state := s.open(t)
	holder, err := state.Holder(t.Context())
	check(t, err)
	var id string
	if holder != nil && !forces {
		id, err = state.TakeOver(t.Context(), holder.ID, newLock())
		check(t, err)
	} else if holder != nil {
		check(t, state.Unlock(t.Context(), holder.ID))
	}
	if id == "" {
		id = lock(t, state)
	}
	write(t, state, int(time.Now().UnixMicro()), read(t, state).Version)
	check(t, state.Unlock(t.Context(), id))
	wantHolder(t, state, "")
}

func TestRoomBesideTheState(t *testing.T) {
	eachFake(t, func(t *testing.T, s subject) {
		beside := s.open(t).Beside()
		if beside == nil {
			t.Skip("there is none")
		}
		var all []string
		for i := range 130 {
			all = append(all, fmt.Sprintf("%03d", i))
			check(t, beside.Create(t.Context(), all[i], nil))
		}
		s.Advance(24 * time.Hour)
		listed, err := beside.List(t.Context())
		check(t, err)
		if len(listed) != len(all) || listed[0].Age < 23*time.Hour || listed[0].Age > 25*time.Hour {
			t.Errorf("listed %d objects, starting with %v; want %d, a day old by the store's clock", len(listed), listed[:1], len(all))
		}

		s.Intercept(func(servers.Request) servers.Fault { return servers.Fault{Status: http.StatusForbidden} })
		wantError(t, beside.Create(t.Context(), "new", nil), backend.ErrDenied)
		wantError(t, beside.Delete(t.Context(), all...), backend.ErrDenied)
		_, err = beside.List(t.Context())
		wantError(t, err, backend.ErrDenied)
		_, err = beside.Read(t.Context(), all[0])
		wantError(t, err, backend.ErrDenied)

		s.Intercept(nil)
		check(t, beside.Delete(t.Context(), all...))
		if left := s.Objects(); len(left) > 0 {
			t.Errorf("%d objects are left", len(left))
		}
	})
}

// A plan against an empty state would make everything again.
func TestNoFailurePassesForAnEmptyState(t *testing.T) {
	eachFake(t, func(t *testing.T, s subject) {
		s.Server = quick(s.Server)
		state := s.open(t)
		for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden} {
			s.Intercept(func(servers.Request) servers.Fault { return servers.Fault{Status: status} })
			if _, err := state.Read(t.Context()); err == nil {
				t.Errorf("the status %d gave no error", status)
			}
		}
		s.Intercept(nil)
		if setting := map[string]string{"s3": "bucket", "gcs": "bucket", "azurerm": "container_name"}[s.Type]; setting != "" {
			_, err := s.With(setting, "misspelt").State(t, backend.DefaultWorkspace).Read(t.Context())
			wantText(t, err, "misspelt")
		}
	})
}
