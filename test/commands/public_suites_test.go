//go:build realtools

package commands

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var suites = flag.String("suites", "", "a `folder` of modules whose own tests are run under both tools")

// The modules' tests are run as they are, so take those that mock their providers, or cut the network off.
func TestPublicSuites(t *testing.T) {
	if *suites == "" {
		t.Skip("-suites names no folder")
	}
	modules, err := os.ReadDir(*suites)
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range modules {
		t.Run(module.Name(), func(t *testing.T) {
			under := func(run tool) string {
				p := harness.NewProject(t, "", "TF_CLI_CONFIG_FILE="+harness.Tool(t, "tofurc"))
				if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(*suites, module.Name()))); err != nil {
					t.Fatal(err)
				}
				run(p, "init", "-backend=false").OK()
				return verdicts(t, run(p, "test", "-json"))
			}
			theirs := under((*harness.Project).Tofu)
			if diff := cmp.Diff(theirs, under((*harness.Project).Flotilla)); diff != "" {
				t.Errorf("-tofu +flotilla:\n%s", diff)
			}
			t.Log(theirs)
		})
	}
}
