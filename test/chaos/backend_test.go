package chaos

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// pairs is few enough for the creates of "a" to be in flight together.
const pairs = 4

// startHeld starts an apply, and returns when the cloud has made all of "a" and holds its answers back.
func (tm *team) startHeld(r *trial, args ...string) (*harness.Process, *simcloud.Hold) {
	hold := tm.cloud.HoldAnswer(simcloud.Match{Op: simcloud.Create, Name: "sim_vm.a*"})
	apply := r.Start(append([]string{"apply", "-auto-approve"}, args...)...)
	hold.Wait(tm.t, pairs)
	return apply, hold
}

func (tm *team) wantObjects(n int) {
	tm.t.Helper()
	if made := tm.cloud.Objects(); len(made) != n {
		tm.t.Fatalf("the cloud has %d objects, want %d: %v", len(made), n, made)
	}
}

func (tr *trial) wantPending(n int) []string {
	tr.t.Helper()
	pending := tr.audit()
	if len(pending) != n {
		tr.t.Fatalf("pending: %v, want %d", pending, n)
	}
	return pending
}

// refuseWhile has a server refuse every request for as long as the switch is on.
func refuseWhile(server *servers.Server, fault servers.Fault) *atomic.Bool {
	on := new(atomic.Bool)
	server.Intercept(func(servers.Request) servers.Fault {
		if on.Load() {
			return fault
		}
		return servers.Fault{}
	})
	return on
}

var expired = servers.Fault{Status: http.StatusBadRequest, Code: "ExpiredToken"}

func TestAPausedHolderIsFencedAndItsResultsAreNotLost(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, servers.S3(t), 2*pairs)
	first, second := tm.runner(), tm.runner()
	apply, hold := tm.startHeld(first)
	second.Flotilla("plan").Exits(1).Says("Error acquiring the state lock", "ID:")
	apply.Pause()
	hold.Release()
	second.Flotilla("apply", "-auto-approve", "-lock-timeout=2m").Exits(1).Says("Took over", "sim_vm.a[0]")
	before := string(tm.server.Objects()[servers.Key])

	apply.Resume()
	apply.Wait().Exits(1).Says("taken the state over")
	tm.wantObjects(pairs)
	if after := string(tm.server.Objects()[servers.Key]); after != before {
		t.Fatalf("the fenced holder wrote:\n%s", after)
	}
	first.Flotilla("apply", "-auto-approve").OK()
	tm.complete(second, second.wantPending(0))
}

func TestALiveHolderIsNotTakenOver(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, servers.S3(t), 2*pairs)
	first, second := tm.runner(), tm.runner()
	apply, hold := tm.startHeld(first)
	second.Flotilla("plan", "-lock-timeout=7s").Exits(1).Says("Error acquiring the state lock")
	second.Flotilla("plan", "-lock=false").OK()
	hold.Release()
	apply.Wait().OK()
	if left := tm.server.Objects(); len(left) != 1 {
		t.Errorf("the bucket has more than the state: %d objects", len(left))
	}
}

func TestARunWaitsOutABackendThatFails(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": servers.S3, "http": servers.HTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tm := newTeam(t, start(t), 2*pairs)
			failing := refuseWhile(tm.server, expired)
			r := tm.runner()
			apply, hold := tm.startHeld(r)
			failing.Store(true)
			hold.Release()
			apply.WaitFor("The backend cannot be written")
			tm.wantObjects(pairs)
			failing.Store(false)
			apply.Wait().OK()
			tm.complete(tm.runner(), nil)
		})
	}
}

func TestResultsThatCouldNotBeWrittenAreWrittenByTheNextCommand(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": servers.S3, "http": servers.HTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tm := newTeam(t, start(t), 2*pairs)
			tm.env = append(tm.env, "FLOTILLA_TEST_BACKEND_PATIENCE=2s")
			failing := refuseWhile(tm.server, expired)
			r := tm.runner()
			apply, hold := tm.startHeld(r)
			failing.Store(true)
			hold.Release()
			output := apply.Wait().Exits(1).Says("Failed to write the state", "may still be locked").Stderr
			tm.wantObjects(pairs)
			failing.Store(false)

			_, advice, _ := strings.Cut(output, "flotilla force-unlock")
			r.Flotilla("force-unlock", "-force", strings.Trim(strings.Fields(advice)[0], "│")).OK()
			r.Flotilla("plan").OK()
			other := tm.runner()
			other.wantPending(0)
			other.Flotilla("apply", "-auto-approve").OK()
			tm.complete(other, nil)
		})
	}
}

