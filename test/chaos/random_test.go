package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var (
	runs = flag.Int("runs", 0, "how many random trials to run")
	seed = flag.Uint64("seed", 1, "the seed of the random trials")
)

// subjects are the kinds of stack that trials strike, in turn.
var subjects = []struct {
	name string
	make func(*testing.T, *rig) *trial
}{
	{"Terraform, with a find rule", func(t *testing.T, r *rig) *trial { return newTrial(t, r).letFind() }},
	{"Pulumi, with a find rule", func(t *testing.T, r *rig) *trial { return newPulumiTrial(t, r).letFind() }},
	{"Terraform, with no way to look", newTrial},
}

const twoAtOnce = "two at once"

// drawFault gives a fault with its name, and the row that it counts under. One in four is two at once.
func drawFault(rng *rand.Rand) (f fault, name, row string) {
	draw := func(fits func(string, fault) bool) string {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(name string) bool { return !fits(name, faults[name]) })
		return names[rng.IntN(len(names))]
	}
	if rng.IntN(4) > 0 {
		name = draw(func(string, fault) bool { return true })
		return faults[name], name, name
	}
	// A drain waits for its worker, and a full etcd for the run to notice.
	first := draw(func(name string, f fault) bool {
		return !f.local && !f.embedded && name != "drain a worker" && name != "fill etcd"
	})
	second := draw(func(_ string, f fault) bool { return f.local })
	return faults[first].with(faults[second]), first + " and " + second, twoAtOnce
}

// table sums up trials by row.
type table struct {
	sync.Mutex
	rows map[string]figures
}

type figures struct{ trials, clean, pending int }

func (tb *table) add(code, pending int, rows ...string) {
	tb.Lock()
	defer tb.Unlock()
	for _, row := range rows {
		f := tb.rows[row]
		f.trials++
		f.pending += pending
		if code == 0 {
			f.clean++
		}
		tb.rows[row] = f
	}
}

// A random fault strikes at a random moment of an apply with 100 ms calls.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	sums := &table{rows: map[string]figures{}}
	trials := max(*runs, len(subjects))
	lanes := min(max(*runs/10, 1), 5)
	t.Run("lanes", func(t *testing.T) {
		for lane := range lanes {
			t.Run(fmt.Sprint(lane), func(t *testing.T) {
				t.Parallel()
				r := startRig(t, 2, 3)
				for i := lane; i < trials && !t.Failed(); i += lanes {
					randomTrial(t, r, i, sums)
				}
			})
		}
	})
	t.Log("| Fault or stack | Trials | Applies that exited 0 | Creates left to a person |")
	for _, row := range slices.Sorted(maps.Keys(sums.rows)) {
		f := sums.rows[row]
		t.Logf("| %s | %d | %d | %d |", row, f.trials, f.clean, f.pending)
	}
}

func randomTrial(t *testing.T, r *rig, number int, sums *table) {
	rng := rand.New(rand.NewPCG(*seed, uint64(number)))
	subject := subjects[number%len(subjects)]
	f, name, row := drawFault(rng)
	moment := 1 + rng.IntN(objects-1)
	if f.embedded {
		r = nil
	}
	t.Run(fmt.Sprintf("%d %s at create %d of %s", number, name, moment, subject.name), func(t *testing.T) {
		tr := subject.make(t, r)
		creates := simcloud.Match{Op: simcloud.Create}
		tr.cloud.Delay(creates, 100*time.Millisecond)
		// Only the last create waits for the fault, so that there is a run to strike.
		last := tr.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "sim_thing.last"})
		tr.apply = tr.Start("apply", "-auto-approve")
		tr.cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Matching(creates)) >= moment })
		code, pending := tr.try(f, tr.cloud.Ledger().Matching(creates)[moment-1], last.Release)
		sums.add(code, pending, row, subject.name)
	})
}
