package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func rate(name, types, key string, perSecond float64) string {
	return fmt.Sprintf("rate %q {\n types = [%q]\n key = %s\n per_second = %v\n}\n", name, types, key, perSecond)
}

var reads = simcloud.Match{Op: simcloud.Read}

func TestTwoStacksOnTwoCoordinatorsShareARate(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Slots: 2, Lease: time.Minute, Env: []string{cloud.Env()}})
	stack := func(name, config string) *harness.Project {
		return project(t, cloud, `provider "sim" { region = "east" }`+"\n"+config,
			fmt.Sprintf("stack = %q\n", name)+rate("api", "sim_thing", "provider.region", 0.001), fleet.Env())
	}
	first := stack("a", things("sim_thing", "a", "null", 4))
	second := stack("b", `data "sim_thing" "b" { name = "a-0" }`+"\n"+`data "sim_echo" "free" { name = "free" }`+"\n")

	a := first.Start("apply", "-auto-approve")
	a.WaitFor("Creation complete")
	a.WaitFor("waiting for rate api east")
	// While the first coordinator stands still, only the second can take a run.
	fleet.AddCoordinator()
	fleet.Coordinators[0].Pause()
	b := second.Start("plan")
	b.WaitFor("data.sim_thing.b: waiting for rate api east")
	fleet.Coordinators[0].Resume()

	// Four calls wait, and take neither of the two slots.
	b.WaitFor("data.sim_echo.free: Read complete")
	first.Flotilla("locks").OK().Says("api east 1/1 counted sim_thing.a[", "waiting sim_thing.a[", "waiting data.sim_thing.b")
	for _, run := range []*harness.Process{b, a} {
		run.Interrupt()
		run.Wait().Exits(1).Omits("matches nothing")
	}
	expect(t, cloud, "calls under the rate", len(cloud.Ledger().Where(func(c simcloud.Call) bool { return c.Type == "sim_thing" })), 1)
	// The one call is counted still, against the next run.
	first.Flotilla("locks").OK().Says("counted").Omits("waiting")
}

func TestARateCoversChangesLooksAndRefreshes(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_named", "a", `"p"`, 6), rate("api", "sim_*", "self.parent", 5))
	p.Flotilla("apply", "-auto-approve").OK().Says("waiting for rate api p")
	p.Flotilla("report").OK().Says("WAITING FOR A RATE", "raise its per_second")
	p.Flotilla("plan", "-detailed-exitcode").OK().Says("waiting for rate api p").Omits("Warning")

	calls := cloud.Ledger().Where(func(c simcloud.Call) bool { return c.Op != simcloud.Configure })
	expect(t, cloud, "calls", len(calls), 18)
	// A busy machine can only lengthen this, but for the time that the first call takes to arrive.
	if span := calls[17].Began.Sub(calls[0].Began); span < 2500*time.Millisecond {
		t.Errorf("18 calls came within %s", span)
	}
}

func TestReadsWidenUnlessParallelismCapsThem(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_vm", "a", "null", 50), "")
	p.Flotilla("apply", "-auto-approve").OK()
	if at := cloud.Ledger().Matching(changes).Overlap(); at > 10 {
		t.Errorf("%d changes at once", at)
	}
	cloud.Delay(reads, 300*time.Millisecond)
	p.Flotilla("plan", "-detailed-exitcode", "-parallelism=12").OK()
	if at := cloud.Ledger().Matching(reads).Overlap(); at > 12 {
		t.Errorf("%d reads at once", at)
	}

	// The first round shows how long a read takes. The next is held, to be counted.
	hold := cloud.Hold(reads)
	plan := p.Start("plan", "-detailed-exitcode")
	hold.Wait(t, 10)
	hold.Step(10)
	hold.Wait(t, 13)
	hold.Release()
	plan.Wait().OK()
}
