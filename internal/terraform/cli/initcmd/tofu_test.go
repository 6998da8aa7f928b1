//go:build realtools

package initcmd

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules"
	"github.com/flotilla-iac/flotilla/test/harness"
)

func (s *shell) tofu(line string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), harness.Tofu(s), append(strings.Fields(line), "-no-color")...)
	cmd.Dir, cmd.Env = s.dir, append(s.env, "CHECKPOINT_DISABLE=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("tofu %s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (s *shell) modules() []modules.Record {
	var manifest struct{ Modules []modules.Record }
	if err := json.Unmarshal([]byte(s.read(".terraform/modules/modules.json")), &manifest); err != nil {
		s.Fatal(err)
	}
	return slices.SortedFunc(slices.Values(manifest.Modules), func(a, b modules.Record) int { return cmp.Compare(a.Key, b.Key) })
}

func TestBothEnginesInstallTheSameFromARegistry(t *testing.T) {
	server := newRegistry(t)
	files := map[string]string{
		"terraform.tfstate": stateOf("registry.terraform.io/acme/old"),
		"local/main.tf":     `module "sub" { source = "acme/net/widget//sub" }`,
		"main.tf": callsNet + `
			module "local" { source = "./local/" }
			module "zip" { source = "` + server.URL + `/files/net.zip//sub?x=1" }
			terraform {
			  required_providers {
			    widget = { source = "acme/widget", version = "!=1.5, >= 1.0.0, <=1.0, > 0.9.0-rc1, ~> 1.0.0, 1.0.0" }
			  }
			}`,
	}
	ours, theirs := newShell(t, server, files), newShell(t, server, files)
	ours.run("init", 0, "")
	theirs.tofu("init")
	lock := theirs.read(".terraform.lock.hcl")
	if got := ours.read(".terraform.lock.hcl"); got != lock {
		t.Errorf("we wrote\n%s\nand OpenTofu\n%s", got, lock)
	}
	if a, b := ours.modules(), theirs.modules(); !slices.Equal(a, b) {
		t.Errorf("we recorded\n%v\nand OpenTofu\n%v", a, b)
	}
	downloads := server.Hits(".zip")
	ours.tofu("init")
	theirs.run("init", 0, "")
	if server.Hits(".zip") != downloads || ours.read(".terraform.lock.hcl") != lock || theirs.read(".terraform.lock.hcl") != lock {
		t.Error("an engine did not accept what the other had installed")
	}
}

func TestOpenTofuAppliesAfterOurInit(t *testing.T) {
	home, _ := os.UserHomeDir()
	tools := cmp.Or(os.Getenv("FLOTILLA_TOOLS"), filepath.Join(home, ".cache", "flotilla-tools"))
	s := newShell(t, newRegistry(t), map[string]string{"main.tf": `module "m" { source = "./m" }`, "m/main.tf": `resource "random_pet" "a" {}`})
	s.env = append(s.env, "TF_CLI_CONFIG_FILE="+filepath.Join(tools, "tofurc"))
	s.write(backend(`"local" { workspace_dir = "w" }`))
	s.run("init -backend-config=path=elsewhere", 0, "")
	s.tofu("apply -auto-approve")
	if !strings.Contains(s.read("elsewhere"), "random_pet") {
		t.Error("OpenTofu did not follow the backend's settings")
	}
}
