package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// batches holds creates back until their batch is full, or can get no more.
type batches struct {
	held map[string][]*sched.Call
	// candidates counts by type the creates that are still being planned.
	candidates map[string]int
}

func newBatches() batches {
	return batches{held: map[string][]*sched.Call{}, candidates: map[string]int{}}
}

// hold adds a call to its batch, and returns the batch's submission if it is full.
func (b batches) hold(c *sched.Call) func(*loop) {
	group := c.Batch.Group
	if b.held[group] = append(b.held[group], c); len(b.held[group]) < c.Batch.Max {
		return nil
	}
	defer delete(b.held, group)
	return submit(b.held[group]...)
}

// leaving returns the submissions of the batches that have no candidate left. It
// is asked only when the program has nothing more to say.
func (b batches) leaving() (events []func(*loop)) {
	for _, group := range slices.Sorted(maps.Keys(b.held)) {
		if calls := b.held[group]; b.candidates[calls[0].Type] == 0 {
			events = append(events, submit(calls...))
			delete(b.held, group)
		}
	}
	return events
}

func (b batches) all() []func(*loop) {
	clear(b.candidates)
	return b.leaving()
}

// adapter is the provider that runs a batch command where the real provider runs.
func (h *host) adapter(command []string, beside *engine.Provider) *sched.Provider {
	return h.provider(adapterBeside(beside, command))
}

func adapterBeside(beside *engine.Provider, command []string) *engine.Provider {
	spec, _ := wire.Marshal(command) // strings always encode
	return &engine.Provider{
		Key: strings.Join(append([]string{"batch", beside.Key}, command...), " "), Name: beside.Name, Type: beside.Type, Local: beside.Local,
		Kind: messages.BatchKind, Spec: spec,
	}
}

func (h *host) CheckPolicy(uses []engine.Use, done func(diag.List)) {
	diags, left := h.rules.Check(uses), 1
	next := func() {
		if left--; left == 0 {
			done(diags)
		}
	}
	for _, use := range uses {
		if use.Provider == nil {
			continue
		}
		if refusal := h.checkAccount(use.Provider); len(refusal) > 0 && !slices.Contains(diags, refusal[0]) {
			diags = append(diags, refusal...)
		}
	}
	probed := map[string]bool{}
	probe, _ := wire.Marshal(messages.BatchJob{})
	for _, use := range uses {
		command, at := h.rules.BatchCommand(use.Type)
		if command == nil || use.Provider == nil || probed[at.String()] {
			continue
		}
		probed[at.String()] = true
		left++
		h.Call(engine.Call{Provider: adapterBeside(use.Provider, command), Payload: probe}, func(o engine.Outcome) {
			diags = append(diags, o.Diags.At(at)...)
			next()
		})
	}
	h.After(0, next)
}
