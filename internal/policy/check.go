package policy

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Check holds the policy against the resource types in use. A key that cannot
// work is an error; a pattern or provider block that matches nothing is a warning.
func (p *Policy) Check(uses []engine.Use) diag.List {
	var diags diag.List
	for _, r := range p.providers {
		diags = append(diags, p.checkProvider(r, uses)...)
	}
	for _, r := range p.rates {
		diags = append(diags, r.check(uses, "They share one key.")...)
	}
	uses = slices.DeleteFunc(slices.Clone(uses), func(u engine.Use) bool { return u.ReadOnly })
	for _, r := range p.limits {
		diags = append(diags, r.check(uses, "They share one key.")...)
	}
	for _, r := range p.batches {
		diags = append(diags, r.check(uses, "They are not batched.")...)
	}
	for _, r := range p.retries {
		diags = append(diags, r.check(uses, "")...)
	}
	for _, r := range p.finds {
		diags = append(diags, r.check(uses, "They are not looked for.")...)
	}
	for _, u := range uses {
		if b := p.rules(u.Type).batches; len(b) > 1 {
			diags = append(diags, diag.Errorf("Two batch rules for one type",
				"Both %s and %s cover %s; only one may.", b[0], b[1], u.Type).At(b[1].at)...)
		}
	}
	// A type is in uses once for each of its providers.
	seen := map[diag.Diagnostic]bool{}
	return slices.DeleteFunc(diags, func(d diag.Diagnostic) bool {
		repeated := seen[d]
		seen[d] = true
		return repeated
	})
}

func (r *rule) check(uses []engine.Use, follows string) diag.List {
	if r.builtIn {
		return nil
	}
	var diags diag.List
	for _, pat := range r.types {
		matched := slices.DeleteFunc(slices.Clone(uses), func(u engine.Use) bool { return !pat.matches(u.Type) })
		if len(matched) == 0 {
			diags = append(diags, diag.Warningf("Pattern matches nothing",
				"No resource type in use matches %q in %s.", pat.text, r).At(pat.at)...)
		}
		if r.key != nil {
			diags = append(diags, r.checkKey(matched, follows)...)
		}
	}
	return diags
}

// checkKey tries the key on the types that one pattern matches. A wildcard such
// as vcd_nsxt_* also takes in the parent itself, so an attribute that only some
// of them lack is not an error.
func (r *rule) checkKey(uses []engine.Use, follows string) diag.List {
	var errs, lacks, warnings diag.List
	works := false
	for _, u := range uses {
		value, diags := r.key.Value(typeContext(u))
		found := diag.FromHCL(diags)
		for i := range found {
			found[i].Detail = "In the " + r.keyName() + " of " + r.String() + ", for " + u.Type + ": " + found[i].Detail
		}
		switch {
		case onlyAbsences(diags):
			lacks = append(lacks, found...)
			warnings = append(warnings, diag.Warningf("Key not available",
				"The %s of %s uses an attribute that resources of type %s do not have. %s", r.keyName(), r, u.Type, follows).At(r.keyRange())...)
		case diags.HasErrors():
			errs = append(errs, found...)
		case !r.fits(value.Type()):
			errs = append(errs, r.wrongKeyType(value.Type())...)
		default:
			works = true
		}
	}
	if works {
		return append(errs, warnings...)
	}
	return append(errs, lacks...)
}

// typeContext has values of which only the types are known.
func typeContext(u engine.Use) *hcl.EvalContext {
	unknown := func(ty cty.Type) cty.Value {
		if ty == cty.NilType {
			return cty.DynamicVal
		}
		return cty.UnknownVal(ty.WithoutOptionalAttributesDeep())
	}
	return newContext(engine.Scope{Self: unknown(u.Self), Provider: unknown(u.Config), Parent: cty.DynamicVal})
}
