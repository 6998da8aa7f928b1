package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// An ephemeral resource is opened in each walk that needs its value, and closed when the walk
// ends. Its calls have no keys, so nothing of it is recorded, and a later owner opens it again.

// open opens the instances of an ephemeral resource. later tells of one that it must wait for the apply.
func (w *walk) open(n *graph.Node, priority int, later func(*instance, *values.Config) bool, done func(ok bool)) {
	all, diags := w.values.Expand(n, func(*values.Instance) bool { return true })
	if !w.report(diags) {
		done(false)
		return
	}
	var instances []*instance
	for _, objects := range all {
		for i := range objects.Len {
			instances = append(instances, &instance{objectID: objectID{addr: objects.Address(i)}, node: n, objects: objects, index: i, priority: priority})
		}
	}
	schedule.Spread(len(instances), func(i int, done func(bool)) {
		in := instances[i]
		config := w.config(in)
		switch {
		case config == nil:
			done(false)
		case later(in, config):
			done(true)
		default:
			w.openOne(in, config, done)
		}
	}, done)
}

func (w *walk) openOne(in *instance, config *values.Config, done func(ok bool)) {
	target, ok := w.target(in)
	if !ok {
		done(false)
		return
	}
	request := step.Request{Open: &step.Read{Target: target, Config: config.Encoded}}
	w.call(in, engine.Call{Action: engine.ActionOpen}, request, func(r seats.Reply) {
		if !r.OK() {
			done(false)
			return
		}
		w.opened = append(w.opened, in)
		w.hideOpened(in, config, r.Answer.Value)
		w.showOpened(in, r.Answer.Value)
		done(w.settle(in, r.Answer.Value))
	})
}

// hideOpened keeps diagnostics from quoting what an ephemeral resource gave, but for what it was given.
func (w *walk) hideOpened(in *instance, config *values.Config, opened schema.Value) {
	value, err := opened.DecodeUnmarked(in.node.Resource.Schema.Block.ImpliedType())
	if err != nil {
		return
	}
	plain, _ := config.Value.UnmarkDeep()
	given := schema.Strings(plain)
	for _, text := range schema.Strings(value) {
		if !slices.Contains(given, text) {
			w.problems.ephemeral = append(w.problems.ephemeral, text)
		}
	}
}

// closing returns a function that closes all that the walk has opened, the last first, and then
// goes on. What a cancelled run cannot close here, its seats close as they end.
func (w *walk) closing(finished func(ok bool)) func(ok bool) {
	return func(ok bool) {
		if len(w.opened) == 0 {
			finished(ok)
			return
		}
		node := w.opened[len(w.opened)-1].node
		first := len(w.opened) - 1
		for first > 0 && w.opened[first-1].node == node {
			first--
		}
		last := w.opened[first:]
		w.opened = w.opened[:first]
		schedule.Spread(len(last), func(i int, done func(bool)) {
			request := step.Request{Close: &step.Target{Address: last[i].addr}}
			w.call(last[i], engine.Call{Action: engine.ActionClose}, request, func(r seats.Reply) { done(r.Status != engine.Failed) })
		}, func(closed bool) { w.closing(finished)(ok && closed) })
	}
}
