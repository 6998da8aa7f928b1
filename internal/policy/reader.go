package policy

import (
	"math/big"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// reader turns constant arguments into Go values and gathers the mistakes. Each
// method takes nil for an argument that was left out.
type reader struct {
	diags diag.List
}

func (r *reader) errorf(at hcl.Range, summary, detail string, args ...any) {
	r.diags = append(r.diags, diag.Errorf(summary, detail, args...).At(at)...)
}

func (r *reader) invalid(arg *hcl.Attribute, want string, args ...any) {
	r.errorf(arg.Expr.Range(), "Invalid "+arg.Name, "The value of "+arg.Name+" must be "+want+".", args...)
}

// constant gives an argument's value, and false if it is absent or mistaken.
func (r *reader) constant(arg *hcl.Attribute, ty cty.Type, want string) (cty.Value, bool) {
	if arg == nil {
		return cty.NilVal, false
	}
	value, diags := arg.Expr.Value(nil)
	if diags.HasErrors() {
		r.diags = append(r.diags, diag.FromHCL(diags)...)
		return cty.NilVal, false
	}
	value, err := convert.Convert(value, ty)
	if err != nil || value.IsNull() || !value.IsWhollyKnown() {
		r.invalid(arg, "%s", want)
		return cty.NilVal, false
	}
	return value, true
}

func (r *reader) checkName(name string, at hcl.Range) {
	if name == "" || strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
		r.errorf(at, "Invalid name", "A name must not be empty, and must hold only printable characters.")
	}
}

func (r *reader) name(arg *hcl.Attribute) string {
	value, ok := r.constant(arg, cty.String, "a string")
	if !ok {
		return ""
	}
	r.checkName(value.AsString(), arg.Expr.Range())
	return value.AsString()
}

func (r *reader) boolean(arg *hcl.Attribute) bool {
	value, ok := r.constant(arg, cty.Bool, "true or false")
	return ok && value.True()
}

func (r *reader) count(arg *hcl.Attribute, fallback, most int) int {
	value, ok := r.constant(arg, cty.Number, "a whole number")
	if !ok {
		return fallback
	}
	n, accuracy := value.AsBigFloat().Int64()
	if accuracy != big.Exact || n < 1 || n > int64(most) {
		r.invalid(arg, "a whole number, at least 1 and at most %d", most)
	}
	return int(n)
}

func (r *reader) duration(arg *hcl.Attribute, fallback time.Duration) time.Duration {
	const want = `a duration that is not negative, such as "250ms" or "10s"`
	value, ok := r.constant(arg, cty.String, want)
	if !ok {
		return fallback
	}
	d, err := time.ParseDuration(value.AsString())
	if err != nil || d < 0 {
		r.invalid(arg, want)
	}
	return d
}

type listItem struct {
	text string
	at   hcl.Range
}

// list reads a list of strings that must start with something.
func (r *reader) list(arg *hcl.Attribute, first string) []listItem {
	value, ok := r.constant(arg, cty.List(cty.String), "a list of strings")
	if !ok {
		return nil
	}
	exprs, _ := hcl.ExprList(arg.Expr) // Only a literal list has a place for each item.
	var items []listItem
	for i, element := range value.AsValueSlice() {
		// Only a command's arguments may be empty.
		if element.IsNull() || element.AsString() == "" && (i == 0 || arg.Name != "command") {
			r.invalid(arg, "a list of strings that are not empty")
			return nil
		}
		item := listItem{element.AsString(), arg.Expr.Range()}
		if i < len(exprs) {
			item.at = exprs[i].Range()
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		r.invalid(arg, "a list with at least %s", first)
	}
	return items
}

func isEmptyList(arg *hcl.Attribute) bool {
	exprs, diags := hcl.ExprList(arg.Expr)
	return !diags.HasErrors() && len(exprs) == 0
}
