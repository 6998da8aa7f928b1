package eval_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/outside"
)

type variables map[string]cty.Value

func (v variables) Resolve(use *eval.Use) cty.Value { return v[use.Name] }

func (variables) Door() (*outside.Door, string) { return nil, "" }

func (variables) Functions() *hcl.EvalContext {
	return &hcl.EvalContext{Functions: funcs.Table(funcs.Options{})}
}

func TestSharingPartsChangesNoResult(t *testing.T) {
	item := func(id cty.Value) cty.Value { return cty.ObjectVal(map[string]cty.Value{"id": id}) }
	a, secret := cty.StringVal("a"), cty.StringVal("b").Mark(schema.Sensitive)
	source := variables{
		"items":  cty.TupleVal([]cty.Value{item(a), item(secret), item(cty.UnknownVal(cty.String))}),
		"hidden": cty.ListVal([]cty.Value{a}).Mark(schema.Sensitive),
		"map":    cty.MapVal(map[string]cty.Value{"0": a, "1": secret, "2": cty.NullVal(cty.String), "3": cty.UnknownVal(cty.String)}),
		"object": cty.ObjectVal(map[string]cty.Value{"0": a, "1": item(secret), "2": cty.DynamicVal}).Mark("whole"),
		"later":  cty.UnknownVal(cty.String).Mark(schema.Sensitive),
		"none":   cty.ListValEmpty(cty.String),
	}
	for _, text := range []string{
		`element(var.items[*].id, count.index)`,
		`element(var.hidden, count.index)`,
		`element(var.none, count.index)`,
		`element([1, 2], count.index - 2)`,
		`element([1, 2], count.index / 2)`,
		`element(toset([1]), count.index)`,
		`lookup(var.map, count.index)`,
		`lookup(var.map, count.index, 7)`,
		`lookup(var.map, count.index, [])`,
		`lookup(var.map, var.later, count.index)`,
		`core::lookup(var.object, sensitive(count.index), null)`,
		`lookup(var.object, count.index)`,
		`lookup(var.object, var.later)`,
		`lookup(var.object, null, count.index)`,
		`lookup(var.none, count.index, 1)`,
		`lookup(var.map, count.index, 1, 2)`,
		`lookup(var.map.nothing, count.index, 1)`,
		`[for k in range(6) : try(lookup(var.map, k), "-") if lookup(var.map, "0") == "a"]`,
		`"%{ for k in [0, 9] }${lookup(var.map, k, count.index)}%{ endfor }"`,
		`"${length(var.items)}-${count.index}"`,
		`try(upper(var.none[0]), count.index)`,
		`[for i in range(2) : max(i, 1) + count.index]`,
		`count.index > 1 ? upper(var.none[0]) : lower("A")`,
		`{ k = keys({ x = 1, y = 2 })[count.index % 2] }`,
	} {
		parse := func() hcl.Expression {
			expr, diags := hclsyntax.ParseExpression([]byte(text), "test", hcl.InitialPos)
			if diags.HasErrors() {
				t.Fatal(diags)
			}
			return expr
		}
		shared, _ := eval.NewExpr(parse())
		scope := eval.Scope{Source: source, Memo: &eval.Memo{}}
		for i := range int64(5) {
			scope.Each.Key = cty.NumberIntVal(i)
			got, diags := scope.Value(shared)
			want, problems := parse().Value(scope.Context(&shared.Uses))
			if diags.HasErrors() != problems.HasErrors() || !diags.HasErrors() && !got.RawEquals(want) {
				t.Errorf("%s at %d: got %#v, %v; want %#v, %v", text, i, got, diags, want, problems)
			}
		}
	}
}
