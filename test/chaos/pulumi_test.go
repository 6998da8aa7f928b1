package chaos

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const pulumiProject = `
-- Pulumi.yaml --
name: demo
runtime: {name: go, options: {binary: %[1]q}}
config: {"toy:endpoint": {value: %[2]q}}
-- flotilla.hcl --
provider "toy" {
  processes = 2
  pool      = "default"
}
limit "parent" {
  types = ["toy:index:Thing"]
  key   = try(self.parent, "${%[3]q} ${self.name}")
  max   = 2
}
-- program.txt --
%[4]s`

// newPulumiTrial makes the objects of newTrial, under the same names, from a Pulumi program.
func newPulumiTrial(t *testing.T, r *rig) *trial {
	tr := emptyTrial(t, r)
	tr.pulumi = true
	var program strings.Builder
	thing := func(name, inputs string) {
		fmt.Fprintf(&program, "thing %[1]s name=sim_thing.%[1]s %s\n", name, inputs)
	}
	thing("first", "")
	needs := ""
	for i := range width {
		thing(fmt.Sprintf("a[%d]", i), "value=@first.id")
		thing(fmt.Sprintf("b[%d]", i), fmt.Sprintf("parent=%s value=@a[%d].id", tr.stack, i))
		needs += fmt.Sprintf(" b%d=@b[%[1]d].id", i)
	}
	thing("last", needs)
	harness.Binary(t, harness.ToyProvider)
	tr.checkOut(fmt.Sprintf(pulumiProject, harness.Binary(t, harness.ScriptedPulumi), tr.cloud.URL, tr.stack, &program),
		"TOY_CLOUD="+t.TempDir(), "PULUMI_STACK="+tr.stack, "PULUMI_HOME="+t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=correct horse")
	tr.Flotilla("stack", "init", tr.stack).OK()
	return tr
}

func (tr *trial) exportedIDs() (ids []string) {
	var export struct {
		Deployment struct{ Resources []struct{ Type, ID string } }
	}
	tr.Flotilla("stack", "export").OK().JSON(&export)
	for _, r := range export.Deployment.Resources {
		if r.Type == "toy:index:Thing" {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (tr *trial) addressOf(o simcloud.Object) string {
	if !tr.pulumi {
		return o.Name
	}
	return "urn:pulumi:" + tr.stack + "::demo::toy:index:Thing::" + strings.TrimPrefix(o.Name, "sim_thing.")
}
