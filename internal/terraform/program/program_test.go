package program_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

var (
	applying   = job.Input{Operation: job.Apply}
	planning   = job.Input{Operation: job.Plan}
	destroying = job.Input{Operation: job.Apply, Mode: plan.Destroy}
)

// chain is c -> b -> a, of which a and b are replaced when the version changes.
func chain(version int, lifecycle string) string {
	return fmt.Sprintf(`
resource "terraform_data" "a" { triggers_replace = %d }
resource "terraform_data" "b" {
  triggers_replace = terraform_data.a.id
  lifecycle { %s }
}
resource "terraform_data" "c" { input = terraform_data.b.id }
output "c" { value = terraform_data.c.output }
`, version, lifecycle)
}

func TestReplacementOrder(t *testing.T) {
	for lifecycle, want := range map[string][]string{
		"":                             {"delete b", "delete a", "create a", "create b", "update c"},
		"create_before_destroy = true": {"create a", "create b", "update c", "delete b", "delete a"},
	} {
		w := newWorld(t, chain(1, lifecycle))
		equal(t, w.apply().effects, "create a", "create b", "create c")
		if p := w.succeed(planning).plan(); p.HasChanges() || len(p.Changes) > 0 {
			t.Fatalf("after an apply the plan has %d changes", len(p.Changes))
		}
		w.write(chain(2, lifecycle))
		equal(t, w.apply().effects, want...)
		equal(t, w.objects(), "a", "b", "c")
		equal(t, w.succeed(destroying).effects, "delete c", "delete b", "delete a")
		if s := w.state(); len(s.Objects)+len(s.Outputs) > 0 {
			t.Fatalf("a destroy left %+v", s)
		}
	}
}

func TestCycleNamesEveryPlace(t *testing.T) {
	w := newWorld(t, `resource "terraform_data" "a" { input = local.l }
locals { l = terraform_data.b.id }
resource "terraform_data" "b" { input = terraform_data.a.id }`)
	w.refuse(applying, "Cycle", "terraform_data.a (main.tf:1) depends on local.l", "local.l (main.tf:2)", "terraform_data.b (main.tf:3)")
}

func TestInstanceLimits(t *testing.T) {
	newWorld(t, `resource "terraform_data" "a" { count = 1e9 }`).refuse(planning, "main.tf:1", "limit")
	newWorld(t, `module "m" {
  source = "./m"
  count  = 10000
}
-- m/m.tf --
resource "terraform_data" "a" { count = 100000 }`).refuse(planning, "m/m.tf:1", "limit")
}

func TestMovesChainThroughModules(t *testing.T) {
	w := newWorld(t, `module "old" { source = "./m" }
-- m/m.tf --
resource "terraform_data" "a" {}`)
	w.apply()
	w.write(`module "new" {
  source   = "./m"
  for_each = { k = 1 }
}
moved {
  from = module.old
  to   = module.new["k"]
}
-- m/m.tf --
resource "terraform_data" "c" { count = 1 }
moved {
  from = terraform_data.b
  to   = terraform_data.c[0]
}
moved {
  from = terraform_data.a
  to   = terraform_data.b
}`)
	equal(t, w.apply().effects)
	equal(t, w.objects(), `module.new["k"].c[0]`)
}

func TestSavedPlanIsRefusedWhenStale(t *testing.T) {
	w := newWorld(t, chain(1, ""))
	saved := job.Input{Operation: job.Apply, SavedPlan: w.succeed(job.Input{Operation: job.Plan, Full: true}).planData}
	equal(t, w.succeed(saved).effects, "create a", "create b", "create c")
	equal(t, w.refuse(saved, "stale").effects)
}

func TestRemoteStateOfAnotherStack(t *testing.T) {
	network := newWorld(t, `output "id" { value = "net-1" }`)
	network.apply()
	w := newWorld(t, `data "terraform_remote_state" "n" {
  backend = "flotilla"
  config  = { stack = "network" }
}
output "id" { value = data.terraform_remote_state.n.outputs.id }`)
	w.refuse(applying, `no stack "network"`)
	w.stacks = map[string]map[string][]byte{"network": network.records}
	w.apply()
	equal(t, []string{string(w.state().Outputs[0].JSON)}, `"net-1"`)
}

