package chaos

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var defaults = flag.Bool("defaults", false, "stall for 5, 14 and 60 s under the default lease, cutoff and quarantine")

// The sets queue behind the provider's own mutex, and the rules behind a limit of one.
const gateway = `
variable "v" {}
variable "sets" { default = 0 }
resource "sim_ipset" "set" {
  count  = var.sets
  name   = "set${count.index}"
  parent = "p"
  value  = var.v
}
resource "sim_thing" "rule" {
  count  = 2
  name   = "rule${count.index}"
  parent = "gw"
  value  = var.v
}
-- flotilla.hcl --
stack = "s"
limit "gw" {
  types = ["sim_thing"]
  key   = self.parent
  max   = 1
}
`

// site is a fleet with one stack on it.
type site struct {
	*trial
	fleet *harness.Fleet
}

func startSite(t *testing.T, files string, o harness.FleetOptions) site {
	tr := emptyTrial(t, nil)
	o.Env = []string{tr.cloud.Env()}
	fleet := harness.StartFleet(t, o)
	tr.checkOut(files, fleet.Env())
	tr.Flotilla("init").OK()
	return site{tr, fleet}
}

func (s site) startApply(variables ...string) *harness.Process {
	args := []string{"apply", "-auto-approve", "-parallelism=30"}
	for _, v := range variables {
		args = append(args, "-var", v)
	}
	return s.Start(args...)
}

// wantOrderly requires so many objects, each made once and now of one value, and no two changes under a parent at once.
func (s site) wantOrderly(objects int, value string) {
	s.t.Helper()
	s.cloud.WaitFor(s.t, func(l simcloud.Ledger) bool { return len(l.Ended()) == len(l) })
	ledger := s.cloud.Ledger().Matching(simcloud.Match{})
	if made, stored := len(s.cloud.Objects()), len(s.storedIDs()); made != objects || stored != objects || len(ledger.MadeTwice()) > 0 {
		s.t.Errorf("the cloud has %d objects and the state %d, want %d:\n%s", made, stored, objects, ledger)
	}
	for parent, calls := range ledger.ByParent() {
		if calls.Overlap() > 1 {
			s.t.Errorf("changes under %s overlap:\n%s", parent, calls)
		}
	}
	for _, o := range s.cloud.Objects() {
		if o.Attrs["value"] != value {
			s.t.Errorf("%s holds %v, want %s", o.ID, o.Attrs["value"], value)
		}
	}
}

var stalled = map[string]func(*harness.Fleet) *harness.Daemon{
	"etcd":        func(f *harness.Fleet) *harness.Daemon { return f.Etcd[0] },
	"NATS":        func(f *harness.Fleet) *harness.Daemon { return f.NATS },
	"worker":      func(f *harness.Fleet) *harness.Daemon { return f.Workers[0] },
	"coordinator": func(f *harness.Fleet) *harness.Daemon { return f.Coordinators[0] },
}

// A create and an update are in flight from before the stall until the lease and the quarantine have both passed.
func TestAStallCostsOnlyTime(t *testing.T) {
	t.Parallel()
	settings := harness.FleetOptions{Lease: 2 * time.Second, Quarantine: time.Second}
	stalls := []time.Duration{4 * time.Second}
	if *defaults {
		settings = harness.FleetOptions{Lease: messages.DefaultLease, Quarantine: messages.DefaultQuarantine}
		stalls = []time.Duration{5 * time.Second, 14 * time.Second, time.Minute}
	}
	for name, victim := range stalled {
		for _, stall := range stalls {
			t.Run(fmt.Sprint(name, " for ", stall), func(t *testing.T) {
				t.Parallel()
				s := startSite(t, gateway, settings)
				s.startApply("v=1").Wait().OK()
				hold := s.cloud.Hold(simcloud.Match{})
				apply := s.startApply("v=2", "sets=6")
				hold.Wait(t, 2)

				victim(s.fleet).Pause()
				time.Sleep(stall)
				victim(s.fleet).Resume()
				time.Sleep(settings.Quarantine + settings.Lease)
				hold.Release()
				apply.Wait().OK().Says("6 added, 2 changed")
				s.startApply("v=3", "sets=6").Wait().OK().Omits("Warning")
				s.wantOrderly(8, "3")
			})
		}
	}
}

