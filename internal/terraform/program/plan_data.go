package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// dataSource reads a data source, or plans to read it during the apply.
func (p *planner) dataSource(in *instance, declared expanded, done func(ok bool)) {
	if in.objects == nil {
		if siblings := declared[in.addr.Module]; siblings == nil || !siblings.Unknown {
			p.stack.remove(in.objectID)
		}
		done(true)
		return
	}
	if p.plan.Mode == plan.Destroy && (!p.refreshes(in) || in.node.InCheck()) {
		done(true)
		return
	}
	config := p.config(in)
	if config == nil {
		done(in.node.InCheck())
		return
	}
	reason := p.reasonToWait(in, config)
	switch {
	case reason == "":
		p.read(in, config, func(value schema.Value, o *tfstate.Object) { done(p.noteRead(in, config, value, o)) })
	case p.plan.Mode == plan.Normal:
		done(p.deferRead(in, config, reason))
	default:
		// No read will follow. OpenTofu drops the stored value, but a provider must not
		// lose its settings just before it is to read or delete.
		if !p.configuresProvider(in.node) {
			p.stack.remove(in.objectID)
		}
		done(true)
	}
}

func (p *planner) configuresProvider(n *graph.Node) bool {
	if p.settings == nil {
		p.settings = p.graph.AddNeeds(p.graph.Where(func(n *graph.Node) bool { return n.Kind == graph.Provider }))
	}
	return p.settings[n.ID]
}

func (p *planner) reasonToWait(in *instance, config *values.Config) plan.Reason {
	if !config.Value.IsWhollyKnown() {
		return plan.ReadBecauseConfigUnknown
	}
	for m := in.node.Module; m.Parent != nil; m = m.Parent {
		if len(p.awaitedChanges(m.Expand)) > 0 {
			return plan.ReadBecauseDependencyPending
		}
	}
	for _, n := range p.awaitedChanges(in.node) {
		if n.Module != in.node.Module || p.changing[n][in.addr.Module] {
			return plan.ReadBecauseDependencyPending
		}
	}
	return ""
}

// awaitedChanges lists the resources that a node awaits, and that have changes.
func (p *planner) awaitedChanges(n *graph.Node) []*graph.Node {
	awaited, ok := p.awaited[n]
	if !ok {
		awaited = slices.DeleteFunc(n.Awaited(), p.unchanged)
		p.awaited[n] = awaited
	}
	return awaited
}

func (p *planner) noteRead(in *instance, config *values.Config, value schema.Value, o *tfstate.Object) bool {
	if o != nil {
		p.stack.put(o)
	}
	if !in.node.InCheck() {
		return o != nil && p.settle(in, value)
	}
	switch {
	case p.plan.Mode != plan.Normal:
	case o == nil:
		return p.deferRead(in, config, plan.ReadBecauseCheckNested)
	default:
		c := p.newChange(in)
		c.Action, c.Reason, c.After = plan.Read, plan.ReadBecauseCheckNested, value
		p.add(in, c)
	}
	if o != nil {
		p.settle(in, value)
	}
	return true
}

func (p *planner) deferRead(in *instance, config *values.Config, reason plan.Reason) bool {
	block := in.node.Resource.Schema.Block
	after, err := schema.Encode(block.MarkSensitive(block.UnknownComputed(config.Value)), block.ImpliedType())
	if !p.about(in, diag.FromError(err)) {
		return false
	}
	p.stack.remove(in.objectID)
	c := p.newChange(in)
	c.Action, c.Reason, c.After = plan.Read, reason, after
	return p.add(in, c) && (p.settle(in, after) || in.node.InCheck())
}
