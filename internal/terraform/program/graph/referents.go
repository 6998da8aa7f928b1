package graph

import "github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"

// Referents is a set of the objects that some nodes refer to: directly, or through anything
// but another managed resource.
type Referents struct {
	found    map[referent]bool
	followed map[referent]bool
}

// referent is a node in a module instance and all below it. With no key it has all its instances.
type referent struct {
	node   *Node
	within addrs.ModuleInstance
	key    addrs.Key
}

// NewReferents returns an empty set.
func NewReferents() Referents {
	return Referents{found: map[referent]bool{}, followed: map[referent]bool{}}
}

// Add adds all the objects of a node.
func (r Referents) Add(n *Node) { r.found[referent{node: n}] = true }

// Follow adds what a node refers to in a module instance, or anywhere below it.
func (r Referents) Follow(n *Node, within addrs.ModuleInstance) {
	for queue := []referent{{node: n, within: within}}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		if r.followed[from] {
			continue
		}
		r.followed[from] = true
		for _, need := range from.node.Needs {
			to := referent{node: need, within: from.within}
			for !to.within.Module().Contains(need.Module.Config.Path) {
				to.within = to.within.Parent()
			}
			if need.Managed() {
				r.addKeys(to, from.node.Keys[need])
			} else {
				queue = append(queue, to)
			}
		}
	}
}

func (r Referents) addKeys(all referent, keys []addrs.Key) {
	if keys == nil {
		r.found[all] = true
	}
	for _, key := range keys {
		one := all
		// A key of another kind is converted, so it is not known which instance it names.
		if key.Kind() == all.node.Repeat.Kind.KeyKind() {
			one.key = key
		}
		r.found[one] = true
	}
}

// Has reports whether the set holds an instance of a node.
func (r Referents) Has(n *Node, i addrs.Instance) bool {
	for within := i.Module; ; within = within.Parent() {
		if r.found[referent{node: n, within: within}] || r.found[referent{n, within, i.Key}] {
			return true
		}
		if within.IsRoot() {
			return false
		}
	}
}
