package security

import (
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const onProdPool = `
resource "sim_thing" "a" { name = "a" }
-- flotilla.hcl --
provider "sim" { pool = "prod" }
limit "account" { types = ["sim_thing"] }
`

const poolsFile = `
team "network" {
  users  = ["ann"]
  stacks = ["net-*"]
  may    = "apply"
  pools  = ["default", "prod"]
}
team "apps" {
  users  = ["ann", "bob"]
  stacks = ["app-*"]
  may    = "apply"
}
pool "prod" { logins = ["worker-prod"] }
`

func TestWithNoAccessFileOnlyTheDefaultPoolIsShared(t *testing.T) {
	f, cloud := startServers(t), simcloud.Start(t)
	f.start(wire.Coordinator)
	f.start(wire.Worker, cloud.Env(), "FLOTILLA_POOL=prod")
	p := f.project(onProdPool)
	p.Flotilla("apply", "-auto-approve", "-stack=net-a").Exits(1).Says(`may not use the pool "prod"`)
	p.Flotilla("workers").OK().Omits("prod")
	harness.Eventually(t, "the refusal in the audit trail", func() bool {
		return slices.ContainsFunc(f.trail(p.Flotilla("audit", "-json")), func(e journal.Audit) bool { return e.Action == journal.AuditRefused })
	})
	if made := cloud.Objects(); len(made) > 0 {
		t.Errorf("the pool made %v", made)
	}
}

func TestAPoolIsKeptToItsTeamsAndItsWorkers(t *testing.T) {
	f, prod, other := startServers(t), simcloud.Start(t), simcloud.Start(t)
	_, variable := f.accessFile(poolsFile)
	f.start(wire.Coordinator, variable)
	f.start(wire.Worker, other.Env())
	f.start(wire.Worker, other.Env(), "FLOTILLA_POOL=prod")
	f.start(wire.Worker, prod.Env(), "FLOTILLA_POOL=prod", "FLOTILLA_NATS_USER=worker-prod",
		"FLOTILLA_NATS_PASSWORD_FILE="+f.keys.Path(credentials.WorkerLogin("worker-prod"), credentials.PasswordFile))
	ann := f.project(onProdPool)
	bob := f.as("bob", ann)
	ann.Flotilla("plan", "-stack=app-a").Exits(1).Says(`may not use the pool "prod"`)
	bob.Flotilla("validate").Exits(1).Says(`may not use the pool "prod"`)

	hold := prod.Hold(simcloud.Match{Op: simcloud.Create})
	defer hold.Release()
	first := ann.Start("apply", "-auto-approve", "-stack=net-a")
	hold.Wait(t, 1)
	bob.Flotilla("locks").OK().Says("No permit")

	// A limit is shared, and its other holders have no names.
	bob.Edit("flotilla.hcl", `pool = "prod"`, "")
	second := bob.Start("apply", "-auto-approve", "-stack=app-a")
	harness.Eventually(t, "bob's call to wait", func() bool { return len(bob.Flotilla("locks").OK().Lines()) == 3 })
	bob.Flotilla("locks").OK().Says("(another user's)")
	bob.Flotilla("runs", "-json").OK().Omits("net-a")
	hold.Release()
	first.Wait().OK()
	second.Wait().OK()
	if len(prod.Objects()) != 1 || len(other.Objects()) != 1 {
		t.Errorf("the pools made %v and %v", prod.Objects(), other.Objects())
	}
}
