package commands

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestOnAFleet(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Env: []string{cloud.Env()}})

	t.Run("a local state must be brought over", func(t *testing.T) {
		p := harness.NewProject(t, `resource "terraform_data" "a" {}`)
		p.Flotilla("apply", "-auto-approve").OK()
		p.Env = append(p.Env, fleet.Env())
		p.Flotilla("validate").OK()
		p.Flotilla("plan").Exits(1).Says("No stack is named")
		p.Write("flotilla.hcl", `stack = "moved"`)
		p.Flotilla("apply", "-auto-approve").Exits(1).Says("flotilla state push terraform.tfstate")
		p.Flotilla("state", "push", "terraform.tfstate").OK()
		p.Flotilla("plan", "-detailed-exitcode").OK()

		p.Flotilla("plan", "-destroy", "-out=saved").OK()
		p.Flotilla("apply", "-stack=other", "saved").Exits(1).Says("another stack")
		p.Flotilla("apply", "-auto-approve", "-replace=terraform_data.a").OK()
		p.Flotilla("state", "push", "terraform.tfstate").Exits(1).Says("over newer state")

		p.Flotilla("workspace", "new", "dev").OK()
		p.Flotilla("workspace", "list").OK().Says("default * dev")
		p.Flotilla("plan", "-detailed-exitcode").Exits(2)
		p.Flotilla("workspace", "select", "default").OK()
		p.Flotilla("workspace", "delete", "dev").OK()
		p.Flotilla("workspace", "list").OK().Omits("dev")
	})

	t.Run("a run outlives its terminal", func(t *testing.T) {
		p := harness.NewProject(t, chain+"-- flotilla.hcl --\nstack = \"chain\"\nlimit \"one\" { types = [\"sim_*\"] }\n", fleet.Env())
		p.Flotilla("init").OK()
		hold := cloud.Hold(simcloud.Match{Name: "b"})
		p.Flotilla("apply", "-auto-approve", "-detach").OK().Says("flotilla attach")
		hold.Wait(t, 1)

		var runs []struct{ ID, Stack string }
		p.Flotilla("runs", "-json", "-stack=chain").OK().JSON(&runs)
		if len(runs) != 1 {
			t.Fatalf("runs: %v", runs)
		}
		var workers, locks []any
		p.Flotilla("workers", "-json").OK().JSON(&workers)
		p.Flotilla("locks", "-json").OK().JSON(&locks)
		if len(workers) != 1 || len(locks) != 1 {
			t.Errorf("workers: %v\nlocks: %v", workers, locks)
		}
		p.Flotilla("locks").OK().Says("sim_thing.b")
		p.Flotilla("apply", "-auto-approve").Exits(1).Says(runs[0].ID)

		attach := p.Start("attach", runs[0].ID)
		p.Flotilla("cancel", runs[0].ID).OK()
		hold.Release()
		attach.Wait().Exits(1)
		lists(t, p, "sim_thing.a sim_thing.b")
		p.Flotilla("attach", "nothing").Exits(1)
		p.Flotilla("apply", "-auto-approve").OK().Says(`c = "c-1"`)
	})
}
