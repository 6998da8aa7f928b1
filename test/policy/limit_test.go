package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// things is n resources called prefix-0 and so on.
func things(typ, prefix, parent string, n int) string {
	return fmt.Sprintf("resource %q %q {\n count = %d\n name = \"%s-${count.index}\"\n parent = %s\n}\n", typ, prefix, n, prefix, parent)
}

func limit(name, types, key string, most int) string {
	return fmt.Sprintf("limit %q {\n types = [%q]\n key = %s\n max = %d\n}\n", name, types, key, most)
}

func project(t *testing.T, cloud *simcloud.Cloud, config, policy string, env ...string) *harness.Project {
	t.Helper()
	harness.Binary(t, harness.SimBatch)
	p := harness.NewProject(t, config+"-- flotilla.hcl --\n"+policy, append(env, cloud.Env())...)
	p.Flotilla("init").OK()
	return p
}

func expect(t *testing.T, cloud *simcloud.Cloud, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %d, want %d\n%s", what, got, want, cloud.Ledger())
	}
}

var changes = simcloud.Match{}

func TestTwoStacksOnTwoCoordinatorsShareAParent(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.LimitParents(1)
	shared, free := cloud.Hold(simcloud.Match{Parent: "gw-1"}), cloud.Hold(simcloud.Match{Name: "free*"})
	fleet := harness.StartFleet(t, harness.FleetOptions{Slots: 5, Lease: time.Minute, Env: []string{cloud.Env()}})
	var projects []*harness.Project
	for _, stack := range []string{"a", "b"} {
		projects = append(projects, project(t, cloud,
			things("sim_thing", stack, `"gw-1"`, 8)+things("sim_thing", "free"+stack, `"`+stack+`${count.index}"`, 2),
			fmt.Sprintf("stack = %q\n", stack)+limit("edge_gateway", "sim_*", "self.parent", 1), fleet.Env()))
	}
	a := projects[0].Start("apply", "-auto-approve")
	shared.Wait(t, 1)
	a.WaitFor("waiting for edge_gateway gw-1, 1 ahead")

	// While the first coordinator stands still, only the second can take a run.
	fleet.AddCoordinator()
	fleet.Coordinators[0].Pause()
	b := projects[1].Start("apply", "-auto-approve")
	b.WaitFor("waiting for edge_gateway gw-1")
	fleet.Coordinators[0].Resume()

	// Fifteen calls wait for the gateway, and take none of the other four slots.
	free.Wait(t, 4)
	free.Release()
	projects[0].Flotilla("locks").OK().Says("edge_gateway gw-1", "sim_thing.a[", "sim_thing.b[")
	shared.Release()
	a.Wait().OK()
	b.Wait().OK()
	expect(t, cloud, "objects", len(cloud.Objects()), 20)

	a, b = projects[0].Start("destroy", "-auto-approve"), projects[1].Start("destroy", "-auto-approve")
	a.Wait().OK()
	b.Wait().OK()
	ledger := cloud.Ledger().Matching(changes)
	expect(t, cloud, "changes", len(ledger), 40)
	expect(t, cloud, "busy answers", len(ledger.Busy()), 0)
	expect(t, cloud, "changes of gw-1 at once", ledger.ByParent()["gw-1"].Overlap(), 1)
	var locks []any
	projects[0].Flotilla("locks", "-json").OK().JSON(&locks)
	expect(t, cloud, "locks left", len(locks), 0)
}

// paced lets the held calls go one at a time, each only when as many are in flight
// as should be. It fails if there are ever fewer.
func paced(t *testing.T, hold *simcloud.Hold, total, atOnce int) {
	t.Helper()
	for left := total; left > 0; left-- {
		hold.Wait(t, min(left, atOnce))
		hold.Step(1)
	}
	hold.Release()
}

func TestSeatsGetPastAProvidersMutex(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ processes, max, want int }{{8, 8, 8}, {8, 3, 3}, {1, 8, 1}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			hold := cloud.Hold(changes)
			p := project(t, cloud, things("sim_ipset", "set", `"gw"`, 40),
				fmt.Sprintf("provider \"sim\" { processes = %d }\n", c.processes)+limit("gateway", "sim_ipset", "self.parent", c.max))
			apply := p.Start("apply", "-auto-approve")
			paced(t, hold, 40, c.want)
			apply.Wait().OK()
			expect(t, cloud, "changes at once", cloud.Ledger().Matching(changes).Overlap(), c.want)
			expect(t, cloud, "objects", len(cloud.Objects()), 40)
		})
	}
}

