package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// estate is a chain of three stacks, net, db and app, and one called dns that stands alone.
type estate struct {
	*harness.Project
	t      *testing.T
	cloud  *simcloud.Cloud
	fleet  *harness.Fleet
	bucket *servers.Server
}

// Where an estate keeps its states, and what runs it.
const (
	inFiles    = "files"
	inBucket   = "s3"
	withFleet  = "fleet"
	bucketFarm = "s3 on a fleet"
)

// emptyEstate has no stacks yet.
func emptyEstate(t *testing.T, kind string) *estate {
	e := &estate{t: t, cloud: simcloud.Start(t)}
	e.Project = harness.NewProject(t, "", e.cloud.Env())
	if kind == inBucket || kind == bucketFarm {
		e.bucket = servers.S3(t)
		e.Env = append(e.Env, e.bucket.Env...)
	}
	if kind == withFleet || kind == bucketFarm {
		e.fleet = harness.StartFleet(t, harness.FleetOptions{Env: []string{e.cloud.Env()}})
		e.Env = append(e.Env, e.fleet.Env())
	}
	return e
}

func newEstate(t *testing.T, kind string) *estate {
	e := emptyEstate(t, kind)
	e.Write("modules/thing/main.tf", `
variable "name" {}
variable "parent" {}
resource "sim_thing" "it" {
  name   = var.name
  parent = var.parent
}
output "id" { value = sim_thing.it.id }
`)
	e.stack("net", `
variable "image" { default = "one" }
resource "sim_thing" "net" {
  name  = "net"
  image = var.image
  value = "10.0"
}
output "id" { value = sim_thing.net.id }
output "range" { value = sim_thing.net.output }
output "token" {
  value     = sim_thing.net.token
  sensitive = true
}`)
	e.stack("db", e.reads("net")+`
module "db" {
  source = "../modules/thing"
  name   = "db"
  parent = data.terraform_remote_state.net.outputs.id
}
resource "sim_thing" "login" {
  name   = "login"
  secret = data.terraform_remote_state.net.outputs.token
}
output "id" { value = module.db.id }`)
	e.stack("app", e.reads("db")+`
module "app" {
  source = "../modules/thing"
  name   = "app"
  parent = data.terraform_remote_state.db.outputs.id
}`)
	e.stack("dns", `resource "sim_thing" "dns" { name = "dns" }`)
	return e
}

func (e *estate) stack(folder, text string) {
	e.Write(folder+"/main.tf", text+"\n")
	switch {
	case e.bucket != nil:
		e.Write(folder+"/backend.tf", e.bucket.With("key", folder).Block())
	case e.fleet != nil:
		e.Write(folder+"/flotilla.hcl", fmt.Sprintf("stack = %q\n", folder))
	}
}

func (e *estate) reads(folder string) string {
	backend, config := "local", fmt.Sprintf(`{ path = "../%s/terraform.tfstate" }`, folder)
	if e.bucket != nil {
		backend, config = "s3", e.bucket.With("key", folder).Config()
	}
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\nbackend = %q\nconfig = %s\n}\n", folder, backend, config)
}

func (e *estate) ready() *estate {
	e.Flotilla("init", "-all").OK()
	return e
}

func (e *estate) apply(args ...string) harness.Result {
	return e.Flotilla(append([]string{"apply", "-all", "-auto-approve"}, args...)...)
}

// has checks the cloud's objects, each as its id and its parent.
func (e *estate) has(want ...string) {
	e.t.Helper()
	var got []string
	for _, o := range e.cloud.Objects() {
		got = append(got, strings.TrimSuffix(o.ID+" in "+o.Parent, " in "))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		e.t.Fatalf("the cloud has %q, want %q:\n%s", got, want, e.cloud.Ledger())
	}
}

func (e *estate) hasAll() {
	e.t.Helper()
	e.has("net-1", "db-1 in net-1", "login-1", "app-1 in db-1", "dns-1")
}

// stored is a stack's state as other tools would find it.
func (e *estate) stored(folder string) string {
	if e.bucket != nil {
		return string(e.bucket.Objects()[folder])
	}
	return e.Read(folder + "/terraform.tfstate")
}

func (e *estate) inOrder(op simcloud.Op, names ...string) {
	e.t.Helper()
	ledger := e.cloud.Ledger()
	last := func(name string) simcloud.Call {
		calls := ledger.Matching(simcloud.Match{Op: op, Name: name})
		return calls[len(calls)-1]
	}
	for i := range names[1:] {
		if !last(names[i]).Before(last(names[i+1])) {
			e.t.Errorf("the %s of %s did not wait for that of %s:\n%s", op, names[i+1], names[i], ledger)
		}
	}
}

