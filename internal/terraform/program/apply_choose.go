package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// choose works out which nodes must be evaluated.
func (a *applier) choose(owners []*graph.Node) {
	normal := a.plan.Mode == plan.Normal
	if a.selection = a.graph.Select(nil, nil); normal {
		a.selection = a.selected()
	}
	always := func(n *graph.Node) bool {
		return normal && (n.IsRootOutput() || n.Kind == graph.Check || (n.Kind == graph.Variable || n.Kind == graph.Ephemeral) && n.Checked())
	}
	// What is live shapes the outline, even where -target or -exclude leaves it out.
	needed, live := make(graph.Set, len(a.graph.Nodes)), a.graph.Where(always)
	a.busy = map[*graph.Node]bool{}
	for i, c := range a.plan.Changes {
		n := owners[i]
		needed[n.ID] = needed[n.ID] || makes(c)
		live[n.ID] = live[n.ID] || makes(c) || a.rechecks(n, c)
		for _, need := range a.beforeForgetting(n, c) {
			needed[need.ID], live[need.ID] = true, true
		}
		if provider := n.Resource.Provider; a.resources[n] == nil && (makes(c) || deletes(c)) {
			a.resources[n] = &resourceTasks{changed: true}
			needed[provider.ID], live[provider.ID], a.busy[provider] = true, true, true
		}
	}
	a.outline = a.graph.Outline(slices.Clone(live))
	a.reached = a.outline.Select(a.selection)
	for _, n := range a.graph.Nodes {
		needed[n.ID] = needed[n.ID] || live[n.ID] && (a.reached[n.ID] || n.IsRootOutput() && a.selection.Nodes[n.ID])
	}
	a.outline.AddNeeds(needed)
	for _, n := range a.graph.Nodes {
		if needed[n.ID] && n.Kind == graph.Ephemeral {
			a.busy[n.Resource.Provider] = true
		}
	}
	a.values = a.newValues(values.Apply, needed, !normal)
	a.values.Known = a.plan.Known
	if normal {
		a.values.Expect(a.plan.Checks)
		a.findSpare()
	}
}

// findSpare lists the stored instances that stay, for the resources whose values may hold
// some that are not declared: all in a partial apply, and those outside the outline.
func (a *applier) findSpare() {
	a.spare = map[addrs.AbsResource][]addrs.Key{}
	outside := map[addrs.AbsResource]*graph.Node{}
	for addr, n := range a.graph.Root.Resources {
		if n.Kind == graph.Resource && a.values.Nodes[n.ID] && !a.outline.Has(n) {
			outside[addrs.AbsResource{Resource: addr}] = n
		}
	}
	if len(outside) == 0 && !a.values.Sparse {
		return
	}
	deleted := map[objectID]bool{}
	for _, c := range a.plan.Changes {
		if c.Action == plan.Delete || c.Action == plan.Forget {
			deleted[objectID{c.Address, c.Deposed}] = true
		}
	}
	for id := range a.stack.objects {
		if resource := id.addr.Abs(); id.deposed == "" && !deleted[id] && (a.values.Sparse || outside[resource] != nil) {
			a.spare[resource] = append(a.spare[resource], id.addr.Key)
		}
	}
	for resource, n := range outside {
		a.values.Recall(n, a.spare[resource])
		delete(a.spare, resource)
	}
}
