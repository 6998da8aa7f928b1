package page

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func summary(s messages.StackInfo) string {
	drift := "unknown"
	if s.Drift != nil {
		drift = fmt.Sprint(s.Drift.Objects)
	}
	return fmt.Sprintf("%d resources, %d pending, drift %s, %s %s, needs %v", s.Resources, s.Pending, drift, s.LastRun.Command, s.LastRun.Status, s.Needs)
}

func TestStacksFollowsWhatRunsFind(t *testing.T) {
	f := startFarm(t)
	net, server := f.project("network", network), f.project("app", app)
	is := func(stack, want string) {
		t.Helper()
		if got := summary(stacksOf(net)[stack]); got != want {
			t.Errorf("%s has %s, want %s", stack, got, want)
		}
	}
	net.Flotilla("stacks").OK().Says("No stacks.")
	apply(net).Wait().OK()
	apply(server).Wait().OK()
	is("network", "8 resources, 0 pending, drift 0, apply succeeded, needs []")
	is("app", "2 resources, 0 pending, drift 0, apply succeeded, needs [network]")

	f.cloud.Drift("subnet-0-1", "value", "by hand")
	f.cloud.Drift("subnet-1-1", "value", "by hand")
	net.Flotilla("plan").OK()
	// Neither of these reads every object, so neither outdates what the plan has found.
	net.Flotilla("plan", "-refresh=false").OK()
	net.Flotilla("plan", "-target=sim_thing.gateway").OK()
	is("network", "8 resources, 0 pending, drift 2, plan succeeded, needs []")
	net.Flotilla("stacks").OK().Says("STACK OWNER RESOURCES LAST RUN STARTED DRIFT PENDING", "network - 8 plan, succeeded")
	apply(net).Wait().OK()
	is("network", "8 resources, 0 pending, drift 0, apply succeeded, needs []")

	server.Write("main.tf", `resource "sim_thing" "lost" { name = "lost" }`)
	server.Flotilla("plan").OK()
	f.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "lost"}, Mode: simcloud.CrashAfter})
	apply(server).Wait().Exits(1)
	if s := stacksOf(net)["app"]; s.Pending != 1 || len(s.Needs) != 0 || s.LastRun.Status != "failed" {
		t.Errorf("after a lost create, app has %s", summary(s))
	}
}

// exampleEstate is a copy of examples/estate after the runs of "make estate".
func exampleEstate(t *testing.T) *harness.Project {
	p := harness.NewProject(t, "")
	example := os.DirFS(filepath.Join(harness.Root(t), "examples", "estate"))
	if err := os.CopyFS(p.Dir, example); err != nil {
		t.Fatal(err)
	}
	// A run in the checkout leaves its states there.
	for _, pattern := range []string{"*/terraform.tfstate*", "*/*/terraform.tfstate*"} {
		left, _ := filepath.Glob(p.Path(pattern))
		for _, name := range left {
			_ = os.Remove(name)
		}
	}
	p.Flotilla("init", "-all").OK()
	apply(p, "-all").Wait().OK()
	p.Flotilla("plan", "-all", "-var=range=10.1.0.0/16").OK()
	return p
}

func TestAnEstateRecordsItsLinks(t *testing.T) {
	t.Parallel()
	var links []string
	for name, s := range stacksOf(exampleEstate(t)) {
		for _, need := range s.Needs {
			links = append(links, filepath.Base(filepath.Dir(need))+">"+filepath.Base(filepath.Dir(name)))
		}
		if s.Drift == nil || s.Drift.Objects != 0 {
			t.Errorf("%s has %s", name, summary(s))
		}
	}
	slices.Sort(links)
	const want = "api>monitoring database>api database>jobs database>web network>api network>database network>jobs network>web web>monitoring"
	if got := strings.Join(links, " "); got != want {
		t.Errorf("the links are\n%s, want\n%s", got, want)
	}
}

func TestAWaitingRunSaysForWhatAndForWhom(t *testing.T) {
	f := startFarm(t)
	first, second, starved := f.project("first", edge), f.project("second", edge), f.project("starved", onAnEmptyPool)
	says := func(text string) {
		t.Helper()
		harness.Eventually(t, text, func() bool { return strings.Contains(first.Flotilla("runs").OK().Stdout, text) })
	}
	hold := f.cloud.Hold(simcloud.Match{Op: simcloud.Create, Parent: "gw-1"})
	holding := apply(first, "-var=name=first")
	hold.Wait(t, 1)
	holder := lastRun(first)
	says("limit edge_gateway gw-1, held by its own calls")

	waiting := second.Start("apply", "-var=name=second")
	waiting.WaitFor("Enter a value")
	says("approval at the terminal that started it")
	if _, err := waiting.Stdin.Write([]byte("yes\n")); err != nil {
		t.Fatal(err)
	}
	says("limit edge_gateway gw-1, held by run " + holder)
	var runs []struct{ Waits []messages.Wait }
	second.Flotilla("runs", "-json", "-stack=second").OK().JSON(&runs)
	if w := runs[0].Waits; len(w) != 1 || w[0].For != messages.AwaitLimit || len(w[0].Holders) != 1 || w[0].Holders[0].Run != holder {
		t.Errorf("the second run waits for %+v", w)
	}

	hungry := apply(starved)
	says(`a worker in pool "gpu", which has none`)
	f.fleet.AddWorker("-pool", "gpu")
	hold.Release()
	for _, process := range []*harness.Process{holding, waiting, hungry} {
		process.Wait().OK()
	}
	first.Flotilla("runs").OK().Omits("limit", "pool", "approval")

	apply(f.project("paced", paced))
	says("rate dns")
	f.fleet.AddCoordinator()
	f.fleet.Coordinators[0].Kill()
	says("a coordinator to take it over")
}