func eachEstate(t *testing.T, test func(*testing.T, *estate), kinds ...string) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newEstate(t, kind))
		})
	}
}

// chainOfThree takes an estate through its life. settled is to check that a stack needs no change.
func chainOfThree(t *testing.T, e *estate, settled func(folder string)) {
	e.ready().Flotilla("plan", "-all", "-detailed-exitcode").Exits(2).Says("5 to add, 0 to change, 0 to destroy, in 4 stacks")
	e.Flotilla("plan", "-all", "-destroy", "-detailed-exitcode").OK()

	creating := e.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "db"})
	apply := e.Start("apply", "-all", "-auto-approve")
	creating.Wait(t, 1)
	if !strings.Contains(e.stored("net"), "token-of-net-1") {
		t.Errorf("db acts on outputs that net's state lacks:\n%s", e.stored("net"))
	}
	creating.Release()
	apply.Wait().OK().Says("5 added").Omits("token-of")
	e.hasAll()
	for _, folder := range []string{"net", "db", "app", "dns"} {
		settled(folder)
	}

	e.Flotilla("plan", "-all", "-var=image=two", "-out=saved").OK().Says(
		"[db] module.db.sim_thing.it must be replaced", "[app] module.app.sim_thing.it must be replaced",
		"3 to add, 1 to change, 3 to destroy, in 3 stacks; 1 unchanged", "will be destroyed: - [app] module.app.sim_thing.it (replaced)",
	).Omits("token-of")
	e.Flotilla("apply", "saved").OK().Says("3 added, 1 changed, 3 destroyed")
	e.has("net-2", "db-2 in net-2", "login-1", "app-2 in db-2", "dns-1")
	e.Flotilla("apply", "saved").Exits(1).Says("Saved plan is stale")

	e.Flotilla("destroy", "-all", "-auto-approve").OK().Says("5 destroyed")
	e.has()
	e.inOrder(simcloud.Delete, "app", "db", "net")
	e.Flotilla("destroy", "-all", "-auto-approve").OK().Says("0 destroyed")
}

func TestAChainOfStacksIsPlannedAndAppliedAsOne(t *testing.T) {
	eachEstate(t, func(t *testing.T, e *estate) {
		chainOfThree(t, e, func(folder string) { e.Flotilla("-chdir="+folder, "plan", "-detailed-exitcode").OK() })
	}, inFiles, inBucket)
}

func TestAnEstateIsTakenOverAsOneRun(t *testing.T) {
	eachEstate(t, func(t *testing.T, e *estate) {
		creating := e.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "db"})
		apply := e.ready().Start("apply", "-all")
		answer(t, apply, "Enter a value")
		creating.Wait(t, 1)
		e.Flotilla("-chdir=dns", "apply", "-auto-approve").Exits(1).Says("locked")
		handOver(e.fleet)
		apply.WaitFor("taken the run over")
		creating.Release()
		apply.Wait().OK().Says("5 added")
		e.hasAll()
		e.Flotilla("plan", "-all", "-detailed-exitcode").OK().Says("nothing to do in 4 stacks")
		e.Flotilla("-chdir=db", "state", "list").OK().Says("module.db.sim_thing.it").Omits("sim_thing.net")

		var runs []struct{ Needs map[string][]string }
		e.Flotilla("runs", "-json").OK().JSON(&runs)
		if !strings.Contains(fmt.Sprint(runs), "map[app:[db] db:[net]]") {
			t.Errorf("no run says which stack needs which: %v", runs)
		}
	}, withFleet, bucketFarm)
}

func answer(t *testing.T, p *harness.Process, after string) {
	t.Helper()
	p.WaitFor(after)
	_, err := p.Stdin.Write([]byte("yes\n"))
	must(t, err)
}

