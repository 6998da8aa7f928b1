package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/outside"
)

// Source gives the values of one module instance. It is asked only for what the
// module declares, and not for count, each or self.
type Source interface {
	// Functions is a context that holds only the functions.
	Functions() *hcl.EvalContext
	Resolve(*Use) cty.Value
	// Door gives the way out for the functions, and the module instance's address.
	Door() (door *outside.Door, module string)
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
	// Instance tells apart the scopes that neither Source nor Each does.
	Instance string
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

// enter is Context for an evaluation that begins now, of what is written at a place.
func (s Scope) enter(u *Uses, at hcl.Range) *hcl.EvalContext {
	ctx := s.Context(u)
	door, module := s.Source.Door()
	door.Enter(outside.Site{
		Owner: u.Owner, Range: at, Module: module, Instance: s.Instance, Key: s.Each.Key, Variables: ctx.Variables, Loops: u.Loops,
	})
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
	v, diags := e.Value(s.enter(&e.Uses, e.Range()))
	return v, explain(diags)
}

// Decode evaluates a body to a value of its schema.
func (s Scope) Decode(b *Body) (cty.Value, diag.List) {
	ctx := s.enter(&b.Uses, b.Range)
	body := b.body
	if door, _ := s.Source.Door(); b.Impure && door.Recording() {
		body = door.Body(body)
	}
	if b.dynamic {
		body = dynblock.Expand(body, ctx)
	}
	v, diags := hcldec.Decode(b.Schema.Body(body), b.Schema.DecoderSpec(), ctx)
	if len(diags) == 0 {
		return v, nil
	}
	return v, explain(diags).At(b.Range)
}
