// Package e2e tests Flotilla's main promises through its real programs.
package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestMain(m *testing.M) {
	harness.RaceProduct()
	m.Run()
}

func TestScripts(t *testing.T) { harness.RunScripts(t, "testdata/scripts") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// quickstart copies the example out of the checkout, without what a run left in it.
// No provider can be installed there.
func quickstart(t *testing.T) *harness.Project {
	p := harness.NewProject(t, "")
	for _, name := range []string{"main.tf", "modules/service/main.tf"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", "quickstart", name))
		must(t, err)
		p.Write(name, string(text))
	}
	p.Write("none.tfrc", "provider_installation {\n  filesystem_mirror { path = \"none\" }\n}\n")
	p.Env = append(p.Env, "TF_CLI_CONFIG_FILE="+p.Path("none.tfrc"))
	return p
}

// runQuickstart takes the example through its life with one build of flotilla.
func runQuickstart(t *testing.T, flotilla string) {
	p := quickstart(t)
	p.Exec(flotilla, "init").OK()
	p.Exec(flotilla, "apply", "-auto-approve").OK().Says("5 added", "Release 1.0.0 is up", "10.0.1.10")
	p.Exec(flotilla, "plan", "-detailed-exitcode").OK().Says("No changes")
	p.Exec(flotilla, "apply", "-auto-approve", "-var", "release=2").OK().Says("4 added, 0 changed, 4 destroyed")
	p.Exec(flotilla, "destroy", "-auto-approve").OK().Says("5 destroyed")
}

func TestQuickstart(t *testing.T) {
	t.Parallel()
	runQuickstart(t, harness.Binary(t, harness.Flotilla))
}

func TestApprovalIsAsked(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, `resource "sim_thing" "a" { name = "a" }`, cloud.Env())
	p.Flotilla("init").OK()
	answer := func(word string) harness.Result {
		apply := p.Start("apply")
		apply.WaitFor("Enter a value")
		if made := cloud.Objects(); len(made) != 0 {
			t.Fatalf("made %v before any approval", made)
		}
		_, err := apply.Stdin.Write([]byte(word + "\n"))
		must(t, err)
		return apply.Wait()
	}
	answer("y").Exits(1)
	answer("yes").OK().Says("1 added")
}
