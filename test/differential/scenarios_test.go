package differential

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

var (
	keep  = flag.Bool("keep", false, "leave Flotilla's folders behind")
	fleet = flag.Bool("fleet", false, "replay the scenarios on a fleet instead of in embedded mode")
)

func TestMain(m *testing.M) {
	// A play spends much of its time waiting for processes and slowed calls.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachScenario runs a parallel subtest for every scenario in a folder of testdata.
func eachScenario(t *testing.T, folder string, test func(*testing.T, Scenario)) {
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios in %s: %v", folder, err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, Parse(name, string(text)))
		})
	}
}

func recordingPath(s Scenario) string { return filepath.Join("testdata", "recorded", s.Name+".txtar") }

func recording(t *testing.T, s Scenario) Transcript {
	t.Helper()
	data, err := os.ReadFile(recordingPath(s))
	recorded := ParseTranscript(data)
	if err != nil || recorded.Digest != s.Digest() {
		t.Fatal("the scenario has changed since OpenTofu's answers were recorded; run `make record`")
	}
	return recorded
}

// agree plays a scenario, and fails the test where it departs from want.
func agree(t *testing.T, e Engine, s Scenario, want Transcript) bool {
	t.Helper()
	e.Keep = *keep
	diff := want.Diff(e.Play(t, s, &want))
	if diff != "" {
		t.Error(diff)
	}
	return diff == ""
}

func TestScenarios(t *testing.T) {
	engine := Embedded(t)
	if *fleet {
		engine = OnFleet(t)
	}
	eachScenario(t, "scenarios", func(t *testing.T, s Scenario) {
		if *fleet && s.NeedsLocalState() {
			t.Skip("it is about local state files")
		}
		agree(t, engine, s, recording(t, s))
	})
}
