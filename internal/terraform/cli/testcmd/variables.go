package testcmd

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
)

func (r *runner) functions() funcs.Options {
	return funcs.Options{Files: userfiles.Disk{Dir: r.Base.Dir, Home: r.Base.Home}, Dir: r.Base.Dir, Home: r.Base.Home}
}

// prepare gives a run block its configuration and its variables.
func (f *fileRun) prepare(run *config.TestRun) (*setting, diag.List) {
	module := f.Main
	if run.Module != nil {
		module = f.Suite.Modules[run]
	}
	set := &setting{run: run}
	if diags := f.setVariables(set, module.Module); diags.HasErrors() {
		return nil, diags
	}
	undeclared := maps.Clone(set.written)
	maps.DeleteFunc(undeclared, func(name string, _ cty.Value) bool { return module.Module.Variables[name] != nil })
	var err error
	set.bundle, err = module.Bundle.UnderTest(f.file, run, config.Names{"var": cty.ObjectVal(undeclared), "run": cty.ObjectVal(f.outputs)})
	if err != nil {
		return nil, diag.FromError(err)
	}
	var diags diag.List
	set.root, diags = config.Load(set.bundle)
	// The module's own warnings were shown when it was read.
	return set, slices.DeleteFunc(diags, func(d diag.Diagnostic) bool { return d.Warning && d.File != f.file.Name })
}

// setVariables lays the run's variables over the file's, and those over the command's and the defaults.
func (f *fileRun) setVariables(set *setting, module *config.Module) diag.List {
	outer, diags := f.Inputs.Given(module)
	if diags.HasErrors() {
		return diags
	}
	for name, v := range module.Variables {
		if _, given := outer[name]; !given && !v.Required() {
			outer[name] = v.Default
		}
	}
	e := evaluation{
		ctx:    &hcl.EvalContext{Functions: funcs.Table(f.functions()), Variables: config.Names{"run": cty.ObjectVal(f.outputs)}},
		values: maps.Clone(outer), places: map[string]hcl.Range{}, problems: map[string]diag.List{},
	}
	e.add(f.file.Variables, outer)
	// As under OpenTofu, var.x in a run is the command's value or the default, if there is one.
	visible := maps.Clone(e.values)
	maps.Copy(visible, outer)
	e.add(set.run.Variables, visible)

	set.written = e.values
	for _, name := range slices.Sorted(maps.Keys(module.Variables)) {
		diags = append(diags, e.assign(set, module.Variables[name])...)
	}
	return diags
}

// evaluation gathers variables. The errors of one count only if the module declares it,
// since a file's variables serve all its modules, and may refer to runs that are yet to come.
type evaluation struct {
	ctx      *hcl.EvalContext
	values   map[string]cty.Value
	places   map[string]hcl.Range
	problems map[string]diag.List
}

func (e evaluation) add(attrs hcl.Attributes, visible map[string]cty.Value) {
	e.ctx.Variables["var"] = cty.ObjectVal(visible)
	for name, attr := range attrs {
		value, diags := attr.Expr.Value(e.ctx)
		e.values[name] = value
		e.places[name] = attr.Expr.Range()
		e.problems[name] = diag.FromHCL(diags)
		if diags.HasErrors() {
			delete(e.values, name)
		}
	}
}

func (e evaluation) assign(set *setting, v *config.Variable) diag.List {
	value, given := e.values[v.Name]
	at, inTest := e.places[v.Name]
	// A diagnostic shows the line that it points to.
	if !inTest || v.Sensitive || v.Ephemeral {
		at = v.DeclRange
	}
	switch {
	case e.problems[v.Name].HasErrors():
		return e.problems[v.Name]
	case !given:
		return diag.Errorf("No value for required variable", "The variable %q has no default. Set it in a variables block of the test file, or with -var.", v.Name).At(at)
	case !value.IsWhollyKnown():
		return diag.Errorf("Unknown value for variable", "The value of %q comes from a run that has only planned, and is not known before an apply.", v.Name).At(at)
	}
	if _, diags := v.Prepare(value, at); diags.HasErrors() {
		return diags
	}
	if v.Defaults != nil && !value.IsNull() {
		set.written[v.Name] = v.Defaults.Apply(value)
	}
	// A default is not passed, or a deprecated variable would count as set.
	if !v.Required() && value.RawEquals(v.Default) {
		return nil
	}
	var err error
	set.inputs, err = set.inputs.WithValue(v.Name, value)
	return diag.FromError(err).At(at)
}
