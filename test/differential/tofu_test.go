//go:build realtools

package differential

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/test/harness"
)

var update = flag.Bool("update", false, "record OpenTofu's answers where they have changed")

// oracle returns a function that gives OpenTofu's answers to a scenario. They depend
// on nothing of Flotilla's, so on one machine OpenTofu is asked again only when it,
// the scenario, the simulated cloud or the player has changed.
func oracle(t *testing.T) func(*testing.T, Scenario) Transcript {
	tofu := Tofu(t)
	dir := filepath.Join(harness.ToolsDir(t), "tofu-answers", benchDigest(t))
	must(t, os.MkdirAll(dir, 0o755))
	return func(t *testing.T, s Scenario) Transcript {
		path := filepath.Join(dir, s.Digest())
		if kept, err := os.ReadFile(path); err == nil {
			return ParseTranscript(kept)
		}
		answers := tofu.Play(t, s, nil)
		must(t, atomicfile.Write(path, answers.Format(), 0o644))
		return answers
	}
}

// TestRecordings holds what TestScenarios replays against the real OpenTofu.
func TestRecordings(t *testing.T) {
	ask := oracle(t)
	eachScenario(t, "scenarios", func(t *testing.T, s Scenario) {
		answers := ask(t, s)
		if *update {
			must(t, os.WriteFile(recordingPath(s), answers.Format(), 0o644))
		} else if diff := recording(t, s).Diff(answers); diff != "" {
			t.Error(diff)
		}
	})
}

// benchDigest covers OpenTofu's version, the simulated cloud and the player.
func benchDigest(t *testing.T) string {
	hash := sha256.New()
	fmt.Fprint(hash, harness.NewProject(t, "").Tofu("version").OK().Stdout)
	for _, pattern := range []string{"*.go", "../simcloud/*.go", "../simcloud/cmd/terraform-provider-*/*.go"} {
		paths, err := filepath.Glob(pattern)
		must(t, err)
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				source, err := os.ReadFile(path)
				must(t, err)
				hash.Write(source)
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// TestRealProviders plays under both engines the scenarios that need outside providers.
func TestRealProviders(t *testing.T) {
	tofu, flotilla := Tofu(t), Embedded(t)
	eachScenario(t, "providers", func(t *testing.T, s Scenario) {
		agree(t, flotilla, s, tofu.Play(t, s, nil))
	})
}

func TestNewerFormsAgainstTerraform(t *testing.T) {
	terraform, flotilla := Terraform(t), Embedded(t)
	eachScenario(t, "terraform", func(t *testing.T, s Scenario) {
		agree(t, flotilla, s, terraform.Play(t, s, nil))
	})
}

// TestGeneratedAgainstTofu logs how much it compared, and how often a lapse cut it short.
func TestGeneratedAgainstTofu(t *testing.T) {
	ask, flotilla := oracle(t), Embedded(t)
	var mu sync.Mutex
	steps, cuts := 0, map[string]int{}
	t.Cleanup(func() {
		t.Logf("%d steps compared", steps)
		for _, why := range slices.Sorted(maps.Keys(cuts)) {
			t.Logf("%d scenarios ended early, at a lapse of OpenTofu's: %s", cuts[why], why)
		}
	})
	eachSeed(t, func(t *testing.T, s Scenario) {
		want := ask(t, s)
		agree(t, flotilla, s, want)
		mu.Lock()
		defer mu.Unlock()
		if steps += len(want.Entries); want.Cut != "" {
			cuts[want.Cut]++
		}
	})
}
