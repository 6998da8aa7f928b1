package program

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

// allows checks a change against its resource's lifecycle and provisioners.
func (p *planner) allows(in *instance, c *plan.Change) bool {
	block := in.node.Resource.Config
	if block != nil && block.ActionTrigger != nil {
		return p.about(in, eval.ErrorAt(*block.ActionTrigger, "Unsupported feature: actions",
			"The change of %s may trigger an action. Actions are Terraform's alone, and Flotilla does not run them.", in.addr))
	}
	return p.about(in, p.checkPreventDestroy(in, c)) && p.about(in, p.checkConnections(in, c))
}

func (p *planner) checkPreventDestroy(in *instance, c *plan.Change) diag.List {
	expr := in.node.Resource.PreventDestroy
	if expr == nil || !c.Action.Deletes() {
		return nil
	}
	module := p.values.Find(in.node.Module, in.addr.Module)
	if module == nil && len(expr.Refs) > 0 {
		return invalidPreventDestroy(expr, "cannot be worked out, since "+in.addr.Module.String()+" is no longer in the configuration. "+
			"Put it back, and destroy it with -target")
	}
	if module == nil {
		module = p.values.First(in.node.Module)
	}
	prevent, diags := preventsDestroy(module.Scope(), expr)
	switch {
	case diags.HasErrors():
		return diags
	case !prevent.IsKnown():
		return invalidPreventDestroy(expr, "is not known until apply, so the deletion cannot be planned")
	case prevent.False():
		return diags
	}
	return diag.Errorf("Instance cannot be destroyed", "Resource %s has lifecycle.prevent_destroy set, but the plan calls for this resource to be destroyed. "+
		"To go on, either disable lifecycle.prevent_destroy or reduce the scope of the plan with -target or -exclude.", in.addr)
}

// preventsDestroy gives a boolean without marks, which may be unknown.
func preventsDestroy(scope eval.Scope, expr *eval.Expr) (cty.Value, diag.List) {
	value, diags := scope.Value(expr)
	if diags.HasErrors() {
		return value, diags
	}
	value, why := plainValue(value, cty.Bool)
	if why != "" {
		return value, invalidPreventDestroy(expr, why)
	}
	return value, diags
}

func invalidPreventDestroy(expr *eval.Expr, why string) diag.List {
	return eval.ErrorAt(expr.Range(), "Invalid value for prevent_destroy", "The value %s.", why)
}

// checkConnections refuses, while nothing has changed, a provisioner that would need WinRM.
// What else is wrong with a connection shows when its values are known.
func (p *planner) checkConnections(in *instance, c *plan.Change) diag.List {
	creates := c.Action == plan.Create || c.Action.Replaces()
	for _, provisioner := range in.node.Resource.Provisioners {
		runs := provisioner.OnDestroy && c.Action.Deletes() || !provisioner.OnDestroy && creates
		if !runs || provisioner.Type == step.LocalExec {
			continue
		}
		scope := eval.Scope{Source: p.values.First(in.node.Module)}
		if in.objects != nil {
			scope = in.objects.Scope(in.index)
		}
		settings, diags := connection(scope, provisioner)
		if diags.HasErrors() {
			continue
		}
		if kind, _ := settings.GetAttr("type").Unmark(); kind.RawEquals(cty.StringVal("winrm")) {
			return eval.ErrorAt(provisioner.DeclRange, "Unsupported feature: WinRM", "Like OpenTofu, Flotilla connects only over SSH, which Windows has too.")
		}
	}
	return nil
}

// keeps says why the objects of an instance are to be forgotten in place of being deleted, if they are.
// A record's word counts once its instance is no longer declared, unless a removed block overrules it.
func (p *planner) keeps(in *instance) plan.Reason {
	r := in.node.Resource
	stored := p.stack.objects[in.objectID]
	switch {
	case r.Config != nil && r.Config.SkipDestroy:
		return plan.ForgetBecauseOfConfig
	case in.objects == nil && r.Removed == nil && stored != nil && stored.SkipDestroy:
		return plan.ForgetBecauseOfState
	}
	return ""
}
