//go:build realtools

package pulumi

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// TestConformance runs Pulumi's conformance programs, but for those that the docs account for.
// CONFORMANCE_RUN chooses among them by a pattern.
func TestConformance(t *testing.T) {
	t.Parallel()
	runner := filepath.Join(harness.Root(t), "bin", "test", "pulumi-conformance")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", runner, ".")
	build.Dir = filepath.Join("testdata", "conformance")
	must(os.ReadDir(build.Dir)) // makes go test notice when the runner changes
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the runner: %v\n%s", err, out)
	}
	docs := must(os.ReadFile(filepath.Join(harness.Root(t), "docs", "compatibility.md")))
	excused := regexp.MustCompile(`\bl[123]-[a-z0-9-]+`).FindAllString(string(docs), -1)

	chosen := os.Getenv("CONFORMANCE_RUN")
	run := exec.Command(runner, "-flotilla", harness.Binary(t, harness.Flotilla), "-skip", strings.Join(excused, ","), "-run", chosen)
	if chosen == "" {
		run.Args = append(run.Args, "-share", strconv.Itoa(share()))
	}
	nowhere := "http://" + harness.FreeAddr(t)
	run.Env = harness.Environ(t, "PULUMI_HOME="+t.TempDir(), "HTTPS_PROXY="+nowhere, "HTTP_PROXY="+nowhere)
	run.Stderr = t.Output()
	var failures map[string]string
	must(0, json.Unmarshal(must(run.Output()), &failures))
	passed := 0
	for name, failure := range failures {
		if failure == "" {
			passed++
		} else if failure != "skipped" {
			t.Errorf("%s %s", name, failure)
		}
	}
	t.Logf("%d of %d pass", passed, len(failures))
	switch {
	case chosen != "":
	case len(failures)-len(excused) < 185:
		t.Errorf("the docs excuse %d of %d, and at least 185 must pass", len(excused), len(failures))
	case whole() && passed+len(excused) != len(failures), passed == 0:
		t.Errorf("%d pass and the docs account for %d; together they must be all", passed, len(excused))
	}
}
