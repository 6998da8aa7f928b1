package dag_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/pkg/dag"
)

// While a graph grows at random, a node runs exactly when all it needs is done,
// and is otherwise reported as skipped once.
func TestGrowingGraph(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var g dag.Graph[[]dag.ID]
		fate := map[dag.ID]string{}
		settle := func(how string, nodes ...dag.ID) {
			for _, n := range nodes {
				if fate[n] != "" {
					t.Fatalf("seed %d: node %d is %s after being %s", seed, n, how, fate[n])
				}
				fate[n] = how
			}
		}
		blocked := func(n dag.ID) bool {
			return slices.ContainsFunc(g.Value(n), func(d dag.ID) bool { return fate[d] != "done" })
		}
		for added := 0; added < 40 || g.Open() > 0; {
			if added < 40 && rng.IntN(3) > 0 {
				var needs []dag.ID
				for range min(added, rng.IntN(4)) {
					needs = append(needs, dag.ID(rng.IntN(added)))
				}
				n := g.Add(needs, rng.IntN(5))
				added++
				for _, d := range needs {
					g.Need(n, d)
				}
				settle("skipped", g.Release(n)...)
				g.Rank()
				continue
			}
			switch n, ok := g.Next(); {
			case !ok && g.Open() > 0:
				t.Fatalf("seed %d: %d nodes are open and none is ready", seed, g.Open())
			case !ok:
			case blocked(n):
				t.Fatalf("seed %d: node %d ran too early", seed, n)
			case rng.IntN(12) == 0:
				settle("failed", n)
				settle("skipped", g.Fail(n)...)
			default:
				settle("done", n)
				g.Done(n)
			}
		}
		for n := range dag.ID(40) {
			if fate[n] == "" || (fate[n] == "skipped") != blocked(n) {
				t.Fatalf("seed %d: node %d ended as %q", seed, n, fate[n])
			}
		}
	}
}

func TestHeldNodeWaitsForItsExpansion(t *testing.T) {
	var g dag.Graph[string]
	module, after := g.Add("module", 0), g.Add("after", 0)
	g.Need(after, module)
	g.Release(module)
	g.Release(after)

	n, _ := g.Next()
	g.Hold(n)
	child := g.Add("child", 0)
	g.Need(n, child)
	g.Release(n)
	g.Release(child)

	var order []string
	for n, ok := g.Next(); ok; n, ok = g.Next() {
		order = append(order, g.Value(n))
		g.Done(n)
	}
	if want := []string{"child", "module", "after"}; !slices.Equal(order, want) {
		t.Errorf("order is %v, want %v", order, want)
	}
}

func TestCycle(t *testing.T) {
	var g dag.Graph[string]
	outside, a, b, c := g.Add("outside", 0), g.Add("a", 0), g.Add("b", 0), g.Add("c", 0)
	g.Need(a, outside)
	g.Need(a, b)
	g.Need(b, c)
	if cycle := g.Cycle(); cycle != nil {
		t.Fatalf("found the cycle %v in a chain", cycle)
	}
	g.Need(c, a)
	if cycle, want := g.Cycle(), []dag.ID{b, c, a}; !slices.Equal(cycle, want) {
		t.Errorf("cycle is %v, want %v", cycle, want)
	}
}
