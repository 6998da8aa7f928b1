//go:build realtools && unix

package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var pace = flag.Float64("pace", 1, "multiplies the time that the simulated cloud takes for a change")

func paced(d time.Duration) time.Duration { return time.Duration(float64(d) * *pace) }

func slowCloud(b testing.TB, call time.Duration) *simcloud.Cloud {
	cloud := simcloud.Start(b)
	cloud.Delay(simcloud.Match{}, call)
	return cloud
}

// things is n resources called prefix-0 and so on. parent may use count.index.
func things(typ, prefix, parent string, n int) string {
	return fmt.Sprintf("resource %q %q {\ncount = %d\nname = \"%s-${count.index}\"\nparent = \"%s\"\n}\n", typ, prefix, n, prefix, parent)
}

// span checks that the cloud has made n objects, each once and at the first try,
// and gives the time from its first change to the end of its last.
func span(b testing.TB, cloud *simcloud.Cloud, n int) cost {
	ledger := cloud.Ledger().Matching(simcloud.Match{})
	if made := len(cloud.Objects()); made != n || len(ledger.MadeTwice())+len(ledger.Busy()) > 0 {
		b.Fatalf("%d objects, not %d; made twice: %v; %d calls were busy", made, n, ledger.MadeTwice(), len(ledger.Busy()))
	}
	var c cost
	for _, call := range ledger {
		c.Wall = max(c.Wall, call.Ended.Sub(ledger[0].Began))
	}
	return c
}

const spanStep = "first change to last"

// beside applies the same files under Flotilla and under OpenTofu.
func beside(b *testing.B, t *table, call time.Duration, n int, files string, args ...string) {
	for range *repeats {
		for _, name := range []string{"flotilla", "tofu"} {
			if name != "flotilla" && !wanted(name) {
				continue
			}
			cloud := slowCloud(b, call)
			p := initialised(b, name, files, cloud.Env())
			t.add("apply", name, mustMeasure(b, p, append([]string{engine(b, name), "apply", "-auto-approve"}, args...)...))
			t.add(spanStep, name, span(b, cloud, n))
		}
	}
	t.print()
}

// BenchmarkIPSets makes resources that their provider serialises by its own mutex.
func BenchmarkIPSets(b *testing.B) {
	n, call := scaled(690), paced(200*time.Millisecond)
	beside(b, &table{title: fmt.Sprintf("%d IP sets on one gateway, %s each", n, call)}, call, n, things("sim_ipset", "set", "gateway", n)+`-- flotilla.hcl --
provider "sim" { processes = 8 }
limit "gateway" {
  types = ["sim_ipset"]
  key   = self.parent
  max   = 8
}`)
}

// BenchmarkVMs makes resources that the cloud takes together in the time of one.
func BenchmarkVMs(b *testing.B) {
	harness.Binary(b, harness.SimBatch)
	n, call := scaled(24), paced(3*time.Second)
	beside(b, &table{title: fmt.Sprintf("%d VMs in one vApp, %s a call", n, call)}, call, n, things("sim_vm", "vm", "vapp", n)+`-- flotilla.hcl --
batch "vapp" {
  types   = ["sim_vm"]
  key     = self.parent
  max     = 24
  command = ["sim-batch"]
}`)
}

// eachSchema runs a benchmark on a resource of a few plain attributes, and on one of
// many nested ones, which costs its provider several times as much to plan.
func eachSchema(b *testing.B, benchmark func(b *testing.B, typ string)) {
	for _, typ := range []string{"sim_vm", "sim_thing"} {
		b.Run(typ, func(b *testing.B) { benchmark(b, typ) })
	}
}

// BenchmarkCriticalPath applies a seeded random graph, with slots for all of it.
func BenchmarkCriticalPath(b *testing.B) { eachSchema(b, criticalPath) }

func criticalPath(b *testing.B, typ string) {
	n, call := scaled(400), paced(200*time.Millisecond)
	random := rand.New(rand.NewPCG(1, 2))
	var files strings.Builder
	depths, longest := make([]int, n), 0
	for i := range n {
		var refs []string
		for range min(i, 1+random.IntN(3)) {
			j := i - 1 - random.IntN(min(i, 40))
			refs, depths[i] = append(refs, fmt.Sprintf("${%s.r%d.id}", typ, j)), max(depths[i], depths[j])
		}
		depths[i]++
		longest = max(longest, depths[i])
		fmt.Fprintf(&files, "resource %q \"r%d\" {\nname = \"r%[2]d\"\nparent = \"p%[2]d\"\nvalue = \"%s\"\n}\n", typ, i, strings.Join(refs, " "))
	}
	t := &table{title: fmt.Sprintf("A random graph of %d %s, %d deep, %s each", n, typ, longest, call)}
	for _, step := range []string{"apply", spanStep} {
		t.add(step, "critical path", cost{Wall: time.Duration(longest) * call})
	}
	beside(b, t, call, n, files.String(), fmt.Sprint("-parallelism=", parallelism))
}

// together applies stacks at the same time, and gives the time until all are done.
func together(b testing.TB, projects []*harness.Project) cost {
	flotilla, errs := engine(b, "flotilla"), make([]error, len(projects))
	var running sync.WaitGroup
	start := time.Now()
	for i, p := range projects {
		running.Go(func() { _, errs[i] = measure(p, flotilla, "apply", "-auto-approve", fmt.Sprint("-stack=s", i)) })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		b.Fatal(err)
	}
	return cost{Wall: time.Since(start)}
}

