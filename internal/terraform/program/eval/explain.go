package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

const (
	maxValuesShown = 5
	maxTextShown   = 100
)

// explain converts diagnostics, and adds to each the values that its expression had.
func explain(diags hcl.Diagnostics) diag.List {
	out := diag.FromHCL(diags)
	for i, d := range diags {
		if d.Expression != nil && d.EvalContext != nil {
			out[i].Detail += values(slices.DeleteFunc(d.Expression.Variables(), mayBeBound), d.EvalContext)
		}
	}
	return out
}

// mayBeBound reports whether a name in a part of an expression may be bound further out. It
// may then stand for a part of a sensitive collection, without bearing its mark.
func mayBeBound(t hcl.Traversal) bool {
	return !slices.Contains([]string{"var", "local", "count", "each", "self", "module", "data"}, t.RootName())
}

// values describes what references lead to, as a paragraph to append.
func values(references []hcl.Traversal, ctx *hcl.EvalContext) string {
	var lines []string
	for _, t := range references {
		v, diags := t.TraverseAbs(ctx)
		if diags.HasErrors() {
			continue
		}
		if text := describe(v); text != "" && len(lines) < maxValuesShown {
			if line := "  " + Spell(t) + " is " + text; !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "\n\n" + strings.Join(lines, "\n")
}

func describe(v cty.Value) string {
	switch ty := v.Type(); {
	case v.IsMarked():
		return "sensitive"
	case !v.IsKnown():
		return ""
	case v.IsNull():
		return "null"
	case ty == cty.String && len(v.AsString()) <= maxTextShown:
		return addrs.Quote(v.AsString())
	case ty == cty.Number:
		return v.AsBigFloat().Text('g', 10)
	case ty == cty.Bool:
		return fmt.Sprint(v.True())
	case ty.IsCollectionType() || ty.IsTupleType():
		return fmt.Sprintf("%s of length %d", ty.FriendlyName(), v.LengthInt())
	default:
		return ty.FriendlyName()
	}
}

// Spell writes a traversal as it would be in a configuration.
func Spell(t hcl.Traversal) string {
	var b strings.Builder
	for _, step := range t {
		switch s := step.(type) {
		case hcl.TraverseRoot:
			b.WriteString(s.Name)
		case hcl.TraverseAttr:
			b.WriteString("." + s.Name)
		case hcl.TraverseIndex:
			key, _ := addrs.KeyFromValue(s.Key)
			b.WriteString(key.String())
		}
	}
	return b.String()
}

// ErrorAt returns one error with a place.
func ErrorAt(at hcl.Range, summary, detail string, args ...any) diag.List {
	return diag.Errorf(summary, detail, args...).At(at)
}
