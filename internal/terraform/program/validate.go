package program

import (
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
)

// validationsPerCall keeps the calls few, and each short.
const validationsPerCall = 64

// validator evaluates every block once, with variables and resources unknown.
type validator struct {
	walk
	batches []*validations
	open    map[addrs.Provider]*validations
}

// validations is what one call asks a provider to judge.
type validations struct {
	provider addrs.Provider
	items    []step.Validate
	nodes    []*graph.Node
}

// validate checks the configuration and the policy.
func (r *run) validate(next func()) {
	nodes := r.graph.Where(func(*graph.Node) bool { return true })
	v := &validator{walk: walk{run: r, values: r.newValues(values.Validate, nodes, false)}, open: map[addrs.Provider]*validations{}}
	v.visitAll(func(n *graph.Node, _ int, done func(bool)) { done(r.report(v.visit(n))) }, func(evaluated bool) {
		schedule.Spread(len(v.batches), v.ask, func(ok bool) {
			r.then(func() { r.checkPolicy(next) })(ok && evaluated)
		})
	})
}

func (v *validator) visit(n *graph.Node) diag.List {
	switch {
	case n.Kind == graph.Provider:
		return v.provider(n)
	case n.IsRootOutput() && n.Output.Ephemeral:
		return eval.ErrorAt(n.Range, "Invalid output configuration",
			"An output of the root module is stored in the state, and so cannot be ephemeral. Remove the ephemeral argument, or the output.")
	case n.Resource == nil:
		return v.values.Evaluate(n)
	case n.Resource.Config != nil:
		return v.resource(n)
	}
	return nil
}

func (v *validator) provider(n *graph.Node) diag.List {
	// A module may be validated without the configurations that it expects of a caller.
	if n.Provider.Implied && n.Provider.Addr.Alias != "" && v.input.Operation != job.Validate {
		return diag.Errorf("Provider configuration not present", "There is no provider block for %s, and the root module has no caller to pass one.", n)
	}
	// An empty block may be filled from the environment when it is configured.
	if n.Provider.Implied || n.Body.Empty() {
		return nil
	}
	scope := v.values.First(n.Module).Scope()
	if _, diags := scope.Expand(n.Repeat); diags.HasErrors() {
		return diags
	}
	scope.Each = n.Repeat.Any()
	config, diags := values.Decode(scope, n.Body)
	if config != nil && v.input.Operation == job.Validate {
		v.queue(n.Provider.Addr.Provider, n, step.Validate{Subject: step.OfProvider, Config: config.Encoded})
	}
	return diags
}

func (v *validator) resource(n *graph.Node) diag.List {
	all, diags := v.values.Expand(n, func(*values.Instance) bool { return true })
	if diags.HasErrors() {
		return diags
	}
	objects := all[0]
	config, more := objects.Config(0)
	diags = slices.Concat(diags, more, objects.Preconditions(0), objects.Postconditions(0))
	for _, block := range n.Resource.Imports {
		diags = append(diags, v.checkImport(n, block)...)
	}
	for _, p := range n.Resource.Provisioners {
		for _, body := range append([]*eval.Body{p.Body}, p.Connections...) {
			_, more := objects.Scope(0).Decode(body)
			diags = append(diags, more...)
		}
	}
	if expr := n.Resource.ProviderKey; expr != nil {
		_, more := evaluateProviderKey(objects, 0, expr)
		diags = append(diags, more...)
	}
	if expr := n.Resource.PreventDestroy; expr != nil {
		_, more := preventsDestroy(objects.Module.Scope(), expr)
		diags = append(diags, more...)
	}
	switch r := n.Resource.Addr.Resource; {
	case config == nil:
	case isRemoteState(n) && !alwaysOne(n):
		// A backend that we lack is refused only when an instance is to read it.
	case isRemoteState(n):
		diags = append(diags, remotestate.Validate(config.Value).At(n.Range)...)
	case v.plannedOnce(n):
	case r.Mode == addrs.Ephemeral:
		v.queue(n.Resource.Config.Provider, n, step.Validate{Subject: step.OfEphemeral, Type: r.Type, Config: config.Encoded})
	case r.Mode == addrs.Data:
		v.queue(n.Resource.Config.Provider, n, step.Validate{Subject: step.OfDataSource, Type: r.Type, Config: config.Encoded})
	default:
		v.queue(n.Resource.Config.Provider, n, step.Validate{Type: r.Type, Config: config.Encoded})
	}
	return diags
}

// plannedOnce reports whether the plan is sure to have the provider validate a
// block, with no less known than here, and just once.
func (v *validator) plannedOnce(n *graph.Node) bool {
	return n.Managed() && alwaysOne(n) && v.input.Operation != job.Validate && v.input.Mode == plan.Normal && !v.partial()
}

// alwaysOne reports whether a resource has exactly one instance, whatever the variables are.
func alwaysOne(n *graph.Node) bool {
	for m := n.Module; m.Parent != nil; m = m.Parent {
		if m.Expand.Repeat.Kind != eval.Single {
			return false
		}
	}
	return n.Repeat.Kind == eval.Single
}

func (v *validator) queue(p addrs.Provider, n *graph.Node, item step.Validate) {
	batch := v.open[p]
	if batch == nil || len(batch.items) == validationsPerCall {
		batch = &validations{provider: p}
		v.open[p], v.batches = batch, append(v.batches, batch)
	}
	batch.items, batch.nodes = append(batch.items, item), append(batch.nodes, n)
}

func (v *validator) ask(i int, done func(ok bool)) {
	batch := v.batches[i]
	v.seats.Call(engine.Call{Provider: v.seats.Bare(batch.provider)}, step.Request{Validate: batch.items}, func(r seats.Reply) {
		for i, d := range r.Diags {
			if place := r.Answer.Place(i); i < len(r.Answer.Places) && 0 <= place.Item && place.Item < len(batch.nodes) {
				n := batch.nodes[place.Item]
				d = d.At(n.Body.Locate(place.Path))
				d.Address = n.String()
			}
			v.report(diag.List{d})
		}
		done(r.OK())
	})
}

// checkPolicy holds flotilla.hcl against the types in use. It is the last use of
// the unconfigured providers.
func (r *run) checkPolicy(next func()) {
	var uses []engine.Use
	seen := map[[2]string]bool{}
	for _, n := range r.graph.Nodes {
		// A data source that is only in the state is dropped without its provider.
		if n.Resource == nil || n.Resource.Provider == nil {
			continue
		}
		p := n.Resource.Provider.Provider.Addr.Provider
		use := engine.Use{Provider: r.seats.Bare(p), Type: n.Resource.Addr.Resource.Type, ReadOnly: !n.Managed()}
		key := [2]string{p.String(), fmt.Sprint(use.Type, use.ReadOnly)}
		if seen[key] {
			continue
		}
		seen[key] = true
		if n.Resource.Schema != nil {
			use.Self = n.Resource.Schema.Block.ImpliedType()
			use.Config = r.seats.Schemas[p].Config.ImpliedType()
		}
		// Validating configures no provider, and so uses no account.
		if r.input.Operation == job.Validate {
			use.Provider = new(*use.Provider)
			use.Provider.Type = ""
		}
		uses = append(uses, use)
	}
	r.host.CheckPolicy(uses, func(diags diag.List) {
		r.seats.ReleaseBare()
		r.then(next)(r.report(diags))
	})
}
