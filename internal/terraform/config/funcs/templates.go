package funcs

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// templates renders the templates of one table.
type templates struct {
	files fileReader
	outer table
	// parsed maps a file's name to its parsedTemplate, for all the instances that render it.
	parsed sync.Map
}

type parsedTemplate struct {
	source string
	expr   hcl.Expression
}

// recursion is shared by the templates under one call. Once it has failed all of them
// fail at once: HCL goes on after an error, and would try every branch to the limit.
type recursion struct {
	calls int
	err   error
}

// functions gives templatefile and templatestring for use at a depth. Outside any template r is nil.
func (t *templates) functions(r *recursion, depth int) table {
	all := table{}
	// Any sensitive variable makes a file's result sensitive, but a string's only if it is used.
	add := func(name, first string, seesMarks bool, load func(string) (hcl.Expression, error)) {
		f := guarded(function.New(&function.Spec{
			Params: []function.Parameter{text(first), {Name: "vars", Type: cty.DynamicPseudoType, AllowMarked: seesMarks}},
			Type:   function.StaticReturnType(cty.DynamicPseudoType),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				expr, err := load(args[0].AsString())
				if err != nil {
					return cty.NilVal, function.NewArgError(0, err)
				}
				vars, marks := args[1].Unmark()
				v, err := t.render(expr, vars, r, depth+1)
				if err != nil {
					return cty.NilVal, err
				}
				return v.WithMarks(marks), nil
			},
		}), nil)
		all[name], all["core::"+name] = f, f
	}
	add("templatefile", "path", false, t.load)
	add("templatestring", "data", true, func(source string) (hcl.Expression, error) {
		expr, diags := syntax.ParseTemplate("<template>", []byte(source))
		return expr, diags.Err()
	})
	return all
}

func (t *templates) load(name string) (hcl.Expression, error) {
	data, err := t.files.read(name)
	if err != nil {
		return nil, err
	}
	if cached, ok := t.parsed.Load(name); ok && cached.(parsedTemplate).source == string(data) {
		return cached.(parsedTemplate).expr, nil
	}
	expr, diags := syntax.ParseTemplate(name, data)
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	t.parsed.Store(name, parsedTemplate{string(data), expr})
	return expr, nil
}

func (t *templates) render(expr hcl.Expression, vars cty.Value, r *recursion, depth int) (cty.Value, error) {
	if r == nil {
		r = &recursion{}
	}
	if r.calls++; depth > MaxTemplateDepth {
		r.err = fmt.Errorf("maximum recursion depth %d reached in %s", MaxTemplateDepth, expr.Range().Filename)
	} else if r.calls > MaxTemplateCalls {
		r.err = fmt.Errorf("one call rendered more than the limit of %d templates", MaxTemplateCalls)
	}
	if r.err != nil {
		return cty.NilVal, r.err
	}
	ctx := (&hcl.EvalContext{Functions: t.outer}).NewChild()
	ctx.Functions = t.functions(r, depth)
	var err error
	if ctx.Variables, err = templateVariables(expr, vars); err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	v, diags := expr.Value(ctx)
	switch {
	case r.err != nil:
		return cty.NilVal, r.err
	case diags.HasErrors():
		return cty.NilVal, diags
	}
	return v, nil
}

func templateVariables(expr hcl.Expression, vars cty.Value) (map[string]cty.Value, error) {
	if ty := vars.Type(); !ty.IsMapType() && !ty.IsObjectType() {
		return nil, errors.New("invalid vars value: must be a map")
	}
	variables := vars.AsValueMap()
	for name := range variables {
		if !hclsyntax.ValidIdentifier(name) {
			return nil, fmt.Errorf("invalid template variable name %q: must start with a letter, followed by letters, digits, and underscores", name)
		}
	}
	for _, traversal := range expr.Variables() {
		if _, ok := variables[traversal.RootName()]; !ok && !addrs.IsTypeKeyword(traversal) {
			return nil, fmt.Errorf("vars map does not contain key %q, referenced at %s", traversal.RootName(), traversal[0].SourceRange())
		}
	}
	return variables, nil
}
