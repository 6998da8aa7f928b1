package graph

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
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

// view is a graph with some of its edges and resources.
type view struct {
	*Graph
	needs func(*Node) []*Node
	// counts is true of the resources that are present.
	counts func(*Node) bool
}

func (g *Graph) whole() view {
	return view{g, func(n *Node) []*Node { return n.Needs }, func(n *Node) bool { return n.Resource != nil }}
}

// AddNeeds adds to a set all that its nodes need, however indirectly.
func (g *Graph) AddNeeds(set Set) Set { return g.whole().addNeeds(set) }

func (v view) addNeeds(set Set) Set {
	for _, n := range slices.Backward(v.Nodes) {
		if set[n.ID] {
			for _, need := range v.needs(n) {
				set[need.ID] = true
			}
		}
	}
	return set
}

// dependents gives the resources that pass a test and all that needs them, however indirectly.
func (v view) dependents(test func(*Node) bool) Set {
	set := make(Set, len(v.Nodes))
	for _, n := range v.Nodes {
		set[n.ID] = v.counts(n) && test(n) || v.needsAny(n, set)
	}
	return set
}

func (v view) needsAny(n *Node, set Set) bool {
	return slices.ContainsFunc(v.needs(n), func(need *Node) bool { return set[need.ID] })
}

// Selection is the part of a graph that -target or -exclude leaves.
type Selection struct {
	Nodes             Set
	targets, excludes []addrs.Target
	// barred holds the excludes and all that needs them.
	barred Set
}

// Select picks the targets, or every resource but the excludes and what needs them,
// and then all that those need. With neither it picks everything.
func (g *Graph) Select(targets, excludes []addrs.Target) *Selection {
	v := g.whole()
	return &Selection{v.pick(targets, excludes), targets, excludes, v.dependents(func(n *Node) bool { return names(excludes, n) })}
}

func (v view) pick(targets, excludes []addrs.Target) Set {
	var set Set
	switch {
	case len(targets) > 0:
		set = v.Where(func(n *Node) bool { return v.counts(n) && names(targets, n) })
	case len(excludes) > 0:
		set = v.resourcesBut(excludes)
	default:
		return v.Where(func(*Node) bool { return true })
	}
	v.addOutputs(v.addNeeds(set))
	// A check cannot be targeted, but comes along with a module that is needed whole.
	for _, n := range v.Nodes {
		set[n.ID] = set[n.ID] || n.InCheck() && n.Module.Close != nil && set[n.Module.Close.ID]
	}
	return v.addNeeds(set)
}

func (v view) resourcesBut(excludes []addrs.Target) Set {
	out := v.dependents(func(n *Node) bool { return names(excludes, n) })
	return v.Where(func(n *Node) bool {
		// Where only some instances are excluded the others go on, but no dependent does.
		partly := names(excludes, n) && !slices.ContainsFunc(excludes, func(t addrs.Target) bool { return whole(t, n) })
		return v.counts(n) && (!out[n.ID] || partly && !v.needsAny(n, out))
	})
}

// names reports whether a target covers a resource, or some of its instances.
func names(targets []addrs.Target, n *Node) bool {
	return n.Resource != nil && slices.ContainsFunc(targets, func(t addrs.Target) bool { return t.ContainsConfig(n.Resource.Addr) })
}

func whole(t addrs.Target, n *Node) bool {
	return names([]addrs.Target{t}, n) && t.Key == addrs.NoKey && t.Module == t.Module.Module().Unkeyed()
}

// addOutputs adds the root outputs that depend on resources of the set and no others.
func (v view) addOutputs(set Set) {
	inside := v.dependents(func(n *Node) bool { return set[n.ID] })
	outside := v.dependents(func(n *Node) bool { return !set[n.ID] })
	for _, n := range v.Root.Outputs {
		set[n.ID] = inside[n.ID] && !outside[n.ID]
	}
	v.addNeeds(set)
}

// Has reports whether an instance of a resource's node is selected.
func (s *Selection) Has(n *Node, i addrs.Instance) bool {
	contains := func(t addrs.Target) bool { return t.Contains(i) }
	if !s.Nodes[n.ID] || slices.ContainsFunc(s.excludes, contains) {
		return false
	}
	return !names(s.targets, n) || slices.ContainsFunc(s.targets, contains)
}

// HasDeposed reports whether the deposed objects of an instance are selected. Nothing
// refers to them, and they need only their provider and their module.
func (s *Selection) HasDeposed(n *Node, i addrs.Instance) bool {
	contains := func(t addrs.Target) bool { return t.Contains(i) }
	if len(s.targets) > 0 {
		return slices.ContainsFunc(s.targets, contains) || n.Module.Close != nil && s.Nodes[n.Module.Close.ID]
	}
	barred := func(need *Node) bool { return need != nil && s.barred[need.ID] }
	return !slices.ContainsFunc(s.excludes, contains) && !barred(n.Resource.Provider) && !barred(n.Module.Expand)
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
