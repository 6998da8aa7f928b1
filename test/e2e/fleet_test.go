package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// onFleet makes an initialised project whose workers share a new cloud.
func onFleet(t *testing.T, o harness.FleetOptions, files string) (*harness.Project, *harness.Fleet, *simcloud.Cloud) {
	cloud := simcloud.Start(t)
	o.Env = []string{cloud.Env()}
	fleet := harness.StartFleet(t, o)
	// The CLI is not told of the cloud, so any call that it ran itself would fail.
	p := harness.NewProject(t, files, fleet.Env())
	p.Flotilla("init").OK()
	return p, fleet, cloud
}

func TestEverySlotOfEveryWorkerIsKeptBusy(t *testing.T) {
	t.Parallel()
	const resources, workers, slots = 60, 3, 5
	p, fleet, cloud := onFleet(t, harness.FleetOptions{Workers: workers, Slots: slots}, `
resource "sim_thing" "slow" {
  count = 60
  name  = "slow${count.index}"
}
-- flotilla.hcl --
stack = "busy"
provider "sim" { processes = 3 }
`)
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create})
	apply := p.Start("apply", "-auto-approve")
	// Whichever call ends, its slot is filled again for as long as work is left.
	for range resources - workers*slots + 1 {
		held := hold.Wait(t, workers*slots).ByWorker()
		for _, w := range fleet.Workers {
			if got := len(held[w.PID()]); got != slots {
				t.Fatalf("%s runs %d calls, want %d:\n%s", w.Name, got, slots, hold.Held())
			}
		}
		hold.Step(1)
	}
	hold.Release()
	apply.Wait().OK().Says("60 added")

	creates := cloud.Ledger().Matching(simcloud.Match{})
	if len(creates) != resources || len(creates.MadeTwice()) > 0 || len(creates.ByProcess()) != workers {
		t.Errorf("want %d objects, each made once, by %d processes:\n%s", resources, workers, creates)
	}
	if got := p.Flotilla("state", "list").OK().Lines(); len(got) != resources {
		t.Errorf("the state lists %d resources, want %d", len(got), resources)
	}
	p.Flotilla("plan", "-detailed-exitcode").OK()
	if p.Exists("terraform.tfstate") {
		t.Error("a run on a fleet wrote a local state file")
	}
}

func TestAProviderHasOneSeatInItsPool(t *testing.T) {
	t.Parallel()
	p, fleet, cloud := onFleet(t, harness.FleetOptions{Workers: 2}, `
resource "sim_thing" "a" {
  count = 12
  name  = "a${count.index}"
}
resource "simsdk_thing" "b" { name = "b" }
-- flotilla.hcl --
stack = "pools"
provider "simsdk" { pool = "dc1" }
`)
	dc1 := fleet.AddWorker("-pool", "dc1")
	var listed []struct{ Pool string }
	if p.Flotilla("workers", "-json").OK().JSON(&listed); len(listed) != 3 {
		t.Errorf("workers lists %v, want the three daemons", listed)
	}
	p.Flotilla("apply", "-auto-approve").OK()

	creates := cloud.Ledger().Matching(simcloud.Match{Type: "sim_thing"})
	if len(creates.ByProcess()) != 1 || creates[0].PPID == dc1.PID() {
		t.Errorf("want one process, outside the pool dc1:\n%s", creates)
	}
	if pooled := cloud.Ledger().Matching(simcloud.Match{Type: "simsdk_thing"}); len(pooled.ByWorker()[dc1.PID()]) != 1 {
		t.Errorf("want the call on worker %d:\n%s", dc1.PID(), pooled)
	}
}

func TestAStackIsSharedByAllWhoNameIt(t *testing.T) {
	t.Parallel()
	const config = `
resource "sim_thing" "a" { name = "a" }
output "id" { value = sim_thing.a.id }
`
	first, fleet, cloud := onFleet(t, harness.FleetOptions{}, config)
	first.Flotilla("apply", "-auto-approve").Exits(1).Says("stack")
	first.Flotilla("apply", "-auto-approve", "-stack=shared").OK()

	second := harness.NewProject(t, config, fleet.Env())
	second.Flotilla("init").OK()
	second.Flotilla("output", "-stack=shared", "-raw", "id").OK().Says("a-1")
	second.Flotilla("plan", "-stack=other", "-detailed-exitcode").Exits(2)
	second.Flotilla("destroy", "-stack=shared", "-auto-approve").OK()
	if left := cloud.Objects(); len(left) != 0 {
		t.Errorf("destroy left %v", left)
	}
}

