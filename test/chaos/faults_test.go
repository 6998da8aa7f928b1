package chaos

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

type fault struct {
	// strike does the harm, given a create that has started, and returns what undoes
	// it. during is called while the harm lasts.
	strike func(tr *trial, victim simcloud.Call, during func()) (heal func())
	// harmless says that the apply must exit 0 with nothing pending.
	harmless bool
	// late says that every pending create must get its late result.
	late     bool
	embedded bool
	// local says that it strikes a worker and needs no fleet to do so. It can come on top of one that is not.
	local bool
}

var faults = map[string]fault{
	"kill the embedded CLI": {embedded: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		tr.apply.Kill()
		during()
		return func() {}
	}},
	"kill the coordinator": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		owner := tr.owner()
		owner.Kill()
		during()
		return owner.Restart
	}},
	"restart all coordinators": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		for _, c := range tr.rig.Coordinators {
			c.Kill()
		}
		during()
		for _, c := range tr.rig.Coordinators {
			c.Restart()
		}
		return func() {}
	}},
	"pause the coordinator": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		owner, was := tr.owner(), tr.run().Owner
		owner.Pause()
		during()
		harness.Eventually(tr.t, "a takeover", func() bool { r := tr.run(); return r.Owner != was || r.Status != "applying" })
		owner.Resume()
		return owner.WaitReady
	}},
	"kill a worker": {local: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		w.Kill()
		harness.Eventually(tr.t, "the provider to die with its worker", func() bool { return !alive(victim.PID) })
		during()
		return w.Restart
	}},
	"drain a worker": {harmless: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		w.Terminate()
		w.WaitFor("draining")
		during()
		w.Wait().OK()
		return w.Restart
	}},
	"pause a worker past its cutoff": {local: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		w.Pause()
		during()
		return func() { w.Resume(); w.WaitReady() }
	}},
	"cut a worker off": {local: true, late: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		mend := tr.rig.cables[w].cut()
		tr.t.Cleanup(mend)
		during()
		return func() { mend(); w.WaitReady() }
	}},
	"stall a worker": {local: true, harmless: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		return tr.stall(during, tr.rig.Worker(victim.PPID))
	}},
	"stall etcd": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		return tr.stall(during, tr.rig.Etcd...)
	}},
	"stall NATS": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		return tr.stall(during, tr.rig.NATS)
	}},
	"kill a provider": {local: true, strike: func(_ *trial, victim simcloud.Call, during func()) func() {
		if p, err := os.FindProcess(victim.PID); err == nil {
			_ = p.Kill() // in a random trial the run may be over already
		}
		during()
		return func() {}
	}},
	"restart NATS empty": {harmless: true, strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		tr.rig.NATS.Kill()
		during()
		tr.rig.RestartNATSEmpty()
		return tr.rig.waitReady
	}},
	"kill etcd's leader": {strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		leader := tr.etcdLeader()
		leader.Kill()
		during()
		return func() { leader.Restart(); tr.rig.waitReady() }
	}},
	"lose etcd's quorum": {strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		down := tr.rig.Etcd[:2]
		for _, d := range down {
			d.Kill()
		}
		during()
		harness.Eventually(tr.t, "the leases to lapse", func() bool { return !ready(tr.rig.Coordinators[0]) })
		for _, d := range down {
			d.Launch()
		}
		return tr.rig.waitReady
	}},
	"fill etcd": {strike: func(tr *trial, _ simcloud.Call, during func()) func() {
		free := tr.fillEtcd()
		during()
		harness.Eventually(tr.t, "the run to stop", func() bool { return tr.apply.Exited() || strings.Contains(tr.apply.Output(), "store is full") })
		free()
		return tr.rig.waitReady
	}},
}

// stall pauses daemons for longer than a lease.
func (tr *trial) stall(during func(), daemons ...*harness.Daemon) (heal func()) {
	over := time.After(lease + 1500*time.Millisecond)
	for _, d := range daemons {
		d.Pause()
	}
	during()
	<-over
	for _, d := range daemons {
		d.Resume()
	}
	return func() {
		for _, d := range daemons {
			d.WaitReady()
		}
	}
}

// with gives the fault that is a local one in the middle of f.
func (f fault) with(local fault) fault {
	return fault{strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		var healLocal func()
		heal := f.strike(tr, victim, func() { healLocal = local.strike(tr, victim, during) })
		return func() {
			healLocal()
			heal()
			tr.rig.waitReady()
		}
	}}
}

// try runs one fault against an apply that has been started, and returns how many
// creates a person then had to settle.
func (tr *trial) try(f fault, victim simcloud.Call, during func()) (code, pending int) {
	heal := f.strike(tr, victim, during)
	result := tr.apply.Wait()
	if f.harmless {
		result.OK()
	}
	heal()
	left := tr.audit()
	if result.Code == 0 && len(left) > 0 {
		tr.t.Fatalf("the apply exited 0 with %v pending", left)
	}
	for _, address := range left {
		if !f.embedded {
			result.Says(address)
		}
	}
	if f.late {
		harness.Eventually(tr.t, "the late results", func() bool { return len(tr.pending()) == 0 })
		left = nil
	}
	tr.finish(left)
	if tr.findable {
		return result.Code, 0
	}
	return result.Code, len(left)
}

// Each fault strikes while six creates are in flight.
func TestEachFault(t *testing.T) {
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var r *rig
			if strings.Contains(name, "etcd's") {
				r = startRig(t, 1, 3)
			} else if !f.embedded {
				r = startRig(t, 2, 1)
			}
			tr := newTrial(t, r)
			hold, held := tr.startHeld()
			if _, pending := tr.try(f, held[0], hold.Release); pending == 0 && (f.embedded || name == "kill a worker" || name == "kill a provider") {
				t.Error("creates that were in flight are not pending")
			}
		})
	}
}
