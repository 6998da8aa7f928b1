//go:build realtools && unix

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var reads = simcloud.Match{Op: simcloud.Read}

// BenchmarkReads plans a stack that has no change, with default settings, on a cloud whose reads are slow.
func BenchmarkReads(b *testing.B) {
	for _, quota := range []float64{0, 30} {
		b.Run(fmt.Sprint("quota-", quota), func(b *testing.B) { slowReads(b, quota) })
	}
}

func slowReads(b *testing.B, quota float64) {
	n, read := scaled(1000), paced(200*time.Millisecond)
	cloud := simcloud.Start(b)
	p := initialised(b, "flotilla", things("sim_vm", "vm", "p${count.index}", n), cloud.Env())
	p.Flotilla("apply", "-auto-approve").OK()
	cloud.Delay(reads, read)

	t := &table{title: fmt.Sprintf("A plan of %d resources, %s a read, with a quota of %v a second", n, read, quota)}
	lines := "| Engine | Most reads at once | Throttled |\n|---|--:|--:|\n"
	for range *repeats {
		for _, name := range []string{"flotilla", "tofu"} {
			if name != "flotilla" && !wanted(name) {
				continue
			}
			// Each starts with a full bucket.
			cloud.Quota(quota)
			before, throttled := len(cloud.Ledger()), len(cloud.Throttles())
			t.add("plan", name, mustMeasure(b, p, engine(b, name), "plan", "-detailed-exitcode"))
			served := cloud.Ledger()[before:].Matching(reads)
			if len(served) != n {
				b.Fatalf("%s made %d reads, not %d", name, len(served), n)
			}
			lines += fmt.Sprintf("| %s | %d | %d |\n", name, served.Overlap(), len(cloud.Throttles())-throttled)
		}
	}
	t.print()
	fmt.Println(lines)
}

// BenchmarkRate has one run read and another create, each on a coordinator of its own, under one rate.
func BenchmarkRate(b *testing.B) {
	lines := "\n### Two runs under one rate\n\n| Rate | Calls | Most in any second | Part of the rate used |\n|--:|--:|--:|--:|\n"
	for _, perSecond := range []int{2, 30} {
		calls := underRate(b, perSecond, scaled(10*perSecond))
		// The first and the last second may hold a burst, which would flatter the figure.
		steady := calls[perSecond : len(calls)-perSecond]
		used := float64(len(steady)-1) / steady[len(steady)-1].Began.Sub(steady[0].Began).Seconds() / float64(perSecond)
		lines += fmt.Sprintf("| %d | %d | %d | %.0f%% |\n", perSecond, len(calls), mostInASecond(calls), 100*used)
	}
	fmt.Println(lines)
}

// underRate gives the ledger of two runs of n calls each.
func underRate(b *testing.B, perSecond, n int) simcloud.Ledger {
	cloud := simcloud.Start(b)
	fleet := harness.StartFleet(b, harness.FleetOptions{Workers: 2, Durable: true, Lease: time.Minute, Env: []string{cloud.Env()}})
	defer stop(fleet)
	reader := initialised(b, "flotilla", things("sim_vm", "old", "p${count.index}", n), fleet.Env())
	reader.Flotilla("apply", "-auto-approve", "-stack=reader").OK()
	writer := initialised(b, "flotilla", things("sim_vm", "new", "p${count.index}", n), fleet.Env())
	for _, p := range []*harness.Project{reader, writer} {
		p.Write("flotilla.hcl", fmt.Sprintf("rate \"api\" {\ntypes = [\"sim_*\"]\nper_second = %d\n}\n", perSecond))
	}
	cloud.Delay(reads, paced(200*time.Millisecond))
	cloud.Delay(simcloud.Match{}, paced(200*time.Millisecond))

	// Each run stops at its provider's start, until both have a coordinator.
	before := len(cloud.Ledger())
	starts := cloud.Hold(simcloud.Match{Op: simcloud.Configure})
	plan := reader.Start("plan", "-detailed-exitcode", "-stack=reader")
	starts.Wait(b, 1)
	fleet.AddCoordinator()
	fleet.Coordinators[0].Pause()
	apply := writer.Start("apply", "-auto-approve", "-stack=writer")
	starts.Wait(b, 2)
	fleet.Coordinators[0].Resume()
	starts.Release()
	plan.Wait().OK()
	apply.Wait().OK()

	calls := slices.DeleteFunc(cloud.Ledger()[before:], func(c simcloud.Call) bool { return c.Op == simcloud.Configure })
	if len(calls) != 2*n {
		b.Fatalf("%d calls, not %d", len(calls), 2*n)
	}
	return calls
}

func mostInASecond(calls simcloud.Ledger) (most int) {
	first := 0
	for i, c := range calls {
		for c.Began.Sub(calls[first].Began) >= time.Second {
			first++
		}
		most = max(most, i+1-first)
	}
	return most
}
