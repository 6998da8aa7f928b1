package page

import (
	"net/url"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const (
	secret  = "planted-s3cret"
	hostile = `<img src=x onerror=alert(1)></script><b>&amp;#/?%`
)

// network has a secret wherever a stack can keep one, and hostile text wherever users can write any.
var network = strings.NewReplacer("SECRET", secret, "HOSTILE", hostile).Replace(`
variable "release" { default = "one" }
variable "password" {
  default   = "SECRET"
  sensitive = true
}
resource "sim_thing" "subnet" {
  count = 6
  name  = "subnet-${count.index}"
  value = var.release
}
resource "sim_thing" "gateway" {
  for_each = toset(["HOSTILE"])
  name     = "gateway"
  image    = var.release
  value    = "HOSTILE"
  secret   = "SECRET-${var.release}"
  tags     = { password = "${var.password}-${var.release}" }
}
resource "terraform_data" "hook" {
  triggers_replace = var.release
  provisioner "local-exec" { command = "echo 'said HOSTILE'" }
  provisioner "local-exec" { command = "echo ${var.password}" }
}
output "motto" { value = "HOSTILE" }
output "password" {
  value     = "${var.password}-${var.release}"
  sensitive = true
}
`)

const app = `
data "terraform_remote_state" "network" {
  backend = "flotilla"
  config  = { stack = "network" }
}
resource "sim_thing" "server" {
  name  = "server"
  value = data.terraform_remote_state.network.outputs.motto
}
`

// edge has two creates under a limit of one.
const edge = `
variable "name" {}
resource "sim_thing" "rule" {
  count  = 2
  name   = "${var.name}-${count.index}"
  parent = "gw-1"
}
-- flotilla.hcl --
limit "edge_gateway" {
  types = ["sim_thing"]
  key   = self.parent
  max   = 1
}
`

const onAnEmptyPool = `
resource "sim_thing" "it" { name = "it" }
-- flotilla.hcl --
provider "sim" { pool = "gpu" }
`

// paced makes one create, and then waits for a quarter of an hour.
const paced = `
resource "sim_thing" "record" {
  count = 2
  name  = "record-${count.index}"
}
-- flotilla.hcl --
rate "dns" {
  types      = ["sim_thing"]
  per_second = 0.001
}
`

type farm struct {
	t     *testing.T
	cloud *simcloud.Cloud
	fleet *harness.Fleet
}

func startFarm(t *testing.T) *farm {
	t.Parallel()
	cloud := simcloud.Start(t)
	// The lease sets how long a run waits for an empty pool: here a minute.
	return &farm{t, cloud, harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}, Lease: harness.Patience / 6})}
}

func (f *farm) project(stack, files string) *harness.Project {
	p := harness.NewProject(f.t, files, f.cloud.Env(), f.fleet.Env())
	policy := `stack = "` + stack + "\"\n"
	if p.Exists("flotilla.hcl") {
		policy += p.Read("flotilla.hcl")
	}
	p.Write("flotilla.hcl", policy)
	p.Flotilla("init").OK()
	return p
}

func apply(p *harness.Project, args ...string) *harness.Process {
	return p.Start(append([]string{"apply", "-auto-approve"}, args...)...)
}

func lastRun(p *harness.Project) string {
	var runs []journal.Run
	p.Flotilla("runs", "-json").OK().JSON(&runs)
	return runs[len(runs)-1].ID
}

func stacksOf(p *harness.Project) map[string]messages.StackInfo {
	var list []messages.StackInfo
	p.Flotilla("stacks", "-json").OK().JSON(&list)
	stacks := map[string]messages.StackInfo{}
	for _, s := range list {
		stacks[s.Name] = s
	}
	return stacks
}

func contentsPath(stack string) string { return "/api/contents?name=" + url.QueryEscape(stack) }
