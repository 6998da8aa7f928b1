package dag

import (
	"container/heap"
	"slices"
)

// Rank works out for every open node the cost of the longest chain that starts
// with it, and reorders the queue by that. It walks the whole graph, so call it
// after adding many nodes, not after each.
func (g *Graph[T]) Rank() {
	g.walk(func(n ID) {
		longest := 0
		for _, d := range g.nodes[n].dependents {
			longest = max(longest, g.nodes[d].rank)
		}
		g.nodes[n].rank = g.nodes[n].cost + longest
	})
	for i := range g.ready {
		g.ready[i].rank = g.nodes[g.ready[i].id].rank
	}
	heap.Init(&g.ready)
}

// Remaining is the node's cost plus that of the longest chain behind it, as of
// the last Rank.
func (g *Graph[T]) Remaining(n ID) int { return g.nodes[n].rank }

// Cycle returns open nodes of which each needs the next and the last needs the
// first, or nil if there are none such. It walks the whole graph.
func (g *Graph[T]) Cycle() []ID {
	cycle := g.walk(func(ID) {})
	slices.Reverse(cycle)
	return cycle
}

// walk visits each node after its dependents, and returns the first cycle it
// meets. It keeps its own stack, because chains may be very long.
func (g *Graph[T]) walk(visit func(ID)) (cycle []ID) {
	const unseen, onPath, left = 0, 1, 2
	marks := make([]uint8, len(g.nodes))
	var path []ID
	var next []int
	enter := func(n ID) {
		marks[n] = onPath
		path, next = append(path, n), append(next, 0)
	}
	for root := range g.nodes {
		if marks[root] == unseen {
			enter(ID(root))
		}
		for len(path) > 0 {
			top := len(path) - 1
			n := path[top]
			if next[top] == len(g.nodes[n].dependents) {
				visit(n)
				marks[n] = left
				path, next = path[:top], next[:top]
				continue
			}
			d := g.nodes[n].dependents[next[top]]
			next[top]++
			if marks[d] == unseen {
				enter(d)
			} else if marks[d] == onPath && cycle == nil {
				cycle = slices.Clone(path[slices.Index(path, d):])
			}
		}
	}
	return cycle
}
