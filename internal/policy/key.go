package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// key is the value of a rule's key for one resource.
type key struct {
	text      string
	sensitive bool
	null      bool
}

func newContext(s engine.Scope) *hcl.EvalContext {
	variables := map[string]cty.Value{"self": s.Self, "provider": s.Provider, "parent": s.Parent}
	for name, v := range variables {
		if v.Type() == cty.NilType {
			variables[name] = cty.NullVal(cty.DynamicPseudoType)
		}
	}
	return &hcl.EvalContext{Variables: variables, Functions: functions}
}

func lazyContext(scope func() engine.Scope) func() *hcl.EvalContext {
	return sync.OnceValue(func() *hcl.EvalContext {
		if scope == nil {
			return newContext(engine.Scope{})
		}
		return newContext(scope())
	})
}

// evaluate gives a rule's key. One that cannot be had, for want of an attribute
// or of its value, is null, which errs on the safe side; the warning then says
// what follows.
func (p *Policy) evaluate(r *rule, typ string, context func() *hcl.EvalContext, follows string) (key, diag.List) {
	if r.key == nil {
		return key{}, nil
	}
	value, diags := r.key.Value(context())
	switch {
	case onlyAbsences(diags):
		return key{null: true}, p.warnOnce(r, typ, "uses an attribute that is not there", follows)
	case diags.HasErrors():
		errs := diag.FromHCL(diags)
		if usesSecret(r.key, context()) {
			for i := range errs {
				errs[i].Detail = "The cause is not shown, because the key uses a sensitive value."
			}
		}
		return key{null: true}, errs
	}
	value, marks := value.UnmarkDeep()
	if !fitsKey(value.Type()) {
		return key{null: true}, r.wrongKeyType(value.Type())
	}
	if !value.IsWhollyKnown() {
		return key{null: true}, p.warnOnce(r, typ, "is not known until the change has been made", follows)
	}
	return key{text: keyText(value), sensitive: len(marks) > 0, null: value.IsNull()}, nil
}

// onlyAbsences reports whether there are errors, and all are of missing attributes.
func onlyAbsences(diags hcl.Diagnostics) bool {
	return diags.HasErrors() && !slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool {
		switch d.Summary {
		case "Unsupported attribute", "Missing map element", "Invalid index",
			"Attempt to get attribute from null value", "Attempt to index null value":
			return false
		}
		return true
	})
}

func usesSecret(expr hcl.Expression, context *hcl.EvalContext) bool {
	return slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool {
		v, diags := t.TraverseAbs(context)
		return !diags.HasErrors() && v.ContainsMarked()
	})
}

func (p *Policy) warnOnce(r *rule, typ, problem, follows string) diag.List {
	type warning struct {
		rule         *rule
		typ, problem string
	}
	if _, given := p.warned.LoadOrStore(warning{r, typ, problem}, true); given {
		return nil
	}
	return diag.Warningf("Key not available", "For %s, the key of %s %s. %s", typ, r, problem, follows).At(r.keyRange())
}

func (r *rule) String() string { return fmt.Sprintf("%s %q", r.kind, r.name) }

// keyRange is the key's place; for a profile, the line that adopts it.
func (r *rule) keyRange() hcl.Range {
	if r.builtIn {
		return r.at
	}
	return r.key.Range()
}

func (r *rule) wrongKeyType(ty cty.Type) diag.List {
	if r.kind == "find" {
		return diag.Errorf("Invalid id", "The id of %s must be a string, not %s.", r, ty.FriendlyName()).At(r.keyRange())
	}
	return diag.Errorf("Invalid key", "The key of %s must be a string or a list of strings, not %s.", r, ty.FriendlyName()).At(r.keyRange())
}

// keyName is the argument that holds the rule's key.
func (r *rule) keyName() string {
	if r.kind == "find" {
		return "id"
	}
	return "key"
}

// fits reports whether the rule's key may have a type.
func (r *rule) fits(ty cty.Type) bool {
	if r.kind == "find" {
		return ty.IsPrimitiveType() || ty == cty.DynamicPseudoType
	}
	return fitsKey(ty)
}

func fitsKey(ty cty.Type) bool {
	switch {
	case ty.IsListType() || ty.IsSetType():
		return fitsKey(ty.ElementType())
	case ty.IsTupleType():
		return !slices.ContainsFunc(ty.TupleElementTypes(), func(e cty.Type) bool { return !fitsKey(e) })
	}
	return ty.IsPrimitiveType() || ty == cty.DynamicPseudoType
}

// keyText joins the parts of a list with slashes, and quotes those that would
// otherwise make two lists look alike.
func keyText(v cty.Value) string {
	if v.IsNull() {
		return ""
	}
	if v.Type().IsPrimitiveType() {
		text, _ := convert.Convert(v, cty.String) // Every primitive converts.
		return text.AsString()
	}
	var parts []string
	for _, element := range v.Elements() {
		part := keyText(element)
		if strings.ContainsAny(part, `/"`) {
			part = strconv.Quote(part)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "/")
}
