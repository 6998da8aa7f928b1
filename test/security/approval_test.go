package security

import (
	"os"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
)

const approvalFile = `
admins = ["admin"]
team "network" {
  users  = ["ann", "bob"]
  stacks = ["*"]
  may    = "apply"
}
team "security" { users = ["sue"] }
approval "prod" {
  stacks = ["*-prod"]
  by     = ["network"]
}
approval "keys" {
  stacks = ["keys-*"]
  by     = ["security"]
}
approval "brief" {
  stacks  = ["brief"]
  by      = ["network"]
  expires = "1s"
}
`

const inReview = "Waiting for a second person"

func startProtected(t *testing.T) (f *fleet, coordinator daemon, accessFile string) {
	f = startServers(t, "admin", "sue")
	accessFile, variable := f.accessFile(approvalFile)
	coordinator = f.start(wire.Coordinator, variable)
	f.start(wire.Worker)
	return f, coordinator, accessFile
}

// submit starts a command, and returns when its run waits for a second person.
func submit(p *harness.Project, args ...string) (*harness.Process, string) {
	process := p.Start(args...)
	process.WaitFor(inReview)
	return process, lastRun(p).ID
}

func TestNoCommandChangesAProtectedStackAlone(t *testing.T) {
	f, _, _ := startProtected(t)
	ann := f.stack("net-prod", teamStack)
	bob := f.as("bob", ann)

	apply, run := submit(ann, "apply", "-auto-approve")
	ann.Flotilla("approve", run).Exits(1).Says("only a second person")
	f.as("admin", ann).Flotilla("approve", run).Exits(1).Says("no approval rule")
	f.as("sue", ann).Flotilla("approve", run).Exits(1).Says("access refused")
	bob.Flotilla("logs", run).OK().Says("terraform_data.db will be created")
	bob.Flotilla("approve", run, "-plan=2").Exits(1).Says("plan 1")
	bob.Flotilla("approve", run).OK()
	apply.Wait().OK().Says("bob has approved", "1 added")
	bob.Flotilla("approve", run).Exits(1).Says("it has ended")
	ann.Flotilla("apply", "-auto-approve").OK().Says("No changes").Omits(inReview)

	before := ann.Flotilla("state", "pull").OK().Stdout
	ann.Write("pushed.tfstate", strings.ReplaceAll(before, "db.example", "evil.example"))
	ann.Flotilla("plan", "-var=size=2", "-out=plan").OK()
	ann.Write("more.tf", `resource "terraform_data" "other" {}`)
	for _, command := range []string{
		"apply -auto-approve", "apply plan", "destroy -auto-approve", "import terraform_data.other x",
		"state rm terraform_data.db", "state mv terraform_data.db terraform_data.other", "state push -force pushed.tfstate", "taint terraform_data.db",
	} {
		process, run := submit(ann, strings.Fields(command)...)
		bob.Flotilla("logs", run).OK().Says(map[bool]string{false: "terraform_data.", true: "output/address"}[strings.Contains(command, "push")])
		bob.Flotilla("reject", run).OK()
		process.Wait().Exits(1).Says("bob has rejected")
	}
	ann.Flotilla("refresh").OK()
	process, run := submit(f.as("admin", ann), "destroy", "-auto-approve")
	bob.Flotilla("cancel", run).OK()
	process.Wait().Exits(1)
	if after := ann.Flotilla("state", "pull").OK().Stdout; after != before {
		t.Errorf("the state has changed:\n%s", after)
	}

	// An edit that is approved is made, and makes the saved plan stale.
	process, run = submit(ann, "taint", "terraform_data.db")
	bob.Flotilla("approve", run).OK()
	process.Wait().OK()
	ann.Flotilla("state", "pull").OK().Says("tainted")
	ann.Flotilla("apply", "plan").Exits(1).Says("Saved plan is stale").Omits(inReview)

	trail := f.trail(f.as("admin", ann).Flotilla("audit", "-json"))
	for _, action := range []journal.AuditAction{journal.AuditApproved, journal.AuditRejected, journal.AuditCancelled, journal.AuditReadRun} {
		f.audited(trail, "bob", action)
	}
	f.audited(trail, "ann", journal.AuditRefused)
}

