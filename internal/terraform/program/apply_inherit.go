package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// inherit hands create_before_destroy on, from the makes that have it to those that they
// wait for. That is narrower than a plan, which hands it on from block to block and
// whether or not anything changes. OpenTofu stores this narrower result, and orders
// the deletion of an object by it if its block is gone before the next plan.
func (a *applier) inherit() {
	if len(a.createFirst) == 0 {
		return
	}
	// blocks holds the nodes that hand it on to all they need, and heirs says in which
	// module instances all makes of a resource have it.
	blocks := make(graph.Set, len(a.graph.Nodes))
	type place struct {
		node   *graph.Node
		module addrs.ModuleInstance
	}
	heirs := map[place]bool{}
	handOn := func(n *graph.Node, module addrs.ModuleInstance) {
		for _, need := range n.Needs {
			if keys := a.named(n, need); keys != nil {
				for id := range a.resources[need].find(module, keys) {
					a.createFirst[id] = true
				}
			} else if blocks[need.ID] = true; need.Kind == graph.Resource {
				heirs[place{need, module}] = true
			}
		}
	}
	for _, n := range slices.Backward(a.graph.Nodes) {
		last := anyModule
		if r := a.resources[n]; r != nil {
			for _, m := range r.makes {
				if !a.createFirst[m.id] && !heirs[place{n, m.module}] && !heirs[place{n, anyModule}] {
					continue
				}
				if a.createFirst[m.id] = true; m.module != last {
					last = m.module
					handOn(n, m.module)
				}
			}
		}
		if blocks[n.ID] {
			handOn(n, anyModule)
		}
	}
}
