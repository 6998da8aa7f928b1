package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/values"
)

// choose works out which nodes must be evaluated.
func (a *applier) choose(owners []*graph.Node) {
	normal := a.plan.Mode == plan.Normal
	if a.selection = a.graph.Select(nil, nil); normal {
		a.selection = a.selected()
	}
	always := func(n *graph.Node) bool {
		return normal && (n.IsRootOutput() || n.Kind == graph.Check || n.Kind == graph.Variable && n.Checked())
	}
	// What is live shapes the outline, even where -target or -exclude leaves it out.
	needed, live := make(graph.Set, len(a.graph.Nodes)), a.graph.Where(always)
	a.busy = map[*graph.Node]bool{}
	for i, c := range a.plan.Changes {
		n := owners[i]
		needed[n.ID] = needed[n.ID] || makes(c)
		live[n.ID] = live[n.ID] || makes(c) || a.rechecks(n, c)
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
	a.values = a.newValues(values.Apply, needed, !normal)
	a.values.Known = a.plan.Known
	if normal {
		a.values.Expect(a.plan.Checks)
	}
	if a.values.Sparse && normal {
		a.findSpare()
	}
}

func (a *applier) findSpare() {
	deleted := map[objectID]bool{}
	for _, c := range a.plan.Changes {
		deleted[objectID{c.Address, c.Deposed}] = c.Action == plan.Delete
	}
	a.spare = map[addrs.AbsResource][]objectID{}
	for id := range a.stack.objects {
		if resource := id.addr.Abs(); !deleted[id] {
			a.spare[resource] = append(a.spare[resource], id)
		}
	}
}
