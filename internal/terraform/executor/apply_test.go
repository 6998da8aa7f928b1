package executor

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestAnObjectsWholeLife(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		const first = `name = "a"; value = secret; rule { port = 1 }; label { key = "k" }`
		made := r.ok(r.change(nil, first))
		prior := r.written(made)
		equal(t, "id", made.ID, "a-1")
		equal(t, "sensitive", fmt.Sprint(prior.Sensitive), "[.secret .token .value]")
		equal(t, "dependencies", fmt.Sprint(prior.Dependencies), "[a_b.c]")
		equal(t, "has private data", len(prior.Private) > 0, true)

		if refreshed := r.plan(step.NoOp, step.Plan{Prior: prior, Config: r.config(first)}).Refreshed; refreshed != nil {
			prior = refreshed // The legacy SDK fills in empty collections when it first reads.
		}
		steady := r.plan(step.NoOp, step.Plan{Prior: prior, Config: r.config(first)})
		equal(t, "a steady object needs no record", steady.Refreshed == nil && steady.Stored.IsZero(), true)

		updated := r.ok(r.change(prior, `name = "a"; value = "2"`))
		equal(t, "output", r.get(updated.Value, "output"), "2")

		deleted := r.ok(r.deletion(r.written(updated)))
		equal(t, "writes", fmt.Sprint(deleted.Writes), fmt.Sprint([]engine.Write{prior.Delete()}))
		equal(t, "objects left", len(r.cloud.Objects()), 0)
		equal(t, "changes", len(r.calls("")), 3)
	})
}

func TestPrivateDataTravels(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	r.ok(r.deletion(r.written(r.ok(r.change(r.create(`name = "a"`), `name = "a"; value = "2"`)))))
	var seen []string
	for _, call := range r.calls("") {
		seen = append(seen, call.Private)
	}
	equal(t, "private", strings.Join(seen, " "), " seen:1,planned:true seen:2,planned:true") // The framework shows a create none.
}

func TestApplyKeepsToThePlan(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		request := r.change(nil, `name = "a"; value = later`)
		r.want(engine.Failed, request, "unknown value")
		request.Apply.Config = r.config(`name = "b"; value = "1"`)
		r.want(engine.Failed, request, "inconsistent final plan", `.name: was "a", but now "b"`)
		request.Apply.Config = r.config(`name = "a"; value = "1"`)
		equal(t, "planned again", r.get(r.ok(step.Request{Replan: request.Apply}).Value, "value"), "1")
		equal(t, "changes so far", len(r.calls("")), 0)

		update := r.change(r.written(r.ok(request)), `name = "a"; value = "2"`)
		update.Apply.Config = r.config(`name = "b"; value = "2"`)
		r.want(engine.Failed, update, "from update to replace")
		equal(t, "changes", len(r.calls("")), 1)
	})
}

func TestAChangeOfSensitivityNeedsNoProvider(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		updated := r.written(r.ok(r.change(r.create(`name = "a"; value = "hush"`), `name = "a"; value = secret`)))
		equal(t, "sensitive", fmt.Sprint(updated.Sensitive), "[.secret .token .value]")
		equal(t, "updates", len(r.calls(simcloud.Update)), 0)
	})
}

func TestWriteOnlyValuesAreNotStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_vault.a")
	request := r.change(nil, `name = "a"; password = "hush"`)
	stored := r.written(r.ok(request))
	equal(t, "leaked", bytes.Contains(append(request.Apply.Planned.Data, stored.Attributes...), []byte("hush")), false)
	r.plan(step.NoOp, step.Plan{Prior: stored, Config: request.Apply.Config})
}

func (r *rig) inject(op simcloud.Op, mode simcloud.Mode) {
	r.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: op}, Mode: mode, Times: 1})
}

func TestFailuresLoseNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		r.inject(simcloud.Create, simcloud.Refuse)
		equal(t, "writes", len(r.want(engine.Failed, r.change(nil, `name = "a"`), "injected").Writes), 0)
		r.inject(simcloud.Create, simcloud.Partial)
		equal(t, "a partial create is tainted", r.written(r.want(engine.Failed, r.change(nil, `name = "a"`))).Tainted, true)

		prior := r.create(`name = "b"`)
		r.inject(simcloud.Update, simcloud.Partial)
		partial := r.want(engine.Failed, r.change(prior, `name = "b"; value = "2"`))
		equal(t, "a partial update is tainted", r.written(partial).Tainted, false)
		equal(t, "its value", r.get(partial.Value, "value"), "2")

		r.inject(simcloud.Delete, simcloud.Refuse)
		for _, w := range r.want(engine.Failed, r.deletion(r.written(partial))).Writes {
			equal(t, "a refused delete keeps the record", len(w.Value) > 0, true)
		}
	})
}