func TestKeyKnownOnlyAtApplyAlsoLimitsUpdatesAndDeletes(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_vm", "gw", "null", 2)+things("sim_thing", "rule", "sim_vm.gw[count.index % 2].id", 12),
		limit("gateway", "sim_thing", "self.parent", 2))
	for i, command := range []string{"apply", "apply", "destroy"} {
		if i == 1 {
			p.Edit("main.tf", " count = 12\n", " count = 12\n value = \"changed\"\n")
		}
		hold := cloud.Hold(simcloud.Match{Type: "sim_thing"})
		run := p.Start(command, "-auto-approve")
		hold.Wait(t, 4)
		hold.Release()
		run.Wait().OK()
	}
	for parent, calls := range cloud.Ledger().Matching(simcloud.Match{Type: "sim_thing"}).ByParent() {
		expect(t, cloud, "changes of "+parent, len(calls), 18)
		expect(t, cloud, "changes at once of "+parent, calls.Overlap(), 2)
	}
}

func TestSeveralKeysAreTakenTogether(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	hold := cloud.Hold(changes)
	// Every link joins two neighbours in a ring of four, so two can work at once.
	p := project(t, cloud, `resource "sim_thing" "link" {
  count  = 16
  name   = "link-${count.index}"
  parent = count.index % 4
  value  = (count.index + 1) % 4
}
`, limit("vpc", "sim_thing", "self.parent", 1)+limit("vpc", "sim_thing", "self.value", 1))
	apply := p.Start("apply", "-auto-approve")
	paced(t, hold, 16, 1)
	apply.Wait().OK()
	for vpc := range 4 {
		touching := cloud.Ledger().Matching(changes).Where(func(c simcloud.Call) bool {
			return c.Parent == fmt.Sprint(vpc) || c.Parent == fmt.Sprint((vpc+3)%4)
		})
		expect(t, cloud, fmt.Sprint("changes at once of ", vpc), touching.Overlap(), 1)
	}
}

func TestSensitiveKeyIsNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	const secret = "planted-gateway"
	cloud := simcloud.Start(t)
	hold := cloud.Hold(changes)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})
	p := project(t, cloud, things("sim_thing", "a", `sensitive("`+secret+`")`, 3), "stack = \"s\"\n"+limit("gateway", "sim_thing", "self.parent", 1), fleet.Env())
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	apply.WaitFor("waiting for gateway")
	p.Flotilla("locks").OK().Says("gateway").Omits(secret)
	p.Flotilla("locks", "-json").OK().Omits(secret)
	hold.Release()
	apply.Wait().OK().Omits(secret)
	expect(t, cloud, "changes at once", cloud.Ledger().Matching(changes).Overlap(), 1)
	p.Exec("grep", "-r", secret, fleet.Etcd[0].Dir).Exits(1)
}

func TestRetry(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Name: "a-0"}, Mode: simcloud.Refuse, Message: "Entity gw is BUSY", Times: 2})
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Name: "a-1"}, Mode: simcloud.Refuse, Message: "entity gw is busy"})
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Name: "a-2"}, Mode: simcloud.Refuse, Message: "over quota"})
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Name: "a-3"}, Mode: simcloud.Partial, Message: "entity gw is busy"})
	p := project(t, cloud, things("sim_thing", "a", "null", 4), `retry "busy" {
  types    = ["sim_*"]
  errors   = ["(?i)entity .* is busy"]
  attempts = 3
}`)
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("over quota", "entity gw is busy")
	// The last made an object, whatever its error says, and must not make another.
	for name, want := range map[string]int{"a-0": 3, "a-1": 3, "a-2": 1, "a-3": 1} {
		expect(t, cloud, "tries of "+name, len(cloud.Ledger().Matching(simcloud.Match{Name: name})), want)
	}
	p.Flotilla("state", "list").OK().Says("a[0]", "a[3]").Omits("a[1]", "a[2]")
}

func TestMistakesAreReportedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_thing", "first", "null", 1)+things("sim_vm", "a", "sim_thing.first[0].id", 2), "")
	for policy, says := range map[string][]string{
		limit("l", "sim_vm", "self.parnet", 1):                                  {"flotilla.hcl line 3", "parnet"},
		limit("l", "sim_vm", "provider.regoin", 1):                              {"flotilla.hcl line 3", "regoin"},
		limit("l", "sim_vm", "self.parent", 0):                                  {"flotilla.hcl line 4", "at least 1"},
		"batch \"b\" {\n types = [\"sim_vm\"]\n}":                               {"flotilla.hcl line 1", "command"},
		"batch \"b\" {\n types = [\"sim_vm\"]\n command = [\"no-such-one\"]\n}": {"flotilla.hcl line 3", "no-such-one"},
	} {
		p.Write("flotilla.hcl", policy)
		p.Flotilla("apply", "-auto-approve").Exits(1).Says(says...)
		expect(t, cloud, "changes under "+policy, len(cloud.Ledger().Matching(changes)), 0)
	}
	p.Write("flotilla.hcl", limit("l", "smi_*", "self.parent", 1))
	p.Flotilla("apply", "-auto-approve").OK().Says("Warning", "smi_*", "flotilla.hcl line 2")
}
