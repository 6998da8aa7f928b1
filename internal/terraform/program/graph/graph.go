// Package graph is the static dependency graph of a configuration: one node for
// each block or value, however many instances it will have. It does no evaluation.
package graph

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
)

// Kind is what a node stands for.
type Kind uint8

// The kinds of node. Expand makes the instances of a module, and all in the module
// needs it; Close needs all in the module.
const (
	Variable Kind = iota
	Local
	Output
	Expand
	Close
	Provider
	Resource
	Check
	// Ephemeral has a ResourceBlock, but no objects. Like a value, it is worked out in each walk that needs it.
	Ephemeral
)

// Graph is a graph without cycles.
type Graph struct {
	// Nodes is in an order in which each comes after all that it needs.
	Nodes []*Node
	Root  *Module
	// Modules has parents before their children.
	Modules []*Module
	// Homeless holds the import blocks whose resource has no block. Only a plan that
	// would carry them out objects to that.
	Homeless []*config.Import

	resources map[addrs.ConfigResource]*Node
	providers map[addrs.ProviderConfig]*Node
	leftovers map[Leftover]*Node
}

// Module is one place in the tree of module calls.
type Module struct {
	// ID is the index in Graph.Modules.
	ID     int
	Config *config.Config
	// Parent, Expand and Close are nil at the root.
	Parent        *Module
	Expand, Close *Node

	Variables map[string]*Node
	Locals    map[string]*Node
	Outputs   map[string]*Node
	Resources map[addrs.Resource]*Node
	Children  map[string]*Module

	// dependsOn is what the depends_on of the call names.
	dependsOn []*Node
}

// Node is one block or value. Which fields are set depends on its Kind.
type Node struct {
	// ID is the index in Graph.Nodes.
	ID   int
	Kind Kind
	// Module is the one that declares it; for Expand and Close, the one that is called.
	Module *Module
	Name   string
	Range  hcl.Range
	Needs  []*Node
	// Keys holds, for each resource in Needs of which only instances named outright
	// are used, their keys. For any other it gives nil.
	Keys map[*Node][]addrs.Key
	// Repeats lists what a Resource's count, for_each or enabled needs.
	Repeats []*Node
	// Inputs lists the references that the node's value is computed from.
	Inputs []Input

	// Expr is the value of a Local or Output, or the caller's argument for a Variable.
	Expr *eval.Expr
	// Rules holds validations, preconditions or assertions.
	Rules []eval.Rule
	// Repeat belongs to an Expand, a Provider or a resource.
	Repeat eval.Repeat
	// Body belongs to a Provider, or to a Resource that is declared.
	Body *eval.Body
	// Valued says of a Close that something uses the call's whole value.
	Valued bool

	Variable *config.Variable
	Output   *config.Output
	Provider *ProviderBlock
	Resource *ResourceBlock
}

// Input is a reference together with what it leads to.
type Input struct {
	*addrs.Reference
	Node *Node
}

// ProviderBlock is a provider configuration, written or implied.
type ProviderBlock struct {
	Addr     addrs.ProviderConfig
	Spelling string
	// Implied says that there is no block, and the Body is empty.
	Implied bool
}

// ResourceBlock is a resource or data source, declared or left over in the state.
type ResourceBlock struct {
	Addr     addrs.ConfigResource
	Spelling string
	// Config is nil if it is left over. Removed is then the block that covers it, if any.
	Config   *config.Resource
	Removed  *config.Removed
	Schema   *schema.Resource
	Provider *Node
	// ProviderKey picks the instance of a Provider with for_each. It is in the call of
	// KeyedCall, or if that is nil in the block itself.
	ProviderKey *eval.Expr
	KeyedCall   *Module
	// Meta is the module's provider_meta block for the provider, or nil.
	Meta *eval.Body

	// Check is the check block that holds the data source, or nil.
	Check *Node

	Postconditions []eval.Rule
	PreventDestroy *eval.Expr
	Provisioners   []Provisioner
	Siblings       Siblings
	Imports        []*Import
	Ignore         step.Ignore
	// TriggerKeys is what the keys in replace_triggered_by may use.
	TriggerKeys *eval.Uses
	// CreateBeforeDestroy is also set by SpreadCreateBeforeDestroy.
	CreateBeforeDestroy bool
	// Dependencies is what the state is to record; see MaxDependencies.
	// Declared is the same without the leftovers that are deleted, for a record that an apply writes.
	Dependencies, Declared []string

	// dependsOn is what depends_on names and, for a data source, the managed
	// resources that it refers to.
	dependsOn []*Node
}

