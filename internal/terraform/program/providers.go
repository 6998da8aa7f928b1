package program

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// configure evaluates the configuration of each instance of a provider, and starts it.
func (w *walk) configure(n *graph.Node, done func(ok bool)) {
	scope := w.values.First(n.Module).Scope()
	instances, diags := scope.Expand(n.Repeat)
	if instances.Unknown && !diags.HasErrors() {
		diags = n.Repeat.Unknown()
	}
	if !w.report(diags.About(n.String())) {
		done(false)
		return
	}
	schedule.Spread(instances.Len, func(i int, done func(bool)) {
		scope.Each = instances.Each(i)
		w.configureOne(n, instances.Key(i), scope, done)
	}, done)
}

func (w *walk) configureOne(n *graph.Node, key addrs.Key, scope eval.Scope, done func(ok bool)) {
	address := n.String() + key.String()
	config, diags := w.providerConfig(n, scope)
	diags = append(diags, w.checkSettings(config)...)
	if n.Provider.Implied && diags.HasErrors() {
		diags = append(diag.Errorf("Invalid provider configuration", "Provider %q requires explicit configuration. "+
			"Add a provider block to the root module, with the arguments that its documentation describes.", n.Provider.Addr.Provider), diags...)
	}
	if !w.report(diags.About(address)) {
		done(false)
		return
	}
	w.seats.Configure(n, key, config, w.values.Phase == values.Plan, func(r seats.Reply) {
		w.report(r.Placed(n.Body).About(address))
		done(r.OK())
	})
}

// findSeat gives an instance its provider's instance: the one that its block names, or if it is no
// longer declared, the one that its record names. Any other might work in another account or region.
func (w *walk) findSeat(in *instance) diag.List {
	if in.seat != nil {
		return nil
	}
	key, diags := w.providerKey(in)
	if diags.HasErrors() {
		return diags
	}
	in.seat = w.seats.Of(in.node, key)
	if in.seat != nil {
		return diags
	}
	provider := in.node.Resource.Provider.String() + key.String()
	if in.objects != nil {
		return diag.Errorf("Provider instance not present", "%s is to use %s, but the provider's for_each has no such key.", in.addr, provider)
	}
	return diag.Errorf("Provider instance not present", "To work with %s its original provider instance %s is required, but it has been removed. "+
		"Put that back until the object has been deleted.", in.addr, provider)
}

func (w *walk) providerKey(in *instance) (addrs.Key, diag.List) {
	expr := in.node.Resource.ProviderKey
	switch {
	case in.objects == nil:
		return w.stack.providerKey(in.objectID), nil
	case expr == nil:
		return addrs.NoKey, nil
	}
	value, diags := evaluateProviderKey(in.objects, in.index, expr)
	switch {
	case diags.HasErrors():
		return addrs.NoKey, diags
	case value.IsKnown():
		return addrs.StringKey(value.AsString()), diags
	case w.values.Lenient && w.stack.objects[in.objectID] != nil:
		return w.stack.providerKey(in.objectID), diags
	}
	return addrs.NoKey, invalidProviderKey(expr, "depends on values that cannot be determined until apply")
}

// evaluateProviderKey gives a string without marks, which may be unknown.
func evaluateProviderKey(objects *values.Objects, index int, expr *eval.Expr) (cty.Value, diag.List) {
	value, diags := objects.KeyScope(index).Value(expr)
	if diags.HasErrors() {
		return value, diags
	}
	value, why := plainValue(value, cty.String)
	if why != "" {
		return value, invalidProviderKey(expr, why)
	}
	return value, diags
}

func invalidProviderKey(expr *eval.Expr, why string) diag.List {
	return eval.ErrorAt(expr.Range(), "Invalid provider instance key", "The key %s.", why)
}

// plainValue converts a value that will be shown or stored. why, if set, ends a sentence on why it will not do.
func plainValue(value cty.Value, ty cty.Type) (_ cty.Value, why string) {
	value, err := convert.Convert(value, ty)
	switch {
	case err != nil:
		return value, "is unsuitable: " + err.Error()
	case value.ContainsMarked():
		return value, "cannot be sensitive or ephemeral"
	case value.IsNull():
		return value, "cannot be null"
	}
	return value, ""
}
