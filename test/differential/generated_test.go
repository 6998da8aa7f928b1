package differential

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/flotilla-iac/flotilla/test/differential/generate"
)

var (
	seeds     = flag.Uint64("seeds", 6, "how many scenarios to generate")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
	rough     = flag.Bool("rough", false, "generate more failures and partial runs")
)

// eachSeed runs a parallel subtest for every generated scenario. One that fails is
// saved, to be cut down and added to testdata/scenarios.
func eachSeed(t *testing.T, test func(*testing.T, Scenario)) {
	odds := generate.Calm
	if *rough {
		odds = generate.Rough
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		name := fmt.Sprint("seed-", seed)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := Parse(name, generate.Scenario(seed, odds))
			t.Cleanup(func() {
				if t.Failed() {
					path := filepath.Join(os.TempDir(), "flotilla-"+name+".txtar")
					must(t, os.WriteFile(path, []byte(s.Text), 0o644))
					t.Logf("the scenario is in %s; -seed %d -seeds 1 -rough=%t plays it again", path, seed, *rough)
				}
			})
			test(t, s)
		})
	}
}

func TestGeneratedOnOneWorkerAndSeveral(t *testing.T) {
	one, several := Embedded(t), OnFleet(t)
	eachSeed(t, func(t *testing.T, s Scenario) {
		want := one.Play(t, s, nil)
		if first := want.Entries[0]; first.Facts[0] != "plan exits 2" {
			t.Fatalf("a generated configuration is valid, but:\n%s", first.evidence)
		}
		agree(t, several, s, want)
	})
}
