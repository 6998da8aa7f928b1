package drivers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// named gives Flotilla under another name.
func named(t *testing.T, name string) string {
	link := filepath.Join(t.TempDir(), name)
	check(t, os.Symlink(harness.Binary(t, harness.Flotilla), link))
	return link
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// What Atlantis looks for in the output.
var (
	versionLine = regexp.MustCompile(`(?:Terraform|OpenTofu) v(\d+\.\d+\.\d+)\s`)
	summaryLine = regexp.MustCompile(`Plan: (?:\d+ to import, )?\d+ to add, \d+ to change, \d+ to destroy(?:, \d+ to forget)?\.`)
	markedLine  = regexp.MustCompile(`(?m)^ {2}([-+~]) resource "sim_thing" "(\w+)"`)
)

const (
	noChanges      = "No changes. Your infrastructure matches the configuration."
	changedOutside = "Note: Objects have changed outside of Terraform"
)

// server stands for Atlantis: it has a plugin cache, and makes a clone for each command.
type server struct {
	*testing.T
	binary  string
	backend string
	env     []string
}

// clone checks a commit out on a machine that has kept nothing, and selects the workspace.
func (s *server) clone(files string) *harness.Project {
	p := harness.NewProject(s, files, s.env...)
	p.Write("backend.tf", s.backend)
	p.Exec(s.binary, "init", "-input=false", "-upgrade").OK()
	if shown := p.Exec(s.binary, "workspace", "show").OK().Stdout; shown != "default\n" {
		s.Fatalf("a new clone is in the workspace %q", shown)
	}
	if p.Exec(s.binary, "workspace", "select", "staging").Code != 0 {
		p.Exec(s.binary, "workspace", "new", "staging").OK()
	}
	return p
}

// plan gives the text that Atlantis would post.
func (s *server) plan(p *harness.Project) string {
	out := p.Exec(s.binary, "plan", "-input=false", "-refresh", "-out", p.Path("staging.tfplan")).OK().Stdout
	if last := strings.LastIndex(out, "Refreshing state..."); last >= 0 {
		_, out, _ = strings.Cut(out[last:], "\n")
	}
	return out
}

func (s *server) reads(comment, summary, marks string) {
	s.Helper()
	var marked []string
	for _, match := range markedLine.FindAllStringSubmatch(comment, -1) {
		marked = append(marked, match[1]+match[2])
	}
	if summaryLine.FindString(comment) != summary || strings.Join(marked, " ") != marks {
		s.Fatalf("want %q and %q in:\n%s", summary, marks, comment)
	}
}

const firstCommit = `
resource "sim_thing" "kept" { name = "kept" }
resource "sim_thing" "gone" { name = "gone" }
resource "sim_thing" "copy" {
  name  = "copy"
  value = sim_thing.kept.output
}
`

const secondCommit = `
resource "sim_thing" "kept" {
  name  = "kept"
  value = "second"
}
resource "sim_thing" "copy" {
  name  = "copy"
  value = sim_thing.kept.output
}
resource "sim_thing" "new" {
  name  = "new"
  value = file("${abspath(path.module)}/value.txt")
  provisioner "local-exec" { command = "touch '${path.cwd}/provisioned'" }
}
-- value.txt --
from a file
`

func TestAtlantisPlansInOneCloneAndAppliesInAnother(t *testing.T) {
	t.Parallel()
	for mode, name := range map[string]string{"embedded": "terraform", "fleet": "tofu1.11.5"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			bucket := servers.S3(t)
			s := &server{T: t, binary: named(t, name), backend: bucket.Block()}
			s.env = append(bucket.Env, cloud.Env(), "TF_IN_AUTOMATION=true", "TF_PLUGIN_CACHE_DIR="+harness.UserDir(t))
			if mode == "fleet" {
				s.env = append(s.env, harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}}).Env())
			}
			playAtlantis(s, cloud)
		})
	}
}

func playAtlantis(s *server, cloud *simcloud.Cloud) {
	first := s.clone(firstCommit)
	if version := first.Exec(s.binary, "version").OK().Stdout; !versionLine.MatchString(version) {
		s.Fatalf("no version in %q", version)
	}
	s.reads(s.plan(first), "Plan: 3 to add, 0 to change, 0 to destroy.", "+copy +gone +kept")
	first.Exec(s.binary, "apply", "-input=false", first.Path("staging.tfplan")).OK()

	cloud.Drift("kept-1", "value", "by hand")
	planned := s.clone(secondCommit)
	comment := s.plan(planned)
	drift, changes, _ := strings.Cut(comment, "will perform the following actions")
	s.reads(changes, "Plan: 1 to add, 2 to change, 1 to destroy.", "~copy -gone ~kept +new")
	if !strings.Contains(drift, changedOutside) {
		s.Fatalf("no note of drift in:\n%s", comment)
	}
	var document tfjson.Plan
	planned.Exec(s.binary, "show", "-json", planned.Path("staging.tfplan")).OK().JSON(&document)
	if len(document.ResourceChanges) != 4 {
		s.Errorf("a policy check would see %d changes", len(document.ResourceChanges))
	}

	saved := planned.Read("staging.tfplan")
	check(s.T, os.RemoveAll(planned.Dir))
	p := s.clone(secondCommit)
	p.Write("staging.tfplan", saved)
	p.Exec(s.binary, "apply", "-input=false", p.Path("staging.tfplan")).OK().Says("Apply complete! Resources: 1 added, 2 changed, 1 destroyed.")
	if !p.Exists("provisioned") {
		s.Error("path.cwd was not the clone that applied")
	}
	p.Exec(s.binary, "apply", "-input=false", p.Path("staging.tfplan")).Exits(1).Says("stale")

	p.Exec(s.binary, "state", "rm", "sim_thing.copy").OK()
	p.Exec(s.binary, "import", "sim_thing.copy", "copy-1").OK()
	if comment := s.plan(p); !strings.Contains(comment, noChanges) {
		s.Errorf("the last plan is:\n%s", comment)
	}
}

func TestUnderOpenTofusNameAPulumiProjectIsPassedOver(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, "locals {\na=1\n}\n-- Pulumi.yaml --\nname: beside\nruntime: nodejs\n")
	p.Exec(named(t, "tofu"), "fmt").OK().Says("main.tf")
}
