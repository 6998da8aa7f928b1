package policy

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const vms = `
resource "simsdk_vm" "web" {
  count    = 2
  name     = "web-${count.index}"
  parent   = "app"
  image    = "small"
  template = "t1"
  seed     = "s1"
  size     = 2
  timeouts { delete = "1h" }
}
`

func vmBatch(command string) string {
	return strings.ReplaceAll(batch(command, 24), "sim_vm", "simsdk_vm")
}

func count(cloud *simcloud.Cloud, op simcloud.Op) int {
	return len(cloud.Ledger().Matching(simcloud.Match{Op: op}))
}

func attributes(p *harness.Project) (all []map[string]any) {
	var state struct {
		Resources []struct {
			Instances []struct{ Attributes map[string]any }
		}
	}
	p.Flotilla("state", "pull").OK().JSON(&state)
	for _, r := range state.Resources {
		for _, in := range r.Instances {
			all = append(all, in.Attributes)
		}
	}
	return all
}

// wantAsMadeByTheProvider compares a stack's objects with those of the same
// configuration in another cloud, with no batch.
func wantAsMadeByTheProvider(t *testing.T, p *harness.Project) {
	t.Helper()
	twin := project(t, simcloud.Start(t), p.Read("main.tf"), "")
	twin.Flotilla("apply", "-auto-approve").OK()
	if got, want := attributes(p), attributes(twin); len(got) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the state has\n%v\nand the provider would have stored\n%v", got, want)
	}
	p.Flotilla("plan", "-detailed-exitcode").OK()
}

func TestABatchedObjectIsLikeOneThatTheProviderMade(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, vms, vmBatch("sim-batch"))
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added")
	wantAsMadeByTheProvider(t, p)
	expect(t, cloud, "changes", len(cloud.Ledger().Matching(changes)), 1)

	p.Edit("main.tf", "size     = 2", "size = 4")
	p.Flotilla("apply", "-auto-approve").OK().Says("0 added, 2 changed, 0 destroyed")
	for _, o := range cloud.Objects() {
		if o.Attrs["power_on"] != true {
			t.Errorf("the update left %s off", o.ID)
		}
	}
	p.Edit("main.tf", "size = 4", "size = 4\n power_on = false")
	p.Flotilla("plan").OK().Says("0 to add, 2 to change")

	p.Edit("main.tf", `"t1"`, `"t2"`)
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added, 0 changed, 2 destroyed")
	p.Edit("main.tf", `seed     = "s1"`, `org = "home"`)
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added, 0 changed, 2 destroyed")
	p.Flotilla("plan", "-detailed-exitcode").OK()
	expect(t, cloud, "single creates", count(cloud, simcloud.Create), 0)
	for _, deletion := range cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Delete}) {
		if deletion.Private != "1h0m0s" {
			t.Errorf("%s was deleted with the timeout %s", deletion.ID, deletion.Private)
		}
	}
}

// altering writes an adapter that changes its input with sed before it makes the objects.
func altering(p *harness.Project, script string) {
	p.Write("adapter", fmt.Sprintf("#!/bin/sh\nsed '%s' | sim-batch\n", script))
}

func TestWhatAnAdapterLeavesOutIsUpdated(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, strings.Replace(vms, "count ", "password = \"hush\"\n count ", 1), vmBatch("./adapter"))
	altering(p, `s/"size":2/"size":null/g; s/"hush"/null/g`)
	p.Flotilla("apply", "-auto-approve").OK()
	for _, o := range cloud.Objects() {
		if o.Attrs["size"] != 2.0 || o.Attrs["password"] != "hush" || o.Attrs["power_on"] != true {
			t.Errorf("%s has %v", o.ID, o.Attrs)
		}
	}
	wantAsMadeByTheProvider(t, p)
}

func TestAMismatchDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, from, to string }{
		"image": {`s/"small"/"large"/g`, `"small"`, `"large"`},
		"org":   {`s/"org":null/"org":"away"/g`, "count ", "org = \"away\"\n count "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			p := project(t, cloud, vms, vmBatch("./adapter"))
			altering(p, c.script)
			for range 2 {
				p.Flotilla("apply", "-auto-approve").Exits(1).Says("cannot be changed in place:", name, "web-0-1", "stays pending")
			}
			p.Flotilla("state", "resolve", "simsdk_vm.web[0]", "-id", "web-0-1").Exits(1).Says("stays pending")
			p.Flotilla("plan", "-replace=simsdk_vm.web[0]", "-replace=simsdk_vm.web[1]").OK().Says("2 to add", "2 to destroy")

			p.Edit("main.tf", c.from, c.to)
			p.Flotilla("apply", "-auto-approve").OK()
			wantAsMadeByTheProvider(t, p)
			expect(t, cloud, "changes", len(cloud.Ledger().Matching(changes)), 1)
		})
	}
}

func TestAPendingObjectOfABatchIsAdoptedAlike(t *testing.T) {
	t.Parallel()
	t.Run("its import failed", func(t *testing.T) {
		t.Parallel()
		cloud := simcloud.Start(t)
		cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Read}, Mode: simcloud.Refuse})
		p := project(t, cloud, vms, vmBatch("sim-batch"))
		p.Flotilla("apply", "-auto-approve").Exits(1)
		cloud.Heal()
		p.Flotilla("apply", "-auto-approve").OK().Says("2 imported, 0 added, 0 changed, 0 destroyed")
		wantAsMadeByTheProvider(t, p)
	})
	t.Run("its adapter died", func(t *testing.T) {
		t.Parallel()
		p := project(t, simcloud.Start(t), vms, vmBatch("./adapter"))
		p.Write("adapter", "#!/bin/sh\nsim-batch >/dev/null; exit 1\n")
		p.Flotilla("apply", "-auto-approve").Exits(1)
		for i := range 2 {
			p.Flotilla("state", "resolve", fmt.Sprintf("simsdk_vm.web[%d]", i), "-id", fmt.Sprintf("web-%d-1", i)).OK()
		}
		wantAsMadeByTheProvider(t, p)
	})
}

// The first release stored a batch's objects just as the import command does.
func TestAnObjectThatWasStoredAsImportedIsMended(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, vms, vmBatch("sim-batch"))
	for i := range 2 {
		id := cloud.Put(simcloud.Object{Name: fmt.Sprintf("web-%d", i), Parent: "app", Attrs: map[string]any{"image": "small", "size": 2}})
		p.Flotilla("import", fmt.Sprintf("simsdk_vm.web[%d]", i), id).OK()
	}
	p.Edit("main.tf", `"small"`, `"large"`)
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("cannot be changed in place: image", "-replace")
	p.Edit("main.tf", `"large"`, `"small"`)
	p.Flotilla("apply", "-auto-approve", "-refresh=false").OK().Says("0 added, 0 changed, 0 destroyed")
	wantAsMadeByTheProvider(t, p)
	p.Edit("main.tf", `"t1"`, `"t2"`)
	p.Flotilla("plan").OK().Says("2 to add, 0 to change, 2 to destroy")
}

func TestABatchOnAFleetHasItsProvidersVariables(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	harness.Binary(t, harness.SimBatch)
	fleet := harness.StartFleet(t, harness.FleetOptions{})
	policy := fmt.Sprintf("stack = \"vms\"\nprovider \"simsdk\" { env = [%q] }\n", simcloud.EnvURL)
	p := project(t, cloud, vms, policy+vmBatch("sim-batch"), fleet.Env())
	p.Flotilla("apply", "-auto-approve").OK()
	sizes(t, cloud, 2)
	wantAsMadeByTheProvider(t, p)
}
