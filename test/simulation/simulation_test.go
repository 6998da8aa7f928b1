package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
)

var (
	schedules = flag.Uint64("schedules", 1000, "how many schedules to run")
	seed      = flag.Uint64("seed", 0, "replay only this schedule, and log its events")
)

func TestSchedules(t *testing.T) {
	if *seed == 0 {
		runSchedules(t, *schedules)
	} else if w := simulate(*seed, t.Logf); w.failure != "" {
		t.Fatal(w.failure)
	}
}

func runSchedules(t *testing.T, count uint64) {
	var takenOver, pending, superseded int
	for seed := uint64(1); seed <= count; seed++ {
		w := simulate(seed, nil)
		if w.failure != "" {
			t.Fatalf("%s\nreplay with: go test ./test/simulation -run TestSchedules -v -seed %d", w.failure, seed)
		}
		for _, r := range w.runs {
			takenOver, pending, superseded = takenOver+len(r.owners)-1, pending+len(r.stack.Pending), superseded+r.superseded
		}
	}
	t.Logf("%d schedules: %d takeovers, %d creates left pending, %d late results superseded", count, takenOver, pending, superseded)
	if count >= 1000 && (takenOver == 0 || pending == 0 || superseded == 0) {
		t.Error("the schedules no longer reach every kind of fault")
	}
}

func TestASeedReplays(t *testing.T) {
	transcript := func(seed uint64) (lines []string) {
		simulate(seed, func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) })
		return lines
	}
	for seed := range uint64(50) {
		if first := transcript(seed); len(first) == 0 || !slices.Equal(first, transcript(seed)) {
			t.Fatalf("seed %d does not give the same events twice", seed)
		}
	}
}
