package program

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// output plans the change of a root output.
func (p *planner) output(n *graph.Node) bool {
	after, _ := p.values.Output(n, 0).UnmarkDeep()
	if p.plan.Mode == plan.Destroy {
		return !after.IsWhollyKnown() || p.refreshOutput(n)
	}
	change, before, ok := p.storedOutput(n.Name)
	encoded, err := schema.Encode(after, cty.DynamicPseudoType)
	if !ok || !p.report(diag.FromError(err).At(n.Range)) {
		return false
	}
	known := after.IsWhollyKnown()
	switch {
	case after.IsNull() && before.IsNull():
	case change.Before.IsZero():
		change.Action = plan.Create
	case !known || change.Sensitive != n.Output.Sensitive || !before.RawEquals(after) && !before.Equals(after).RawEquals(cty.True):
		change.Action = plan.Update
	}
	change.After, change.Sensitive = encoded, change.Sensitive || n.Output.Sensitive
	p.plan.Outputs = append(p.plan.Outputs, change)
	return !known && p.plan.Mode != plan.RefreshOnly || p.refreshOutput(n)
}

// refreshOutput makes an output's value part of the prior state, as OpenTofu does
// with any that is known already.
func (p *planner) refreshOutput(n *graph.Node) bool {
	w, ok := p.outputRecord(n)
	if !ok {
		return false
	}
	p.stack.write(w)
	delete(p.stack.outputs, n.Name)
	return w.Value == nil || p.report(diag.FromError(p.stack.read(w.Key, w.Value)))
}

func (p *planner) storedOutput(name string) (change plan.Output, before cty.Value, ok bool) {
	change.Name = name
	stored := p.stack.outputs[name]
	if stored == nil {
		return change, cty.NullVal(cty.DynamicPseudoType), true
	}
	before, err := stored.Value()
	if err == nil {
		change.Before, err = schema.Encode(before, cty.DynamicPseudoType)
	}
	change.Sensitive = stored.Sensitive
	return change, before, p.report(diag.FromError(err))
}

// dropOutputs plans the end of the outputs that are no longer wanted.
func (p *planner) dropOutputs() bool {
	if p.partial() {
		return true
	}
	for name := range p.stack.outputs {
		if p.plan.Mode != plan.Destroy && p.graph.Root.Outputs[name] != nil {
			continue
		}
		change, _, ok := p.storedOutput(name)
		if !ok {
			return false
		}
		change.Action = plan.Delete
		p.plan.Outputs = append(p.plan.Outputs, change)
	}
	return true
}

// noteUnsettled follows the evaluation of a variable.
func (p *planner) noteUnsettled(n *graph.Node) {
	if !p.values.HasUnknown(n) {
		return
	}
	if p.unsettled == nil {
		p.unsettled = map[*graph.Node]bool{}
	}
	p.unsettled[n] = true
}

// keepKnown fills plan.Known for an output.
func (p *planner) keepKnown(n *graph.Node) bool {
	sources := p.changingSources(n)
	if len(sources) == 0 || p.plan.Mode != plan.Normal {
		return true
	}
	for i, m := range p.values.Instances(n.Module) {
		value := p.values.Output(n, i)
		if !slices.ContainsFunc(sources, func(s *graph.Node) bool { return p.changing[s][m.Addr] || p.unsettled[s] }) || !value.IsWhollyKnown() || value.HasMarkDeep(funcs.Ephemeral) {
			continue
		}
		encoded, err := schema.Encode(value, cty.DynamicPseudoType)
		if !p.report(diag.FromError(err).At(n.Range)) {
			return false
		}
		p.plan.Known[n.In(m.Addr)] = encoded
	}
	return true
}

// changingSources lists the resources with changes, and the variables with unknown parts,
// that a value comes from, directly or through local values.
func (p *planner) changingSources(n *graph.Node) []*graph.Node {
	sources, ok := p.sources[n]
	if ok {
		return sources
	}
	for _, input := range n.Inputs {
		if input.Node.Kind == graph.Local {
			sources = append(sources, p.changingSources(input.Node)...)
		} else if !p.unchanged(input.Node) || p.unsettled[input.Node] {
			sources = append(sources, input.Node)
		}
	}
	slices.SortFunc(sources, func(a, b *graph.Node) int { return a.ID - b.ID })
	p.sources[n] = slices.Compact(sources)
	return p.sources[n]
}
