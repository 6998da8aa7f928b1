package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	schedules = flag.Uint64("schedules", quickShare(), "how many schedules to run")
	projects  = flag.Uint64("projects", 1, "how many projects of each language to take over at every write")
	seed      = flag.Uint64("seed", 0, "run only this schedule or project, and log its events")
	write     = flag.Int("write", 0, "with -seed, take over only after this write")
	tolerate  = flag.Int64("tolerate", 0, "how many failures to go on after")
)

var languages = map[string]func(uint64) project{"terraform": newTerraformProject, "pulumi": newPulumiProject}

// quickShare is less for the race detector, which is slow and has no threads to watch here.
func quickShare() uint64 {
	if underRaceDetector() {
		return 10
	}
	return 100
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestMain(m *testing.M) {
	// A schedule keeps little and drops much, so the collector would take half the time.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}

// schedule runs the schedule that a seed stands for.
func schedule(seed uint64, logf func(string, ...any)) *world {
	s := script{seed: seed, weather: rough, projects: []func(uint64) project{newTerraformProject, newPulumiProject}, logf: logf}
	if seed%3 != 0 {
		return simulate(s)
	}
	s.weather = gentle
	w := simulate(s)
	// A run that loses three owners may be given up.
	if w.failure != "" || slices.ContainsFunc(w.runs, func(r *run) bool { return len(r.owners) > 3 }) {
		return w
	}
	s.weather = calm
	w.log("and now left alone")
	alone := simulate(s)
	if alone.failure != "" {
		return alone
	}
	w.seen["compared with a calm schedule"]++
	w.auditAgainst(alone.outcomes())
	return w
}

// each runs the worlds numbered 1 to count, or only the given one, on all cores.
func each(t *testing.T, count, only uint64, run func(n uint64, logf func(string, ...any)) *world, replay func(n uint64) string) map[string]int {
	if only != 0 {
		if w := run(only, t.Logf); w.failure != "" {
			t.Error(w.failure)
		}
		return nil
	}
	var next atomic.Uint64
	var failures atomic.Int64
	var running sync.WaitGroup
	var mu sync.Mutex
	seen := map[string]int{}
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for n := next.Add(1); n <= count && failures.Load() <= *tolerate; n = next.Add(1) {
				w := run(n, nil)
				if w.failure != "" {
					failures.Add(1)
					t.Errorf("%s\nreplay with: go test ./test/simulation -run '^%s$' -v %s", w.failure, t.Name(), replay(n))
				}
				if n%500 == 0 {
					t.Logf("at %d of %d", n, count)
				}
				mu.Lock()
				for name, times := range w.seen {
					seen[name] += times
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return seen
}

func TestSchedules(t *testing.T) {
	seen := each(t, *schedules, *seed, schedule, func(n uint64) string { return fmt.Sprint("-seed ", n) })
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%7d %s", seen[name], name)
	}
	if t.Failed() || *seed != 0 || *schedules < 100 {
		return
	}
	// A model that has fallen behind the generators would leave little to test.
	for name := range languages {
		if seen[name+" succeeded"] < seen[name+" failed"] {
			t.Errorf("most %s runs fail", name)
		}
	}
	wanted := []string{
		"takeover", "pending create", "provider died", "batched create", "barrier",
		"worker came back", "worker cut off", "unsettled call", "stranger", "terraform search", "pulumi search",
	}
	for _, f := range faults {
		wanted = append(wanted, f.name)
	}
	for _, name := range wanted {
		if seen[name] == 0 {
			t.Errorf("the schedules no longer reach this: %s", name)
		}
	}
}

// A run is a function of its journal: whichever write was its owner's last, its calls,
// their values and the state are those of the run that was left alone.
func TestTakeoverAfterEveryWrite(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(languages)) {
		t.Run(name, func(t *testing.T) {
			first, last := uint64(1), *projects
			if *seed != 0 {
				first = *seed
				last = *seed
			}
			takeovers := 0
			for n := first; n <= last && (!t.Failed() || *tolerate > 0); n++ {
				takeovers += takeOverAfterEveryWrite(t, script{seed: n, projects: []func(uint64) project{languages[name]}})
			}
			t.Logf("%d takeovers", takeovers)
			if takeovers == 0 && *write == 0 {
				t.Error("no run was taken over")
			}
		})
	}
}

func takeOverAfterEveryWrite(t *testing.T, s script) (takeovers int) {
	alone := simulate(s)
	if alone.failure != "" {
		t.Errorf("left alone: %s\nreplay with: go test ./test/simulation -run '^%s$' -seed %d", alone.failure, t.Name(), s.seed)
		return 0
	}
	want := alone.outcomes()
	takenOver := func(n uint64, logf func(string, ...any)) *world {
		s := s
		s.takeOverAt = int(n)
		s.logf = logf
		w := simulate(s)
		w.auditAgainst(want)
		return w
	}
	replay := func(n uint64) string { return fmt.Sprintf("-seed %d -write %d", s.seed, n) }
	if underRaceDetector() && *write == 0 {
		// Every eighth write must do there.
		eighth := func(n uint64, logf func(string, ...any)) *world { return takenOver(8*n, logf) }
		return each(t, uint64(alone.etcd.writes/8), 0, eighth, func(n uint64) string { return replay(8 * n) })["takeover"]
	}
	return each(t, uint64(alone.etcd.writes), uint64(*write), takenOver, replay)["takeover"]
}

func TestASeedReplays(t *testing.T) {
	transcript := func(seed uint64) (lines []string) {
		schedule(seed, func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) })
		return append(lines, "the end")
	}
	for seed := uint64(1); seed <= max(min(*schedules/20, 100), 1); seed++ {
		first := transcript(seed)
		for i, line := range transcript(seed) {
			if line != first[i] {
				t.Fatalf("seed %d does not give the same events twice:\n%s\n%s", seed, first[i], line)
			}
		}
	}
}
