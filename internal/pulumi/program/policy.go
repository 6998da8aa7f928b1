package program

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// uses lists the types of the stack and of the program. Their attributes are not known ahead.
func (d *deployment) uses() []engine.Use {
	byType := map[string]engine.Use{}
	add := func(typ string, p *provider) {
		if p.hasPlugin() {
			byType[typ] = engine.Use{Type: typ, Provider: p.seat, Self: cty.DynamicPseudoType, Config: cty.DynamicPseudoType}
		}
	}
	for _, o := range d.stack.objects {
		if _, seen := byType[o.Type()]; !seen && o.Managed() {
			add(o.Type(), d.providers.find(o.Provider))
		}
	}
	for _, n := range d.stack.sortedNodes() {
		add(n.res.Type(), cmp.Or(n.provider, n.serves))
	}
	for _, u := range slices.Sorted(maps.Keys(d.components.byURN)) {
		add(urn.Type(u), d.components.byURN[u].goal.provider)
	}
	var uses []engine.Use
	for _, typ := range slices.Sorted(maps.Keys(byType)) {
		uses = append(uses, byType[typ])
	}
	return uses
}

// scope gives a policy's keys a resource's inputs as self, its provider's
// configuration, and its parent's urn, type, name and id.
func (inv *inventory) scope(r *record.Resource, p *provider) func() engine.Scope {
	return func() engine.Scope {
		scope := engine.Scope{Self: value.Cty(r.Inputs), Provider: value.Cty(task.Config(p.config.Inputs))}
		parent := inv.stored.Live(r.Parent)
		if n := inv.nodes[inv.current(r.Parent)]; n != nil {
			parent = n.res
		}
		if parent != nil {
			scope.Parent = value.Cty(value.Map{"urn": parent.URN, "type": parent.Type(), "name": urn.Name(parent.URN), "id": parent.ID})
		}
		return scope
	}
}

// batchItem offers a create to the policy's batch rules.
func batchItem(host engine.Host, n *node) *engine.Item {
	if n.old != nil || !host.Batched(n.res.Type()) {
		return nil
	}
	config, configErr := json.Marshal(value.Peer{}.Adapt(task.Config(n.provider.config.Inputs)))
	values, err := json.Marshal(value.Peer{}.Adapt(n.res.Inputs))
	if err != nil || configErr != nil {
		return nil // JSON cannot hold every number, and the provider can.
	}
	return &engine.Item{Provider: config, Values: values, Secrets: value.Secrets(n.provider.config.Inputs, n.res.Inputs)}
}
