package commands

import (
	"os"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

const perEnvironment = `
variable "env" { default = "dev" }
resource "terraform_data" "db" { triggers_replace = var.env }
output "env" { value = "${terraform.workspace} ${var.env}" }
`

// embeddedAndOnAFleet runs a test on a project that has a bucket, but no backend block yet.
func embeddedAndOnAFleet(t *testing.T, test func(*testing.T, *harness.Project, *servers.Server)) {
	t.Parallel()
	for _, mode := range []string{"embedded", "fleet"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			bucket := servers.S3(t)
			p := harness.NewProject(t, perEnvironment, bucket.Env...)
			if mode == "fleet" {
				p.Env = append(p.Env, harness.StartFleet(t, harness.FleetOptions{}).Env())
			}
			test(t, p, bucket)
		})
	}
}

func TestAnotherKeyIsAnotherStack(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, p *harness.Project, bucket *servers.Server) {
		p.Write("backend.tf", bucket.With("key", nil).Block())
		p.Flotilla("plan").Exits(1).Says("Backend initialization required")
		p.Flotilla("init", "-input=false").Exits(1).Says(`"key"`)
		for _, env := range []string{"dev", "prod"} {
			p.Flotilla("init", "-reconfigure", "-backend-config=key="+env).OK()
			p.Flotilla("apply", "-auto-approve", "-var=env="+env).OK().Says("1 added, 0 changed, 0 destroyed")
		}
		p.Flotilla("plan", "-var=env=changed", "-out=for-prod").OK()
		p.Flotilla("init", "-backend-config=key=dev").Exits(1).Says("-migrate-state", "-reconfigure")
		p.Flotilla("init").OK()
		p.Flotilla("plan", "-var=env=prod", "-detailed-exitcode").OK()

		// A saved plan goes to the state that it was made for.
		p.Write("dev.hcl", `key = "dev"`)
		p.Flotilla("init", "-reconfigure", "-force-copy", "-backend-config=dev.hcl").OK()
		p.Flotilla("apply", "for-prod").OK()
		p.Flotilla("plan", "-detailed-exitcode").OK()
		if prod := string(bucket.Objects()["prod"]); !strings.Contains(prod, "changed") || p.Exists("terraform.tfstate") {
			t.Errorf("a local file was written, or prod's state is:\n%s", prod)
		}

		p.Write("backend.tf", bucket.With("key", "third").Block())
		p.Flotilla("output").Exits(1).Says("Backend initialization required")
		p.Write("backend.tf", "")
		p.Flotilla("apply", "-auto-approve", "-stack=a").Exits(1).Says("no longer has")
	})
}

func TestTheStateAndWorkspaceCommandsOnABackend(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, p *harness.Project, bucket *servers.Server) {
		p.Write("backend.tf", bucket.Block())
		p.Flotilla("init").OK()
		p.Flotilla("workspace", "new", "blue").OK()
		p.Flotilla("workspace", "list").OK().Says("  default\n* blue")
		p.Flotilla("apply", "-auto-approve").OK()
		p.Write("first.tfstate", p.Flotilla("state", "pull").OK().Stdout)
		p.Flotilla("state", "mv", "terraform_data.db", "terraform_data.old").OK()
		p.Flotilla("state", "list").OK().Says("terraform_data.old")
		p.Flotilla("state", "push", "first.tfstate").Exits(1).Says("newer state")
		p.Flotilla("state", "push", "-force", "first.tfstate").OK()
		p.Flotilla("state", "show", "terraform_data.db").OK()
		p.Flotilla("state", "history").OK().Says("state mv")
		p.Flotilla("plan", "-state=other").Exits(1)
		p.Flotilla("force-unlock", "-force", "no-such-lock").Exits(1)

		reader := harness.NewProject(t, `
data "terraform_remote_state" "db" {
  backend   = "s3"
  workspace = "blue"
  config    = `+bucket.Config()+`
}
output "read" { value = data.terraform_remote_state.db.outputs.env }
`)
		reader.Env = p.Env
		reader.Write("backend.tf", bucket.With("key", "reader").Block())
		reader.Flotilla("init").OK()
		reader.Flotilla("apply", "-auto-approve").OK().Says(`read = "blue dev"`)

		p.Flotilla("workspace", "select", "default").OK()
		p.Flotilla("workspace", "delete", "blue").Exits(1).Says("not empty")
		p.Flotilla("workspace", "delete", "-force", "blue").OK()
		reader.Flotilla("plan").Exits(1).Says("no stored state")
		for key := range bucket.Objects() {
			if strings.Contains(key, "blue") {
				t.Errorf("%s is left", key)
			}
		}
	})
}

func TestInitCopiesStatesToABackendAndBack(t *testing.T) {
	t.Parallel()
	bucket := servers.S3(t)
	p := harness.NewProject(t, perEnvironment, bucket.Env...)
	p.Flotilla("apply", "-auto-approve").OK()
	p.Flotilla("workspace", "new", "blue").OK()
	p.Flotilla("apply", "-auto-approve").OK()
	unchanged := func() {
		t.Helper()
		for _, workspace := range []string{"default", "blue"} {
			p.Flotilla("workspace", "select", workspace).OK()
			p.Flotilla("plan", "-detailed-exitcode").OK()
		}
	}

	p.Write("backend.tf", bucket.Block())
	p.Flotilla("init", "-input=false").Exits(1).Says("-force-copy")
	asked := p.Start("init")
	asked.WaitFor("copy existing state")
	if _, err := asked.Stdin.Write([]byte("yes\n")); err != nil {
		t.Fatal(err)
	}
	asked.Wait().OK()
	unchanged()
	if p.Exists("terraform.tfstate") || !p.Exists("terraform.tfstate.backup") {
		t.Error("the local file is to be kept as a backup, and only so")
	}

	p.Write("backend.tf", bucket.With("key", "moved").Block())
	p.Flotilla("init", "-force-copy").OK()
	unchanged()

	if err := os.Remove(p.Path("backend.tf")); err != nil {
		t.Fatal(err)
	}
	p.Flotilla("init").Exits(1).Says("-migrate-state")
	p.Flotilla("init", "-force-copy").OK()
	unchanged()
}

func TestAStackOnAFleetAndInABackendIsRefusedUntilOneIsChosen(t *testing.T) {
	t.Parallel()
	bucket := servers.S3(t)
	p := harness.NewProject(t, perEnvironment+"-- flotilla.hcl --\nstack = \"db\"\n", bucket.Env...)
	alone := p.Env
	p.Env = append(p.Env, harness.StartFleet(t, harness.FleetOptions{}).Env())
	p.Flotilla("apply", "-auto-approve").OK()
	p.Write("backend.tf", bucket.Block())
	p.Flotilla("init").OK()
	for _, command := range [][]string{{"plan"}, {"apply", "-auto-approve"}, {"output"}} {
		p.Flotilla(command...).Exits(1).Says("two states", "terraform_data.db: only in Flotilla's copy", "state choose")
	}
	connected := p.Env
	p.Env = alone
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("No fleet is named")
	p.Env = connected
	p.Flotilla("state", "choose", "flotilla").OK()
	p.Flotilla("plan", "-detailed-exitcode").OK()
}
