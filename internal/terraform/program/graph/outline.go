package graph

import "slices"

// Outline is the part of a graph that orders an apply. OpenTofu leaves out what has
// no change and is used by nothing that has one, and with it the order that it would
// pass on. That decides what a failure holds back, and which outputs a partial
// apply stores.
type Outline struct {
	graph *Graph
	live  Set
}

// Outline keeps the nodes of a set, which it takes over, and what they use. Neither
// the end of a module keeps its members, nor a root output the resources it names.
func (g *Graph) Outline(live Set) *Outline {
	keep := func(n *Node) {
		live[n.ID] = true
		if n.Kind != Close {
			return
		}
		for _, output := range n.Module.Outputs {
			live[output.ID] = true
		}
		if n.Valued {
			live[n.Module.Expand.ID] = true
		}
	}
	for _, n := range slices.Backward(g.Nodes) {
		if !live[n.ID] || n.Kind == Close {
			continue
		}
		for _, need := range n.Needs {
			if need.Kind != Resource || !n.IsRootOutput() {
				keep(need)
			}
		}
	}
	return &Outline{g, live}
}

// Has reports whether a node is part of the outline. A root output takes the value of a
// resource that is not from the state.
func (o *Outline) Has(n *Node) bool { return o.live[n.ID] }

// Needs lists what a node waits for.
func (o *Outline) Needs(n *Node) []*Node {
	switch {
	case n.Kind == Close:
		return slices.DeleteFunc(slices.Clone(n.Needs), func(need *Node) bool { return need.Kind != Close && !o.live[need.ID] })
	case n.Kind == Resource && !o.live[n.ID]:
		return nil
	}
	return n.Needs
}

func (o *Outline) view() view {
	return view{o.graph, o.Needs, func(n *Node) bool { return n.Kind == Resource && o.live[n.ID] }}
}

// AddNeeds adds to a set all that its nodes wait for, however indirectly.
func (o *Outline) AddNeeds(set Set) { o.view().addNeeds(set) }

// Select picks again what was picked from the whole graph. As resources that were left
// out no longer count, it may reach outputs that the first selection did not.
func (o *Outline) Select(first *Selection) Set {
	return o.view().pick(first.targets, first.excludes)
}
