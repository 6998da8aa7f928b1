package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// spinning takes a thousand million steps to evaluate, and little memory.
const spinning = `
locals {
  r = range(1000)
  n = sum([for a in local.r : sum([for b in local.r : length([for c in local.r : c if a + b == c])])])
}
output "n" { value = local.n }
-- flotilla.hcl --
stack = "spinning"
`

type listedRun struct{ ID, Status, Owner string }

// awaitRun waits until the fleet's first run is as wanted.
func awaitRun(t *testing.T, p *harness.Project, what string, ready func(listedRun) bool) listedRun {
	t.Helper()
	var runs []listedRun
	harness.Eventually(t, what, func() bool {
		p.Flotilla("runs", "-json").OK().JSON(&runs)
		return len(runs) > 0 && ready(runs[0])
	})
	return runs[0]
}

func TestARunThatSwellsFailsAlone(t *testing.T) {
	t.Parallel()
	// The size of "seed" is 1, and is not known until the apply.
	p, fleet, cloud := onFleet(t, harness.FleetOptions{}, `
resource "sim_thing" "seed" { name = "seed" }
resource "sim_thing" "slow" { name = "slow" }
locals {
  grid = [for a in range(1000 * sim_thing.seed.size) : [for b in range(1000) : format("%05000d", a * b)]]
}
output "n" { value = length(local.grid) }
-- flotilla.hcl --
stack = "swelling"
`)
	coordinator := fleet.Coordinators[0]
	coordinator.Args = append(coordinator.Args, "-run-memory", "200")
	handOver(fleet)
	other := harness.NewProject(t, `resource "sim_thing" "other" { name = "other" }
-- flotilla.hcl --
stack = "other"
`, fleet.Env())
	other.Flotilla("init").OK()

	seed := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "seed"})
	slow := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "slow"})
	bystander := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "other"})
	swelling := p.Start("apply", "-auto-approve")
	innocent := other.Start("apply", "-auto-approve")
	slow.Wait(t, 1)
	bystander.Wait(t, 1)
	seed.Release()
	swelling.WaitFor("too much memory")
	bystander.Release()
	innocent.Wait().OK().Says("1 added").Omits("taken the run over")
	slow.Release()
	swelling.Wait().Exits(1).Says("local.grid", "main.tf line 5", "200 MiB", "-run-memory").Omits("taken the run over")
	p.Flotilla("state", "list").OK().Says("sim_thing.seed", "sim_thing.slow")
}

func TestCancelFreesTheStackOfASpinningRun(t *testing.T) {
	t.Parallel()
	p, _, _ := onFleet(t, harness.FleetOptions{}, spinning)
	apply := p.Start("apply", "-auto-approve")
	run := awaitRun(t, p, "the run", func(listedRun) bool { return true })
	p.Flotilla("cancel", run.ID).OK()
	apply.Wait().Exits(1).Says("cancelled")
	p.Write("main.tf", `output "n" { value = 1 }`)
	p.Flotilla("apply", "-auto-approve").OK()
}

func TestCtrlCEndsASpinningEmbeddedRun(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `
resource "terraform_data" "first" {}
locals {
  r = range(terraform_data.first.id == "" ? 0 : 1000)
  n = sum([for a in local.r : sum([for b in local.r : length([for c in local.r : c if a + b == c])])])
}
output "n" { value = local.n }
`)
	apply := p.Start("apply", "-auto-approve")
	apply.WaitFor("Creation complete")
	apply.Interrupt()
	apply.Wait().Exits(1).Says("cancelled")
	p.Flotilla("state", "list").OK().Says("terraform_data.first")
}

func TestARunEndsAfterThreeLostOwnersButNotAfterHandOvers(t *testing.T) {
	t.Parallel()
	p, fleet, cloud := onFleet(t, harness.FleetOptions{Lease: 3 * time.Second}, `
resource "sim_thing" "long" { name = "long" }
resource "sim_thing" "next" {
  name       = "next"
  depends_on = [sim_thing.long]
}
-- flotilla.hcl --
stack = "unlucky"
`)
	// replace ends the run's owner in some way, and waits for the next.
	replace := func(end func()) {
		was := awaitRun(t, p, "the run", func(listedRun) bool { return true })
		end()
		awaitRun(t, p, "a takeover", func(r listedRun) bool { return r.Owner != was.Owner })
	}
	long := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "long"})
	apply := p.Start("apply", "-auto-approve")
	long.Wait(t, 1)
	for range 3 {
		replace(func() { handOver(fleet) })
	}
	for range 2 {
		replace(fleet.Coordinators[0].Restart)
	}
	if strings.Contains(apply.Output(), "outlived") {
		t.Fatalf("hand-overs were counted against the run:\n%s", apply.Output())
	}
	replace(fleet.Coordinators[0].Restart)
	apply.WaitFor("outlived its coordinators")
	long.Release()
	apply.Wait().Exits(1).Says("3 in a row")
	p.Flotilla("apply", "-auto-approve").OK().Says("1 added")
}