func TestAWorkspaceOfAProtectedStackIsNotDeletedAlone(t *testing.T) {
	f, _, _ := startProtected(t)
	ann := f.stack("net-prod", teamStack)
	approved := func(args ...string) {
		t.Helper()
		process, run := submit(ann, args...)
		f.as("bob", ann).Flotilla("approve", run).OK()
		process.Wait().OK()
	}
	ann.Flotilla("workspace", "new", "blue").OK()
	approved("apply", "-auto-approve")
	ann.Flotilla("workspace", "select", "default").OK()
	approved("workspace", "delete", "-force", "blue")
	ann.Flotilla("workspace", "list").OK().Omits("blue")
}

func TestARunInReviewOutlivesItsCommandAndItsCoordinator(t *testing.T) {
	f, first, accessFile := startProtected(t)
	ann := f.stack("keys-prod", teamStack)
	bob, sue := f.as("bob", ann), f.as("sue", ann)
	ann.Flotilla("apply", "-auto-approve", "-detach").OK().Says(inReview, "network, security")
	run := lastRun(ann).ID

	// The run keeps its stack, and the plan that it has shown.
	ann.Edit("main.tf", "db.example", "evil.example")
	ann.Flotilla("apply", "-auto-approve").Exits(1).Says("locked by run " + run)
	bob.Flotilla("approve", run).OK().Says("still waits", "keys")
	first.stop()
	f.start(wire.Coordinator, "FLOTILLA_ACCESS_FILE="+accessFile)
	sue.Flotilla("logs", run).OK().Says("db.example")
	sue.Flotilla("approve", run).OK().Omits("still waits")
	ann.Flotilla("attach", run).OK()
	ann.Flotilla("output").OK().Says("db.example")
	sue.Flotilla("state", "list").Exits(1).Says("access refused")
}

func TestAReviewExpires(t *testing.T) {
	f, _, _ := startProtected(t)
	ann := f.stack("brief", teamStack)
	ann.Flotilla("apply", "-auto-approve").Exits(1).Says("The approval has expired")
	f.as("bob", ann).Flotilla("approve", lastRun(ann).ID).Exits(1).Says("it has ended")
	ann.Flotilla("state", "history").OK().Says("no versions")
}

func TestASubmitterWhoHasLostTheStackCannotBeApproved(t *testing.T) {
	f, c, accessFile := startProtected(t)
	ann := f.stack("net-prod", teamStack)
	_, run := submit(ann, "apply", "-auto-approve")
	check(t, os.WriteFile(accessFile, []byte(strings.Replace(approvalFile, `"ann", `, "", 1)), 0o644))
	c.WaitFor("read again")
	f.as("bob", ann).Flotilla("approve", run).Exits(1).Says(`"ann" may not change`)
}

const twoStacks = `
-- net/flotilla.hcl --
stack = "net-prod"
-- net/main.tf --
resource "terraform_data" "vpc" {}
output "id" { value = terraform_data.vpc.id }
-- app/flotilla.hcl --
stack = "app-dev"
-- app/main.tf --
data "terraform_remote_state" "net" {
  backend = "flotilla"
  config  = { stack = "net-prod" }
}
resource "terraform_data" "host" { for_each = toset([data.terraform_remote_state.net.outputs.id]) }
`

func TestEachPlanOfAnEstateWithAProtectedStackIsApproved(t *testing.T) {
	f, _, _ := startProtected(t)
	ann := f.as("ann", harness.NewProject(t, twoStacks, "FLOTILLA_NATS_URL="+f.natsURL))
	bob := f.as("bob", ann)
	ann.Flotilla("init", "-all").OK()
	f.as("sue", ann).Flotilla("plan", "-all").Exits(1).Says("access refused")

	apply, run := submit(ann, "apply", "-all", "-auto-approve")
	bob.Flotilla("approve", run).OK()
	apply.WaitFor("-plan=2")
	bob.Flotilla("approve", run).Exits(1).Says("plan 2")
	bob.Flotilla("logs", run).OK().Says("terraform_data.host")
	bob.Flotilla("approve", run, "-plan=2").OK()
	apply.Wait().OK().Says("2 added")
	ann.Flotilla("apply", "-all", "-auto-approve").OK().Omits(inReview)
}
