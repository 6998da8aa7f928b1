package program

import (
	"cmp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// chooseDoomed selects for a destroy. Resources are evaluated only as far as
// providers, data sources and outputs need their values.
func (p *planner) chooseDoomed() {
	p.doomed = p.doomedObjects()
	p.selection = p.graph.Select(nil, nil)
	anything := len(p.stack.objects)+len(p.stack.outputs)+len(p.pending) > 0
	p.refreshed = p.selected()
	p.selection.Nodes = p.graph.AddNeeds(p.graph.Where(func(n *graph.Node) bool {
		if slices.ContainsFunc(p.stored[n], func(id objectID) bool { return p.doomed[id] }) {
			return true
		}
		wanted := n.Kind == graph.Resource || n.IsRootOutput() && !p.skipRefresh
		return p.refreshed.Nodes[n.ID] && (n.Kind == graph.Variable && n.Module.Parent == nil || wanted && anything)
	}))
	p.rehearsed = p.graph.AddNeeds(p.graph.Where(func(n *graph.Node) bool {
		// The value of an output matters if it will stay, or tells whether there is one to delete.
		output := n.IsRootOutput() && (p.partial() || p.stack.outputs[n.Name] == nil)
		return p.refreshed.Nodes[n.ID] && (output || n.Kind == graph.Resource && (!n.Managed() || p.outlivesDependency(n)))
	}))
}

// outlivesDependency reports whether a record of a resource names a dependency that its
// block does not. That holds only until the object is found to match the block.
func (p *planner) outlivesDependency(n *graph.Node) bool {
	return n.Resource.Config != nil && slices.ContainsFunc(p.stored[n], func(id objectID) bool {
		return slices.ContainsFunc(p.stack.objects[id].Dependencies, func(name string) bool {
			_, declared := slices.BinarySearch(n.Resource.Dependencies, name)
			return !declared
		})
	})
}

// refreshes reports whether an instance is to be read again. A partial destroy may
// delete more than it reads.
func (p *planner) refreshes(in *instance) bool {
	return !p.skipRefresh && (p.refreshed == nil || p.covers(in.node, in.objectID) || in.stranded && p.refreshed.Nodes[in.node.ID])
}

// covers reports whether -target and -exclude leave an object, before a destroy adds its dependents.
func (p *planner) covers(n *graph.Node, id objectID) bool {
	return selects(cmp.Or(p.refreshed, p.selection), n, id)
}

// rehearse plans an instance as if it were to stay, and then for its deletion. A
// data source that depends on it is read only if it would be in any other plan.
func (p *planner) rehearse(in *instance, declared expanded, done func(ok bool)) {
	config := p.config(in)
	if config == nil {
		done(false)
		return
	}
	p.ask(in, &step.Plan{Config: config.Encoded, Ignore: in.node.Resource.Ignore}, func(c *plan.Change, planned *step.Planned) {
		if c == nil {
			done(false)
			return
		}
		p.recordOrder(in, planned.Action == step.NoOp)
		in.fresh = true
		p.storedOnly(in, declared, func(ok bool) {
			if planned.Action != step.NoOp {
				p.markChanging(in)
				in.objects.Set(in.index, c.After)
			}
			done(ok)
		})
	})
}

// doomedObjects gives the targets and all that depends on them in the state, or all
// but the excludes and what they depend on. A deposed object counts only by its own
// address. It is nil if there are neither.
func (r *run) doomedObjects() map[objectID]bool {
	if !r.partial() {
		return nil
	}
	byBlock, byDependency := map[string][]objectID{}, map[string][]objectID{}
	reached := map[objectID]bool{}
	var queue []objectID
	given := slices.Concat(r.options.targets, r.options.excludes)
	for id, o := range r.stack.objects {
		named := slices.ContainsFunc(given, func(t addrs.Target) bool { return t.Contains(id.addr) })
		if reached[id] = named; id.deposed != "" {
			continue
		}
		block := id.addr.Config().String()
		byBlock[block] = append(byBlock[block], id)
		for _, name := range o.Dependencies {
			byDependency[name] = append(byDependency[name], id)
		}
		if named {
			queue = append(queue, id)
		}
	}
	type link struct {
		name string
		from addrs.ModuleInstance
	}
	followed := map[link]bool{}
	for i := 0; i < len(queue); i++ {
		from := queue[i]
		names, index := []string{from.addr.Config().String()}, byDependency
		if len(r.options.excludes) > 0 {
			names, index = r.stack.objects[from].Dependencies, byBlock
		}
		for _, name := range names {
			if l := (link{name, from.addr.Module}); !followed[l] {
				followed[l] = true
				for _, id := range index[name] {
					if !reached[id] && related(from.addr.Module, id.addr.Module) {
						reached[id], queue = true, append(queue, id)
					}
				}
			}
		}
	}
	if len(r.options.excludes) > 0 {
		for id := range r.stack.objects {
			reached[id] = !reached[id]
		}
	}
	return reached
}

// related is false for different instances of one module, which cannot depend on each other.
func related(a, b addrs.ModuleInstance) bool { return a == b || a.Module() != b.Module() }
