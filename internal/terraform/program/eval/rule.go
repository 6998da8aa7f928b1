package eval

import (
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// Rule is an analysed validation, precondition, postcondition or assertion.
type Rule struct {
	Condition, Message *Expr
}

// NewRules analyses rules.
func NewRules(rules []*config.CheckRule) (out []Rule, diags diag.List) {
	for _, r := range rules {
		condition, first := NewExpr(r.Condition)
		message, second := NewExpr(r.ErrorMessage)
		out, diags = append(out, Rule{condition, message}), append(append(diags, first...), second...)
	}
	return out, diags
}

// Check evaluates a rule. If it fails, message is the rule's, and diags ends with
// an error that has the given summary.
func (s Scope) Check(r Rule, summary string) (_ plan.Status, message string, diags diag.List) {
	ctx := s.enter(&r.Condition.Uses, r.Condition.Range())
	result, problems := r.Condition.Value(ctx)
	message, diags = s.message(r.Message)
	if diags = append(explain(problems), diags...); diags.HasErrors() {
		return plan.Error, "", diags
	}
	result, _ = result.Unmark()
	result, err := convert.Convert(result, cty.Bool)
	switch {
	case err != nil:
		return plan.Error, "", ErrorAt(r.Condition.Range(), "Invalid condition result", "Invalid condition result value: %s.", err)
	case result.IsNull():
		return plan.Error, "", ErrorAt(r.Condition.Range(), "Invalid condition result", "Condition expression must return either true or false, not null.")
	case !result.IsKnown():
		return plan.Unknown, "", diags
	case result.True():
		return plan.Pass, "", diags
	}
	return plan.Fail, message, append(diags, ErrorAt(r.Condition.Range(), summary, "%s%s", message, values(r.Condition.Variables(), ctx))...)
}

func (s Scope) message(e *Expr) (string, diag.List) {
	v, diags := s.Value(e)
	if diags.HasErrors() {
		return "", diags
	}
	v, err := convert.Convert(v, cty.String)
	switch {
	case err != nil:
		return "", ErrorAt(e.Range(), "Invalid error message", "Unsuitable value for error message: %s.", err)
	case v.IsMarked():
		return "The error message included a sensitive value, so it will not be displayed.", diags
	case !v.IsKnown() || v.IsNull():
		return "This check failed, but its error message is not known yet, or is null.", diags
	}
	return strings.TrimSpace(v.AsString()), diags
}