func TestOnlyTheLegacySDKMayBreakItsPlan(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		r.inject(simcloud.Create, simcloud.Mangle)
		got := r.run(r.change(nil, `name = "a"; value = secret`))
		legacy := strings.HasSuffix(r.spec.Source, "sdk")
		equal(t, "accepted", got.Status == engine.OK, legacy)
		equal(t, "tainted", r.written(got).Tainted, !legacy)
		equal(t, "leaked", strings.Contains(fmt.Sprint(got.Diags), "hush"), false)
	})
}

func TestDeposing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		request := r.change(nil, `name = "b"`)
		request.Apply.Prior, request.Apply.Taint = r.create(`name = "a"`), true
		r.want(engine.Failed, request, "inconsistent")
		request.Apply.DeposeAs = "00000001"
		r.inject(simcloud.Create, simcloud.Refuse)
		equal(t, "writes when nothing was made", len(r.want(engine.Failed, request).Writes), 0)

		got := r.ok(request)
		equal(t, "keys", fmt.Sprint([]string{got.Writes[0].Key, got.Writes[1].Key}), fmt.Sprint(request.Apply.Keys()))
		equal(t, "tainted until provisioned", r.written(got).Tainted, true)
		deposed := must(tfstate.DecodeObject(got.Writes[1].Value))
		equal(t, "deleted", r.ok(r.deletion(deposed)).Writes[0].Key, deposed.Key())
		equal(t, "left", r.cloud.Objects()[0].ID, "b-1")
	})
}

func TestACrashIsUnknownOnlyDuringTheChange(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		prior, request := r.create(`name = "a"`), r.change(nil, `name = "b"`)
		r.inject(simcloud.Create, simcloud.CrashAfter)
		equal(t, "writes", len(r.want(engine.Unknown, request, "the plugin has stopped").Writes), 0)
		equal(t, "alive", r.seat.Alive(), false)
		r.want(engine.NotStarted, request)

		r.seat = r.open(r.spec)
		update := r.change(prior, `name = "a"; value = "2"`)
		r.inject(simcloud.Read, simcloud.CrashBefore)
		r.unsure = true
		r.want(engine.NotStarted, update, "the plugin has stopped")
	})
}

func TestAbortReturnsAtOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		job := engine.Job{Payload: r.change(nil, `name = "a"`).Encode()}
		hold := r.cloud.Hold(simcloud.Match{Op: simcloud.Create})
		ctx, abort := context.WithCancel(t.Context())
		status := make(chan engine.Status, 1)
		go func() { status <- r.seat.Run(ctx, job).Status }()
		hold.Wait(t, 1)
		abort()
		equal(t, "in flight", <-status, engine.Unknown)
		equal(t, "afterwards", r.seat.Run(ctx, job).Status, engine.NotStarted)
	})
}

func TestAnUnsureChangeLooksFirst(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		update := r.change(r.create(`name = "a"`), `name = "a"; value = "2"; tags = { k = "v" }`)
		r.cloud.Drift("a-1", "tags", map[string]any{"k": "v"}) // Half of it has happened.
		var got reply
		for range 2 {
			r.unsure = true
			got = r.ok(update)
		}
		equal(t, "updates", len(r.calls(simcloud.Update)), 1)
		equal(t, "value", r.get(got.Value, "value"), "2")

		deletion := r.deletion(r.written(got))
		for range 2 {
			r.unsure = true
			equal(t, "record", len(r.ok(deletion).Writes[0].Value), 0)
		}
		equal(t, "deletes", len(r.calls(simcloud.Delete)), 1)

		r.unsure = true
		equal(t, "record", len(r.want(engine.Failed, update, "no longer exists").Writes[0].Value), 0)
		equal(t, "creates", len(r.calls(simcloud.Create)), 1)
	})
}

func TestAdoption(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		r.create(`name = "a"`)
		a := &step.Apply{Target: r.target, Action: step.Create, Adopt: engine.Locator{ID: "a-1"}, Config: r.config(`name = "a"`)}
		request := step.Request{Apply: a}
		equal(t, "id", r.ok(request).ID, "a-1")

		a.Config = r.config(`name = "a"; value = "2"`)
		r.inject(simcloud.Update, simcloud.Refuse)
		r.written(r.want(engine.Failed, request))
		equal(t, "value", r.get(r.ok(request).Value, "value"), "2")

		a.Config = r.config(`name = "b"`)
		equal(t, "writes", len(r.want(engine.Failed, request, "cannot be changed in place: name").Writes), 0)
		a.Adopt.ID = "nobody-1"
		equal(t, "writes", len(r.want(engine.Failed, request, "non-existent").Writes), 0)
		equal(t, "creates", len(r.calls(simcloud.Create)), 1)
	})
}

func BenchmarkPlanAndCreate(b *testing.B) {
	r := newRig(b, "terraform_data.a")
	for b.Loop() {
		r.create(`input = "x"`)
	}
}