func TestAStackWaitsForWhatItsPlanNeeds(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles)
	e.stack("counted", e.reads("net")+`
resource "sim_thing" "node" {
  count = length(data.terraform_remote_state.net.outputs.range) / 2
  name  = "node${count.index}"
}`)
	e.stack("placed", e.reads("net")+`
provider "sim" { region = data.terraform_remote_state.net.outputs.id }
resource "sim_thing" "placed" { name = "placed" }`)
	e.stack("later", `
data "sim_thing" "dns" { name = "dns" }
resource "sim_thing" "later" {
  name   = "later"
  parent = data.sim_thing.dns.id
}`)
	e.Write("later/flotilla.hcl", `after = ["../dns"]`)
	e.ready().Flotilla("plan", "-all").OK().Says("[counted] Waiting", "[placed] Waiting", "[later] Waiting", "3 waiting")

	apply := e.Start("apply", "-all")
	answer(t, apply, "Enter a value")
	apply.WaitFor("4 to add, 0 to change, 0 to destroy, in 3 stacks")
	e.hasAll()
	answer(t, apply, "")
	apply.Wait().OK().Says("9 added")
	e.has("net-1", "db-1 in net-1", "login-1", "app-1 in db-1", "dns-1", "node0-1", "node1-1", "placed-1", "later-1 in dns-1")
	if region := e.cloud.Ledger().Matching(simcloud.Match{Name: "placed"})[0].Region; region != "net-1" {
		t.Errorf("the provider had the region %q", region)
	}
}

// An update makes net's output unknown, though it stays what it was. A change of what dns looks at shows only after net's apply.
func TestAPlanOnPlannedOutputsIsMadeAgain(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles)
	e.Edit("db/main.tf", "outputs.id", "outputs.range")
	e.ready().apply().OK()
	e.stack("dns", e.reads("net")+`
data "sim_thing" "net" { name = "net" }
resource "sim_thing" "dns" {
  name  = "dns"
  value = data.sim_thing.net.size
}`)
	e.Edit("net/main.tf", `value = "10.0"`, "value = \"10.0\"\n size = 7")
	e.Flotilla("plan", "-all", "-out=saved").OK().Says("[db] module.db.sim_thing.it must be replaced", `value = "1"`)
	e.Flotilla("apply", "saved").Exits(1).Says("0 added, 1 changed, 0 destroyed", "sim_thing.dns would not change as was approved")
	e.has("net-1", "db-1 in 10.0", "login-1", "app-1 in db-1", "dns-1")
	e.apply().OK().Says(`value = "7"`)
}

func TestAFailureHoldsBackOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles).ready()
	e.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "db"}, Mode: simcloud.Refuse, Times: 1})
	e.apply().Exits(1).Says("with [db] module.db.sim_thing.it", "[app] Held back: db has failed")
	e.has("net-1", "login-1", "dns-1")
	e.apply().OK().Says("2 added")

	// The replacement of net would be the ruin of db.
	e.Edit("modules/thing/main.tf", "parent = var.parent", "parent = var.parent\n lifecycle { prevent_destroy = true }")
	e.Edit("dns/main.tf", `"dns" }`, `"dns2" }`)
	e.apply("-var=image=two").Exits(1).Says("on modules/thing/main.tf", "[net] Held back: it would destroy objects")
	e.has("net-1", "db-1 in net-1", "login-1", "app-1 in db-1", "dns2-1")

	e.Edit("modules/thing/main.tf", "true", "false")
	e.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Delete, Name: "app"}, Mode: simcloud.Refuse})
	e.Flotilla("destroy", "-all", "-auto-approve").Exits(1).Says("[db] Held back: app has failed")
	e.has("net-1", "db-1 in net-1", "login-1", "app-1 in db-1")
}

// Without a fleet, an estate and a stack alone have different stores. Neither may lose what the other was doing.
func TestAKilledCommandLosesNothingToTheOtherKind(t *testing.T) {
	t.Parallel()
	all, alone := []string{"apply", "-all", "-auto-approve"}, []string{"-chdir=dns", "apply", "-auto-approve"}
	for name, order := range map[string][2][]string{"estate first": {all, alone}, "alone first": {alone, all}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := emptyEstate(t, inFiles)
			e.stack("dns", "resource \"sim_thing\" \"dns\" { name = \"dns\" }\nresource \"sim_thing\" \"lost\" { name = \"of-${sim_thing.dns.id}\" }")
			creating := e.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "of-*"})
			killed := e.ready().Start(order[0]...)
			creating.Wait(t, 1)
			killed.Kill()
			creating.Release()

			e.Flotilla(order[1]...).Exits(1).Says("pending")
			e.Flotilla(order[0]...).Exits(1).Says("pending")
			e.Flotilla("-chdir=dns", "state", "resolve", "sim_thing.lost", "-id", "of-dns-1-1").OK()
			e.Flotilla(all...).OK().Says("0 added")
			e.Flotilla(alone...).OK().Says("0 added")
			e.has("dns-1", "of-dns-1-1")
		})
	}
}

