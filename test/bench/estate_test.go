//go:build realtools && unix

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// Each module has one resource that is to change, beside a number of others.
const (
	simModule = `
resource "sim_vm" "gateway" {
  name   = var.name
  parent = var.name
  value  = "old"
}
resource "sim_vm" "node" {
  count  = %d
  name   = "${var.name}-${count.index}"
  parent = "${var.name}-${count.index}"
}`
	nullModule = `
resource "null_resource" "gateway" {
  triggers = { value = "old" }
}
resource "null_resource" "node" {
  count    = %d
  triggers = { name = "${var.name}-${count.index}" }
}`
)

// newEstate has stacks of so many resources, from one module: it applies one, and copies its state
// and its objects. It then changes one resource of the module. Terragrunt takes the same folders for its units.
func newEstate(b *testing.B, cloud *simcloud.Cloud, module string, stacks, resources int) *harness.Project {
	p := harness.NewProject(b, "", cloud.Env())
	p.Write("modules/team/main.tf", "variable \"name\" {}"+fmt.Sprintf(module, resources-1))
	write := func(stack string) {
		// Terragrunt works in a copy of the folder, from which no relative path leads to the module.
		p.Write(stack+"/main.tf", fmt.Sprintf("module \"team\" {\nsource = %q\nname = %q\n}\n", p.Path("modules/team"), stack))
		p.Write(stack+"/terragrunt.hcl", "")
	}
	const first = "stack0"
	write(first)
	p.Flotilla("init", "-all").OK()
	p.Flotilla("apply", "-all", "-auto-approve").OK()
	state, objects := p.Read(first+"/terraform.tfstate"), cloud.Objects()
	for i := 1; i < stacks; i++ {
		stack := fmt.Sprint("stack", i)
		write(stack)
		p.Write(stack+"/terraform.tfstate", strings.ReplaceAll(state, first, stack))
		for _, o := range objects {
			o.Name = strings.Replace(o.Name, first, stack, 1)
			o.Parent = o.Name
			cloud.Put(o)
		}
	}
	p.Flotilla("init", "-all").OK()
	p.Edit("modules/team/main.tf", `"old"`, `"new"`)
	return p
}

// BenchmarkEstate plans a change to a module that all stacks use, on a cloud whose reads are slow.
func BenchmarkEstate(b *testing.B) {
	const resources = 50
	stacks, read := scaled(40), paced(200*time.Millisecond)
	cloud := simcloud.Start(b)
	p := newEstate(b, cloud, simModule, stacks, resources)
	// The first command takes the state files into its store.
	p.Flotilla("plan", "-all").OK().Says(fmt.Sprintf("0 to add, %d to change, 0 to destroy", stacks))
	type contender struct {
		name    string
		command []string
		reads   int
	}
	plan := []string{engine(b, "flotilla"), "plan", "-all"}
	contenders := []contender{
		{"flotilla", plan, stacks * resources},
		{"flotilla -minimal-refresh", append(plan, "-minimal-refresh"), stacks},
	}
	if wanted("terragrunt") {
		p.Env = append(p.Env, "TG_TF_PATH="+engine(b, "tofu"), "TG_NON_INTERACTIVE=true")
		terragrunt := harness.Tool(b, "terragrunt/bin/terragrunt")
		mustMeasure(b, p, terragrunt, "run", "--all", "init")
		contenders = append(contenders, contender{"terragrunt", []string{terragrunt, "run", "--all", "plan"}, stacks * resources})
	}
	cloud.Delay(reads, read)

	t := &table{title: fmt.Sprintf("A plan of %d stacks of %d resources, %s a read", stacks, resources, read)}
	lines := "| Quota | Engine | Most reads at once | Throttled |\n|--:|---|--:|--:|\n"
	for _, quota := range []float64{0, 100} {
		step := fmt.Sprint("quota ", quota)
		for range *repeats {
			for _, c := range contenders {
				// Each starts with a full bucket.
				cloud.Quota(quota)
				before, throttled := len(cloud.Ledger()), len(cloud.Throttles())
				t.add(step, c.name, mustMeasure(b, p, c.command...))
				served := cloud.Ledger()[before:].Matching(reads)
				if len(served) != c.reads {
					b.Fatalf("%s made %d reads, not %d", c.name, len(served), c.reads)
				}
				lines += fmt.Sprintf("| %v | %s | %d | %d |\n", quota, c.name, served.Overlap(), len(cloud.Throttles())-throttled)
			}
		}
		if quota > 0 {
			t.add(step, "reads / quota", cost{Wall: time.Duration(float64(stacks*resources) / quota * float64(time.Second))})
		}
	}
	t.print()
	fmt.Println(lines)
}

// BenchmarkManyStacks plans the same change in two estates, of which one has ten times the stacks.
func BenchmarkManyStacks(b *testing.B) {
	const resources = 260
	t := &table{title: fmt.Sprintf("A plan of stacks of %d null_resource", resources)}
	defer t.print()
	for _, stacks := range []int{scaled(60), 10 * scaled(60)} {
		p := newEstate(b, simcloud.Start(b), nullModule, stacks, resources)
		for range *repeats {
			// Its output goes to a file, since measure keeps none.
			t.add("plan", fmt.Sprint(stacks, " stacks"), mustMeasure(b, p, "sh", "-c", `exec "$0" plan -all > plan.txt`, engine(b, "flotilla")))
			if want := fmt.Sprintf("Plan: %d to add, 0 to change, %[1]d to destroy", stacks); !strings.Contains(p.Read("plan.txt"), want) {
				b.Fatalf("the plan does not say %q", want)
			}
		}
	}
}
