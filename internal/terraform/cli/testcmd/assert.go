package testcmd

import (
	"cmp"
	"context"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/localseats"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/inspect"
)

// assert evaluates a run's assertions: after an apply against the state, and else against the plan.
func (f *fileRun) assert(ctx context.Context, r *result) {
	set := r.set
	p := r.plan
	providers := localseats.New(ctx, f.Site, &f.Base, set.root)
	defer providers.Close()
	for source, s := range p.Schemas {
		if provider, err := addrs.ParseProvider(source); err == nil {
			providers.Schemas[provider] = s
		}
	}
	// A failure that was expected may have come before there was any plan.
	if p.Schemas == nil && !r.note(providers.Load()) {
		return
	}
	functions := f.functions()
	functions.PlanTime = p.Timestamp
	functions.PureOnly = r.run.PlanOnly
	variables, _ := set.inputs.Values(set.root.Module) // prepare has checked them
	o := inspect.Options{
		Root: set.root, Schemas: providers.Schemas, Variables: variables, Complete: true,
		State: r.state, Known: p.Known, Drawn: r.drawn, Opened: r.opened,
		Workspace: f.Base.Workspace, Cwd: cmp.Or(f.Base.Cwd, f.Base.Dir), BuiltIn: funcs.Table(functions), Provided: providers.Functions,
	}
	if r.run.PlanOnly {
		o.Changes = p.Changes
	}
	// What else is wrong with the configuration, the run has reported.
	scope, diags := inspect.New(o)
	if scope == nil {
		r.note(diags)
		return
	}
	outputs, err := r.outputs(scope)
	if !r.note(diag.FromError(err)) {
		return
	}
	f.outputs[r.run.Name] = cty.ObjectVal(outputs)
	r.status = passed
	names := set.names(outputs, f.outputs)
	for _, rule := range r.run.Asserts {
		r.judge(scope, rule, names)
	}
	r.verbose = f.Verbose && !p.Errored
}

func (r *result) judge(scope *inspect.Scope, rule *config.CheckRule, names config.Names) {
	switch verdict, diags := scope.Assert(rule, names); verdict {
	case plan.Fail:
		r.diags = append(r.diags, diags...)
		r.status = max(r.status, failed)
	case plan.Unknown:
		r.note(diag.Errorf("Unknown condition run", "The condition depends on a value that is not known yet. "+
			"Apply this run block, or give the value with an override.").At(rule.Condition.Range()))
	default:
		r.note(diags)
	}
}

// outputs gives them without marks, as a state has them. It takes those that the run
// has given, since a second evaluation may differ.
func (r *result) outputs(scope *inspect.Scope) (_ map[string]cty.Value, err error) {
	outputs := scope.Outputs()
	for name, value := range outputs {
		outputs[name], _ = value.UnmarkDeep()
	}
	for _, o := range r.state.Outputs {
		if outputs[o.Name], err = o.Value(); err != nil {
			return nil, err
		}
	}
	if !r.run.PlanOnly {
		return outputs, nil
	}
	for _, o := range r.plan.Outputs {
		if outputs[o.Name], err = o.After.DecodeUnmarked(cty.DynamicPseudoType); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// names gives what assertions can refer to besides the module. As under OpenTofu, the
// variables are as they were written, and not converted to their types.
func (s *setting) names(outputs, runs map[string]cty.Value) config.Names {
	variables := maps.Clone(s.written)
	for name, v := range s.root.Module.Variables {
		if v.Sensitive {
			variables[name] = variables[name].Mark(schema.Sensitive)
		}
		if v.Ephemeral {
			variables[name] = variables[name].Mark(funcs.Ephemeral)
		}
	}
	outputs = maps.Clone(outputs)
	for name, o := range s.root.Module.Outputs {
		if o.Sensitive {
			outputs[name] = outputs[name].Mark(schema.Sensitive)
		}
	}
	return config.Names{"var": cty.ObjectVal(variables), "output": cty.ObjectVal(outputs), "run": cty.ObjectVal(runs)}
}
