//go:build realtools

package differential

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/atomicfile"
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

// departures lists the generated scenarios that are known to meet a difference
// from docs/compatibility.md, with the step at which they must do so.
var departures = map[string]struct {
	step int
	why  string
}{
	"seed-2":   {3, skipsTargeted},
	"seed-17":  {2, readsUntargeted},
	"seed-19":  {5, dropsMarks},
	"seed-26":  {7, outputs},
	"seed-40":  {5, dropsOrder},
	"seed-41":  {6, dropsMarks},
	"seed-48":  {4, dropsOrder},
	"seed-52":  {5, dropsMarks},
	"seed-54":  {6, dropsMarks},
	"seed-56":  {2, dropsOrder},
	"seed-62":  {4, dropsOrder},
	"seed-67":  {3, skipsTargeted},
	"seed-74":  {1, dropsOrder},
	"seed-75":  {1, dropsOrder},
	"seed-78":  {4, skipsTargeted},
	"seed-79":  {6, dropsMarks},
	"seed-85":  {1, dropsOrder},
	"seed-89":  {5, outputs},
	"seed-90":  {2, dropsOrder},
	"seed-93":  {1, dropsOrder},
	"seed-94":  {1, dropsOrder},
	"seed-96":  {2, outputs},
	"seed-195": {2, exitsTwo},
	"seed-201": {3, dropsOrder},
}

const (
	skipsTargeted   = "OpenTofu leaves out a planned change under -target"
	readsUntargeted = "OpenTofu reads objects that a destroy does not target"
	dropsMarks      = "OpenTofu drops sensitive marks when a delete fails"
	dropsOrder      = "OpenTofu drops an inherited create_before_destroy"
	exitsTwo        = "OpenTofu's -refresh-only exits 2 without drift"
	outputs         = "an output differs, for a reason that is not yet known"
)

func TestGeneratedAgainstTofu(t *testing.T) {
	ask, flotilla := oracle(t), Embedded(t)
	eachSeed(t, func(t *testing.T, s Scenario) {
		want := ask(t, s)
		if want.Cut != "" {
			t.Logf("OpenTofu broke down at step %d (%s); the steps before it are compared", len(want.Entries)+1, want.Cut)
		}
		known, departs := departures[s.Name]
		if !departs {
			agree(t, flotilla, s, want)
			return
		}
		if diff := want.Diff(flotilla.Play(t, s, &want)); !strings.HasPrefix(diff, fmt.Sprintf("step %d:", known.step)) {
			t.Errorf("want the first difference at step %d (%s), got:\n%s", known.step, known.why, diff)
		}
	})
}
