//go:build realtools

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// These need no outside tool. They are here because `make test` runs in CI under
// the race detector, which slows a simulation tenfold and has nothing to find in it.

func TestTenThousandSchedules(t *testing.T) { runSchedules(t, 10_000) }

// The simulation is built again with one safeguard taken out of the real source.
func TestTheSimulationBites(t *testing.T) {
	for name, m := range map[string]struct{ file, from, to string }{
		"fence":  {"attempts.go", "if o.Epoch < r.epoch {", "if false {"},
		"memory": {"attempts.go", "r.seen[pt.Attempt] = struct{}{}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("../../internal/worker/attempts", m.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), m.from) != 1 {
				t.Fatalf("%s does not have %q once (%v)", path, m.from, err)
			}
			mutant, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			config, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
			for file, content := range map[string]string{mutant: strings.Replace(string(source), m.from, m.to, 1), overlay: string(config)} {
				if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			out, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSchedules$", ".", "-schedules", "10000").CombinedOutput()
			if err == nil || !strings.Contains(string(out), "replay with") {
				t.Fatalf("the simulation found nothing wrong:\n%s", out)
			}
			t.Logf("%s", out)
		})
	}
}
