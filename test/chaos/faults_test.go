package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var (
	runs = flag.Int("runs", 0, "how many random trials to run")
	seed = flag.Uint64("seed", 1, "the seed of the random trials")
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
	"kill a worker": {strike: func(tr *trial, victim simcloud.Call, during func()) func() {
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
	"pause a worker": {late: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		w.Pause()
		during()
		return func() { w.Resume(); w.WaitReady() }
	}},
	"cut a worker off": {late: true, strike: func(tr *trial, victim simcloud.Call, during func()) func() {
		w := tr.rig.Worker(victim.PPID)
		mend := tr.rig.cables[w].cut()
		tr.t.Cleanup(mend)
		during()
		return func() { mend(); w.WaitReady() }
	}},
	"kill a provider": {strike: func(_ *trial, victim simcloud.Call, during func()) func() {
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

// try runs one fault against an apply that has been started, and returns how many
// creates were pending after it.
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
	if pending = len(left); f.late {
		harness.Eventually(tr.t, "the late results", func() bool { return len(tr.pending()) == 0 })
		left = nil
	}
	tr.finish(left)
	return result.Code, pending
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

// A random fault strikes at a random moment of an apply with 100 ms calls.
func TestRandomFaults(t *testing.T) {
	type figures struct{ trials, clean, pending int }
	rng, names, byFault := rand.New(rand.NewPCG(*seed, 0)), slices.Sorted(maps.Keys(faults)), map[string]figures{}
	trials, lanes := max(*runs, 2), min(max(*runs/10, 1), 4)
	results := make(chan func(), trials)
	t.Run("lanes", func(t *testing.T) {
		for lane := range lanes {
			rng := rand.New(rand.NewPCG(rng.Uint64(), 0))
			t.Run(fmt.Sprint(lane), func(t *testing.T) {
				t.Parallel()
				r := startRig(t, 2, 3)
				for i := lane; i < trials; i += lanes {
					name, moment := names[rng.IntN(len(names))], 1+rng.IntN(objects-1)
					if !t.Run(fmt.Sprintf("%d %s at create %d", i, name, moment), func(t *testing.T) {
						code, pending := randomTrial(t, r, faults[name], moment)
						results <- func() {
							f := byFault[name]
							byFault[name] = figures{f.trials + 1, f.clean + max(1-max(code, -code), 0), f.pending + pending}
						}
					}) {
						return
					}
				}
			})
		}
	})
	for len(results) > 0 {
		(<-results)()
	}
	t.Log("| Fault | Trials | Applies that exited 0 | Creates named as pending |")
	for _, name := range names {
		t.Logf("| %s | %d | %d | %d |", name, byFault[name].trials, byFault[name].clean, byFault[name].pending)
	}
}

func randomTrial(t *testing.T, r *rig, f fault, moment int) (code, pending int) {
	if f.embedded {
		r = nil
	}
	tr := newTrial(t, r)
	creates := simcloud.Match{Op: simcloud.Create}
	tr.cloud.Delay(creates, 100*time.Millisecond)
	// Only the last create waits for the fault, so that there is a run to strike.
	last := tr.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "sim_thing.last"})
	tr.apply = tr.Start("apply", "-auto-approve")
	tr.cloud.WaitFor(t, func(l simcloud.Ledger) bool { return len(l.Matching(creates)) >= moment })
	return tr.try(f, tr.cloud.Ledger().Matching(creates)[moment-1], last.Release)
}
