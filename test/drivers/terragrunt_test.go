//go:build realtools

package drivers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// units has one module, a network, and an app that takes the network's output.
const units = `
-- module/main.tf --
terraform {
  backend "s3" {}
}
variable "name" { type = string }
variable "value" {
  type    = string
  default = "unset"
}
variable "tags" { type = map(string) }
resource "sim_thing" "it" {
  name  = var.name
  value = var.value
  tags  = var.tags
}
output "id" { value = sim_thing.it.id }
-- live/network/terragrunt.hcl --
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../module" }
inputs = { name = "network", value = null, tags = { team = "net" } }
-- live/app/terragrunt.hcl --
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../module" }
dependency "network" { config_path = "../network" }
inputs = { name = "app", value = dependency.network.outputs.id, tags = {} }
`

func terragrunt(t *testing.T, p *harness.Project, binary, line string) harness.Result {
	t.Helper()
	// Only loopback is reached without a proxy, and nothing listens at this one.
	nowhere := "http://" + harness.FreeAddr(t)
	env := append(p.Env, "TG_TF_PATH="+binary, "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "HTTP_PROXY="+nowhere, "HTTPS_PROXY="+nowhere)
	return harness.Start(t, p.Dir, env, harness.Tool(t, "terragrunt/bin/terragrunt"), strings.Fields(line)...).Wait()
}

func TestTerragruntPlansALocalUnit(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, "resource \"terraform_data\" \"a\" {}\n-- terragrunt.hcl --\n")
	result := terragrunt(t, p, harness.Binary(t, harness.Flotilla), "plan").OK().Says("1 to add")
	if strings.Contains(result.Stderr, "WARN") {
		t.Errorf("Terragrunt warns:\n%s", result)
	}
}

func TestTerragruntRunsDependentUnits(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"embedded", "fleet"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			bucket := servers.S3(t)
			p := harness.NewProject(t, units, append(bucket.Env, cloud.Env())...)
			p.Write("live/root.hcl", `remote_state {
  backend = "s3"
  config  = merge(`+bucket.Config()+`, { key = "${path_relative_to_include()}.tfstate" })
}`)
			flotilla := named(t, "tofu")
			if mode == "fleet" {
				flotilla = harness.Binary(t, harness.Flotilla)
				p.Env = append(p.Env, harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}}).Env())
			}
			all := func(binary, line string) harness.Result {
				t.Helper()
				return terragrunt(t, p, binary, "run --all --working-dir live -- "+line)
			}

			all(flotilla, "apply").OK().Says("1 added")
			terragrunt(t, p, flotilla, "run --working-dir live/app -- show -json").OK().Says(`"value":"network-1"`)
			forget(t, p)
			all(harness.Tofu(t), "plan -detailed-exitcode").OK().Says("No changes")
			forget(t, p)
			all(flotilla, "plan -detailed-exitcode").OK().Says("No changes")
			all(flotilla, "destroy").OK().Says("1 destroyed")

			changes, err := cloud.Command([]string{"changes"})
			check(t, err)
			if got := strings.Join(strings.Fields(changes), " "); got != "create network create app delete app delete network" {
				t.Errorf("the cloud saw:\n%s", changes)
			}
		})
	}
}

// forget deletes Terragrunt's caches.
func forget(t *testing.T, p *harness.Project) {
	for _, unit := range []string{"network", "app"} {
		cache := p.Path(filepath.Join("live", unit, ".terragrunt-cache"))
		_, err := os.Stat(cache)
		check(t, err)
		check(t, os.RemoveAll(cache))
	}
}