// Siblings is what a resource's provisioners, connection and depends_on use of its own instances.
type Siblings struct {
	// Keys names some outright. All says that the resource is also used in another way.
	Keys []addrs.Key
	All  bool
}

// Any reports whether the resource refers to itself at all.
func (s *Siblings) Any() bool { return s.All || len(s.Keys) > 0 }

func (s *Siblings) add(parts []eval.Part) {
	s.All = s.All || parts == nil
	for _, part := range parts {
		s.Keys = append(s.Keys, part.Key)
	}
}

// Provisioner is an analysed provisioner block.
type Provisioner struct {
	*config.Provisioner
	Body *eval.Body
	// Connections holds its own connection block and then its resource's.
	Connections []*eval.Body
}

// Import is an analysed import block.
type Import struct {
	*config.Import
	Repeat eval.Repeat
	ID     *eval.Expr
	// Keys is what the keys of the address use.
	Keys *eval.Uses
}

// Leftover is a resource of the state that the configuration does not declare.
type Leftover struct {
	Addr     addrs.ConfigResource
	Provider addrs.ProviderConfig
}

// Managed reports whether the node is a managed resource.
func (n *Node) Managed() bool {
	return n.Kind == Resource && n.Resource.Addr.Resource.Mode == addrs.Managed
}

// IsRootOutput reports whether the node is an output of the root module.
func (n *Node) IsRootOutput() bool { return n.Kind == Output && n.Module.Parent == nil }

// InCheck reports whether the node is a check block or the data source of one.
func (n *Node) InCheck() bool {
	return n.Kind == Check || n.Kind == Resource && n.Resource.Check != nil
}

// Checked reports whether the node has conditions of any kind.
func (n *Node) Checked() bool {
	return len(n.Rules) > 0 || n.Resource != nil && len(n.Resource.Postconditions) > 0
}

// String gives the node's address, without keys.
func (n *Node) String() string { return n.In(n.Module.Config.Path.Unkeyed()) }

// In gives the node's address in an instance of its module.
func (n *Node) In(m addrs.ModuleInstance) string {
	switch n.Kind {
	case Expand:
		return m.String() + " (expand)"
	case Close:
		return m.String() + " (close)"
	case Provider:
		return n.Provider.Spelling
	case Resource, Ephemeral:
		return n.Resource.Spelling
	}
	name := [...]string{Variable: "var.", Local: "local.", Output: "output.", Check: "check."}[n.Kind] + n.Name
	if m.IsRoot() {
		return name
	}
	return m.String() + "." + name
}

// Declared finds the node of a block, or nil.
func (g *Graph) Declared(addr addrs.ConfigResource) *Node { return g.resources[addr] }

// Leftover finds the node of a resource that was given to Build, or nil.
func (g *Graph) Leftover(l Leftover) *Node { return g.leftovers[l] }

// Partial reports whether a use of a call to m needs only the outputs that it names.
func (m *Module) Partial(use *eval.Use) bool {
	for _, part := range use.Parts {
		if m.Outputs[part.Output] == nil || part.Key.Kind() != m.Expand.Repeat.Kind.KeyKind() {
			return false
		}
	}
	return use.Parts != nil
}
