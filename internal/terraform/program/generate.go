package program

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/generated"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// generate writes blocks for imported objects. The CLI has given each of the targets an
// empty one. Only what their providers and import blocks need is evaluated, from the state as it is.
func (r *run) generate() {
	homeless := r.graph.Where(func(n *graph.Node) bool {
		return n.Managed() && slices.ContainsFunc(r.options.targets, func(t addrs.Target) bool { return t.ContainsConfig(n.Resource.Addr) })
	})
	p := r.newEvaluator(slices.Clone(homeless))
	blocks := map[string]string{}
	p.visitAll(func(n *graph.Node, priority int, done func(bool)) {
		if homeless[n.ID] {
			p.generateBlock(n, blocks, done)
		} else {
			p.visit(n, priority, done)
		}
	}, r.then(func() {
		var text strings.Builder
		for _, address := range slices.Sorted(maps.Keys(blocks)) {
			text.WriteString("\n" + blocks[address])
		}
		r.send(job.Message{Generated: text.String()})
	}))
}

func (p *planner) generateBlock(n *graph.Node, blocks map[string]string, done func(ok bool)) {
	in := &instance{objectID: objectID{addr: addrs.Instance{Resource: n.Resource.Addr.Resource}}, node: n}
	_, declared, _ := p.expand(n, p.selection) // An empty block has its one instance.
	in.objects, in.index = declared.find(in.addr)
	imports, ok := p.imports(n, declared)
	if !ok {
		done(false)
		return
	}
	// An import block does nothing for an object that the state has.
	if p.stack.current(in.addr) != nil {
		done(true)
		return
	}
	p.ask(in, &step.Plan{Import: imports[in.addr], RefreshOnly: true}, func(c *plan.Change, _ *step.Planned) {
		if c == nil {
			done(false)
			return
		}
		value, err := c.Before.Decode(n.Resource.Schema.Block.ImpliedType())
		if err == nil {
			blocks[in.addr.String()] = generated.Block(n.Resource.Config, c.ImportID, n.Resource.Schema.Block, value)
		}
		done(p.about(in, diag.FromError(err)))
	})
}
