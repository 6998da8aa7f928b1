//go:build realtools

package holders

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// These need no outside tool. They are here because `make test` runs in CI under the race detector.

func TestAThousandSchedulesOfHolders(t *testing.T) {
	seen := runSchedules(t, 1000)
	for _, what := range []string{
		"a paused holder that is fenced", "two takers at once", "a write whose answer was lost", "a crash between state and digest",
		"OpenTofu over a journal", "a lock broken under a live holder", "a refusal that lists what differs",
	} {
		if seen[what] == 0 {
			t.Errorf("no schedule had %s", what)
		}
	}
}

// The simulation is built again with holders that seal nobody.
func TestHoldersFailWithoutTheFence(t *testing.T) {
	const fence = "if len(places) == 0 {"
	path, err := filepath.Abs("../../../internal/store/holder/chain.go")
	must(err)
	source, err := os.ReadFile(path)
	if err != nil || strings.Count(string(source), fence) != 1 {
		t.Fatalf("%s does not have %q once (%v)", path, fence, err)
	}
	mutant := filepath.Join(t.TempDir(), "chain.go")
	must(os.WriteFile(mutant, []byte(strings.Replace(string(source), fence, "if len(places) >= 0 {", 1)), 0o600))
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	config, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	must(err)
	must(os.WriteFile(overlay, config, 0o600))
	out, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSchedules$", ".", "-schedules", "2000").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "replay with") {
		t.Fatalf("the simulation found nothing wrong:\n%s", out)
	}
	t.Logf("%s", out)
}
