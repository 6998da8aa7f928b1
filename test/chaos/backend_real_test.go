//go:build realtools

package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestAKilledRunnerLosesNothingOnOtherBackends(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"gcs": servers.GCS, "azurerm": servers.Azure, "pg": servers.Postgres} {
		t.Run(name, func(t *testing.T) {
			killRunners(t, max(*runners/5, 1), func(t *testing.T) *servers.Server { return start(t) })
		})
	}
}

// The same trial under OpenTofu, for comparison. It checks only that the comparison is sound.
func TestAKilledRunnerUnderOpenTofu(t *testing.T) {
	if *runners == 0 {
		t.Skip("it runs with -runners")
	}
	var made, twice int
	count := max(*runners/20, 1)
	for i := range count {
		tm := newTeam(t, servers.S3(t), 200)
		tm.cloud.Delay(simcloud.Match{}, 20*time.Millisecond)
		first := tm.checkout()
		first.Tofu("init").OK()
		apply := harness.Start(t, first.Dir, first.Env, harness.Tofu(t), "apply", "-auto-approve")
		tm.killAtRandom(apply, rand.New(rand.NewPCG(*seed, uint64(i))))
		first.wipe()
		tm.cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Ended()) == len(l) })
		made += len(tm.cloud.Objects())

		second := tm.checkout()
		second.Tofu("init").OK()
		if result := second.Tofu("apply", "-auto-approve", "-no-color"); result.Code != 0 {
			second.Tofu("force-unlock", "-force", lockID(result)).OK()
			second.Tofu("apply", "-auto-approve").OK()
		}
		twice += len(tm.cloud.Ledger().MadeTwice())
	}
	t.Logf("%d trials: %d objects made before the kill, %d left untracked and made twice", count, made, twice)
}

// killedBeforeB leaves a journal with the results of "a" and the intents of "b", and frees the lock.
func killedBeforeB(t *testing.T) (*team, *trial) {
	tm := newTeam(t, servers.S3(t), 2*pairs)
	first := tm.runner()
	hold := tm.cloud.HoldAnswer(simcloud.Match{Op: simcloud.Create, Name: "sim_vm.b*"})
	apply := first.Start("apply", "-auto-approve")
	hold.Wait(t, pairs)
	apply.Kill()
	hold.Release()
	first.wipe()
	second := tm.runner()
	second.Write("other.tf", "resource \"sim_vm\" \"other\" {\nname = \"sim_vm.other\"\nparent = \"other\"\n}\n")
	second.Tofu("force-unlock", "-force", lockID(second.Tofu("plan", "-no-color").Exits(1))).OK()
	return tm, second
}

func TestBothSidesAreKeptWhenOpenTofuWroteAfterARunDied(t *testing.T) {
	t.Parallel()
	tm, r := killedBeforeB(t)
	r.Tofu("apply", "-auto-approve", "-target=sim_vm.other").OK()
	r.Flotilla("plan").OK().Says("The objects of both are kept")
	r.wantPending(pairs)

	// OpenTofu drops the pending creates from the document, and a new machine still finds them.
	r.Tofu("destroy", "-auto-approve", "-target=sim_vm.other").OK()
	if strings.Contains(string(tm.server.Objects()[servers.Key]), "pending") {
		t.Fatal("OpenTofu has kept the pending creates, so this shows nothing")
	}
	third := tm.runner()
	tm.complete(third, third.wantPending(pairs))
}

func TestObjectsThatOpenTofuMadeAgainAreListed(t *testing.T) {
	t.Parallel()
	_, r := killedBeforeB(t)
	r.Tofu("apply", "-auto-approve", "-target=sim_vm.a[0]").OK()
	r.Flotilla("apply", "-auto-approve").Exits(1).Says("disagree", "id=sim_vm.a[0]-1", "id=sim_vm.a[0]-2").Omits("sim_vm.a[1]")

	r.Write("merged.tfstate", r.Flotilla("state", "pull").OK().Stdout)
	r.Flotilla("state", "push", "-force", "merged.tfstate").OK()
	r.Flotilla("plan").OK()
	if stored := fmt.Sprint(r.storedIDs()); !strings.Contains(stored, "sim_vm.a[0]-2 sim_vm.a[1]-1") || len(r.pending()) != pairs {
		t.Errorf("the state has %s, and %v are pending", stored, r.pending())
	}
}
