package e2e

import (
	"os"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// Each simulated cloud stands for an account: the workers have one, and the user another.
func TestARunStaysInTheUsersAccount(t *testing.T) {
	t.Parallel()
	workers, users := simcloud.Start(t), simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{workers.Env()}})
	p := harness.NewProject(t, `resource "sim_thing" "vpc" { name = "vpc" }`, users.Env(), "SIM_PROFILE=prod-account")
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve").OK()
	p.Env = append(p.Env, fleet.Env())
	p.Flotilla("state", "push", "-stack=a", "terraform.tfstate").OK()

	for _, command := range [][]string{{"plan"}, {"apply", "-auto-approve"}, {"destroy", "-auto-approve"}, {"refresh"}} {
		p.Flotilla(append(command, "-stack=a")...).Exits(1).Says("SIM_PROFILE", `env = ["SIM_*"]`, "pool").Omits("prod-account")
	}
	p.Write("flotilla.hcl", `provider "sim" { env = ["SIMCLOUD_URL"] }`)
	p.Flotilla("apply", "-auto-approve", "-stack=a").Exits(1).Says("SIM_PROFILE")
	p.Flotilla("validate").OK()
	if calls := workers.Ledger().Matching(simcloud.Match{Name: "vpc"}); len(calls) > 0 {
		t.Fatalf("a refused run reached the workers' account:\n%s", calls)
	}

	p.Write("flotilla.hcl", `provider "sim" { env = ["SIM_*", "SIMCLOUD_URL"] }`)
	p.Write("more.tf", `
resource "sim_thing" "subnet" { name = "subnet" }
resource "simsdk_thing" "other" { name = "other" }
`)
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve", "-stack=a").OK().Says("2 added, 0 changed, 0 destroyed")
	if mine, theirs := users.Objects(), workers.Objects(); len(mine) != 2 || len(theirs) != 1 || theirs[0].Name != "other" {
		t.Errorf("the user's account has %v, and the workers' has %v; only sim was to get the user's variables", mine, theirs)
	}

	p.Write("flotilla.hcl", `provider "smi" { pool = "prod" }`)
	p.Flotilla("apply", "-auto-approve", "-stack=a").Exits(1).Says(`Did you mean "sim"?`)

	// A named pool says that the workers' own account is meant.
	p.Write("flotilla.hcl", `provider "sim" { pool = "default" }`)
	must(t, os.Remove(p.Path("terraform.tfstate")))
	p.Flotilla("apply", "-auto-approve", "-stack=b", "-target=sim_thing.subnet").OK()
	if made := workers.Ledger().Matching(simcloud.Match{Op: simcloud.Create, Name: "subnet"}); len(made) != 1 {
		t.Errorf("want subnet in the workers' account:\n%s", workers.Ledger())
	}
}

func TestAProviderWithOnlyDataSourcesIsHeldToTheAccountToo(t *testing.T) {
	t.Parallel()
	p, _, cloud := onFleet(t, harness.FleetOptions{}, `
resource "simsdk_thing" "first" { name = "first" }
data "sim_echo" "late" { name = simsdk_thing.first.id }
-- flotilla.hcl --
stack = "a"
`)
	p.Flotilla("plan", "-out=saved").OK()
	p.Env = append(p.Env, "SIM_PROFILE=prod")
	p.Flotilla("apply", "saved").Exits(1).Says("SIM_PROFILE")
	if made := cloud.Objects(); len(made) > 0 {
		t.Errorf("a refused run made %v", made)
	}
	p.Write("flotilla.hcl", "stack = \"a\"\nprovider \"sim\" { env = [\"SIM_*\"] }")
	p.Flotilla("apply", "-auto-approve").OK().Omits("Warning")
}

func TestForwardedVariablesOutliveTheCommandAndItsCoordinator(t *testing.T) {
	t.Parallel()
	users := simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{})
	p := harness.NewProject(t, `
resource "sim_thing" "first" { name = "first" }
resource "sim_thing" "second" {
  name   = "second"
  parent = sim_thing.first.id
}
-- flotilla.hcl --
stack = "a"
provider "sim" { env = ["SIMCLOUD_URL"] }
`, fleet.Env(), users.Env())
	p.Flotilla("init").OK()
	hold := users.Hold(simcloud.Match{Op: simcloud.Create, Name: "first"})
	run := detach(t, p)
	hold.Wait(t, 1)
	handOver(fleet)
	hold.Release()
	p.Flotilla("attach", run).OK().Says("2 added")
}

func TestAFleetsStackIsNotMadeAgainWithoutTheFleet(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})
	p := harness.NewProject(t, `
resource "sim_thing" "a" { name = "a" }
-- flotilla.hcl --
stack = "network"
`, cloud.Env())
	p.Flotilla("init").OK()
	p.Flotilla("validate").OK()
	for _, command := range [][]string{{"plan"}, {"apply", "-auto-approve"}, {"destroy", "-auto-approve"}, {"output"}, {"state", "list"}, {"import", "sim_thing.a", "a-1"}} {
		p.Flotilla(command...).Exits(1).Says(`"network"`, "FLOTILLA_NATS_URL")
	}
	if len(cloud.Ledger()) > 0 || p.Exists("terraform.tfstate") {
		t.Fatalf("a refused command did something:\n%s", cloud.Ledger())
	}

	// A folder with a state of its own may name the stack that it is about to become.
	must(t, os.Rename(p.Path("flotilla.hcl"), p.Path("later")))
	p.Flotilla("apply", "-auto-approve", "-stack=network").Exits(1).Says("No fleet is named")
	p.Flotilla("apply", "-auto-approve").OK()
	must(t, os.Rename(p.Path("later"), p.Path("flotilla.hcl")))
	p.Flotilla("plan", "-detailed-exitcode").OK()

	alone := p.Env
	p.Env = append(p.Env, fleet.Env())
	connected := p.Env
	p.Flotilla("state", "push", "terraform.tfstate").OK()
	p.Env = alone
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("moved to a fleet")
	p.Env = connected
	p.Write("terraform.tfstate", p.Flotilla("state", "pull").OK().Stdout)
	p.Env = alone
	p.Flotilla("plan", "-detailed-exitcode").OK()
}
