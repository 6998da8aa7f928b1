package eval

import (
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Memo holds the parts of an expression that all instances of a block have in
// common. Without it, element(a[*].id, count.index) would build the whole list for
// each instance. The zero value is empty.
type Memo struct {
	values map[*common]cty.Value
}

// memoName is that of the Memo in a context. No expression can spell it.
const memoName = " memo"

var memoType = cty.Capsule("memo", reflect.TypeFor[Memo]())

// common is a part that uses neither count, each nor an iterator.
type common struct {
	hclsyntax.Expression
}

// UnwrapExpression lets HCL read the part as a type, as the second argument of convert is.
func (c *common) UnwrapExpression() hcl.Expression { return c.Expression }

func (c *common) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	var memo *Memo
	for outer := ctx; outer != nil && memo == nil; outer = outer.Parent() {
		if v, ok := outer.Variables[memoName]; ok {
			memo = v.EncapsulatedValue().(*Memo)
		}
	}
	if memo == nil {
		return c.Expression.Value(ctx)
	}
	if v, ok := memo.values[c]; ok {
		return v, nil
	}
	v, diags := c.Expression.Value(ctx)
	if len(diags) == 0 {
		if memo.values == nil {
			memo.values = map[*common]cty.Value{}
		}
		memo.values[c] = v
	}
	return v, diags
}

// element is a call of that function. Any call costs time in proportion to its
// arguments, which is avoided in the plain case.
type element struct {
	*hclsyntax.FunctionCallExpr
}

func (e element) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	first := evaluate(e.Args[0], ctx)
	second := evaluate(e.Args[1], ctx)
	list, index := first.value, second.value
	plain := func(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }
	if len(first.diags)+len(second.diags) == 0 && plain(list) && plain(index) && index.Type() == cty.Number &&
		(list.Type().IsListType() || list.Type().IsTupleType()) && list.LengthInt() > 0 {
		if i, accuracy := index.AsBigFloat().Int64(); accuracy == big.Exact && i >= 0 {
			return list.Index(cty.NumberIntVal(i % int64(list.LengthInt()))), nil
		}
	}
	call := *e.FunctionCallExpr
	call.Args = []hclsyntax.Expression{first, second}
	return call.Value(ctx)
}

// hoist rewrites an expression so that its common parts use a Memo, and so that picking one
// element costs the same in any collection. It may be given its own result again.
func hoist(expr hclsyntax.Expression, iterators []string) hclsyntax.Expression {
	return rewrite(expr, func(part hclsyntax.Expression) bool { return !varies(part, iterators) })
}

// quicken is hoist where there is nothing to share: for one evaluation, and in the body of a for expression.
func quicken(expr hclsyntax.Expression) hclsyntax.Expression {
	return rewrite(expr, func(hclsyntax.Expression) bool { return false })
}

func rewrite(expr hclsyntax.Expression, isCommon func(hclsyntax.Expression) bool) hclsyntax.Expression {
	each := func(children ...*hclsyntax.Expression) {
		for _, child := range children {
			*child = rewrite(*child, isCommon)
		}
	}
	all := func(children []hclsyntax.Expression) {
		for i := range children {
			each(&children[i])
		}
	}
	switch expr.(type) {
	case *hclsyntax.FunctionCallExpr, *hclsyntax.ForExpr, *hclsyntax.SplatExpr, *hclsyntax.ConditionalExpr:
		if isCommon(expr) {
			return &common{quicken(expr)}
		}
	}
	switch e := expr.(type) {
	case *hclsyntax.FunctionCallExpr:
		all(e.Args)
		switch name := strings.TrimPrefix(e.Name, "core::"); {
		case e.ExpandFinal:
		case name == "element" && len(e.Args) == 2:
			return element{e}
		case name == "lookup" && len(e.Args) >= 2:
			return lookup{e}
		}
	case *hclsyntax.ForExpr:
		each(&e.CollExpr)
		for _, part := range []*hclsyntax.Expression{&e.KeyExpr, &e.ValExpr, &e.CondExpr} {
			*part = quicken(*part)
		}
	case *hclsyntax.TemplateJoinExpr:
		each(&e.Tuple)
	case *hclsyntax.UnaryOpExpr:
		each(&e.Val)
	case *hclsyntax.SplatExpr:
		each(&e.Source)
	case *hclsyntax.ConditionalExpr:
		each(&e.Condition, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.IndexExpr:
		each(&e.Collection, &e.Key)
	case *hclsyntax.RelativeTraversalExpr:
		each(&e.Source)
	case *hclsyntax.BinaryOpExpr:
		each(&e.LHS, &e.RHS)
	case *hclsyntax.ParenthesesExpr:
		each(&e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		each(&e.Wrapped)
	case *hclsyntax.TemplateExpr:
		all(e.Parts)
	case *hclsyntax.TupleConsExpr:
		all(e.Exprs)
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			each(&e.Items[i].ValueExpr)
		}
	}
	return expr
}

func varies(expr hclsyntax.Expression, iterators []string) bool {
	return impure(expr) || slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool {
		name := t.RootName()
		return name == "count" || name == "each" || name == "self" || slices.Contains(iterators, name)
	})
}
