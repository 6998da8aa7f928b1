//go:build realtools

package e2e

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

const realProviders = `
variable "generation" { default = "1" }
variable "renewal" { default = 1 }

resource "random_pet" "host" {
  keepers = { generation = var.generation }
}
resource "random_password" "admin" { length = 16 }
resource "tls_private_key" "key" { algorithm = "ECDSA" }
resource "tls_self_signed_cert" "cert" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 240
  early_renewal_hours   = var.renewal
  allowed_uses          = ["server_auth"]
  subject { common_name = random_pet.host.id }
}
resource "local_file" "cert" {
  filename = "${path.module}/out/cert.pem"
  content  = tls_self_signed_cert.cert.cert_pem
}
resource "null_resource" "reload" {
  triggers = { cert = local_file.cert.id }
}
output "password" {
  value     = random_password.admin.result
  sensitive = true
}
`

func TestRealProviders(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		liveAndDie(t, harness.NewProject(t, realProviders))
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		p := harness.NewProject(t, realProviders, harness.StartFleet(t, harness.FleetOptions{Workers: 2}).Env())
		p.Write("flotilla.hcl", `stack = "real"`)
		liveAndDie(t, p)
	})
}

func liveAndDie(t *testing.T, p *harness.Project) {
	p.Flotilla("init").OK()
	created := p.Flotilla("apply", "-auto-approve").OK().Says("6 added")
	created.Omits("PRIVATE KEY", p.Flotilla("output", "-raw", "password").OK().Stdout)
	first := p.Read("out/cert.pem")
	if !strings.Contains(first, "BEGIN CERTIFICATE") {
		t.Errorf("the file on the user's machine holds %q", first)
	}
	p.Flotilla("plan", "-detailed-exitcode").OK().Says("No changes")

	p.Write("terraform.tfvars", "renewal = 2")
	p.Flotilla("apply", "-auto-approve").OK().Says("0 added, 1 changed, 0 destroyed")
	p.Flotilla("apply", "-auto-approve", "-var", "generation=2").OK().Says("4 added, 0 changed, 4 destroyed")
	if p.Read("out/cert.pem") == first {
		t.Error("the replacement left the old certificate")
	}
	p.Flotilla("destroy", "-auto-approve").OK().Says("6 destroyed")
	if p.Exists("out/cert.pem") {
		t.Error("destroy left the certificate")
	}
}

func TestAlternatingWithTofu(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, realProviders)
	p.Flotilla("init").OK()
	p.Flotilla("apply", "-auto-approve").OK()
	p.Tofu("plan", "-detailed-exitcode").OK()
	lock := p.Read(".terraform.lock.hcl")
	p.Tofu("init", "-lockfile=readonly").OK()

	p.Write("terraform.tfvars", "generation = 2")
	p.Tofu("apply", "-auto-approve", "-no-color").OK().Says("4 added")
	p.Flotilla("plan", "-detailed-exitcode").OK()

	p.Write("terraform.tfvars", "generation = 3")
	p.Flotilla("apply", "-auto-approve").OK().Says("4 added")
	p.Tofu("plan", "-detailed-exitcode").OK()

	p.Tofu("destroy", "-auto-approve", "-no-color").OK().Says("6 destroyed")
	p.Flotilla("plan", "-detailed-exitcode").Exits(2).Says("6 to add")
	if p.Read(".terraform.lock.hcl") != lock {
		t.Error("the lock file changed")
	}
}

func TestTakingOverAFolderFromTofu(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, realProviders)
	p.Tofu("init").OK()
	p.Tofu("apply", "-auto-approve").OK()
	before := p.Read("terraform.tfstate")
	p.Flotilla("plan", "-detailed-exitcode").OK().Says("No changes")
	if p.Read("terraform.tfstate") != before {
		t.Error("a plan rewrote the state file")
	}

	// To a fleet, and back.
	local := p.Env
	p.Write("flotilla.hcl", `stack = "moved"`)
	p.Env = append(p.Env, harness.StartFleet(t, harness.FleetOptions{}).Env())
	p.Flotilla("state", "push", "terraform.tfstate").OK()
	p.Flotilla("plan", "-detailed-exitcode").OK()
	p.Write("terraform.tfvars", "generation = 2")
	p.Flotilla("apply", "-auto-approve").OK().Says("4 added")
	p.Write("pulled.json", p.Flotilla("state", "pull").OK().Stdout)
	p.Env = local
	p.Tofu("state", "push", "pulled.json").OK()
	p.Tofu("plan", "-detailed-exitcode").OK()
}
