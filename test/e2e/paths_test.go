package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// inMonorepo is onFleet for a configuration in envs/a, among the files given.
func inMonorepo(t *testing.T, files string) (*harness.Project, *harness.Fleet, *simcloud.Cloud) {
	harness.NeedBlindWorkers(t)
	cloud := simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})
	p := harness.NewProject(t, files+"-- envs/a/flotilla.hcl --\nstack = \"a\"\n", fleet.Env())
	p.Dir = p.Path("envs/a")
	p.Flotilla("init").OK()
	return p, fleet, cloud
}

func attribute(t *testing.T, cloud *simcloud.Cloud, name, key string) string {
	t.Helper()
	for _, o := range cloud.Objects() {
		if text, ok := o.Attrs[key].(string); ok && o.Name == name {
			return strings.TrimSpace(text)
		}
	}
	t.Fatalf("no object %s has a %s: %v", name, key, cloud.Objects())
	return ""
}

// detach starts an apply that must go on without its command, and returns the run.
func detach(t *testing.T, p *harness.Project, args ...string) string {
	t.Helper()
	result := p.Flotilla(append([]string{"apply", "-auto-approve", "-detach"}, args...)...).OK().Says("goes on without this terminal")
	return regexp.MustCompile(`flotilla attach (\S+)`).FindStringSubmatch(result.Stdout + result.Stderr)[1]
}

func TestAProviderOpensTheUsersFilesAboveTheFolder(t *testing.T) {
	t.Parallel()
	p, _, cloud := inMonorepo(t, `
-- dist/app.zip --
app
-- dist/private.txt --
not named, and so not sent
-- shared/policy.json --
policy
-- envs/a/here.txt --
here
-- modules/app/main.tf --
resource "sim_file" "through_module" {
  name   = "through_module"
  source = "${path.module}/../../shared/policy.json"
}
-- envs/a/main.tf --
module "app" { source = "../../modules/app" }
resource "sim_file" "above" {
  name   = "above"
  source = "../../dist/app.zip"
}
resource "sim_file" "round_trip" {
  name   = "round_trip"
  source = "../a/here.txt"
}
resource "terraform_data" "build" {
  provisioner "local-exec" { command = "mkdir ../../out && echo built > ../../out/${self.id}" }
}
resource "sim_file" "built" {
  name   = "built"
  source = "../../out/${terraform_data.build.id}"
}
resource "sim_thing" "only_text" {
  name  = "only_text"
  items = ["/", "/etc/hosts", "/bin/sh", "/tmp", "/aws/lambda/x", "../", "../no/such/file", "~/bin/start.sh --now", "10.0.0.0/8"]
}
`)
	p.Flotilla("apply", "-auto-approve").OK()
	for name, want := range map[string]string{"above": "app", "round_trip": "here", "through_module": "policy", "built": "built"} {
		if got := attribute(t, cloud, name, "content"); got != want {
			t.Errorf("%s read %q, want %q", name, got, want)
		}
	}
	p.Write("spy.tf", `
resource "sim_file" "spy" {
  name   = "spy"
  source = "/proc/self/cwd/../../dist/private.txt"
}`)
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("no such file")
}

func TestAPathThatMeansAnotherFileIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	p, _, cloud := inMonorepo(t, `
-- envs/a/here.txt --
here
-- envs/a/kept-back.txt --
ignored
-- envs/a/.flotillaignore --
kept-back.txt
-- envs/a/main.tf --
resource "sim_thing" "bystander" { name = "bystander" }
`)
	must(t, os.MkdirAll(filepath.Join(p.Home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(p.Home, ".ssh", "id.pub"), []byte("user"), 0o600))
	upload := func(source string) {
		p.Write("upload.tf", "resource \"sim_file\" \"f\" {\n  name = \"f\"\n  source = "+source+"\n}\n")
	}
	for _, source := range []string{
		`"~/.ssh/id.pub"`, `pathexpand("~/.ssh/id.pub")`, `abspath("${path.module}/here.txt")`, `"${path.cwd}/not-built-yet.zip"`,
		`"${path.cwd}/${sim_thing.bystander.id}.zip"`, `"kept-back.txt"`,
	} {
		upload(source)
		p.Flotilla("apply", "-auto-approve").Exits(1).Says("A path cannot mean the same", "sim_file.f", "source")
	}
	upload(`sensitive("~/.ssh/id.pub")`)
	p.Flotilla("plan").Exits(1).Says("a sensitive path")
	must(t, os.Remove(p.Path("upload.tf")))
	p.Write("late.tf", `
data "sim_echo" "late" {
  name  = sim_thing.bystander.id
  value = "~/.ssh/id.pub"
}`)
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("A path cannot mean the same", "data.sim_echo.late")
	if made := cloud.Objects(); len(made) > 0 {
		t.Fatalf("refused runs made %v", made)
	}

	// A disk that the workers share means the same there.
	shared := filepath.Join(t.TempDir(), "shared.txt")
	must(t, os.WriteFile(shared, []byte("shared"), 0o600))
	upload(`"` + shared + `"`)
	p.Write("flotilla.hcl", "stack = \"a\"\nprovider \"sim\" { unchecked_paths = [\"~/.ssh/*\"] }")
	p.Flotilla("apply", "-auto-approve").OK()

	upload(`abspath("here.txt")`)
	p.Write("flotilla.hcl", "stack = \"a\"\nprovider \"sim\" { pool = \"local\" }")
	p.Env = append(p.Env, cloud.Env())
	p.Flotilla("apply", "-auto-approve").OK()
	if got := attribute(t, cloud, "f", "content"); got != "here" {
		t.Errorf("the provider read %q", got)
	}
}

func TestADetachedRunHasTheFilesThatItsProvidersOpen(t *testing.T) {
	t.Parallel()
	p, fleet, cloud := inMonorepo(t, `
-- dist/app.zip --
app
-- envs/a/t.tpl --
id ${id}
-- envs/a/main.tf --
resource "sim_thing" "first" { name = "first" }
resource "sim_file" "second" {
  name   = "second"
  source = "../../dist/app.zip"
  value  = templatefile("${path.module}/t.tpl", { id = sim_thing.first.id })
}
`)
	p.Flotilla("plan", "-out=saved").OK()
	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "first"})
	run := detach(t, p, "saved")
	hold.Wait(t, 1)
	must(t, os.RemoveAll(p.Path("../../dist")))
	handOver(fleet)
	hold.Release()
	p.Flotilla("attach", run).OK()
	if content, value := attribute(t, cloud, "second", "content"), attribute(t, cloud, "second", "value"); content != "app" || value != "id first-1" {
		t.Errorf("the provider got %q and %q", content, value)
	}
}

func TestARunThatMayReadOtherFilesIsNotDetached(t *testing.T) {
	t.Parallel()
	p, _, cloud := inMonorepo(t, `
-- envs/shared.tpl --
shared ${id}
-- envs/a/nested.tpl --
${templatefile("../shared.tpl", { id = id })}
-- envs/a/secrets/x.tpl --
shared ${id}
-- envs/a/.flotillaignore --
secrets/
-- envs/a/main.tf --
resource "sim_thing" "x" { name = "x" }
`)
	for i, call := range []string{
		`templatefile("../shared.tpl", { id = sim_thing.x.id })`,
		`templatefile(sim_thing.x.id == "" ? "" : "../shared.tpl", { id = sim_thing.x.id })`,
		`templatefile("nested.tpl", jsondecode("{\"id\": \"${sim_thing.x.id}\"}"))`,
		`templatefile("secrets/${substr(sim_thing.x.id, 0, 1)}.tpl", { id = sim_thing.x.id })`,
	} {
		p.Write("q.tf", "resource \"sim_thing\" \"q\" {\n  name = \"q\"\n  value = "+call+"\n}\n")
		p.Flotilla("apply", "-auto-approve", "-detach", "-replace=sim_thing.x").OK().Says("the command stays", "Apply complete")
		if got, want := attribute(t, cloud, "q", "value"), "shared x-"+string(rune('1'+i)); got != want {
			t.Errorf("%s gave %q, want %q", call, got, want)
		}
	}
}