// A long chain records only its nearest dependencies, and the order must hold all the same.
func TestOrderAcrossALongChain(t *testing.T) {
	const length = 3 * graph.MaxDependencies
	var links strings.Builder
	for i := 1; i < length; i++ {
		fmt.Fprintf(&links, "resource \"terraform_data\" \"r%d\" { depends_on = [terraform_data.r%d] }\n", i, i-1)
	}
	w := newWorld(t, links.String()+fmt.Sprintf(`resource "terraform_data" "r0" { triggers_replace = 1 }
resource "terraform_data" "z" { depends_on = [terraform_data.r%d] }`, length-1))
	w.apply()
	for _, o := range w.state().Objects {
		if len(o.Dependencies) > graph.MaxDependencies {
			t.Fatalf("%s records %d dependencies", o, len(o.Dependencies))
		}
	}
	w.write(links.String() + `resource "terraform_data" "r0" { triggers_replace = 2 }`)
	equal(t, w.apply().effects, "delete z", "delete r0", "create r0")
}

// shapes are configurations of n resources, or of n module instances.
var shapes = map[string]string{
	"pairs": `resource "terraform_data" "a" { count = %[1]d }
resource "terraform_data" "b" {
  count = %[1]d
  input = terraform_data.a[count.index].id
}`,
	"splat": `resource "terraform_data" "a" { count = %[1]d }
resource "terraform_data" "b" {
  count = %[1]d
  input = "${element(terraform_data.a[*].id, count.index)} of ${length(terraform_data.a)}"
}`,
	"lookup": `locals { names = { for i, _ in split("", format("%%0%[1]dd", 0)) : "k${i}" => "name-${i}" } }
resource "terraform_data" "a" {
  count = %[1]d
  input = [lookup(local.names, "k${count.index}", ""), lookup(local.names, "none${count.index}", "")]
}
output "each" { value = [for k, _ in local.names : lookup(local.names, k)] }
module "m" {
  source = "./m"
  count  = %[1]d
  names  = local.names
  key    = "k${count.index}"
}
-- m/m.tf --
variable "names" { type = map(string) }
variable "key" {}
locals { name = lookup(var.names, var.key) }
resource "terraform_data" "r" { input = [local.name, lookup(var.names, var.key)] }`,
	"join": `resource "terraform_data" "a" { count = %[1]d }
resource "terraform_data" "b" {
  count = %[1]d
  input = "${count.index} ${md5(join(",", terraform_data.a[*].id))}"
}`,
	"depends_on": `module "a" {
  source = "./m"
  count  = %[1]d
}
module "b" {
  source     = "./m"
  count      = %[1]d
  depends_on = [module.a]
}
-- m/m.tf --
resource "terraform_data" "r" { count = 2 }`,
	"modules": `module "a" {
  source = "./m"
  count  = %[1]d
  in     = count.index
}
module "b" {
  source = "./m"
  count  = %[1]d
  in     = module.a[count.index].out
}
-- m/m.tf --
variable "in" {}
resource "terraform_data" "r" { input = var.in }
output "out" { value = terraform_data.r.id }`,
}

func TestCostIsLinear(t *testing.T) {
	for name, shape := range shapes {
		cost := func(n int) float64 {
			return testing.AllocsPerRun(1, func() {
				w := newWorld(t, fmt.Sprintf(shape, n))
				w.apply()
				w.succeed(planning)
				w.succeed(destroying)
			})
		}
		if small, large := cost(25), cost(200); large > 8.5*small {
			t.Errorf("%s: 8 times the size takes %.1f times the allocations", name, large/small)
		}
	}
}

func TestPlanDoesNotGrowWithUnchangedResources(t *testing.T) {
	size := func(n int) int {
		config := fmt.Sprintf(shapes["pairs"], n) + "\nresource \"terraform_data\" \"one\" { input = %d }"
		w := newWorld(t, fmt.Sprintf(config, 1))
		w.apply()
		w.write(fmt.Sprintf(config, 2))
		h := w.apply()
		equal(t, h.effects, "update one")
		return len(h.planData) + len(h.saved["plan"])
	}
	if small, large := size(2), size(100); large != small {
		t.Errorf("one change takes %d bytes among few resources, and %d among many", small, large)
	}
}

func TestTargetingKeepsTheValuesOfOtherInstances(t *testing.T) {
	const config = `module "m" {
  source = "./m"
  count  = 2
  in     = "%s"
}
output "all" { value = module.m[*].out }
-- m/m.tf --
variable "in" {}
resource "terraform_data" "r" {
  count = %d
  input = var.in
}
output "out" { value = terraform_data.r[*].output }`
	w := newWorld(t, fmt.Sprintf(config, "old", 1))
	w.apply()
	w.write(fmt.Sprintf(config, "new", 2))
	w.succeed(job.Input{Operation: job.Apply, Targets: []string{"module.m[0]"}})
	equal(t, []string{string(w.state().Outputs[0].JSON)}, `[["new","new"],["old"]]`)
}
