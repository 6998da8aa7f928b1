package e2e

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// handOver stops the fleet's first coordinator as an upgrade would, and starts it again.
func handOver(fleet *harness.Fleet) {
	fleet.Coordinators[0].Terminate()
	fleet.Coordinators[0].Wait().OK()
	fleet.Coordinators[0].Restart()
}

// valueOf gives the argument "value" of the cloud's one object with a name.
func valueOf(t *testing.T, cloud *simcloud.Cloud, name string) string {
	t.Helper()
	for _, o := range cloud.Objects() {
		if o.ID == name+"-1" {
			value, _ := o.Values()["value"].(string)
			return value
		}
	}
	t.Fatalf("the cloud has no %s", name)
	return ""
}

// The server is made before the takeover and the client after it. All that they are
// given from outside changes in between.
func TestATakeoverReplaysWhatCameFromOutside(t *testing.T) {
	t.Parallel()
	p, fleet, cloud := onFleet(t, harness.FleetOptions{}, `
terraform {
  required_providers {
    sim = { source = "hashicorp/sim" }
  }
}
resource "sim_thing" "net" { name = "net" }
data "sim_thing" "image" {
  name       = "image"
  depends_on = [sim_thing.net]
}
data "terraform_remote_state" "other" {
  backend    = "local"
  config     = { path = "other.json" }
  depends_on = [sim_thing.net]
}
module "token" {
  source = "./token"
  count  = 2
}
locals {
  # A name that the plan cannot know leaves the file to the apply.
  note = "${substr(sim_thing.net.id, 0, 3)}.txt"
  taken = jsonencode({
    uuids    = [uuid(), uuid(), module.token[0].value, module.token[1].value]
    time     = timestamp()
    bcrypt   = bcrypt("word", 4)
    data     = data.sim_thing.image.value
    stack    = data.terraform_remote_state.other.outputs.word
    file     = file(local.note)
    hash     = filesha256(local.note)
    exists   = fileexists("${local.note}.new")
    missing  = try(file("${local.note}.new"), "none")
    set      = fileset(".", "${local.note}*")
    template = templatefile(local.note, {})
    function = provider::sim::label("p", uuid())
  })
}
resource "sim_thing" "server" {
  name  = "server"
  value = local.taken
}
resource "sim_thing" "client" {
  name       = "client"
  value      = local.taken
  depends_on = [sim_thing.server]
}
output "taken" { value = local.taken }
-- token/main.tf --
output "value" { value = uuid() }
-- net.txt --
first ${uuid()}
-- other.json --
{"version": 4, "serial": 1, "lineage": "other", "resources": [], "outputs": {"word": {"type": "string", "value": "first"}}}
-- flotilla.hcl --
stack = "replayed"
`)
	image := cloud.Put(simcloud.Split("sim_thing", map[string]any{"name": "image", "value": "first"}))
	server := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "server"})
	apply := p.Start("apply", "-auto-approve")
	server.Wait(t, 1)
	cloud.Drift(image, "value", "second")
	p.Edit("net.txt", "first", "second")
	p.Edit("other.json", "first", "second")
	p.Write("net.txt.new", "second")
	handOver(fleet)
	apply.WaitFor("taken the run over")
	server.Release()
	apply.Wait().OK().Says("3 added")

	want := valueOf(t, cloud, "server")
	if client := valueOf(t, cloud, "client"); client != want || strings.Contains(want, "second") {
		t.Errorf("the server has\n%s\nand the client\n%s", want, client)
	}
	var taken struct{ UUIDs []string }
	output := p.Flotilla("output", "-raw", "taken").OK().Says(want)
	output.JSON(&taken)
	distinct := map[string]bool{}
	for _, id := range taken.UUIDs {
		distinct[id] = true
	}
	if len(distinct) != 4 {
		t.Errorf("four calls of uuid gave %v", taken.UUIDs)
	}
	p.Flotilla("state", "show", "data.sim_thing.image").OK().Says("first").Omits("second")
}
