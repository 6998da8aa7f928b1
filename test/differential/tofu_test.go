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

	"github.com/flotilla-iac/flotilla/test/harness"
)

var update = flag.Bool("update", false, "record OpenTofu's answers where they have changed")

// TestRecordings holds the recordings against the real OpenTofu. Its answers
// depend on nothing of Flotilla's, so each is confirmed once on a machine, and again
// when the scenario, the recording, OpenTofu or the code that plays it changes.
func TestRecordings(t *testing.T) {
	tofu, common := Tofu(t), benchDigest(t)
	confirmed := filepath.Join(harness.ToolsDir(t), "confirmed-recordings")
	must(t, os.MkdirAll(confirmed, 0o755))
	eachScenario(t, "scenarios", func(t *testing.T, s Scenario) {
		stamp := func(recorded []byte) string {
			return filepath.Join(confirmed, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(recorded, common, s.Digest()))))
		}
		recorded, _ := os.ReadFile(recordingPath(s)) // a missing one has no stamp
		if _, err := os.Stat(stamp(recorded)); err == nil {
			return
		}
		answers := tofu.Play(t, s, nil)
		if *update {
			must(t, os.WriteFile(recordingPath(s), answers.Format(), 0o644))
		} else if diff := recording(t, s).Diff(answers); diff != "" {
			t.Fatal(diff)
		}
		must(t, os.WriteFile(stamp(answers.Format()), nil, 0o644))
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
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// TestRealProviders plays under both engines the scenarios that need outside providers.
func TestRealProviders(t *testing.T) {
	tofu, flotilla := Tofu(t), Embedded(t)
	eachScenario(t, "providers", func(t *testing.T, s Scenario) {
		agree(t, flotilla, s, tofu.Play(t, s, nil))
	})
}

func TestGeneratedAgainstTofu(t *testing.T) {
	tofu, flotilla := Tofu(t), Embedded(t)
	eachSeed(t, func(t *testing.T, s Scenario) {
		want := tofu.Play(t, s, nil)
		if want.Cut != "" {
			t.Logf("OpenTofu broke down at step %d (%s); the steps before it are compared", len(want.Entries)+1, want.Cut)
		}
		agree(t, flotilla, s, want)
	})
}
