package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// message is a line of -json.
type message struct {
	Type, Stack, Status string
	Needs               []string
	Hook                struct{ Resource struct{ Addr string } }
	Outputs             map[string]struct{ Action string }
	Diagnostic          struct{ Range struct{ Filename string } }
}

func messagesIn(t *testing.T, text string) (all []message) {
	t.Helper()
	for line := range strings.Lines(text) {
		var m message
		must(t, json.Unmarshal([]byte(line), &m))
		all = append(all, m)
	}
	return all
}

func TestEachJSONMessageNamesItsStack(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inFiles).ready()
	e.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "db"}, Mode: simcloud.Refuse})
	e.apply("-json-into=log").Exits(1).Says("[net] sim_thing.net: Creating", "5 to add", "with [db] module.db.sim_thing.it")
	log := e.Read("log")
	var got []string
	for _, m := range messagesIn(t, log) {
		got = append(got, fmt.Sprint(m.Stack, " ", m.Type, " ", m.Status, m.Hook.Resource.Addr, m.Diagnostic.Range.Filename, m.Needs))
	}
	for _, want := range []string{
		"app planned_change []", "app stack_status planned[db]", "net apply_complete sim_thing.net[]", "net stack_status applied[]",
		"db diagnostic modules/thing/main.tf[]", "db stack_status failed[net]", "app stack_status held[db]",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no message is %q:\n%s", want, log)
		}
	}
}

func TestTheExampleEstate(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, "")
	example := filepath.Join(harness.Root(t), "examples", "estate")
	// A run may have left states there.
	for _, pattern := range []string{"*/*.tf", "*/*/*.tf", "*/*.hcl"} {
		names, err := filepath.Glob(filepath.Join(example, pattern))
		must(t, err)
		for _, name := range names {
			text, err := os.ReadFile(name)
			must(t, err)
			p.Write(strings.TrimPrefix(name, example), string(text))
		}
	}
	p.Flotilla("init", "-all").OK().Says("6 stacks")
	p.Flotilla("apply", "-all", "-auto-approve").OK().Says("10 added").Omits("postgres://")
	p.Flotilla("report").OK().Says("[network] terraform_data.network")
	p.Flotilla("plan", "-all", "-var=range=10.1.0.0/16").OK().Says("8 to add, 0 to change, 8 to destroy, in 5 stacks; 1 unchanged").Omits("postgres://")
}

func TestLikeChangesAreShownOnceAndProcessesAreBounded(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, `
-- modules/fleet/main.tf --
variable "name" {}
resource "sim_thing" "node" {
  count = 5
  name  = "${var.name}-${count.index}"
  value = "old"
}
-- modules/fleet/examples/basic/main.tf --
module "it" {
  source = "../.."
  name   = "example"
}
-- unused/main.tf --
variable "needed" {}
`, cloud.Env())
	for i := range 6 {
		p.Write(fmt.Sprintf("s%d/main.tf", i), fmt.Sprintf("module \"m\" {\nsource = \"../modules/fleet\"\nname = \"s%d\"\n}\n", i))
	}
	p.Flotilla("init", "-all").OK().Says("Taken for modules: modules/fleet/examples/basic.", "7 stacks")
	p.Flotilla("validate", "-all").OK().Says("7 stacks is valid")
	p.Flotilla("apply", "-all", "-auto-approve", "-stacks-at-once=2").OK().Says("variables with no value: unused.", `name = "s5-4"`, "30 added")
	var spans simcloud.Ledger
	for _, calls := range cloud.Ledger().ByProcess() {
		spans = append(spans, simcloud.Call{Start: calls[0].Start, End: calls[len(calls)-1].End})
	}
	slices.SortFunc(spans, func(a, b simcloud.Call) int { return a.Start - b.Start })
	if spans.Overlap() > 2 {
		t.Errorf("%d processes were at work at once", spans.Overlap())
	}

	p.Edit("modules/fleet/main.tf", `"old"`, `var.name == "s3" ? "odd" : "new"`)
	shown := p.Flotilla("plan", "-all", "-out=saved").OK().Says("5 instances in each of 4 stacks: s1, s2, s4, s5", `5 instances in s3, but with: ~ value = "old" -> "odd"`)
	if n := strings.Count(shown.Stdout, `"old" -> "new"`); n != 1 {
		t.Errorf("the change is shown %d times:\n%s", n, shown)
	}
	var saved struct {
		Stacks map[string]struct {
			Plan struct {
				Changes []any `json:"resource_changes"`
			}
		}
	}
	p.Flotilla("show", "-json", "saved").OK().JSON(&saved)
	if len(saved.Stacks) != 6 || len(saved.Stacks["s3"].Plan.Changes) != 5 {
		t.Errorf("the saved plan has %v", saved)
	}
	p.Flotilla("plan", "-all", "-target=module.m").Exits(1).Says("for a single stack")
}
