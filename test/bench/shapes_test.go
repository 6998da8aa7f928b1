//go:build realtools && unix

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// work is a configuration of null_resource. refers gives, for every address, the
// one whose id its trigger "ref" must hold, or "" for none.
type work struct {
	files  string
	refers map[string]string
}

func resource(name, body string) string {
	return fmt.Sprintf("resource \"null_resource\" %q {\n%s\n}\n", name, body)
}

func flat(n int) work {
	w := work{resource("root", ""), map[string]string{"root": ""}}
	if n > 1 {
		w.files += resource("leaf", fmt.Sprintf("count = %d\ntriggers = { ref = null_resource.root.id }", n-1))
	}
	for i := range n - 1 {
		w.refers[fmt.Sprintf("leaf[%d]", i)] = "root"
	}
	return w
}

func pairs(n int) work {
	count := fmt.Sprintf("count = %d\n", n/2)
	w := work{resource("a", count) + resource("b", count+"triggers = { ref = null_resource.a[count.index].id }"), map[string]string{}}
	for i := range n / 2 {
		a := fmt.Sprintf("a[%d]", i)
		w.refers[a], w.refers[fmt.Sprintf("b[%d]", i)] = "", a
	}
	return w
}

func chain(n int) work {
	w := work{resource("r0", ""), map[string]string{"r0": ""}}
	for i := 1; i < n; i++ {
		name, previous := fmt.Sprint("r", i), fmt.Sprint("r", i-1)
		w.files += resource(name, "triggers = { ref = null_resource."+previous+".id }")
		w.refers[name] = previous
	}
	return w
}

// instances calls a module of two resources n times. The second has more triggers.
func instances(n int, more, triggers string) work {
	w := work{refers: map[string]string{"root": ""}}
	w.files = resource("root", "") + fmt.Sprintf("module \"m\" {\nsource = \"./m\"\ncount = %d\nref = null_resource.root.id\nn = count.index\n}\n", n) +
		"output \"ids\" { value = length(module.m[*].id) }\n-- m/main.tf --\nvariable \"ref\" {}\nvariable \"n\" {}\n" +
		resource("a", "triggers = { ref = var.ref }") + resource("b", "triggers = { ref = null_resource.a.id"+triggers+" }") +
		"output \"id\" { value = null_resource.b.id }\n" + more
	for i := range n {
		module := fmt.Sprintf("module.m[%d]", i)
		w.refers[module+"a"], w.refers[module+"b"] = "root", module+"a"
	}
	return w
}

func modules(n int) work { return instances(n, "", "") }

// locals is 5 instances of a module with n maps of 200 objects, each made from the last.
func locals(n int) work {
	var b strings.Builder
	b.WriteString("locals {\nl0 = { for i in range(200) : \"key-${i}\" => { name = \"item-${var.n}-${i}\", size = i } }\n")
	for i := 1; i < n; i++ {
		fmt.Fprintf(&b, "l%d = { for k, v in local.l%d : k => { name = v.name, size = v.size + 1 } }\n", i, i-1)
	}
	return instances(5, b.String()+"}\n", fmt.Sprintf(", size = local.l%d[\"key-1\"].size", n-1))
}

// A peer is left out where it would take the better part of an hour.
var shapes = []struct {
	name  string
	size  int
	build func(int) work
	peers string
}{
	{"flat", 1, flat, "tofu terraform"},
	{"flat", 2000, flat, "tofu terraform floor"},
	{"flat", 10_000, flat, "tofu floor"},
	{"flat", 100_000, flat, ""},
	{"pairs", 2000, pairs, "tofu terraform"},
	{"pairs", 4000, pairs, "tofu"},
	{"chain", 1000, chain, "tofu terraform"},
	{"modules", 500, modules, "tofu terraform"},
	{"locals", 300, locals, "tofu terraform"},
}

const parallelism = 64

// BenchmarkShapes applies, plans and destroys each shape in embedded mode.
func BenchmarkShapes(b *testing.B) {
	for _, s := range shapes {
		b.Run(fmt.Sprint(s.name, "-", s.size), func(b *testing.B) {
			size := scaled(s.size)
			t, w := table{title: fmt.Sprint(s.name, " ", size)}, s.build(size)
			defer t.print()
			// Taking turns spreads a machine's moods over all engines.
			for range *repeats {
				cycle(b, &t, "flotilla", w)
				if *older != "" {
					cycle(b, &t, "older", w)
				}
				for peer := range strings.FieldsSeq(s.peers) {
					switch {
					case !wanted(peer):
					case peer == "floor":
						measureFloor(b, &t, size)
					default:
						cycle(b, &t, peer, w)
					}
				}
			}
		})
	}
}

func cycle(b testing.TB, t *table, name string, w work) {
	p := initialised(b, name, w.files)
	defer os.RemoveAll(p.Dir)
	step := func(command, flag string) {
		t.add(command, name, mustMeasure(b, p, engine(b, name), command, flag, "-no-color", fmt.Sprint("-parallelism=", parallelism)))
	}
	step("apply", "-auto-approve")
	checkState(b, p, w.refers)
	step("plan", "-detailed-exitcode")
	if name == "flotilla" || name == "older" || *tidy {
		step("destroy", "-auto-approve")
		checkState(b, p, nil)
	}
}

func checkState(b testing.TB, p *harness.Project, refers map[string]string) {
	var state struct {
		Resources []struct {
			Module, Name string
			Instances    []struct {
				Index      *int `json:"index_key"`
				Attributes struct {
					ID       string
					Triggers struct{ Ref string }
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(p.Read("terraform.tfstate")), &state); err != nil {
		b.Fatal(err)
	}
	ids, refs := map[string]string{}, map[string]string{}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			address := r.Module + r.Name
			if instance.Index != nil {
				address += fmt.Sprintf("[%d]", *instance.Index)
			}
			ids[address], refs[address] = instance.Attributes.ID, instance.Attributes.Triggers.Ref
		}
	}
	if len(ids) != len(refers) {
		b.Fatalf("the state has %d resources, not %d", len(ids), len(refers))
	}
	for address, target := range refers {
		if ids[address] == "" || refs[address] != ids[target] {
			b.Fatalf("%s has the id %q, and refers to %q rather than to %q", address, ids[address], refs[address], ids[target])
		}
	}
}

// TestShapesRun keeps the benchmark in working order.
func TestShapesRun(t *testing.T) {
	var results table
	for _, build := range []func(int) work{flat, pairs, chain, modules, locals} {
		cycle(t, &results, "flotilla", build(4))
	}
	measureFloor(t, &results, 4)
	pulumiCycle(t, &results, "flotilla", 4)
	for _, r := range results.rows {
		if r.median(wall) <= 0 || r.median(memory) < 1 {
			t.Errorf("%+v", r)
		}
	}
}
