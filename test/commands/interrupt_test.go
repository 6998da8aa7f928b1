package commands

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const chain = `
resource "sim_thing" "a" { name = "a" }
resource "sim_thing" "b" {
  name  = "b"
  value = sim_thing.a.id
}
resource "sim_thing" "c" {
  name  = "c"
  value = sim_thing.b.id
}
output "c" { value = sim_thing.c.id }
`

// stuck starts an apply and returns when the cloud has made b but not yet said so.
func stuck(t *testing.T) (*harness.Project, *harness.Process, *simcloud.Cloud, *simcloud.Hold) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, chain, cloud.Env())
	p.Flotilla("init").OK()
	hold := cloud.HoldAnswer(simcloud.Match{Name: "b"})
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 1)
	return p, apply, cloud, hold
}

func lists(t *testing.T, p *harness.Project, want string) {
	t.Helper()
	if got := strings.Join(p.Flotilla("state", "list").OK().Lines(), " "); got != want {
		t.Errorf("the state has %q, want %q", got, want)
	}
}

func TestSecondInterruptLeavesAPendingCreate(t *testing.T) {
	p, apply, cloud, hold := stuck(t)
	apply.Interrupt()
	apply.WaitFor("Interrupt received")
	apply.Interrupt()
	apply.Wait().Exits(1).Says("1 pending create", "sim_thing.b", "state resolve")
	hold.Release()
	lists(t, p, "sim_thing.a")

	var pending []struct{ Address string }
	p.Flotilla("state", "pending", "-json").OK().JSON(&pending)
	if len(pending) != 1 || pending[0].Address != "sim_thing.b" {
		t.Errorf("pending: %v", pending)
	}
	p.Flotilla("state", "mv", "sim_thing.a", "sim_thing.b").Exits(1).Says("pending")
	p.Flotilla("state", "resolve", "sim_thing.b").Exits(1).Says("-id", "-retry")
	p.Flotilla("state", "resolve", "sim_thing.c", "-retry").Exits(1).Says("not pending")
	p.Flotilla("state", "resolve", "sim_thing.b", "-id", "b-1").OK()
	p.Flotilla("apply", "-auto-approve").OK().Says("1 added")
	if twice := cloud.Ledger().MadeTwice(); len(twice) > 0 {
		t.Errorf("made twice: %v", twice)
	}
}

func TestKilledApplyIsWrittenByTheNextCommand(t *testing.T) {
	p, apply, cloud, hold := stuck(t)
	p.Flotilla("plan").Exits(1)
	p.Flotilla("output").OK()
	apply.Kill()
	hold.Release()
	lists(t, p, "sim_thing.a")
	if !strings.Contains(p.Read("terraform.tfstate"), `"a-1"`) {
		t.Error("the file lacks what was made")
	}
	cloud.Remove("b-1")
	p.Flotilla("state", "resolve", "-all", "-retry").OK().Says("sim_thing.b")
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added")
}

func TestLockTimeoutWaitsForTheFolder(t *testing.T) {
	p, apply, _, hold := stuck(t)
	plan := p.Start("plan", "-lock-timeout=3m", "-detailed-exitcode")
	plan.WaitFor("Waiting up to")
	hold.Release()
	apply.Wait().OK()
	plan.Wait().OK()
}

func TestInterruptAtThePromptChangesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `resource "terraform_data" "a" {}`)
	apply := p.Start("apply")
	apply.WaitFor("Enter a value")
	apply.Interrupt()
	harness.Eventually(t, "the apply's end", apply.Exited)
	apply.Wait().Exits(1).Omits("Creating")
}

func TestApplyOutlivesItsReader(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `resource "terraform_data" "a" {}`)
	p.Exec("sh", "-c", harness.Binary(t, harness.Flotilla)+" apply -auto-approve | true")
	lists(t, p, "terraform_data.a")
}
