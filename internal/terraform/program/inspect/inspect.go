// Package inspect evaluates expressions that are no part of a configuration, such as a
// console's lines and a test's assertions, against a state or a plan. It starts no run,
// and changes nothing.
package inspect

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Options says what is inspected.
type Options struct {
	Root           *config.Config
	Schemas        graph.Schemas
	Variables      map[string]cty.Value
	Workspace, Cwd string
	// BuiltIn holds the functions of all modules, and Provided gives those of one's providers.
	BuiltIn  map[string]function.Function
	Provided func(*config.Module) map[string]function.Function

	State *tfstate.State
	// Changes are laid over the state.
	Changes []*plan.Change
	// Known is the plan.Plan.Known that the state was applied with.
	Known map[string]schema.Value
	Drawn values.Drawn
	// Opened holds the ephemeral resources that are known. Of two at one address the later counts.
	Opened []*job.Opened
	// Complete says that a resource without objects has no instances. Otherwise they are not known yet.
	Complete bool
}

// Scope is the root module, with all its values worked out.
type Scope struct {
	graph  *graph.Graph
	values *values.Values
}

// New evaluates a configuration. It is nil if that is invalid. After any other error, what
// could not be worked out is unknown.
func New(o Options) (*Scope, diag.List) {
	g, diags := graph.Build(o.Root, o.Schemas, nil)
	if g == nil {
		return nil, diags
	}
	for _, child := range g.Root.Children {
		child.Close.Valued = true
	}
	stored, instances := o.objects()
	builtIn := &hcl.EvalContext{Functions: o.BuiltIn}
	v := values.New(values.Options{
		Phase: values.Plan, Graph: g, Nodes: g.Where(func(*graph.Node) bool { return true }), Lenient: true,
		Variables: o.Variables, Workspace: o.Workspace, Cwd: o.Cwd, Known: o.Known,
		Stored: func(addr addrs.Instance) *tfstate.Object { return stored[addr] },
		Functions: func(m *graph.Module) *hcl.EvalContext {
			ctx := builtIn.NewChild()
			ctx.Functions = o.Provided(m.Config.Module)
			return ctx
		},
	})
	// Nothing can be evaluated that needs a module whose instances could not be told.
	skipped := make(graph.Set, len(g.Nodes))
	for _, n := range g.Nodes {
		skipped[n.ID] = slices.ContainsFunc(n.Needs, func(need *graph.Node) bool { return skipped[need.ID] })
		switch {
		case skipped[n.ID], n.InCheck():
		case n.Kind == graph.Resource:
			for _, in := range v.Instances(n.Module) {
				if own := instances[addrs.AbsResource{Module: in.Addr, Resource: n.Resource.Addr.Resource}]; len(own) > 0 || o.Complete {
					v.Give(n, in, own)
				}
			}
		case n.Kind == graph.Ephemeral:
			// What is wrong with its count is the plan's to report. It is then unknown.
			all, _ := v.Expand(n, func(*values.Instance) bool { return true })
			for _, objects := range all {
				for i := range objects.Len {
					addr := objects.Address(i)
					objects.Give(i, instances[addr.Abs()][addr.Key])
				}
			}
		case n.Resource == nil && n.Provider == nil:
			more := v.Evaluate(n)
			v.UseDrawn(n, o.Drawn)
			skipped[n.ID] = n.Kind == graph.Expand && more.HasErrors()
			diags = append(diags, more...)
		}
	}
	return &Scope{g, v}, diags
}

// objects gives the current objects, and each resource's instances with their planned values, if any.
func (o Options) objects() (map[addrs.Instance]*tfstate.Object, map[addrs.AbsResource]map[addrs.Key]schema.Value) {
	stored := map[addrs.Instance]*tfstate.Object{}
	instances := map[addrs.AbsResource]map[addrs.Key]schema.Value{}
	put := func(addr addrs.Instance, planned schema.Value) {
		if instances[addr.Abs()] == nil {
			instances[addr.Abs()] = map[addrs.Key]schema.Value{}
		}
		instances[addr.Abs()][addr.Key] = planned
	}
	for _, object := range o.State.Objects {
		if object.Deposed == "" {
			stored[object.Address] = object
			put(object.Address, schema.Value{})
		}
	}
	for _, opened := range o.Opened {
		put(opened.Address, opened.Value)
	}
	for _, c := range o.Changes {
		switch {
		case c.Deposed != "":
		case c.Action == plan.Delete, c.Action == plan.Forget:
			delete(instances[c.Address.Abs()], c.Address.Key)
		default:
			put(c.Address, c.After)
		}
	}
	return stored, instances
}

// source is the root module's instance, with more in its context.
type source struct {
	*values.Instance
	ctx *hcl.EvalContext
}

func (s source) Functions() *hcl.EvalContext { return s.ctx }

// Resolve takes a module call whole, which is unknown if it was skipped.
func (s source) Resolve(use *eval.Use) cty.Value {
	whole := *use
	whole.Parts = nil
	return s.Instance.Resolve(&whole)
}

func (s *Scope) with(names config.Names, functions map[string]function.Function) eval.Scope {
	root := s.values.First(s.graph.Root)
	ctx := root.Functions().NewChild()
	ctx.Variables = maps.Clone(names)
	ctx.Functions = functions
	return eval.Scope{Source: source{root, ctx}}
}

func (s *Scope) analyse(expr hcl.Expression, names config.Names) (*eval.Expr, diag.List) {
	e, diags := eval.NewExpr(names.Bind(expr))
	// The names are in the context, where the explanation of an error finds them too.
	e.Expression = expr
	return e, append(diags, s.graph.CheckUses(&e.Uses)...)
}

// Value evaluates an expression, which alone may call some more functions.
func (s *Scope) Value(expr hcl.Expression, more map[string]function.Function) (cty.Value, diag.List) {
	e, diags := s.analyse(expr, nil)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	value, problems := s.with(nil, more).Value(e)
	return value, append(diags, problems...)
}

// Assert evaluates a test's assertion. names must hold all variables that have a value.
func (s *Scope) Assert(rule *config.CheckRule, names config.Names) (plan.Status, diag.List) {
	condition, first := s.analyse(rule.Condition, names)
	message, second := s.analyse(rule.ErrorMessage, names)
	diags := slices.Concat(first, second)
	if diags.HasErrors() {
		return plan.Error, diags
	}
	status, _, more := s.with(names, nil).Check(eval.Rule{Condition: condition, Message: message}, "Test assertion failed")
	return status, append(diags, more...)
}

// Outputs gives the root module's.
func (s *Scope) Outputs() map[string]cty.Value {
	outputs := make(map[string]cty.Value, len(s.graph.Root.Outputs))
	for name, n := range s.graph.Root.Outputs {
		outputs[name] = s.values.Output(n, 0)
	}
	return outputs
}
