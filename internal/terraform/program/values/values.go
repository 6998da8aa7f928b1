// Package values holds what a walk of the graph has worked out so far: the
// instances of modules, the values of variables, locals, outputs and resources,
// and the results of conditions. It calls no provider.
//
// A value that is the same in all instances of a module is computed once, and
// every value is dropped when the last node that needs it is done.
package values

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/outside"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Phase is the purpose of a walk.
type Phase uint8

// The phases. In Validate each module has one instance, and variables and
// resources are unknown.
const (
	Validate Phase = iota
	Plan
	Apply
)

// Options describes a walk.
type Options struct {
	Phase Phase
	Graph *graph.Graph
	// Nodes holds those that the walk will visit.
	Nodes graph.Set
	// Lenient is for walks that create nothing. Instances that cannot be told are
	// then no error, and failed conditions of resources and outputs only warn.
	Lenient bool
	// Sparse is for walks that skip instances. A resource's value then lacks those
	// that have no object, and has those that Objects.Keep names.
	Sparse bool

	Variables      map[string]cty.Value
	Workspace, Cwd string
	// Functions gives a context that holds only the functions of a module.
	Functions func(*graph.Module) *hcl.EvalContext
	// Door is the way out for those functions.
	Door *outside.Door
	// Known is plan.Plan.Known.
	Known map[string]schema.Value
	// Stored gives the current object of an instance, or nil.
	Stored func(addrs.Instance) *tfstate.Object
}

// Values is the state of one walk.
type Values struct {
	Options
	modules []module
	nodes   []node
	// validating is the variable whose validations are being evaluated.
	validating                       *graph.Node
	moduleInstances, objectInstances int
}

type module struct {
	functions *hcl.EvalContext
	instances []*Instance
	// byAddr is built when it is first asked for.
	byAddr map[addrs.ModuleInstance]*Instance
	// calls is indexed like the instances of the parent.
	calls []call
}

// call is the instances of a module that one instance of its parent makes.
type call struct {
	*eval.Expansion
	first int
}

type node struct {
	// values is indexed like the module's instances, or holds one value for all.
	// That of a Close is indexed like the parent's.
	values  []cty.Value
	objects []*Objects
	// users counts the node itself and those that need it, until they are done.
	users   int
	checked *checked
}

// Instance is one instance of a module.
type Instance struct {
	Addr addrs.ModuleInstance

	all    *Values
	module *graph.Module
	parent *Instance
	// index is among all instances of the module, and position within the call.
	index, position int
}

// New starts a walk.
func New(o Options) *Values {
	v := &Values{Options: o, modules: make([]module, len(o.Graph.Modules)), nodes: make([]node, len(o.Graph.Nodes))}
	v.modules[0].instances = []*Instance{{all: v, module: o.Graph.Root}}
	for _, n := range o.Graph.Nodes {
		if o.Nodes[n.ID] {
			v.hold(n, 1)
		}
	}
	return v
}

// Done says that a node and all its instances have been evaluated.
func (v *Values) Done(n *graph.Node) { v.hold(n, -1) }

func (v *Values) hold(n *graph.Node, by int) {
	count := func(n *graph.Node) {
		state := &v.nodes[n.ID]
		if state.users += by; state.users == 0 {
			state.values, state.objects = nil, nil
		}
	}
	count(n)
	for _, need := range n.Needs {
		if n.Kind != graph.Close || need.Kind == graph.Output {
			count(need)
		}
	}
}

// Instances lists the instances of a module whose Expand has been evaluated.
func (v *Values) Instances(m *graph.Module) []*Instance { return v.modules[m.ID].instances }

// Find gives the instance at an address, or nil, of a module whose Expand has been evaluated.
func (v *Values) Find(m *graph.Module, addr addrs.ModuleInstance) *Instance {
	state := &v.modules[m.ID]
	if state.byAddr == nil {
		state.byAddr = make(map[addrs.ModuleInstance]*Instance, len(state.instances))
		for _, in := range state.instances {
			state.byAddr[in.Addr] = in
		}
	}
	return state.byAddr[addr]
}

// Output gives the value of an output in instance i of its module, until its node is Done.
func (v *Values) Output(n *graph.Node, i int) cty.Value { return v.at(n, i) }

// HasUnknown reports whether a node's value has an unknown part in any module instance, until the node is Done.
func (v *Values) HasUnknown(n *graph.Node) bool {
	return slices.ContainsFunc(v.nodes[n.ID].values, func(value cty.Value) bool { return !value.IsWhollyKnown() })
}

func (v *Values) at(n *graph.Node, index int) cty.Value {
	switch values := v.nodes[n.ID].values; len(values) {
	case 0:
		return cty.DynamicVal
	case 1:
		return values[0]
	default:
		return values[index]
	}
}

// Scope is that of the expressions directly in the module.
func (in *Instance) Scope() eval.Scope { return eval.Scope{Source: in} }

// callScope is that of the arguments in the call that made the instance.
func (in *Instance) callScope() eval.Scope {
	if in.all.Phase == Validate {
		return eval.Scope{Source: in.parent, Each: in.module.Expand.Repeat.Any()}
	}
	return eval.Scope{Source: in.parent, Each: in.all.modules[in.module.ID].calls[in.parent.index].Each(in.position)}
}

// Functions implements eval.Source.
func (in *Instance) Functions() *hcl.EvalContext {
	m := &in.all.modules[in.module.ID]
	if m.functions == nil {
		m.functions = in.all.Functions(in.module)
	}
	return m.functions
}

// Door implements eval.Source.
func (in *Instance) Door() (*outside.Door, string) { return in.all.Door, string(in.Addr) }

// First gives an instance of a module, for what is the same in all. If there is
// none, it gives one that is good for functions, path and terraform.
func (v *Values) First(m *graph.Module) *Instance {
	if instances := v.Instances(m); len(instances) > 0 {
		return instances[0]
	}
	return &Instance{all: v, module: m}
}
