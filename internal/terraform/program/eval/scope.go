package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Source gives the values of one module instance. It is asked only for what the
// module declares, and not for count, each or self.
type Source interface {
	// Functions is a context that holds only the functions.
	Functions() *hcl.EvalContext
	Resolve(*Use) cty.Value
}

// Each holds count.index or each.key, and each.value. It is zero outside any repetition.
type Each struct {
	Key, Value cty.Value
}

// Scope is where an expression is evaluated.
type Scope struct {
	Source Source
	Each   Each
	Self   cty.Value
	// Memo may be shared by scopes that differ only in Each.
	Memo *Memo
}

// Context builds the context for some uses.
func (s Scope) Context(u *Uses) *hcl.EvalContext {
	ctx := s.Source.Functions().NewChild()
	ctx.Variables = s.group(u.List, 0)
	if s.Memo != nil {
		ctx.Variables[memoName] = cty.CapsuleVal(memoType, s.Memo)
	}
	return ctx
}

// group nests the values of uses, whose paths are sorted and agree before depth.
func (s Scope) group(uses []Use, depth int) map[string]cty.Value {
	values := map[string]cty.Value{}
	for len(uses) > 0 {
		first, n := &uses[0], 1
		for n < len(uses) && uses[n].path[depth] == first.path[depth] {
			n++
		}
		if depth == len(first.path)-1 || first.path[depth+1] == "" {
			values[first.path[depth]] = s.resolve(first)
		} else {
			values[first.path[depth]] = cty.ObjectVal(s.group(uses[:n], depth+1))
		}
		uses = uses[n:]
	}
	return values
}

func (s Scope) resolve(use *Use) cty.Value {
	var v cty.Value
	switch {
	case use.Kind == addrs.RefSelf:
		v = s.Self
	case use.Kind == addrs.RefEach && use.Name == "value":
		v = s.Each.Value
	case use.Kind == addrs.RefEach, use.Kind == addrs.RefCount:
		v = s.Each.Key
	default:
		v = s.Source.Resolve(use)
	}
	if Absent(v) {
		return cty.DynamicVal
	}
	return v
}

// Value evaluates an expression.
func (s Scope) Value(e *Expr) (cty.Value, diag.List) {
	v, diags := e.Value(s.Context(&e.Uses))
	return v, explain(diags)
}

// Decode evaluates a body to a value of its schema.
func (s Scope) Decode(b *Body) (cty.Value, diag.List) {
	ctx := s.Context(&b.Uses)
	body := b.body
	if b.dynamic {
		body = dynblock.Expand(body, ctx)
	}
	v, diags := hcldec.Decode(b.Schema.Body(body), b.Schema.DecoderSpec(), ctx)
	if len(diags) == 0 {
		return v, nil
	}
	return v, explain(diags).At(b.Range)
}
