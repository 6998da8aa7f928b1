package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// In this stack "app" refers to "net" through a local value, and to one "zone". "net" refers to "root".
const minimalStack = `
variable "app" { default = "1" }
variable "site" { default = "1" }
variable "needs" { default = "" }
resource "sim_thing" "root" { name = "root" }
resource "sim_thing" "net" {
  name   = "net"
  parent = sim_thing.root.id
}
resource "sim_thing" "zone" {
  count = 5
  name  = "zone${count.index}"
}
locals { net = sim_thing.net.id }
resource "sim_thing" "app" {
  name   = "app"
  parent = local.net
  value  = "${var.app} ${sim_thing.zone[1].size}"
}
resource "sim_thing" "peer" {
  name   = "peer"
  parent = sim_thing.net.id
  lifecycle {
    postcondition {
      condition     = var.needs == "" || self.size == 7
      error_message = "Its size is not 7."
    }
  }
}
module "site" {
  source   = "./site"
  for_each = { a = var.site, b = "1" }
  name     = each.key
  value    = each.value
}
-- site/main.tf --
variable "name" {}
variable "value" {}
resource "sim_thing" "disk" { name = "disk${var.name}" }
resource "sim_thing" "vm" {
  name   = "vm${var.name}"
  parent = sim_thing.disk.id
  value  = var.value
}
`

type minimalRig struct {
	*harness.Project
	t     *testing.T
	cloud *simcloud.Cloud
}

func newMinimalRig(t *testing.T, files string) minimalRig {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, files, cloud.Env())
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve").OK()
	return minimalRig{p, t, cloud}
}

// reading runs a command with -minimal-refresh, and checks which objects it reads.
func (r minimalRig) reading(want string, args ...string) harness.Result {
	r.t.Helper()
	before := len(r.cloud.Ledger())
	result := r.Flotilla(append(args, "-minimal-refresh")...)
	var names []string
	for _, c := range r.cloud.Ledger()[before:].Matching(simcloud.Match{Op: simcloud.Read}) {
		names = append(names, strings.TrimSuffix(c.ID, "-1"))
	}
	slices.Sort(names)
	if got := strings.Join(names, " "); got != want {
		r.t.Errorf("%v read %q, not %q\n%s", args, got, want, result)
	}
	return result
}

func TestAMinimalRefreshReadsChangesAndWhatTheyReferTo(t *testing.T) {
	r := newMinimalRig(t, minimalStack)
	r.cloud.Drift("root-1", "value", "drifted")
	r.reading("", "plan", "-detailed-exitcode").OK().
		Says("No changes.", "13 objects were not read", "sim_thing.zone (5 instances)", "sim_thing.root").Omits("your real infrastructure")
	r.reading("diska vma", "plan", "-var=site=2").OK().Says("0 to add, 1 to change, 0 to destroy")
	r.reading("zone3", "plan", "-replace=sim_thing.zone[3]", "-json").OK().Says(`"type":"unread_resources"`, `"sim_thing.zone[4]"`)

	r.reading("app net zone1", "plan", "-var=app=2", "-out=saved").OK()
	r.Flotilla("show", "saved").OK().Says("10 objects were not read")
	var shown struct {
		Unread []string `json:"unread_resources"`
	}
	r.Flotilla("show", "-json", "saved").OK().JSON(&shown)
	if len(shown.Unread) != 10 || slices.Contains(shown.Unread, "sim_thing.net") {
		t.Errorf("not read: %v", shown.Unread)
	}
	r.Flotilla("apply", "saved").OK().Says("1 changed")

	r.Write("outputs.tf", `output "size" { value = sim_thing.zone[2].size }`)
	r.Edit("main.tf", "count = 5", "count = 4")
	r.reading("zone2 zone4", "apply", "-auto-approve", "-var=app=2").OK().Says("1 destroyed")
	r.Flotilla("plan", "-var=app=2").OK().Says("sim_thing.root will be updated").Omits("not read")

	for _, other := range []string{"-refresh=false", "-refresh-only"} {
		r.Flotilla("plan", "-minimal-refresh", other).Exits(1).Says("Incompatible refresh options")
	}
}

func TestAMinimalRefreshPlansAgainAfterDrift(t *testing.T) {
	r := newMinimalRig(t, minimalStack)
	// The record calls for a change that has been made by hand.
	r.cloud.Drift("vma-1", "value", "2")
	r.reading("vma", "plan", "-var=site=2", "-detailed-exitcode").OK()
	r.cloud.Drift("vma-1", "value", "1")

	// The record fails a condition that the object meets.
	r.reading("net peer", "plan", "-var=needs=7").Exits(1).Says("Its size is not 7.")
	r.cloud.Drift("peer-1", "size", 7)
	r.reading("net net peer peer", "plan", "-var=needs=7").OK().Omits("Its size is not 7.")

	// What the change refers to is gone, so "peer" must be replaced as well.
	r.cloud.Remove("net-1")
	r.reading("app app net net peer root zone1 zone1", "plan", "-var=app=2").OK().Says("3 to add, 0 to change, 2 to destroy", "8 objects were not read")

	// The second plan meets drift too, and the third reads everything.
	r.cloud.Remove("root-1")
	r.Flotilla("apply", "-auto-approve", "-minimal-refresh", "-var=app=2").OK().Says("4 added, 0 changed, 2 destroyed").Omits("not read")
	r.Flotilla("plan", "-detailed-exitcode", "-var=app=2").OK()
}

func TestAMinimalRefreshConfiguresProvidersFromWhatItHasRead(t *testing.T) {
	r := newMinimalRig(t, `
variable "value" { default = "1" }
resource "sim_thing" "cluster" { name = "cluster" }
ephemeral "sim_lease" "token" { name = "token" }
provider "sim" {
  alias  = "inside"
  region = "size-${sim_thing.cluster.size}"
  token  = ephemeral.sim_lease.token.secret
}
resource "sim_thing" "app" {
  provider = sim.inside
  name     = "app"
  value    = var.value
}
`)
	r.cloud.Drift("cluster-1", "size", 2)
	r.reading("app app cluster cluster", "plan", "-var=value=2").OK()
	reads := r.cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Read})
	if last := reads[len(reads)-1]; last.ID != "app-1" || last.Region != "size-2" {
		t.Errorf("the last read is %+v", last)
	}
}

func TestAMinimalRefreshOfAnEstate(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles).ready()
	e.apply().OK()
	r := minimalRig{e.Project, t, e.cloud}
	r.reading("", "plan", "-all", "-detailed-exitcode").OK().Says("5 objects were not read", "2 of its objects")
	r.reading("app db login net", "plan", "-all", "-var=image=two").OK().Says("3 to add, 1 to change, 3 to destroy", "1 object was not read")
	e.apply("-minimal-refresh", "-var=image=two").OK()
	e.has("net-2", "db-2 in net-2", "login-1", "app-2 in db-2", "dns-1")
}
