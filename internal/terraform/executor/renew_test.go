package executor

import (
	"math"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// eagerRig has a seat for which every process has grown too large.
func eagerRig(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	r.executor.(*executor).renewal = renewal{calls: 1, growth: math.MinInt32, pause: time.Millisecond}
	r.seat = r.open(r.spec)
	return r
}

// busyUntil makes calls until something holds.
func (r *rig) busyUntil(what string, holds func() bool) {
	harness.Eventually(r.t, what, func() bool {
		for range weighEvery {
			r.ok(step.Request{Ready: true})
		}
		return holds()
	})
}

func TestAGrownProcessIsReplacedOnlyBetweenItsCalls(t *testing.T) {
	r := eagerRig(t)
	first, configured := processOf(r.seat), len(r.calls(simcloud.Configure))
	hold, request := r.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "slow"}), r.change(nil, `name = "slow"`)
	done := make(chan engine.Result)
	go func() { done <- r.seat.Run(t.Context(), engine.Job{Payload: request.Encode()}) }()
	hold.Wait(t, 1)

	r.busyUntil("a successor", func() bool { return len(r.calls(simcloud.Configure)) > configured })
	r.create(`name = "meanwhile"`)
	equal(t, "processes with changes", len(r.calls(simcloud.Create).ByProcess()), 1)

	hold.Release()
	equal(t, "the slow create", (<-done).Status, engine.OK)
	r.busyUntil("the first process to end", func() bool { return !first.Alive() })
	r.create(`name = "after"`)
	equal(t, "processes with changes", len(r.calls(simcloud.Create).ByProcess()), 2)
	equal(t, "objects", len(r.cloud.Objects()), 3)

	r.seat.Close()
	equal(t, "alive", r.seat.Alive(), false)
}

func TestAProcessStaysIfItsSuccessorIsRefused(t *testing.T) {
	r := eagerRig(t)
	first, gaveUp := processOf(r.seat), make(chan struct{}, 1)
	go func() {
		r.seat.(*renewingSeat).tending.Wait()
		gaveUp <- struct{}{}
	}()
	r.inject(simcloud.Configure, simcloud.Refuse)
	r.busyUntil("the seat to give up", func() bool { return len(gaveUp) > 0 })
	r.create(`name = "a"`)
	equal(t, "the same process", processOf(r.seat), first)
}

func TestRenewalCanBeTurnedOff(t *testing.T) {
	r := eagerRig(t)
	r.executor.(*executor).site.Env = append(r.site.Env, keepVariable+"=1")
	_, renews := r.open(r.spec).(*renewingSeat)
	equal(t, "renews", renews, false)
}
