package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// relevant lists the resource attributes that changed blocks and outputs are
// computed from, however indirectly.
func (p *planner) relevant() []plan.Attribute {
	sources := p.graph.Where(func(n *graph.Node) bool { return !p.unchanged(n) })
	for _, o := range p.plan.Outputs {
		if n := p.graph.Root.Outputs[o.Name]; n != nil && o.Action != plan.NoOp {
			sources[n.ID] = true
		}
	}
	type use struct {
		node *graph.Node
		key  addrs.Key
		path string
	}
	seen := map[use]bool{}
	var found []plan.Attribute
	for _, n := range slices.Backward(p.graph.Nodes) {
		if !sources[n.ID] {
			continue
		}
		if n.Kind == graph.Close {
			for _, output := range n.Module.Outputs {
				sources[output.ID] = true
			}
		}
		for _, input := range n.Inputs {
			if sources[input.Node.ID] = true; input.Node.Kind != graph.Resource {
				continue
			}
			path := eval.Path(input.Remaining)
			if u := (use{input.Node, input.Key, path.String()}); !seen[u] {
				seen[u] = true
				for _, m := range p.values.Instances(input.Node.Module) {
					found = append(found, plan.Attribute{Address: addrs.Instance{Module: m.Addr, Resource: input.Resource, Key: input.Key}, Path: path})
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b plan.Attribute) int {
		return cmp.Or(strings.Compare(a.Address.String(), b.Address.String()), strings.Compare(a.Path.String(), b.Path.String()))
	})
	return found
}