func TestWithoutAJournalIntentsAreInTheDocument(t *testing.T) {
	t.Parallel()
	keyOnly := func(t testing.TB) *servers.Server {
		server := servers.S3(t)
		server.Intercept(func(r servers.Request) servers.Fault {
			if r.Key != servers.Key && r.Key != servers.Key+".tflock" {
				return servers.Fault{Status: http.StatusForbidden}
			}
			return servers.Fault{}
		})
		return server
	}
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3 with a narrow policy": keyOnly, "http": servers.HTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tm := newTeam(t, start(t), 2*pairs)
			tm.env = append(tm.env, "FLOTILLA_TEST_LOCK_SILENCE=1s")
			first, second := tm.runner(), tm.runner()
			apply, hold := tm.startHeld(first)
			apply.Kill()
			hold.Release()
			first.wipe()
			// Such a holder has no heartbeat, so its silence says nothing.
			second.Flotilla("force-unlock", "-force", lockID(second.Flotilla("plan", "-lock-timeout=2s").Exits(1))).OK()
			second.Flotilla("apply", "-auto-approve").Exits(1)
			tm.complete(second, second.wantPending(pairs))
		})
	}
}

func TestCredentialsThatOnlyReadCanPlanOverADeadRunsJournal(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, servers.S3(t), 2*pairs)
	first, reader := tm.runner(), tm.runner()
	apply, hold := tm.startHeld(first)
	apply.Kill()
	hold.Release()
	tm.server.Intercept(func(r servers.Request) servers.Fault {
		if r.Action != http.MethodGet && r.Key != servers.Key+".tflock" {
			return servers.Fault{Status: http.StatusForbidden}
		}
		return servers.Fault{}
	})
	reader.Flotilla("force-unlock", "-force", lockID(reader.Flotilla("plan").Exits(1))).OK()
	reader.Flotilla("plan").OK().Says("outcome of an earlier creation is unknown")
	reader.Flotilla("state", "resolve", "-all", "-retry").Exits(1).Says("denied")
	reader.wantPending(pairs)
}

func lockID(refusal harness.Result) string {
	_, info, _ := strings.Cut(refusal.Says("Lock Info:").Stderr, "Lock Info:")
	_, rest, _ := strings.Cut(info, "ID:")
	return strings.Fields(rest)[0]
}

func TestTheJournalStandsInForALockThatTheBackendLacks(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, servers.S3(t).With("use_lockfile", nil), 2*pairs)
	first, second := tm.runner(), tm.runner()
	apply, hold := tm.startHeld(first)
	second.Flotilla("plan").OK()
	second.Flotilla("apply", "-auto-approve").Exits(1).Says("another Flotilla command")
	apply.Kill()
	hold.Release()
	// A holder that has been silent for long enough needs no -lock-timeout.
	tm.server.Advance(time.Minute)
	second.Flotilla("apply", "-auto-approve").Exits(1).Says("state resolve")
	tm.complete(second, second.wantPending(pairs))
}

func TestAFleetKeepsTheJournalThroughTheDeathOfACoordinatorAndOfTheCLI(t *testing.T) {
	t.Parallel()
	fleet := harness.StartFleet(t, harness.FleetOptions{Workers: 1, Lease: lease})
	tm := newTeam(t, servers.S3(t), 2*pairs)
	tm.env = append(tm.env, fleet.Env())
	first := tm.runner()
	later := tm.cloud.HoldAnswer(simcloud.Match{Op: simcloud.Create, Name: "sim_vm.b*"})
	apply, hold := tm.startHeld(first, "-detach")
	fleet.Coordinators[0].Restart()
	hold.Release()
	later.Wait(t, pairs)
	if stored := len(first.storedIDs()); stored != pairs {
		t.Fatalf("the journal has %d results after the takeover, want %d", stored, pairs)
	}

	apply.Kill()
	first.wipe()
	second := tm.runner()
	plan := second.Start("plan", "-detailed-exitcode", "-lock-timeout=2m")
	plan.WaitFor("Waiting for an earlier run")
	later.Release()
	plan.Wait().OK()
	tm.complete(second, second.wantPending(0))
}
