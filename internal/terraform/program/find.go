package program

// This file has what a plan and an apply share in looking for the object of a create.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// scope gives the policy an object of an instance that has its seat, with all that is secret marked.
func (w *walk) scope(in *instance, self cty.Value) engine.Scope {
	provider := w.seats.Schemas[in.provider()]
	return engine.Scope{Self: in.node.Resource.Schema.Block.MarkSecrets(self), Provider: provider.Config.MarkSecrets(in.seat.Config)}
}

// locate says how to look for an object of a resource. The Locator is zero if there is no way.
func (w *walk) locate(n *graph.Node, scope func() engine.Scope) engine.Locator {
	identity := ""
	if s := n.Resource.Schema; len(s.Identity) > 0 {
		identity = s.IdentityOf(scope().Self)
	}
	return w.host.Locate(n.Resource.Addr.Resource.Type, identity, scope)
}

// sighting is the outcome of a look. If it has found out nothing, doubt says why.
type sighting struct {
	engine.Sighting
	doubt string
}

// look asks an instance's provider for the object that a Locator names. It changes
// nothing and reports nothing. During an apply it needs a key.
func (w *walk) look(in *instance, key string, l engine.Locator, done func(sighting)) {
	target, ok := w.target(in)
	if !ok {
		done(sighting{doubt: "its provider_meta block has errors"})
		return
	}
	w.quietCall(in, engine.Call{Key: key}, step.Request{Look: &step.Look{Target: target, Locator: l}}, func(r seats.Reply) {
		switch {
		case r.OK() && r.Answer.Sighting != nil:
			done(sighting{Sighting: *r.Answer.Sighting})
		case r.Diags.HasErrors():
			done(sighting{doubt: fmt.Sprintf("the look for %s failed: %v", l, r.Diags.Err())})
		default:
			done(sighting{doubt: "the run was stopped before the look"})
		}
	})
}

// witness is an object that has existed, and that is looked for in the same way as another.
// A wrong way finds nothing, so absence counts only if it finds the witness, or if that has gone.
type witness struct {
	// locator is zero if there is no witness.
	locator engine.Locator
	// stored is its record, unless this run has made it.
	stored *tfstate.Object
}

// witnessKey names the objects that are looked for in the same way.
type witnessKey struct {
	provider     string
	resourceType string
}

func (in *instance) witnessKey() witnessKey {
	return witnessKey{in.seat.Spelling, in.addr.Resource.Type}
}

// storedWitness picks a stored object of an instance's type and provider, if there is one.
func (w *walk) storedWitness(in *instance) witness {
	if w.firstStored == nil {
		w.firstStored = map[witnessKey]*tfstate.Object{}
		for _, id := range slices.SortedFunc(maps.Keys(w.stack.objects), objectID.compare) {
			if id.addr.Resource.Mode != addrs.Managed {
				continue
			}
			key := witnessKey{w.owner(id).Resource.Provider.String() + w.stack.providerKey(id).String(), id.addr.Resource.Type}
			if w.firstStored[key] == nil {
				w.firstStored[key] = w.stack.objects[id]
			}
		}
	}
	o := w.firstStored[in.witnessKey()]
	if o == nil {
		return witness{}
	}
	return witness{w.locateStored(in, o), o}
}

// locateStored says how an object of an instance's type and provider would be looked for.
func (w *walk) locateStored(in *instance, o *tfstate.Object) engine.Locator {
	value, err := o.UnmarkedValue(in.node.Resource.Schema.Block.ImpliedType())
	if err != nil {
		return engine.Locator{}
	}
	return w.locate(in.node, func() engine.Scope { return w.scope(in, schema.Mark(value, o.Sensitive)) })
}

// search is look for an object that a lost create may have made.
func (w *walk) search(in *instance, key string, l engine.Locator, known witness, done func(sighting)) {
	w.look(in, key, l, func(found sighting) {
		if found.Present || found.doubt != "" || known.locator.IsZero() {
			done(found)
			return
		}
		if key != "" {
			key += " witness"
		}
		w.bearsOut(in, key, known, func(ok bool) {
			if !ok {
				found.doubt = fmt.Sprintf("nothing was found by %s, but neither was %s, which should exist", l, known.locator)
			}
			done(found)
		})
	})
}

func (w *walk) bearsOut(in *instance, key string, known witness, done func(ok bool)) {
	w.look(in, key, known.locator, func(seen sighting) {
		if seen.Present || known.stored == nil {
			done(seen.Present)
			return
		}
		target, _ := w.target(in) // The look has reported what is wrong with it.
		if key != "" {
			key += " refresh"
		}
		w.quietCall(in, engine.Call{Key: key}, step.Request{Plan: &step.Plan{Target: target, Prior: known.stored, RefreshOnly: true}}, func(r seats.Reply) {
			done(r.OK() && r.Answer.Planned != nil && r.Answer.Planned.Gone)
		})
	})
}

// ownedKey names an object among those that the stack has.
type ownedKey struct{ resourceType, id string }

// owners finds the stored objects by their ids. Those that have none are under "".
func (r *run) owners(resourceType, id string) []*tfstate.Object {
	if r.owned == nil {
		r.owned = map[ownedKey][]*tfstate.Object{}
		for _, o := range r.stack.objects {
			if o.Address.Resource.Mode == addrs.Managed {
				key := ownedKey{o.Address.Resource.Type, o.ID()}
				r.owned[key] = append(r.owned[key], o)
			}
		}
	}
	return r.owned[ownedKey{resourceType, id}]
}

func rivalDoubt(l engine.Locator, rival string) string {
	return fmt.Sprintf("the object %s exists, but may be that of %s", l, rival)
}

func staysPending(address, doubt string) diag.List {
	return diag.Warningf("A lost create could not be settled", "%s stays pending, because %s.", address, strings.TrimSuffix(doubt, ".")).About(address)
}