func stop(f *harness.Fleet) {
	for _, group := range [][]*harness.Daemon{f.Workers, f.Coordinators, f.Etcd, {f.NATS}} {
		for _, d := range group {
			d.Kill()
		}
	}
}

// BenchmarkSharedParent has two stacks share a parent that takes one change at a
// time, beside as much work under other parents. OpenTofu is safe from "busy" only
// if it runs one stack after the other, with -parallelism=1.
func BenchmarkSharedParent(b *testing.B) { eachSchema(b, sharedParent) }

func sharedParent(b *testing.B, typ string) {
	n, call := scaled(25), paced(200*time.Millisecond)
	files := func(stack string) string {
		return things(typ, stack, "shared", n) + things(typ, stack+"-free", stack+"-${count.index}", n) +
			"-- flotilla.hcl --\nlimit \"parent\" {\ntypes = [\"sim_*\"]\nkey = self.parent\n}\n"
	}
	t := &table{title: fmt.Sprintf("Two stacks with %d %s each under one parent, %s a call", n, typ, call)}
	defer t.print()
	for _, step := range []string{"apply", spanStep} {
		t.add(step, "serial minimum", cost{Wall: time.Duration(2*n) * call})
	}
	for range *repeats {
		cloud := slowCloud(b, call)
		cloud.LimitParents(1)
		fleet := harness.StartFleet(b, harness.FleetOptions{Coordinators: 2, Workers: 2, Durable: true, Env: []string{cloud.Env()}})
		t.add("apply", "flotilla", together(b, []*harness.Project{
			initialised(b, "flotilla", files("a"), fleet.Env()), initialised(b, "flotilla", files("b"), fleet.Env()),
		}))
		t.add(spanStep, "flotilla", span(b, cloud, 4*n))
		stop(fleet)

		if wanted("tofu") {
			cloud = slowCloud(b, call)
			var total cost
			for _, stack := range []string{"a", "b"} {
				total.Wall += mustMeasure(b, initialised(b, "tofu", files(stack), cloud.Env()), engine(b, "tofu"), "apply", "-auto-approve", "-parallelism=1").Wall
			}
			span(b, cloud, 4*n)
			t.add("apply", "tofu", total)
		}
	}
}

// BenchmarkWorkers runs many stacks at once on fleets of two sizes. The calls are
// slow, so that slots are what is scarce, and not this machine's processors.
func BenchmarkWorkers(b *testing.B) {
	const each, slots = 8, 4
	stacks, call := scaled(50), paced(4*time.Second)
	t := &table{title: fmt.Sprintf("%d stacks of %d resources at once, %s each; %d slots a worker", stacks, each, call, slots)}
	defer t.print()
	for range *repeats {
		for _, workers := range []int{8, 1} {
			cloud := slowCloud(b, call)
			fleet := harness.StartFleet(b, harness.FleetOptions{Workers: workers, Slots: slots, Durable: true, Env: []string{cloud.Env()}})
			var projects []*harness.Project
			for i := range stacks {
				files := things("sim_thing", fmt.Sprint("s", i), "any", each) + "-- flotilla.hcl --\nprovider \"sim\" { processes = 2 }\n"
				projects = append(projects, initialised(b, "flotilla", files, fleet.Env()))
			}
			name := fmt.Sprint("workers: ", workers)
			t.add("apply", name, together(b, projects))
			t.add(spanStep, name, span(b, cloud, stacks*each))
			stop(fleet)
		}
	}
}

// BenchmarkOneChange counts the bytes that a fleet puts into etcd.
func BenchmarkOneChange(b *testing.B) {
	fleet := harness.StartFleet(b, harness.FleetOptions{})
	lines := "\n### Bytes put into etcd\n\n| Resources | First apply | Replacing one |\n|--:|--:|--:|\n"
	for _, n := range []int{scaled(1000), scaled(10_000)} {
		p := initialised(b, "flotilla", flat(n).files, fleet.Env())
		apply := func(arg string) int64 {
			before := bytesPut(b, fleet)
			mustMeasure(b, p, engine(b, "flotilla"), "apply", "-auto-approve", fmt.Sprint("-stack=n", n), arg)
			return bytesPut(b, fleet) - before
		}
		lines += fmt.Sprintf("| %d | %d | %d |\n", n, apply(fmt.Sprint("-parallelism=", parallelism)), apply("-replace=null_resource.leaf[0]"))
	}
	fmt.Println(lines)
}

func bytesPut(b testing.TB, f *harness.Fleet) int64 {
	response, err := http.Get(f.Etcd[0].HTTP + "/metrics")
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	match := regexp.MustCompile(`(?m)^etcd_debugging_mvcc_total_put_size_in_bytes (\S+)$`).FindSubmatch(metrics)
	if err != nil || match == nil {
		b.Fatalf("etcd does not say how many bytes were put: %v", err)
	}
	total, err := strconv.ParseFloat(string(match[1]), 64)
	if err != nil {
		b.Fatal(err)
	}
	return int64(total)
}
