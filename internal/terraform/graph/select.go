package graph

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/addrs"
)

// Set holds nodes, by ID.
type Set []bool

// Where returns the nodes that pass a test.
func (g *Graph) Where(test func(*Node) bool) Set {
	set := make(Set, len(g.Nodes))
	for _, n := range g.Nodes {
		set[n.ID] = test(n)
	}
	return set
}

// AddNeeds adds to a set all that its nodes need, however indirectly.
func (g *Graph) AddNeeds(set Set) Set {
	for _, n := range slices.Backward(g.Nodes) {
		if set[n.ID] {
			for _, need := range n.Needs {
				set[need.ID] = true
			}
		}
	}
	return set
}

// AddDependents adds to a set all that needs its nodes, however indirectly.
func (g *Graph) AddDependents(set Set) Set {
	for _, n := range g.Nodes {
		set[n.ID] = set[n.ID] || slices.ContainsFunc(n.Needs, func(need *Node) bool { return set[need.ID] })
	}
	return set
}

// Selection is the part of a graph that -target or -exclude leaves.
type Selection struct {
	Nodes             Set
	targets, excludes []addrs.Target
}

// Select picks the targets, or every resource but the excludes and what needs them,
// and then all that those need. With neither it picks everything.
func (g *Graph) Select(targets, excludes []addrs.Target) *Selection {
	s := &Selection{targets: targets, excludes: excludes}
	switch {
	case len(targets) > 0:
		s.Nodes = g.Where(func(n *Node) bool { return names(targets, n) })
	case len(excludes) > 0:
		s.Nodes = g.resourcesBut(excludes)
	default:
		s.Nodes = g.Where(func(*Node) bool { return true })
		return s
	}
	g.addOutputs(g.AddNeeds(s.Nodes))
	return s
}

func (g *Graph) resourcesBut(excludes []addrs.Target) Set {
	out := g.AddDependents(g.Where(func(n *Node) bool { return names(excludes, n) }))
	return g.Where(func(n *Node) bool {
		// Where only some instances are excluded the others go on, but no dependent does.
		partly := names(excludes, n) && !slices.ContainsFunc(excludes, func(t addrs.Target) bool { return whole(t, n) })
		return n.Kind == Resource && (!out[n.ID] || partly && !slices.ContainsFunc(n.Needs, func(need *Node) bool { return out[need.ID] }))
	})
}

// names reports whether a target covers a resource or check, or some of its instances.
func names(targets []addrs.Target, n *Node) bool {
	return slices.ContainsFunc(targets, func(t addrs.Target) bool {
		if n.Kind == Check {
			return t.IsModule() && t.Module.Module().Contains(n.Module.Config.Path)
		}
		return n.Kind == Resource && t.ContainsConfig(n.Resource.Addr)
	})
}

func whole(t addrs.Target, n *Node) bool {
	return names([]addrs.Target{t}, n) && t.Key == addrs.NoKey && t.Module == t.Module.Module().Unkeyed()
}

// addOutputs adds the root outputs that depend on resources of the set and no others.
func (g *Graph) addOutputs(set Set) {
	inside := g.AddDependents(g.Where(func(n *Node) bool { return n.Kind == Resource && set[n.ID] }))
	outside := g.AddDependents(g.Where(func(n *Node) bool { return n.Kind == Resource && !set[n.ID] }))
	for _, n := range g.Root.Outputs {
		set[n.ID] = inside[n.ID] && !outside[n.ID]
	}
	g.AddNeeds(set)
}

// Has reports whether an instance of a resource's node is selected.
func (s *Selection) Has(n *Node, i addrs.Instance) bool {
	contains := func(t addrs.Target) bool { return t.Contains(i) }
	if !s.Nodes[n.ID] || slices.ContainsFunc(s.excludes, contains) {
		return false
	}
	return !names(s.targets, n) || slices.ContainsFunc(s.targets, contains)
}

// HasAny reports whether a resource may have selected instances in a module instance.
func (s *Selection) HasAny(n *Node, m addrs.ModuleInstance) bool {
	if slices.ContainsFunc(s.excludes, func(t addrs.Target) bool { return t.ContainsModule(m) }) {
		return false
	}
	return !names(s.targets, n) || slices.ContainsFunc(s.targets, func(t addrs.Target) bool {
		return t.ContainsModule(m) || t.Module == m && t.Resource == n.Resource.Addr.Resource
	})
}