func TestAnOrderThatOnlyThePlanShowsIsKept(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles)
	e.Edit("app/main.tf", `"../db/`, `"../${data.sim_echo.where.output}/`)
	e.Write("app/where.tf", "data \"sim_echo\" \"where\" {\nname = \"where\"\nvalue = \"db\"\n}\n")
	e.ready().apply().OK()
	e.hasAll()

	e.Write("net/flotilla.hcl", `after = ["../app"]`)
	e.Flotilla("plan", "-all").Exits(1).Says("app -> db -> net -> app")
	e.Write("net/flotilla.hcl", `after = ["../db"]`)
	e.Flotilla("validate", "-all").Exits(1).Says("db -> net -> db")
	e.Write("net/flotilla.hcl", `after = ["../modules/thing"]`)
	e.Flotilla("plan", "-all").Exits(1).Says("on net/flotilla.hcl line 1", "not the folder of a stack")
	e.Write("net/flotilla.hcl", "")
	e.Flotilla("destroy", "-all", "-auto-approve").OK()
	e.inOrder(simcloud.Delete, "app", "db", "net")
}

func TestEachStackHasItsOwnFolderPolicyAndVariables(t *testing.T) {
	eachEstate(t, func(t *testing.T, e *estate) {
		for _, folder := range []string{"net", "db", "app", "dns", "modules"} {
			must(t, os.RemoveAll(e.Path(folder)))
		}
		for _, folder := range []string{"one", "deep/two"} {
			e.stack(folder, `
variable "name" {}
variable "password" { ephemeral = true }
resource "sim_file" "it" {
  name   = var.name
  source = "note.txt"
  value  = file("note.txt")
  provisioner "local-exec" { command = "echo ${var.password} > ran.txt" }
}
output "content" { value = sim_file.it.content }`)
			e.Write(folder+"/note.txt", "note of "+folder)
			e.Write(folder+"/terraform.tfvars", fmt.Sprintf("name = %q\n", filepath.Base(folder)))
		}
		policy := "retry \"again\" {\ntypes = [\"sim_*\"]\nerrors = [\"injected\"]\n}\n"
		e.Write("deep/two/flotilla.hcl", policy)
		if e.fleet != nil {
			e.Write("deep/two/flotilla.hcl", policy+`stack = "two"`)
			e.Write("one/.flotillaignore", "/note.txt\n")
			e.ready().apply("-var=password=x").Exits(1).Says(".flotillaignore keeps from the workers", "[deep/two] Applied")
			e.Flotilla("destroy", "-all", "-auto-approve", "-var=password=x").OK()
			e.Write("one/.flotillaignore", "")
		}
		e.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "two"}, Mode: simcloud.Refuse, Times: 1})
		e.ready().apply("-var=pasword=x").Exits(1).Says(`"pasword"`, "no stack declares")
		result := e.apply("-json", "-var=password=hush").OK()

		contents := map[string]string{}
		for _, line := range result.Lines() {
			var m struct {
				Stack   string
				Outputs struct{ Content struct{ Value string } }
			}
			must(t, json.Unmarshal([]byte(line), &m))
			contents[m.Stack] += m.Outputs.Content.Value
		}
		for _, folder := range []string{"one", "deep/two"} {
			if contents[folder] != "note of "+folder || e.Read(folder+"/ran.txt") != "hush\n" {
				t.Errorf("%s has not worked in its own folder:\n%s", folder, result)
			}
		}
	}, inFiles, withFleet)
}

func TestOnlyChangedStacksAndThoseBehindThemAreTaken(t *testing.T) {
	eachEstate(t, func(t *testing.T, e *estate) {
		e.ready().apply().OK()
		e.Write(".gitignore", ".terraform/\n")
		e.Exec("git", "init").OK()
		e.Exec("git", "add", "-A").OK()
		e.Exec("git", "-c", "user.name=n", "-c", "user.email=n@example.com", "commit", "-m", "first").OK()
		e.Flotilla("plan", "-all", "-changed=HEAD", "-detailed-exitcode").OK().Says("0 of 4 stacks")
		e.Flotilla("plan", "-all", "-changed=nowhere").Exits(1).Says(`Failed to compare with "nowhere"`)
		e.Flotilla("destroy", "-all", "-changed=HEAD").Exits(1).Says("cannot choose what to destroy")

		e.Edit("db/main.tf", `name   = "db"`, `name   = "base"`)
		e.apply("-changed=HEAD").OK().Says("2 of 4 stacks", "2 added, 0 changed, 2 destroyed").Omits("[net]", "[dns]")
		e.has("net-1", "base-1 in net-1", "login-1", "app-2 in base-1", "dns-1")
	}, withFleet)
}
