package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

// orderSiblings orders the instances of a resource whose provisioners, connection or
// depends_on refer to the resource itself. Each waits for those that are named, within
// its own module instance.
func (a *applier) orderSiblings(n *graph.Node) {
	siblings := n.Resource.Siblings
	if !siblings.Any() {
		return
	}
	r := a.resources[n]
	// A reference to all makes any two changes wait for each other. One such pair is
	// enough to report the cycle.
	first := map[addrs.ModuleInstance]schedule.ID{}
	for _, m := range r.makes {
		for id := range r.find(m.module, siblings.Keys) {
			if id != m.id {
				a.tasks.Need(m.id, id)
			}
		}
		_, changes := a.labels[m.id]
		if !changes || !siblings.All && a.siblingsExist(n, m.module) {
			continue
		}
		if other, ok := first[m.module]; ok {
			a.tasks.Need(m.id, other)
			a.tasks.Need(other, m.id)
			return
		}
		first[m.module] = m.id
	}
}

// siblingsExist reports whether each instance that a resource names of itself stays or
// is to be made. A key that names nothing counts as a reference to all, as under OpenTofu,
// and so fails before the provisioners would.
func (a *applier) siblingsExist(n *graph.Node, module addrs.ModuleInstance) bool {
	for _, key := range n.Resource.Siblings.Keys {
		addr := addrs.Instance{Module: module, Resource: n.Resource.Addr.Resource, Key: key}
		if a.resources[n].byKey()[laneKey{anyModule, key}] == nil && !a.stays(addr) {
			return false
		}
	}
	return true
}

// stays reports whether an instance has an object that the plan neither deletes nor forgets.
func (a *applier) stays(addr addrs.Instance) bool {
	byAddress := func(c *plan.Change, id objectID) int { return objectID{c.Address, c.Deposed}.compare(id) }
	i, planned := slices.BinarySearchFunc(a.plan.Changes, objectID{addr: addr}, byAddress)
	return a.stack.current(addr) != nil && (!planned || a.plan.Changes[i].Action == plan.NoOp)
}
