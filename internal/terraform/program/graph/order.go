package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/pkg/dag"
)

// MaxDependencies bounds what the state records of a resource's indirect
// dependencies, which would otherwise grow with the square of a chain's length.
// A list this long may lack the farthest; they are found through the others.
const MaxDependencies = 128

// order sorts the nodes, or reports a cycle.
func (g *Graph) order() diag.List {
	var d dag.Graph[*Node]
	for _, n := range g.Nodes {
		d.Add(n, 0)
	}
	for _, n := range g.Nodes {
		n.Needs = unique(n.Needs)
		for _, need := range n.Needs {
			d.Need(dag.ID(n.ID), dag.ID(need.ID))
		}
		d.Release(dag.ID(n.ID))
	}
	ordered := make([]*Node, 0, len(g.Nodes))
	for id, ok := d.Next(); ok; id, ok = d.Next() {
		ordered = append(ordered, d.Value(id))
		d.Done(id)
	}
	if len(ordered) < len(g.Nodes) {
		var cycle []*Node
		for _, id := range d.Cycle() {
			cycle = append(cycle, d.Value(id))
		}
		return cycleError(cycle)
	}
	for i, n := range ordered {
		n.ID = i
	}
	g.Nodes = ordered
	return nil
}

func unique(nodes []*Node) []*Node {
	slices.SortFunc(nodes, func(a, b *Node) int { return a.ID - b.ID })
	return slices.Compact(nodes)
}

func cycleError(cycle []*Node) diag.List {
	var names, lines []string
	for i, n := range cycle {
		names = append(names, n.String())
		lines = append(lines, fmt.Sprintf("  %s%s depends on %s", n, n.Place(), cycle[(i+1)%len(cycle)]))
	}
	return diag.Errorf("Cycle: "+strings.Join(names, ", "), "These depend on each other, so none of them can go first:\n\n%s",
		strings.Join(lines, "\n")).At(cycle[0].Range)
}

// Place gives " (file:line)", or nothing for a node that is not written anywhere.
func (n *Node) Place() string {
	if n.Range.Filename == "" {
		return ""
	}
	return fmt.Sprintf(" (%s:%d)", n.Range.Filename, n.Range.Start.Line)
}

// SpreadCreateBeforeDestroy gives the setting to all that its bearers among some
// nodes depend on. Replacing those the other way round would be a cycle.
func (g *Graph) SpreadCreateBeforeDestroy(among Set) {
	set := make(Set, len(g.Nodes))
	for _, n := range g.Nodes {
		set[n.ID] = among[n.ID] && n.Managed() && n.Resource.CreateBeforeDestroy
	}
	g.AddNeeds(set)
	for _, n := range g.Nodes {
		if set[n.ID] && n.Managed() {
			n.Resource.CreateBeforeDestroy = true
		}
	}
}

func (g *Graph) recordDependencies() {
	// direct holds the resources that each node reaches without passing through one.
	direct := make([][]*Node, len(g.Nodes))
	seen := make([]*Node, len(g.Nodes))
	var last *Node
	for _, n := range g.Nodes {
		direct[n.ID] = gather(n, direct)
		if n.Kind != Resource || n.leftover() {
			continue
		}
		if last != nil && slices.Equal(direct[last.ID], direct[n.ID]) {
			n.Resource.Dependencies, n.Resource.Declared = last.Resource.Dependencies, last.Resource.Declared
			continue
		}
		all := closure(n, direct, seen)
		n.Resource.Dependencies, last = spell(all), n
		if n.Resource.Declared = n.Resource.Dependencies; slices.ContainsFunc(all, (*Node).doomed) {
			n.Resource.Declared = spell(slices.DeleteFunc(all, (*Node).doomed))
		}
	}
}

func gather(n *Node, direct [][]*Node) []*Node {
	var found []*Node
	sources := 0
	for _, need := range n.Needs {
		more := direct[need.ID]
		if need.Resource != nil {
			more = []*Node{need}
		}
		switch {
		case len(more) == 0:
			continue
		case sources == 0:
			// With one source the list is shared; clipping makes append copy it.
			found = slices.Clip(more)
		default:
			found = append(found, more...)
		}
		sources++
	}
	if sources > 1 {
		return unique(found)
	}
	return found
}

// closure lists the resources that n depends on, taking the nearest first.
func closure(n *Node, direct [][]*Node, seen []*Node) []*Node {
	queue := slices.Clone(direct[n.ID])
	for _, d := range queue {
		seen[d.ID] = n
	}
	for i := 0; i < len(queue); i++ {
		if len(queue) >= MaxDependencies && queue[i].lasting() {
			continue
		}
		for _, d := range direct[queue[i].ID] {
			if seen[d.ID] != n {
				seen[d.ID], queue = n, append(queue, d)
			}
		}
	}
	return queue
}

func (n *Node) leftover() bool { return n.Resource.Config == nil }

// doomed is true of a leftover that is to be deleted rather than forgotten.
func (n *Node) doomed() bool {
	return n.leftover() && (n.Resource.Removed == nil || n.Resource.Removed.Destroy)
}

func spell(resources []*Node) (names []string) {
	for _, d := range resources {
		names = append(names, d.Resource.Spelling)
	}
	slices.Sort(names)
	return names
}

// lasting reports whether a resource is sure to have an object, whose record can
// stand for all that lies behind it.
func (n *Node) lasting() bool {
	for m := n.Module; m.Parent != nil; m = m.Parent {
		if m.Expand.Repeat.Expr != nil {
			return false
		}
	}
	return n.Managed() && !n.leftover() && n.Repeat.Expr == nil
}

// Awaited lists the managed resources whose changes put off the reading of a data source.
// Those that put off all the data sources in a module and below it are listed once, for its Expand.
func (n *Node) Awaited() []*Node {
	switch {
	case n.Kind == Expand:
		return managedBehind(n.Module.dependsOn, nil)
	case n.Checked():
		return managedBehind(n.Needs, n.Resource.dependsOn)
	}
	return managedBehind(nil, n.Resource.dependsOn)
}

// managedBehind lists the managed resources among some nodes and all behind them. From
// the shallow ones it does not look through a resource.
func managedBehind(deep, shallow []*Node) []*Node {
	var found []*Node
	seen := map[*Node]bool{}
	var visit func(n *Node, through bool)
	visit = func(n *Node, through bool) {
		if n.Managed() && !seen[n] {
			found = append(found, n)
		}
		if seen[n] || n.Kind == Resource && !through {
			return
		}
		seen[n] = true
		for _, need := range n.Needs {
			visit(need, true)
		}
	}
	for _, n := range deep {
		visit(n, true)
	}
	for _, n := range shallow {
		visit(n, false)
	}
	return found
}
