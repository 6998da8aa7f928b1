package host

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// batches holds creates back until their batch is full, or can get no more.
type batches struct {
	held map[string][]Request
	// candidates counts by type the creates that are still being planned.
	candidates map[string]int
}

func newBatches() batches {
	return batches{held: map[string][]Request{}, candidates: map[string]int{}}
}

// hold adds a call to its batch, and returns the batch if it is now full.
func (b batches) hold(r Request) []Request {
	group := r.Call.Batch.Group
	calls := append(b.held[group], r)
	if len(calls) < r.Call.Batch.Max {
		b.held[group] = calls
		return nil
	}
	delete(b.held, group)
	return calls
}

// leaving returns the batches that have no candidate left. It is asked only when
// the program has nothing more to say.
func (b batches) leaving() (requests []Request) {
	for _, group := range slices.Sorted(maps.Keys(b.held)) {
		if calls := b.held[group]; b.candidates[calls[0].Call.Type] == 0 {
			requests = append(requests, calls...)
			delete(b.held, group)
		}
	}
	return requests
}

func (b batches) all() []Request {
	clear(b.candidates)
	return b.leaving()
}

// adapter is the provider that runs a batch command where the real provider runs.
func adapter(command []string, beside *engine.Provider) *engine.Provider {
	spec, _ := wire.Marshal(command) // strings always encode
	return &engine.Provider{
		Key: strings.Join(append([]string{"batch", beside.Key}, command...), " "), Name: beside.Name, Type: beside.Type, Local: beside.Local,
		Kind: messages.BatchKind, Spec: spec,
	}
}

func (h *host) Batched(typ string) bool { return h.rules.Batched(typ) }

// CheckPolicy also sends each batch command an empty job, to see that it exists.
func (h *host) CheckPolicy(uses []engine.Use, done func(diag.List)) {
	diags := h.rules.Check(uses)
	left := 1
	next := func() {
		left--
		if left == 0 {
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
	probe, _ := wire.Marshal(messages.BatchJob{}) // an empty job always encodes
	for _, use := range uses {
		command, at := h.rules.BatchCommand(use.Type)
		if command == nil || use.ReadOnly || use.Provider == nil || probed[at.String()] {
			continue
		}
		probed[at.String()] = true
		left++
		h.Call(engine.Call{Provider: adapter(command, use.Provider), Payload: probe}, func(o engine.Outcome) {
			diags = append(diags, o.Diags.At(at)...)
			next()
		})
	}
	h.later(next)
}
