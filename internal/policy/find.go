package policy

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// defaultAbsent is how the importers of the vcd provider say that there is no such
// object. Most others say so without an error.
const defaultAbsent = `\[ENF\] entity not found`

// findRule says how to look for an object. Its key is the import id.
type findRule struct {
	rule
	// absent is one regular expression for all that the block gives.
	absent string
	// off is id = null: the type is not looked for, even by its identity.
	off bool
}

func readFind(r *reader, block *hcl.Block, args hcl.Attributes) *findRule {
	out := &findRule{rule: readRule(r, block, args), absent: defaultAbsent}
	if arg := args["id"]; arg != nil {
		out.key = arg.Expr
		value, diags := out.key.Value(typeContext(engine.Use{}))
		r.diags = append(r.diags, diag.FromHCL(diags)...)
		if !diags.HasErrors() && !out.fits(value.Type()) {
			r.diags = append(r.diags, out.wrongKeyType(value.Type())...)
		}
		out.off = !diags.HasErrors() && value.IsNull()
	}
	if args["absent"] == nil {
		return out
	}
	var patterns []string
	for _, item := range r.list(args["absent"], "a regular expression") {
		re, err := regexp.Compile(item.text)
		switch {
		case err != nil:
			r.errorf(item.at, "Invalid regular expression", "In absent of %s: %v.", &out.rule, err)
		case re.MatchString(""):
			r.errorf(item.at, "Invalid regular expression", "In absent of %s, %q would take any error for proof that the object does not exist.", &out.rule, item.text)
		}
		patterns = append(patterns, "(?:"+item.text+")")
	}
	out.absent = strings.Join(patterns, "|")
	return out
}

// Locate says how to look for the object of a create: by its identity if that is given,
// or else by the first find rule for its type. It gives the zero Locator if there is no
// way, since nothing that goes wrong here may stop the create.
func (p *Policy) Locate(typ, identity string, scope func() engine.Scope) engine.Locator {
	l := engine.Locator{Identity: identity}
	if rules := p.rules(typ).finds; len(rules) > 0 {
		if rules[0].off {
			return engine.Locator{}
		}
		l.Absent = rules[0].absent
		if identity == "" {
			l.ID = rules[0].id(scope())
		}
	}
	if l.IsZero() {
		return engine.Locator{}
	}
	l.Provider = scope().ProviderDigest()
	return l
}

// id is empty if it cannot be had. So is one that is made from a secret, since an id is stored and shown.
func (r *findRule) id(scope engine.Scope) string {
	context := newContext(scope)
	value, diags := r.key.Value(context)
	if diags.HasErrors() || value.ContainsMarked() {
		return ""
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}
