package commands

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// tool runs Flotilla or OpenTofu in a project.
type tool func(p *harness.Project, args ...string) harness.Result

// Each suite under testdata/suites has a file of verdicts, which OpenTofu is held to as well.
func TestSuites(t *testing.T) { runSuites(t, (*harness.Project).Flotilla) }

func runSuites(t *testing.T, run tool) {
	t.Parallel()
	names, err := filepath.Glob("testdata/suites/*.txt")
	if err != nil || len(names) == 0 {
		t.Fatalf("there are no suites: %v", err)
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			files, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			cloud := simcloud.Start(t)
			p := harness.NewProject(t, string(files), cloud.Env())
			run(p, "init", "-backend=false").OK()
			args := []string{"test", "-json"}
			if p.Exists("arguments") {
				args = append(args, strings.Fields(p.Read("arguments"))...)
			}
			result := run(p, args...)
			got := verdicts(t, result) + changes(cloud)
			if diff := cmp.Diff(p.Read("verdicts"), got); diff != "" {
				t.Errorf("-want +got:\n%s\n%s\n%s", diff, got, result)
			}
			if left := cloud.Objects(); len(left) > 0 || p.Exists("terraform.tfstate") || p.Exists("errored_test.tfstate") {
				t.Errorf("it has left a state file, or the objects %v", left)
			}
		})
	}
}

// verdicts reduces the messages of "test -json" to what a CI system acts on.
func verdicts(t *testing.T, r harness.Result) string {
	t.Helper()
	var text strings.Builder
	for _, line := range r.Lines() {
		var m struct {
			Type    string
			Message string                        `json:"@message"`
			File    struct{ Path, Status string } `json:"test_file"`
			Run     struct{ Run, Status string }  `json:"test_run"`
		}
		if err := json.Unmarshal([]byte(line), &m); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		switch m.Type {
		case "test_file":
			fmt.Fprintf(&text, "%s: %s\n", m.File.Path, m.File.Status)
		case "test_run":
			fmt.Fprintf(&text, "  %s: %s\n", m.Run.Run, m.Run.Status)
		case "test_abstract", "test_summary":
			fmt.Fprintln(&text, m.Message)
		}
	}
	return fmt.Sprintf("%sexit %d\n", &text, r.Code)
}

// changes counts what reached the cloud.
func changes(cloud *simcloud.Cloud) string {
	counts := map[string]int{}
	for _, call := range cloud.Ledger().Matching(simcloud.Match{}) {
		counts[fmt.Sprint(call.Op, " ", call.Name)]++
	}
	var lines []string
	for what, n := range counts {
		lines = append(lines, fmt.Sprintf("%s x%d\n", what, n))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
