package security

import (
	"os"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
)

const readsNetwork = `
-- main.tf --
data "terraform_remote_state" "net" {
  backend = "flotilla"
  config  = { stack = "net-dev" }
}
output "seen" { value = data.terraform_remote_state.net.outputs.address }
`

func TestWithNoAccessFileAStackIsItsMakers(t *testing.T) {
	f := startServers(t)
	f.start(wire.Coordinator)
	f.start(wire.Worker)
	ann := f.stack("net-dev", teamStack)
	bob := f.as("bob", ann)

	// Neither a plan nor an apply that is declined takes a name.
	bob.Flotilla("plan").OK()
	bob.Flotilla("apply").Exits(1).Says("No approval was given")
	ann.Flotilla("apply", "-auto-approve").OK()
	ann.Flotilla("plan", "-destroy", "-out=plan").OK()
	run := lastRun(ann)
	if run.User != "ann" {
		t.Errorf("the run's user is %q", run.User)
	}

	for _, command := range []string{
		"plan", "destroy -auto-approve", "apply plan", "output", "show", "state pull", "state pull -version 1", "state history", "state pending",
		"state rm terraform_data.db", "taint terraform_data.db",
		"attach " + run.ID, "logs " + run.ID, "report " + run.ID, "cancel " + run.ID, "approve " + run.ID,
	} {
		bob.Flotilla(strings.Fields(command)...).Exits(1).Says("access refused", `"bob"`).Omits(teamSecret)
	}
	bob.Flotilla("runs").OK().Omits(run.ID)
	f.as("bob", f.stack("app-dev", readsNetwork)).Flotilla("plan").Exits(1).Says("access refused", "net-dev").Omits("db.example")
	f.stack("app-dev", readsNetwork).Flotilla("plan").OK().Says("db.example")
	ann.Flotilla("logs", run.ID).OK().Says("terraform_data.db will be destroyed")

	trail := f.trail(ann.Flotilla("audit", "-json", "-stack=net-dev"))
	f.audited(trail, "bob", journal.AuditRefused)
	for _, action := range []journal.AuditAction{journal.AuditRan, journal.AuditEnded, journal.AuditReadState, journal.AuditReadOutputs} {
		f.audited(trail, "ann", action)
	}
	bob.Flotilla("audit").OK().Says("refused").Omits("read-state")

	// A stack from before there were owners has none.
	check(t, errOf(f.etcdAs(credentials.Coordinator).Delete(t.Context(), "/flotilla/data/owners/net-dev")))
	ann.Flotilla("plan").Exits(1).Says("no owner yet", "-set-owner")
	f.upkeep("-set-owner=ann").OK().Says("net-dev")
	ann.Flotilla("plan").OK().Says("No changes")
	f.upkeep("-set-owner=bob", "-stacks=net-*").OK()
	bob.Flotilla("plan").OK().Says("No changes")
	ann.Flotilla("plan").Exits(1).Says("belongs to another user")

	// A name is free again when its stack has been deleted.
	bob.Flotilla("workspace", "new", "blue").OK()
	bob.Flotilla("workspace", "select", "default").OK()
	bob.Flotilla("workspace", "delete", "blue").OK()
	ann.Flotilla("workspace", "new", "blue").OK()
}

func TestRightsFollowTheAccessFile(t *testing.T) {
	f := startServers(t, "neighbour")
	path, variable := f.accessFile(`team "a" { users = "ann" }`)
	f.launch(wire.Coordinator, variable).Wait().Exits(1).Says("access.hcl:1")
	rewrite := func(content string) { check(t, os.WriteFile(path, []byte(content), 0o644)) }
	rewrite(levelsFile)
	c := f.start(wire.Coordinator, variable)
	f.start(wire.Worker)
	ann := f.stack("net-dev", teamStack)
	ann.Flotilla("apply", "-auto-approve").OK()
	ann.Flotilla("apply", "-auto-approve", "-stack=app-dev").Exits(1).Says(`may = "apply"`)

	neighbour := f.as("neighbour", ann)
	neighbour.Flotilla("output").OK().Says("db.example")
	neighbour.Flotilla("state", "pull").Exits(1).Says(`may = "read"`)
	f.as("neighbour", f.stack("app-dev", readsNetwork)).Flotilla("plan").OK().Says("db.example")

	rewrite(strings.Replace(levelsFile, `"outputs"`, `"everything"`, 1))
	c.WaitFor("the last good rules stay")
	neighbour.Flotilla("output").OK()
	rewrite(strings.Replace(levelsFile, `["ann", "applier"]`, `["bob"]`, 1))
	c.WaitFor("read again")
	ann.Flotilla("plan").Exits(1).Says("access refused")
	f.as("bob", ann).Flotilla("plan").OK().Says("No changes")
	harness.Eventually(t, "the bad edit in the audit trail", func() bool {
		return strings.Contains(f.upkeep("-export-audit").OK().Stdout, "Invalid level")
	})
}
