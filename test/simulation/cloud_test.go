package simulation

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// limits gives each permit key its maximum.
var limits = map[string]int{"gateway": 1, "network": 2}

// cloud does the calls, goes on with them when their worker dies, and checks the
// promises that concern a single moment.
type cloud struct {
	w        *world
	inFlight map[string]int
}

func newCloud(w *world) *cloud { return &cloud{w: w, inFlight: map[string]int{}} }

func (c *cloud) call(wk *worker, start attempts.Start, finish func(engine.Result) bool) {
	w, r := c.w, c.w.run(start.Run)
	var nodes []*node
	var batch messages.BatchJob
	if start.Seat.Kind != messages.BatchKind {
		nodes = append(nodes, r.node(string(start.Task.Payload)))
	} else if err := wire.Unmarshal(start.Task.Payload, &batch); err != nil {
		w.fail("%v", err)
	}
	for _, item := range batch.Items {
		nodes = append(nodes, r.node(item.Address))
	}
	var keys []string
	for _, n := range nodes {
		w.log("%s starts %s of %s, attempt %x", wk.id, n.name, r.id, start.Task.Attempt)
		c.checkOrder(r, n)
		keys = append(keys, n.keys...)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for _, key := range keys {
		if c.inFlight[key]++; c.inFlight[key] > limits[key] {
			w.fail("excess permit holder: %d calls under %s", c.inFlight[key], key)
		}
	}
	took := w.upTo(longestCall)
	if w.rng.IntN(2) == 0 {
		took /= 20
	}
	w.after(took, nil, func() {
		for _, key := range keys {
			c.inFlight[key]--
		}
	})
	result, after := c.effect(nodes, start), took
	if !w.gentle && w.chance(0.03) {
		w.log("the provider of %s dies", nodes[0].name)
		result, after = engine.Result{Status: engine.Unknown}, took/2
	}
	w.after(after+time.Microsecond, &wk.process, func() {
		if finish(result) && result.Status == engine.OK {
			for _, n := range nodes {
				n.witness = wk
			}
		}
	})
}

func (c *cloud) effect(nodes []*node, start attempts.Start) engine.Result {
	if c.w.chance(0.05) {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf("busy", "")}
	}
	var result engine.Result
	answers := messages.BatchAnswers{}
	for _, n := range nodes {
		if n.effect == engine.Create && n.calls > 0 {
			c.w.fail("made twice: %s", n.name)
		}
		if n.effect == engine.Change && n.calls > 0 && !start.Task.Unsure {
			c.w.fail("%s was changed again without being read first", n.name)
		}
		n.calls++
		if n.batched {
			answers[n.name] = messages.BatchAnswer{ID: n.name}
		} else if n.effect != engine.Read {
			result.Writes = []engine.Write{{Key: n.name, Value: []byte("made")}}
		}
	}
	result.Data, _ = wire.Marshal(answers)
	return result
}

// checkOrder holds that nothing starts before what it needs is committed.
func (c *cloud) checkOrder(r *stackRun, n *node) {
	for _, need := range n.needs {
		if need.effect != engine.Session && !r.holds(need) {
			c.w.fail("%s started before %s was committed", n.name, need.name)
		}
		for _, child := range need.children {
			if !r.holds(child) {
				c.w.fail("barrier closed early: %s started before %s was committed", n.name, child.name)
			}
		}
	}
}
