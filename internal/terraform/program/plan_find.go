package program

// A plan looks for the objects of the creates that earlier runs left pending. It imports
// those that it finds, and plans those that are absent as if they had never been tried.

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

// pendingOf lists the pending creates of a resource that the plan covers.
func (p *planner) pendingOf(n *graph.Node) []addrs.Instance {
	if len(p.pending) == 0 || p.plan.Mode == plan.RefreshOnly {
		return nil
	}
	if p.pendingByNode == nil {
		p.pendingByNode = map[*graph.Node][]addrs.Instance{}
		for _, address := range slices.Sorted(maps.Keys(p.pending)) {
			if addr, err := addrs.ParseInstance(address); err == nil {
				owner := p.graph.Declared(addr.Config())
				p.pendingByNode[owner] = append(p.pendingByNode[owner], addr)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.pendingByNode[n]), func(addr addrs.Instance) bool {
		return !p.selection.Has(n, addr) || p.doomed != nil && !p.doomed[objectID{addr: addr}]
	})
}

// findPending looks for those that can be found. What goes wrong leaves them pending.
func (p *planner) findPending(n *graph.Node, priority int, then func()) {
	findable := slices.DeleteFunc(p.pendingOf(n), func(addr addrs.Instance) bool {
		pending := p.pending[addr.String()]
		// One that has moved would be adopted at its old address, and deleted there.
		return pending.Locator.IsZero() || pending.ImportID != "" || p.movingPending[addr]
	})
	if len(findable) == 0 {
		then()
		return
	}
	schedule.Spread(len(findable), func(i int, done func(bool)) {
		in := &instance{objectID: objectID{addr: findable[i]}, node: n, priority: priority}
		p.findOne(in, func(doubt string) {
			if doubt != "" {
				p.report(staysPending(in.addr.String(), doubt))
			}
			done(true)
		})
	}, func(bool) { then() })
}

func (p *planner) findOne(in *instance, done func(doubt string)) {
	address := in.addr.String()
	pending := p.pending[address]
	l := pending.Locator
	if pending.MayRun(p.host.Now()) {
		done("its call may still be running")
		return
	}
	if !p.seatPending(in) {
		done("the configuration no longer says which instance of the provider made it")
		return
	}
	if l.Provider != p.scope(in, cty.NilVal).ProviderDigest() {
		done("its provider is configured otherwise than for the create, and may look in another place")
		return
	}
	p.search(in, "", l, p.storedWitness(in), func(found sighting) {
		if found.Present {
			found.doubt = p.contest(in, l, found.ID)
		}
		switch {
		case found.doubt != "":
		case found.Present:
			p.found[address] = l
		default:
			p.absent[address] = true
			p.plan.Edit.Resolves = append(p.plan.Edit.Resolves, address)
		}
		done(found.doubt)
	})
}

// seatPending finds the seat of a pending create, which has no record to name it.
func (p *planner) seatPending(in *instance) bool {
	if in.node.Resource.ProviderKey != nil {
		_, declared, _ := p.expand(in.node, p.selection)
		in.objects, in.index = declared.find(in.addr)
	}
	return !p.findSeat(in).HasErrors()
}

// isOpen reports whether a create is pending, and has not been found to have left nothing.
func (p *planner) isOpen(addr addrs.Instance) bool {
	return p.isPending(addr) && !p.absent[addr.String()]
}

// contest says why an object that was found may be another instance's, or gives "".
func (p *planner) contest(in *instance, l engine.Locator, id string) string {
	if rival := p.claims.Rival(in.addr.String(), in.addr.Resource.Type, l); rival != "" {
		return rivalDoubt(l, rival)
	}
	for _, o := range p.owners(in.addr.Resource.Type, id) {
		if id != "" || p.locateStored(in, o).String() == l.String() {
			return rivalDoubt(l, o.Address.String())
		}
	}
	return ""
}

// adoption says how to import the object of a pending create, if it is known to exist:
// a batch has named it, or this plan has found it.
func (p *planner) adoption(id objectID) engine.Locator {
	if len(p.pending)+len(p.found) == 0 || id.deposed != "" || p.plan.Mode == plan.RefreshOnly {
		return engine.Locator{}
	}
	address := id.addr.String()
	if l, ok := p.found[address]; ok {
		return l
	}
	return engine.Locator{ID: p.pending[address].ImportID}
}

// makeWayForAdoptions deposes the objects that a node's adoptions were made to
// replace, and lists those and the adoptions.
func (p *planner) makeWayForAdoptions(n *graph.Node) (ids []objectID) {
	for _, addr := range p.pendingOf(n) {
		id := objectID{addr: addr}
		if p.adoption(id).IsZero() {
			continue
		}
		ids = append(ids, id)
		if p.stack.objects[id] != nil {
			ids = append(ids, p.depose(addr))
		}
	}
	return ids
}

// awaitProvisioners makes an update of an object that was found and whose provisioners
// are still to run. Until they have, it is stored as tainted, as after a create.
func (p *planner) awaitProvisioners(in *instance, c *plan.Change) {
	stays := c.Action == plan.NoOp || c.Action == plan.Update
	if c.ImportID == "" || !stays || p.adoption(in.objectID).IsZero() || len(provisioners(in.node, false)) == 0 {
		return
	}
	o := p.stack.objects[in.objectID].Clone()
	o.Tainted = true
	p.stack.put(o)
	c.Action = plan.Update
}
