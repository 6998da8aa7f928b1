package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// staticInputs is what is known before anything is planned.
type staticInputs struct {
	dir, workspace string
	inputs         Inputs
	functions      map[string]function.Function
}

// staticScope evaluates, on demand, the variables and local values of one place in the tree.
type staticScope struct {
	inputs *staticInputs
	config *Config
	// values holds cty.NilVal for what is being evaluated.
	values map[addrs.Subject]staticValue
}

type staticValue struct {
	value cty.Value
	diags diag.List
}

// Evaluate gives the value of an expression that needs only variables, local values,
// path and the workspace, such as a backend's argument. It works on a tree that Collect
// returned, and not concurrently.
func (c *Config) Evaluate(expr hcl.Expression) (cty.Value, diag.List) {
	if c.static == nil {
		v, diags := expr.Value(nil)
		return v, diag.FromHCL(diags)
	}
	return c.static.evaluate(expr)
}

// text is empty for a null, and after an error.
func (s *staticScope) text(r *report, expr hcl.Expression, what string) string {
	v, diags := s.evaluate(expr)
	if !r.addList(diags) {
		return ""
	}
	switch v, err := convert.Convert(v, cty.String); {
	case err != nil:
		r.errorf(expr.Range(), "Invalid "+what, "A string is required.")
	case v.IsMarked():
		r.errorf(expr.Range(), "Sensitive value not allowed", "The %s may not be derived from a sensitive or ephemeral value.", what)
	case !v.IsKnown():
		r.errorf(expr.Range(), "Invalid "+what, "The %s must be known before planning.", what)
	case !v.IsNull():
		return v.AsString()
	}
	return ""
}

func (s *staticScope) evaluate(expr hcl.Expression) (cty.Value, diag.List) {
	traversals := slices.DeleteFunc(expr.Variables(), addrs.IsTypeKeyword)
	var r report
	refs, diags := addrs.ParseReferences(traversals)
	if !r.add(diags) {
		return cty.DynamicVal, r.diags
	}
	objects := map[string]map[string]cty.Value{}
	for i, ref := range refs {
		v, diags := s.lookUp(ref)
		if diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		word := traversals[i].RootName()
		if objects[word] == nil {
			objects[word] = map[string]cty.Value{}
		}
		objects[word][ref.Name] = v
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: s.inputs.table()}
	for word, attrs := range objects {
		ctx.Variables[word] = cty.ObjectVal(attrs)
	}
	v, diags := expr.Value(ctx)
	return v, diag.FromHCL(diags)
}

func (in *staticInputs) absDir() string {
	abs, err := filepath.Abs(in.dir)
	if err != nil {
		return in.dir
	}
	return abs
}

func (in *staticInputs) table() map[string]function.Function {
	if in.functions == nil {
		home, _ := os.UserHomeDir()
		files := userfiles.Disk{Dir: in.dir, Home: home}
		in.functions = funcs.Table(funcs.Options{Files: files, Dir: in.absDir(), Home: home, PureOnly: true})
	}
	return in.functions
}

func (s *staticScope) lookUp(ref addrs.Reference) (cty.Value, diag.List) {
	known, seen := s.values[ref.Subject]
	if seen && known.value == cty.NilVal {
		return cty.DynamicVal, diag.Errorf("Circular reference", "%s refers back to itself.", ref.Subject).At(ref.Range)
	}
	if !seen {
		if s.values == nil {
			s.values = map[addrs.Subject]staticValue{}
		}
		s.values[ref.Subject] = staticValue{}
		known.value, known.diags = s.compute(ref.Subject)
		s.values[ref.Subject] = known
	}
	return known.value, known.diags.At(ref.Range)
}

func (s *staticScope) compute(subject addrs.Subject) (cty.Value, diag.List) {
	m := s.config.Module
	switch kind, name := subject.Kind, subject.Name; {
	case kind == addrs.RefVar && m.Variables[name] != nil:
		return s.variable(m.Variables[name])
	case kind == addrs.RefLocal && m.Locals[name] != nil:
		return s.evaluate(m.Locals[name].Expr)
	case kind == addrs.RefVar || kind == addrs.RefLocal:
		return cty.DynamicVal, diag.Errorf("Reference to undeclared value", "%s has not been declared.", subject)
	case kind == addrs.RefPath && name == "module":
		return cty.StringVal(m.Dir), nil
	case kind == addrs.RefPath && name == "root":
		return cty.StringVal("."), nil
	case kind == addrs.RefPath && name == "cwd":
		return cty.StringVal(filepath.ToSlash(s.inputs.absDir())), nil
	case kind == addrs.RefTerraform && name == "workspace":
		return cty.StringVal(s.inputs.workspace), nil
	}
	return cty.DynamicVal, diag.Errorf(notStatic, "%s is not known before planning. "+
		"Only variables, local values, path and the workspace may be used here.", subject)
}

func (s *staticScope) variable(v *Variable) (cty.Value, diag.List) {
	if v.Const != nil && !*v.Const {
		return cty.DynamicVal, diag.Errorf(notStatic, "var.%s is declared with const = false, and so cannot be used before planning.", v.Name)
	}
	var value cty.Value
	var diags diag.List
	if call := s.config.Call; call == nil {
		value, diags = s.inputs.inputs.value(v)
	} else if arg := call.Arguments[v.Name]; arg == nil {
		value, diags = v.Prepare(cty.NilVal, call.DeclRange)
	} else if value, diags = s.config.Parent.static.evaluate(arg.Expr); !diags.HasErrors() {
		value, diags = v.Prepare(value, arg.Expr.Range())
	}
	if v.Sensitive || v.Ephemeral {
		value = value.Mark(schema.Sensitive)
	}
	return value, diags
}

const notStatic = "Dynamic value in static context"

// check reports what keeps the module's const variables, and the for_each of its providers,
// from being known before planning. Any other error waits until the values are needed.
func (s *staticScope) check() (diags diag.List) {
	for _, v := range inOrder(s.config.Module.Variables) {
		if v.Const != nil && *v.Const {
			_, more := s.variable(v)
			diags = append(diags, more...)
		}
	}
	for _, p := range inOrder(s.config.Module.Providers) {
		if p.ForEach != nil {
			_, more := s.evaluate(p.ForEach)
			diags = append(diags, more...)
		}
	}
	return slices.DeleteFunc(diags, func(d diag.Diagnostic) bool { return d.Summary != notStatic })
}
