package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func batch(command string, most int) string {
	return fmt.Sprintf("batch \"vapp\" {\n types = [\"sim_vm\"]\n key = self.parent\n max = %d\n command = [%q]\n}\n", most, command)
}

// sizes checks how many items each batch had, in any order.
func sizes(t *testing.T, cloud *simcloud.Cloud, want ...int) {
	t.Helper()
	var got []int
	for _, call := range cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Batch}) {
		got = append(got, len(call.Items))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("batches of %v, want %v\n%s", got, want, cloud.Ledger())
	}
}

func TestVMsGoOutAsOneCall(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.LimitParents(1)
	p := project(t, cloud, things("sim_thing", "vapp", "null", 1)+things("sim_vm", "vm", "sim_thing.vapp[0].id", 24),
		batch("sim-batch", 24)+limit("vapp", "sim_vm", "self.parent", 1))
	p.Flotilla("apply", "-auto-approve").OK().Says("25 added")
	sizes(t, cloud, 24)
	p.Flotilla("plan", "-detailed-exitcode").OK()

	p.Edit("main.tf", "count = 24", "count = 23\n size = count.index == 5 ? 2 : null")
	p.Flotilla("apply", "-auto-approve").OK().Says("0 added, 1 changed, 1 destroyed")
	expect(t, cloud, "changes", len(cloud.Ledger().Matching(changes)), 4)
	expect(t, cloud, "objects", len(cloud.Objects()), 24)
}

func TestBatchesKeepToKeyAndMax(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.LimitParents(1)
	p := project(t, cloud, things("sim_vm", "a", `"x"`, 12)+things("sim_vm", "b", `"y"`, 3)+things("sim_vm", "alone", "null", 2),
		batch("sim-batch", 5)+limit("vapp", "sim_vm", "self.parent", 1))
	p.Flotilla("apply", "-auto-approve").OK()
	sizes(t, cloud, 2, 3, 5, 5)
	expect(t, cloud, "single creates", len(cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Create})), 2)
	expect(t, cloud, "objects", len(cloud.Objects()), 17)
}

func TestSiblingsThatDependOnEachOtherDoNotShareABatch(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_vm", "db", `"x"`, 3)+things("sim_vm", "app", "\"x\"\n value = sim_vm.db[0].id", 4)+
		things("sim_vm", "web", "\"x\"\n depends_on = [sim_vm.app]", 5), batch("sim-batch", 24))
	p.Flotilla("apply", "-auto-approve").OK()
	sizes(t, cloud, 3, 4, 5)
	expect(t, cloud, "batches at once", cloud.Ledger().Matching(changes).Overlap(), 1)
}

func TestPartOfABatchFails(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "vm-[37]"}, Mode: simcloud.Refuse, Message: "out of storage"})
	p := project(t, cloud, things("sim_vm", "vm", `"x"`, 24), batch("sim-batch", 24))
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("sim_vm.vm[3]", "sim_vm.vm[7]", "out of storage")
	expect(t, cloud, "stored", len(p.Flotilla("state", "list").OK().Lines()), 22)

	cloud.Heal()
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added")
	sizes(t, cloud, 2, 24)
	expect(t, cloud, "made twice", len(cloud.Ledger().MadeTwice()), 0)
}

func TestItemsOfABrokenAdapterArePending(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"dies":            "sim-batch >/dev/null; kill -9 $$",
		"prints nonsense": "sim-batch >/dev/null; echo '<html>'",
		"says nothing":    `sim-batch >/dev/null; echo '{"items": []}'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			p := project(t, cloud, things("sim_vm", "vm", `"x"`, 3), batch("./adapter", 24))
			p.Write("adapter", "#!/bin/sh\n"+script+"\n")
			p.Flotilla("apply", "-auto-approve").Exits(1).Says("pending")
			p.Flotilla("state", "pending").Says("sim_vm.vm[0]", "sim_vm.vm[1]", "sim_vm.vm[2]")
			p.Flotilla("apply", "-auto-approve").Exits(1)
			sizes(t, cloud, 3)

			for i := range 3 {
				p.Flotilla("state", "resolve", fmt.Sprintf("sim_vm.vm[%d]", i), "-id", fmt.Sprintf("vm-%d-1", i)).OK()
			}
			p.Flotilla("plan", "-detailed-exitcode").OK()
		})
	}
}

func TestABatchWhoseImportFailsIsAdoptedLater(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Read, Name: "vm-1"}, Mode: simcloud.Refuse})
	p := project(t, cloud, things("sim_vm", "vm", `"x"`, 3), batch("sim-batch", 24))
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("sim_vm.vm[1]")
	cloud.Heal()
	p.Flotilla("apply", "-auto-approve").OK()
	p.Flotilla("plan", "-detailed-exitcode").OK()
	sizes(t, cloud, 3)
	expect(t, cloud, "objects", len(cloud.Objects()), 3)
}

func TestAnAdapterCannotRepeatItsSecrets(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"on standard error": `cat >&2; echo $CLOUD_PASSWORD >&2; exit 1`,
		"in an answer":      `printf '{"items": [{"address": "simsdk_vm.a", "error": "%s"}]}' "$(tr -d '"\\') $CLOUD_PASSWORD"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := project(t, simcloud.Start(t), `
provider "simsdk" { token = "planted-token" }
resource "simsdk_vm" "a" {
  name     = "in-the-open"
  parent   = "app"
  password = "planted-password"
  seed     = sensitive("planted-seed")
}
`, vmBatch("./adapter"), "CLOUD_PASSWORD=planted-variable")
			p.Write("adapter", "#!/bin/sh\n"+script+"\n")
			failed := p.Flotilla("apply", "-auto-approve").Exits(1).Omits("planted")
			if !strings.Contains(failed.Stderr, "in-the-open") {
				t.Errorf("the rest of what it said is missing:\n%s", failed)
			}
		})
	}
}
