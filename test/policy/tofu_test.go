//go:build realtools

package policy

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestOpenTofuTakesOverBatchedVMs(t *testing.T) {
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_vm", "vm", "\"x\"\n value = \"v\"", 24), batch("sim-batch", 24))
	p.Flotilla("apply", "-auto-approve").OK()
	sizes(t, cloud, 24)
	p.Tofu("plan", "-detailed-exitcode").OK()
	p.Tofu("destroy", "-auto-approve", "-target=sim_vm.vm[4]").OK()
	expect(t, cloud, "objects", len(cloud.Objects()), 23)
}
