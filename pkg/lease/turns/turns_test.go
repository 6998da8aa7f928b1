package turns_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

type ticket struct {
	id     string
	claims []turns.Claim
}

// due is the rule itself, worked out the slow way.
func due(all []ticket, i int) bool {
	for _, c := range all[i].claims {
		ahead, limit := 0, c.Max
		for j, other := range all {
			shares := false
			for _, o := range other.claims {
				if o.Key == c.Key {
					shares, limit = true, min(limit, o.Max)
				}
			}
			if shares && j < i {
				ahead++
			}
		}
		if ahead >= limit {
			return false
		}
	}
	return true
}

func TestReadyExactlyWhenTheRuleSays(t *testing.T) {
	claim := rapid.Custom(func(t *rapid.T) turns.Claim {
		return turns.Claim{Key: rapid.StringMatching("[abc]").Draw(t, "key"), Max: rapid.SampledFrom([]int{1, 2, 3, 3, 20, 20, 20}).Draw(t, "max")}
	})
	rapid.Check(t, func(t *rapid.T) {
		var q turns.Queue
		var all []ticket
		told := map[string]turns.Turn{}
		next := 0
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for range rapid.IntRange(1, 8).Draw(t, "n") {
					next++
					tk := ticket{strconv.Itoa(next), rapid.SliceOfN(claim, 0, 3).Draw(t, "claims")}
					all = append(all, tk)
					q.Add(tk.id, tk.claims, true)
				}
			},
			"remove": func(t *rapid.T) {
				for range min(rapid.IntRange(1, 6).Draw(t, "n"), len(all)) {
					i := rapid.IntRange(0, len(all)-1).Draw(t, "i")
					q.Remove(all[i].id)
					all = slices.Delete(all, i, i+1)
				}
			},
			"look": func(t *rapid.T) {
				for _, turn := range q.Turns() {
					i := slices.IndexFunc(all, func(tk ticket) bool { return tk.id == turn.ID })
					if i < 0 || told[turn.ID].Ready || turn.Ready != due(all, i) {
						t.Fatalf("%+v after %+v, among %v", turn, told[turn.ID], all)
					}
					told[turn.ID] = turn
				}
				for i, tk := range all {
					if turn, ok := told[tk.id]; !ok || due(all, i) && !turn.Ready {
						t.Fatalf("%s was not told, among %v", tk.id, all)
					}
				}
			},
		})
	})
}

func TestNewsGrowsLinearly(t *testing.T) {
	const n = 100_000
	var q turns.Queue
	for i := range n {
		q.Add(strconv.Itoa(i), []turns.Claim{{Key: "k", Max: 5}}, true)
	}
	news := q.Turns()
	if last := news[n-1]; last.Ahead != n-1 || last.Blocked.Key != "k" {
		t.Fatalf("the last was placed as %+v", last)
	}
	count := len(news)
	for i := range n {
		q.Remove(strconv.Itoa(i))
		count += len(q.Turns())
	}
	if count > 10*n || len(q.Lines()) != 0 {
		t.Errorf("%d turns for %d tickets, and %d lines left", count, n, len(q.Lines()))
	}
}

func ExampleQueue() {
	var q turns.Queue
	gateway := []turns.Claim{{Key: "gw", Max: 1}}
	q.Add("another's", gateway, false)
	q.Add("a", gateway, true)
	q.Add("b", gateway, true)
	fmt.Println(q.Turns())
	q.Remove("another's")
	fmt.Println(q.Turns())
	// Output:
	// [{a false {gw 1 } 1} {b false {gw 1 } 2}]
	// [{a true { 0 } 0} {b false {gw 1 } 1}]
}
