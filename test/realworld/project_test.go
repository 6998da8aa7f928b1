//go:build realtools

package realworld

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject is an initialised folder with some files from testdata.
func newProject(t testing.TB, env []string, files ...string) *harness.Project {
	t.Helper()
	p := harness.NewProject(t, "", env...)
	for _, name := range files {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		check(t, err)
		p.Write(name, string(content))
	}
	p.Flotilla("init").OK()
	return p
}

// wantPlan requires an engine to plan just these changes, each as "address action".
func wantPlan(t *testing.T, engine func(...string) harness.Result, want ...string) {
	t.Helper()
	exit := 0
	if len(want) > 0 {
		exit = 2
	}
	result := engine("plan", "-json", "-detailed-exitcode").Exits(exit)
	var got []string
	for _, line := range result.Lines() {
		var message struct {
			Type   string
			Change struct {
				Resource struct{ Addr string }
				Action   string
			}
		}
		check(t, json.Unmarshal([]byte(line), &message))
		if message.Type == "planned_change" {
			got = append(got, message.Change.Resource.Addr+" "+message.Change.Action)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("%s planned\n%s\nwant\n%s", result.Command, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// bothPlan is wantPlan for Flotilla and for OpenTofu, on the same state.
func bothPlan(t *testing.T, p *harness.Project, want ...string) {
	t.Helper()
	wantPlan(t, p.Flotilla, want...)
	wantPlan(t, p.Tofu, want...)
}

func destroy(t *testing.T, p *harness.Project) {
	t.Helper()
	p.Flotilla("destroy", "-auto-approve").OK()
	if left := p.Flotilla("state", "list").OK().Stdout; left != "" {
		t.Errorf("still in the state:\n%s", left)
	}
}