func TestFilesOnAFleet(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "outside.txt")
	must(t, os.WriteFile(outside, []byte("from outside"), 0o644))
	p, _, cloud := onFleet(t, harness.FleetOptions{Workers: 2}, `
variable "outside" {}
variable "build" { default = "1" }
module "m" { source = "./m" }

resource "sim_thing" "outside" {
  name  = "outside"
  value = file(var.outside)
}
resource "terraform_data" "build" {
  triggers_replace = var.build
  provisioner "local-exec" { command = "mkdir -p out && echo build ${var.build} > out/artefact" }
}
resource "sim_file" "artefact" {
  count  = 4
  name   = "artefact${count.index}"
  source = "${path.root}/out/artefact"
  value  = terraform_data.build.id
}
-- m/main.tf --
resource "sim_thing" "template" {
  name  = "template"
  value = templatefile("${path.module}/t.tftpl", { text = file("${path.module}/données 1.txt") })
}
resource "sim_file" "shipped" {
  name   = "shipped"
  source = "${path.module}/données 1.txt"
  value  = filesha1("${path.module}/données 1.txt")
}
-- m/t.tftpl --
<${trimspace(text)}>
-- m/données 1.txt --
first
-- flotilla.hcl --
stack = "files"
provider "sim" { processes = 2 }
`)
	p.Env = append(p.Env, "TF_VAR_outside="+outside)
	holds := func(id, attribute, want string) {
		t.Helper()
		read := cloud.Call(simcloud.Request{Op: simcloud.Read, Object: simcloud.Object{ID: id}})
		if got, _ := read.Object.Attrs[attribute].(string); strings.TrimSpace(got) != want {
			t.Errorf("%s has the %s %q, want %q", id, attribute, got, want)
		}
	}
	check := func(text, build string) {
		t.Helper()
		holds("outside-1", "value", "from outside")
		holds("template-1", "value", "<"+text+">")
		holds("shipped-1", "content", text)
		for _, id := range []string{"artefact0-1", "artefact1-1", "artefact2-1", "artefact3-1"} {
			holds(id, "content", build)
		}
		if got := strings.TrimSpace(p.Read("out/artefact")); got != build {
			t.Errorf("the user's machine has %q, want %q", got, build)
		}
	}
	p.Flotilla("apply", "-auto-approve").OK()
	check("first", "build 1")

	// Now the workspace holds an older artefact, which the workers must not use.
	p.Write("m/données 1.txt", "second")
	p.Flotilla("apply", "-auto-approve", "-var", "build=2").OK()
	check("second", "build 2")
}

func TestAnUnreachableFleetIsNamed(t *testing.T) {
	t.Parallel()
	cloud, nowhere := simcloud.Start(t), harness.FreeAddr(t)
	p := harness.NewProject(t, `resource "sim_thing" "a" { name = "a" }`, cloud.Env(), "FLOTILLA_NATS_URL=nats://"+nowhere)
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve", "-stack=a").Exits(1).Says(nowhere)

	servers := harness.StartServers(t, harness.FleetOptions{})
	p.Env = append(p.Env, servers.Env())
	p.Flotilla("apply", "-auto-approve", "-stack=a").Exits(1).Says("coordinator")
	if calls := cloud.Ledger(); len(calls) > 0 || p.Exists("terraform.tfstate") {
		t.Errorf("the run fell back on this machine:\n%s", calls)
	}
}

func TestOneStackReadsAnother(t *testing.T) {
	t.Parallel()
	network, fleet, cloud := onFleet(t, harness.FleetOptions{}, `
resource "sim_thing" "net" { name = "net" }
output "id" { value = sim_thing.net.id }
`)
	app := harness.NewProject(t, `
data "terraform_remote_state" "network" {
  backend = "flotilla"
  config  = { stack = "network" }
}
resource "sim_thing" "app" {
  name   = "app"
  parent = data.terraform_remote_state.network.outputs.id
}
`, fleet.Env())
	app.Flotilla("init").OK()
	app.Flotilla("apply", "-auto-approve", "-stack=app").Exits(1).Says("network", "main.tf line")
	network.Flotilla("apply", "-auto-approve", "-stack=network").OK()
	app.Flotilla("apply", "-auto-approve", "-stack=app").OK()
	if under := cloud.Ledger().Matching(simcloud.Match{Name: "app", Parent: "net-1"}); len(under) != 1 {
		t.Errorf("want app under net-1:\n%s", cloud.Ledger())
	}
}