// abandon has the user give a run up while its worker stands still with calls in flight.
func (s site) abandon(apply *harness.Process) {
	s.fleet.Workers[0].Pause()
	apply.WaitFor("is silent")
	apply.Interrupt()
	apply.WaitFor("Interrupt again")
	apply.Interrupt()
	apply.Wait().Exits(1)
}

func TestACreateThatMayBeRunningCannotBeRetried(t *testing.T) {
	t.Parallel()
	s := startSite(t, gateway, harness.FleetOptions{Lease: 2 * time.Second, Quarantine: time.Second})
	s.startApply("v=1").Wait().OK()
	hold := s.cloud.Hold(simcloud.Match{})
	apply := s.startApply("v=1", "sets=1")
	hold.Wait(t, 1)
	s.abandon(apply)

	s.Flotilla("state", "pending").OK().Says("sim_ipset.set[0]", "may still be running")
	s.Flotilla("state", "resolve", "-all", "-retry").Exits(1).Says("sim_ipset.set[0] may still be running")
	s.Flotilla("state", "resolve", "-all", "-retry", "-force").Exits(1).Says("has not been heard to end it")
	hold.Release()
	s.cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Ended()) == len(l) })
	s.fleet.Workers[0].Resume()
	s.startApply("v=1", "sets=1").Wait().OK().Says("No changes")
	s.wantOrderly(3, "1")
}

func TestALaterApplyWaitsForAnAbandonedUpdate(t *testing.T) {
	t.Parallel()
	s := startSite(t, gateway, harness.FleetOptions{Lease: 2 * time.Second, Quarantine: time.Second})
	s.startApply("v=1", "sets=6").Wait().OK()
	hold := s.cloud.Hold(simcloud.Match{})
	apply := s.startApply("v=2", "sets=6")
	hold.Wait(t, 2)
	s.abandon(apply)

	s.fleet.AddWorker()
	later := s.startApply("v=3", "sets=6")
	later.WaitFor("an earlier call may still be running")
	hold.Release()
	s.cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Matching(simcloud.Match{Op: simcloud.Update}).Ended()) == 7 })
	s.fleet.Workers[0].Resume()
	later.Wait().OK()
	s.wantOrderly(8, "3")
}

func TestAWorkerThatIsPausedPastItsCutoffLosesItsProviders(t *testing.T) {
	t.Parallel()
	s := startSite(t, gateway, harness.FleetOptions{Lease: 2 * time.Second, Cutoff: 2 * time.Second})
	hold := s.cloud.Hold(simcloud.Match{})
	apply := s.startApply("v=1")
	provider := hold.Wait(t, 1)[0].PID
	s.fleet.Workers[0].Pause()
	s.fleet.Coordinators[0].WaitFor("is given up")
	if alive(provider) {
		t.Error("the fleet has given up a worker whose provider still runs")
	}
	s.fleet.Workers[0].Resume()
	hold.Release()
	apply.Wait().Exits(1).Says("1 pending create")
}

func TestLateResultsMakeOneVersion(t *testing.T) {
	t.Parallel()
	const files = `
variable "base" {}
variable "slow" { default = 0 }
resource "sim_thing" "base" {
  count = var.base
  name  = "b${count.index}"
}
resource "sim_thing" "slow" {
  count = var.slow
  name  = "i${count.index}"
}
-- flotilla.hcl --
stack = "s"
`
	s := startSite(t, files, harness.FleetOptions{Lease: 2 * time.Second, Cutoff: 2 * time.Second})
	for _, base := range []string{"base=1", "base=2", "base=3"} {
		s.startApply(base).Wait().OK()
	}
	hold := s.cloud.Hold(simcloud.Match{Op: simcloud.Create})
	apply := s.startApply("base=3", "slow=30")
	hold.Wait(t, 30)
	s.fleet.Workers[0].Pause()
	hold.Release()
	apply.Wait().Exits(1).Says("30 pending creates")
	s.fleet.Workers[0].Resume()
	harness.Eventually(t, "the late results", func() bool { return len(s.pending()) == 0 })

	s.startApply("base=3", "slow=30").Wait().OK().Says("No changes")
	if history := s.Flotilla("state", "history").OK().Stdout; strings.Count(history, "late result") != 1 {
		t.Errorf("want one version for the late results:\n%s", history)
	}
	s.Flotilla("state", "pull", "-version", "3").OK().Says("b2-1")
}
