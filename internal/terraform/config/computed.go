package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// keyFunc gives the value of a computed key in an address.
type keyFunc func(hcl.Expression) (cty.Value, hcl.Diagnostics)

// anyKey stands in for keys while only the shape of an address matters.
func anyKey(hcl.Expression) (cty.Value, hcl.Diagnostics) { return cty.Zero, nil }

func keysFrom(ctx *hcl.EvalContext) keyFunc {
	return func(expr hcl.Expression) (cty.Value, hcl.Diagnostics) {
		v, diags := expr.Value(ctx)
		if diags.HasErrors() {
			return v, diags
		}
		if _, err := addrs.KeyFromValue(v); err != nil {
			return v, invalid(expr, "Invalid index key", "This cannot be a key in an address: "+err.Error()+".")
		}
		return v, diags
	}
}

// computedTraversal reads an address whose keys may be expressions.
func computedTraversal(expr hcl.Expression, key keyFunc) (hcl.Traversal, hcl.Diagnostics) {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return e.Traversal, nil
	case *hclsyntax.RelativeTraversalExpr:
		source, diags := computedTraversal(e.Source, key)
		return slices.Concat(source, e.Traversal), diags
	case *hclsyntax.IndexExpr:
		source, diags := computedTraversal(e.Collection, key)
		v, more := key(e.Key)
		return append(slices.Clip(source), hcl.TraverseIndex{Key: v, SrcRange: e.BracketRange}), append(diags, more...)
	}
	return nil, invalid(expr, "Invalid address expression", "An address is required here: names joined by periods, with keys in square brackets.")
}

// keyVariables lists what the keys of an address refer to.
func keyVariables(expr hcl.Expression) []hcl.Traversal {
	var all []hcl.Traversal
	_, _ = computedTraversal(expr, func(key hcl.Expression) (cty.Value, hcl.Diagnostics) {
		all = append(all, key.Variables()...)
		return anyKey(key)
	})
	return all
}

func invalid(expr hcl.Expression, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: expr.Range().Ptr()}}
}

// Variables lists what the keys in To refer to, which Instance needs in its context.
func (i *Import) Variables() []hcl.Traversal { return keyVariables(i.To) }

// Instance works out the address to import to.
func (i *Import) Instance(ctx *hcl.EvalContext) (addrs.Instance, hcl.Diagnostics) {
	return importTarget(i.To, keysFrom(ctx))
}

func importTarget(expr hcl.Expression, key keyFunc) (addrs.Instance, hcl.Diagnostics) {
	traversal, diags := computedTraversal(expr, key)
	if diags.HasErrors() {
		return addrs.Instance{}, diags
	}
	target, diags := addrs.TargetFromTraversal(traversal)
	if !diags.HasErrors() && (target.IsModule() || target.Resource.Mode != addrs.Managed) {
		diags = invalid(expr, "Invalid import address", "Only an instance of a managed resource can be imported.")
	}
	return target.Instance(), diags
}

// Reference works out what is watched. ctx needs only count and each.
func (t *Trigger) Reference(ctx *hcl.EvalContext) (addrs.Reference, hcl.Diagnostics) {
	evaluate := keysFrom(ctx)
	return triggerReference(t.Expr, func(key hcl.Expression) (cty.Value, hcl.Diagnostics) {
		if _, plain := key.(*hclsyntax.ScopeTraversalExpr); !plain {
			return cty.Zero, invalid(key, "Invalid key in replace_triggered_by", "A key here must be a constant, count.index or each.key, with nothing computed from them.")
		}
		return evaluate(key)
	})
}

func triggerReference(expr hcl.Expression, key keyFunc) (addrs.Reference, hcl.Diagnostics) {
	traversal, diags := computedTraversal(expr, key)
	if diags.HasErrors() {
		return addrs.Reference{}, diags
	}
	return addrs.ParseReference(traversal)
}

// trigger is nil after an error.
func (d *decoder) trigger(expr hcl.Expression) *Trigger {
	if expr = d.native(expr); expr == nil {
		return nil
	}
	ref, diags := triggerReference(expr, anyKey)
	keys, more := addrs.ParseReferences(keyVariables(expr))
	if !d.add(append(diags, more...)) {
		return nil
	}
	valid := ref.Kind == addrs.RefResource
	for _, key := range keys {
		valid = valid && (key.Kind == addrs.RefCount && key.Name == "index" || key.Kind == addrs.RefEach && key.Name == "key")
	}
	if !valid {
		d.errorf(expr.Range(), "Invalid reference in replace_triggered_by expression",
			"Only resources, count.index and each.key may be used in replace_triggered_by.")
		return nil
	}
	return &Trigger{ref.Resource, expr}
}
