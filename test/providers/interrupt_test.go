package providers

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const database = `
resource "simsdk_database" "db" { name = "db" }
resource "simsdk_thing" "after" { name = simsdk_database.db.id }
`

// awaitDatabase returns the provider's process once it has the id and is waiting.
func awaitDatabase(t *testing.T, cloud *simcloud.Cloud) (pid int) {
	t.Helper()
	reads := simcloud.Match{Op: simcloud.Read}
	cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Matching(reads)) > 0 })
	return cloud.Ledger().Matching(reads)[0].PID
}

func TestAnInterruptStopsWhatIsInFlight(t *testing.T) {
	embeddedAndOnAFleet(t, func(t *testing.T, at place) {
		stops := map[string]func(*harness.Project, *harness.Process){
			"Ctrl-C":  func(_ *harness.Project, apply *harness.Process) { apply.Interrupt() },
			"SIGTERM": func(_ *harness.Project, apply *harness.Process) { apply.Terminate() },
		}
		if at.fleet != nil {
			stops["cancel"] = func(p *harness.Project, _ *harness.Process) { p.Flotilla("cancel", running(p)).OK() }
			stops["cancel -abort"] = func(p *harness.Project, _ *harness.Process) { p.Flotilla("cancel", "-abort", running(p)).OK() }
		}
		for name, stop := range stops {
			t.Run(name+" keeps the id", func(t *testing.T) {
				p, cloud := at.project(t, database)
				apply := p.Start("apply", "-auto-approve")
				awaitDatabase(t, cloud)
				stop(p, apply)
				apply.Wait().Exits(1).Says("context canceled")
				wantState(t, p, "db-1 tainted", "")
			})
		}

		t.Run("a create that names no object is pending", func(t *testing.T) {
			p, cloud := at.project(t, `resource "simsdk_thing" "a" { name = "a" }`)
			hold := cloud.HoldAnswer(simcloud.Match{})
			apply := p.Start("apply", "-auto-approve")
			hold.Wait(t, 1)
			apply.Interrupt()
			apply.Wait().Exits(1).Says("one may exist")
			wantState(t, p, "", "simsdk_thing.a")
		})

		t.Run("a provider that does not heed it is waited for", func(t *testing.T) {
			p, cloud := at.project(t, `resource "sim_thing" "a" { name = "a" }`+database)
			hold := cloud.Hold(simcloud.Match{Name: "a"})
			apply := p.Start("apply", "-auto-approve")
			hold.Wait(t, 1)
			awaitDatabase(t, cloud)
			apply.Interrupt()
			apply.WaitFor("simsdk_database.db: Creation errored")
			hold.Release()
			apply.Wait().Exits(1)
			wantState(t, p, "a-1, db-1 tainted", "")
		})

		t.Run("a read ends", func(t *testing.T) {
			p, cloud := at.project(t, `data "simsdk_echo" "a" { name = "a" }`)
			hold := cloud.Hold(simcloud.Match{Op: simcloud.Echo})
			plan := p.Start("plan")
			hold.Wait(t, 1)
			plan.Interrupt()
			plan.Wait().Exits(1).Says("interrupted").Omits("context canceled")
		})

		t.Run("a provisioner ends and leaves its object tainted", func(t *testing.T) {
			p, _ := at.project(t, `
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command    = "trap 'touch cleaned; exit' TERM; sleep 600 & echo $! >pid; wait"
    on_failure = continue
  }
}`)
			apply := p.Start("apply", "-auto-approve")
			pid := awaitPID(t, p.Path("pid"))
			apply.Interrupt()
			apply.Wait().Exits(1).Says("The command was interrupted")
			awaitEnd(t, "the command's child", pid)
			wantState(t, p, "data tainted", "")
			if !p.Exists("cleaned") {
				t.Error("the command had no time to clean up")
			}
		})
	})
}

// running is the id of the fleet's one run that has not ended.
func running(p *harness.Project) string {
	var runs []struct{ ID, Status string }
	p.Flotilla("runs", "-json").OK().JSON(&runs)
	for _, run := range runs {
		if run.Status == "applying" {
			return run.ID
		}
	}
	return ""
}

func TestAWorkerThatMustEndNowHandsOverTheID(t *testing.T) {
	t.Parallel()
	at := place{harness.StartFleet(t, harness.FleetOptions{})}
	p, cloud := at.project(t, database)
	apply := p.Start("apply", "-auto-approve")
	awaitDatabase(t, cloud)
	worker := at.fleet.Workers[0]
	worker.Terminate()
	worker.WaitFor("draining")
	worker.Terminate()
	apply.Wait().Exits(1)
	wantState(t, p, "db-1 tainted", "")
}
