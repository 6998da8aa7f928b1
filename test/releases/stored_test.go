package releases

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var record = flag.String("record", "", "add the fixtures of a `release`")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixtures returns one fixture of every release, after recording it if asked to.
func fixtures(t *testing.T, name string, write func(file string)) []string {
	if *record != "" {
		file := filepath.Join("testdata", *record, name)
		if _, err := os.Stat(file); err == nil {
			t.Fatalf("%s exists, and a fixture is never changed", file)
		}
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		write(file)
	}
	files, _ := filepath.Glob(filepath.Join("testdata", "*", name))
	if len(files) == 0 {
		t.Fatalf("no release has %s", name)
	}
	return files
}

// folders runs open on a copy of the folder that each release left after use.
func folders(t *testing.T, name, files string, use, open func(*harness.Project)) {
	t.Parallel()
	const passphrase = "PULUMI_CONFIG_PASSPHRASE=fixture"
	for _, file := range fixtures(t, name+".zip", func(file string) {
		p := harness.NewProject(t, files, passphrase)
		use(p)
		// A store in the folder is taken in by the first command.
		check(t, os.RemoveAll(filepath.Join(p.Store(), "holder")))
		check(t, os.Rename(p.Store(), p.Path(".flotilla")))
		out, err := os.Create(file)
		check(t, err)
		archive := zip.NewWriter(out)
		check(t, archive.AddFS(os.DirFS(p.Dir)))
		check(t, archive.Close())
		check(t, out.Close())
	}) {
		p := unpack(t, file, passphrase)
		open(p)
		if p.Exists(".flotilla") {
			t.Error("the store is still in the folder")
		}
	}
}

func unpack(t *testing.T, file string, env ...string) *harness.Project {
	archive, err := zip.OpenReader(file)
	check(t, err)
	p := harness.NewProject(t, "-- empty --\n", env...)
	check(t, os.CopyFS(p.Dir, archive))
	check(t, archive.Close())
	return p
}

const configuration = `
variable "word" { default = "first" }
resource "terraform_data" "kept" { input = sensitive(var.word) }
resource "terraform_data" "each" {
  for_each = toset(["a", "b"])
  input    = "${each.key} ${terraform_data.kept.id}"
}
output "word" { value = var.word }
`

func TestStateHistoryAndSavedPlan(t *testing.T) {
	folders(t, "terraform", configuration, func(p *harness.Project) {
		p.Flotilla("apply", "-auto-approve").OK()
		p.Flotilla("apply", "-auto-approve", "-var", "word=second").OK()
		p.Flotilla("plan", "-var", "word=third", "-out", "saved.plan").OK()
		// Without these files, the store is all there is to read.
		check(t, os.Remove(p.Path("terraform.tfstate")))
		check(t, os.RemoveAll(p.Path("terraform.tfstate.backup")))
	}, func(p *harness.Project) {
		p.Flotilla("plan", "-var", "word=second", "-detailed-exitcode").OK()
		p.Flotilla("state", "pull", "-version", "1").OK().Says(`"first"`, `"index_key":"b"`).Omits(`"second"`)
		p.Flotilla("report").OK().Says("terraform_data.kept")
		p.Flotilla("show", "saved.plan").OK().Says(`"second" -> "third"`)
		p.Flotilla("apply", "saved.plan").OK().Says("0 added, 1 changed, 0 destroyed")
		p.Flotilla("output", "-raw", "word").OK().Says("third")
	})
}

func TestInterruptedRun(t *testing.T) {
	const killed = configuration + `
resource "terraform_data" "last" {
  depends_on = [terraform_data.each]
  provisioner "local-exec" { command = "echo under way; sleep 600" }
}`
	folders(t, "interrupted", killed, func(p *harness.Project) {
		apply := p.Start("apply", "-auto-approve")
		apply.WaitFor("last (local-exec): under way")
		apply.Kill()
	}, func(p *harness.Project) {
		p.Flotilla("state", "pending").OK().Says("terraform_data.last", "provision")
		if stored := p.Flotilla("state", "list").OK().Lines(); len(stored) != 4 {
			t.Errorf("the state has %s", strings.Join(stored, ", "))
		}
	})
}

const project = `
-- Pulumi.yaml --
name: shop
runtime: nodejs
-- export.json --
{"version": 3, "deployment": {"manifest": {"time": "2026-01-01T00:00:00Z", "magic": "", "version": ""}, "resources": [
  {"urn": "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev", "type": "pulumi:pulumi:Stack", "custom": false, "outputs": {"address": "shop.example"}},
  {"urn": "urn:pulumi:dev::shop::pulumi:providers:toy::default", "type": "pulumi:providers:toy", "custom": true, "id": "p-1"},
  {"urn": "urn:pulumi:dev::shop::toy:index:Thing::web", "type": "toy:index:Thing", "custom": true, "id": "web-1", "protect": true,
   "inputs": {"size": 3}, "outputs": {"size": 3, "tags": ["x"]}, "parent": "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev",
   "provider": "urn:pulumi:dev::shop::pulumi:providers:toy::default::p-1"}]}}
`

func TestPulumiStack(t *testing.T) {
	folders(t, "pulumi", project, func(p *harness.Project) {
		p.Flotilla("state", "push", "--stack", "dev", "export.json").OK()
	}, func(p *harness.Project) {
		p.Flotilla("state", "pull", "--stack", "dev").OK().Says(`"id": "web-1"`, `"protect": true`, `"size": 3`, "default::p-1")
		p.Flotilla("output", "--stack", "dev").OK().Says("shop.example")
	})
}

// The first release left the organization out of a stack's name.
func TestPulumiStackIsClaimedByItsOrganization(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader(filepath.Join("testdata", "1", "pulumi.zip"))
	check(t, err)
	defer archive.Close()
	p := harness.NewProject(t, "-- empty --\n")
	check(t, os.CopyFS(p.Dir, archive))
	before := p.Flotilla("state", "list", "-s", "dev").OK().Stdout

	for _, command := range []string{"up --yes", "stack init", "stack select --create", "stack import export.json"} {
		p.Flotilla(append(strings.Fields(command), "-stack", "acme/dev")...).Exits(1).Says("flotilla stack claim acme/shop/dev")
	}
	p.Flotilla("stack", "claim", "acme/dev").OK().Says("3 resources")
	if after := p.Flotilla("state", "list", "-s", "acme/dev").OK().Stdout; after != before {
		t.Errorf("the stack had\n%s\nand has\n%s", before, after)
	}
	p.Flotilla("state", "history", "-stack", "acme/dev").OK().Says("state push", "stack claim")

	p.Flotilla("stack", "claim", "other/dev").Exits(1).Says("nothing to claim")
	p.Flotilla("state", "list", "-s", "dev").Exits(1).Says("no stack named 'dev'", "acme/shop/dev")
	p.Flotilla("stack", "init", "dev").OK()
	p.Flotilla("state", "list").OK().Omits("web")
	p.Flotilla("stack", "ls").OK().Says("  acme/shop/dev", "* dev")
}
