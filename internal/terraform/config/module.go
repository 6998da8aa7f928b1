package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Module is the content of one folder, with its override files applied.
// Throughout, an expression that was not written is nil.
type Module struct {
	// Dir is path.module: slash-separated, relative to the root module, which is ".".
	Dir string
	// Files names the files that were read. A root without any must not be planned,
	// since that would destroy the stack from the wrong folder.
	Files []string

	RequiredProviders map[string]*RequiredProvider
	// Backend is nil without a backend or cloud block. Only the root's counts.
	Backend *Backend
	// Encryption is nil without such a block. Only the root's counts.
	Encryption *Encryption
	// ProviderMetas is keyed by local provider name.
	ProviderMetas map[string]*ProviderMeta
	Providers     map[addrs.LocalProviderConfig]*Provider

	Variables map[string]*Variable
	Locals    map[string]*Local
	Outputs   map[string]*Output
	// Resources holds the ephemeral ones and the data sources too, also those inside check blocks.
	Resources map[addrs.Resource]*Resource
	Calls     map[string]*ModuleCall
	Checks    map[string]*Check

	Moved   []*Moved
	Removed []*Removed
	Imports []*Import

	warnings diag.List
}

// Provider gives the source address that a local name stands for.
func (m *Module) Provider(localName string) addrs.Provider {
	if required, ok := m.RequiredProviders[localName]; ok {
		return required.Source
	}
	return addrs.ImpliedProvider(localName)
}

// LocalName undoes Provider. Of several names it gives the least.
func (m *Module) LocalName(p addrs.Provider) string {
	found := ""
	for name, required := range m.RequiredProviders {
		if required.Source == p && (found == "" || name < found) {
			found = name
		}
	}
	if found == "" {
		return p.Type
	}
	return found
}

// RequiredProvider is one entry of required_providers.
type RequiredProvider struct {
	Name   string
	Source addrs.Provider
	// Version is the constraint as written, or empty.
	Version string
	// Aliases comes from configuration_aliases.
	Aliases   []addrs.LocalProviderConfig
	DeclRange hcl.Range
}

// Backend is a backend block, or a cloud block, whose Type is "cloud".
type Backend struct {
	Type      string
	Config    hcl.Body
	DeclRange hcl.Range
}

// ProviderMeta is a provider_meta block.
type ProviderMeta struct {
	Name      string
	Config    hcl.Body
	DeclRange hcl.Range
}

// Provider is a provider block.
type Provider struct {
	Addr   addrs.LocalProviderConfig
	Source addrs.Provider
	// Version is the deprecated constraint in the block, or empty.
	Version   string
	ForEach   hcl.Expression
	Config    hcl.Body
	DeclRange hcl.Range
}

// ProviderRef is a mention of a provider configuration.
type ProviderRef struct {
	Addr addrs.LocalProviderConfig
	// Key picks an instance of a block with for_each.
	Key   hcl.Expression
	Range hcl.Range
}

// Variable is a variable block. Prepare fits a value to it.
type Variable struct {
	Name        string
	Description string
	// Type is cty.DynamicPseudoType if none is declared. It may have optional attributes.
	Type     cty.Type
	Defaults *typeexpr.Defaults
	// Default is already converted. It is cty.NilVal if the variable is required.
	Default   cty.Value
	Nullable  bool
	Sensitive bool
	Ephemeral bool
	// Const is nil unless it is written. It demands, or forbids, use before planning.
	Const *bool
	// Deprecated is the message for callers that set the variable.
	Deprecated  string
	Validations []*CheckRule
	DeclRange   hcl.Range

	// literal says that text from -var or the environment is the value, not an expression.
	literal bool
}

// Required reports whether the variable has no default.
func (v *Variable) Required() bool { return v.Default == cty.NilVal }

// Local is one local value.
type Local struct {
	Name      string
	Expr      hcl.Expression
	DeclRange hcl.Range
}

// Output is an output block.
type Output struct {
	Name        string
	Description string
	Expr        hcl.Expression
	// Type and Defaults are like a Variable's. Convert applies them.
	Type      cty.Type
	Defaults  *typeexpr.Defaults
	Sensitive bool
	Ephemeral bool
	// Deprecated is the message for callers that use the output.
	Deprecated    string
	DependsOn     []addrs.Reference
	Preconditions []*CheckRule
	DeclRange     hcl.Range
}

// CheckRule is a validation, precondition, postcondition or assert block.
type CheckRule struct {
	Condition    hcl.Expression
	ErrorMessage hcl.Expression
	DeclRange    hcl.Range
}

// Check is a check block.
type Check struct {
	Name string
	// Data is its own data source, or nil.
	Data      *Resource
	Asserts   []*CheckRule
	DeclRange hcl.Range
}

// Repetition says how many instances a block has. At most one field is set.
type Repetition struct {
	Count   hcl.Expression
	ForEach hcl.Expression
	// Enabled, from the lifecycle block, chooses between one instance without a key and none.
	Enabled hcl.Expression
}

// Resource is a resource, data or ephemeral block.
type Resource struct {
	Addr addrs.Resource
	Repetition
	// ProviderRef is the provider argument, or else what the type implies.
	// Config.ResolveProvider finds the configuration that it stands for.
	ProviderRef ProviderRef
	Provider    addrs.Provider
	Config      hcl.Body
	DependsOn   []addrs.Reference

	Preconditions  []*CheckRule
	Postconditions []*CheckRule
	// Check names the check block that holds this data source, which only that block may refer to.
	Check string

	CreateBeforeDestroy bool
	// CreateBeforeDestroySet tells an explicit false from silence.
	CreateBeforeDestroySet bool
	PreventDestroy         hcl.Expression
	// SkipDestroy is `destroy = false`: its objects are forgotten in place of being deleted.
	SkipDestroy bool
	// ActionTrigger is the place of an action_trigger block, or nil. No change can then be planned.
	ActionTrigger    *hcl.Range
	IgnoreAllChanges bool
	// IgnoreChanges holds relative traversals.
	IgnoreChanges      []hcl.Traversal
	ReplaceTriggeredBy []*Trigger
	Provisioners       []*Provisioner
	// Connection is the body of the block that its provisioners share, or nil.
	Connection hcl.Body

	DeclRange hcl.Range
	TypeRange hcl.Range
}

// Trigger is one entry of replace_triggered_by. Reference works out its keys.
type Trigger struct {
	Resource addrs.Resource
	Expr     hcl.Expression
}

// Provisioner is a provisioner block. Its Type is one of schema.Provisioners.
type Provisioner struct {
	Type   string
	Config hcl.Body
	// Connections holds the bodies of its own connection block and its resource's.
	Connections []hcl.Body
	// OnDestroy is `when = destroy`, and Continue is `on_failure = continue`.
	OnDestroy bool
	Continue  bool
	DeclRange hcl.Range
}

// ModuleCall is a module block.
type ModuleCall struct {
	Name string
	Repetition
	// Source and Version are evaluated by Collect; see Config.Origin.
	Source  hcl.Expression
	Version hcl.Expression
	// Arguments are checked against the module: each is declared, and none that is required is missing.
	Arguments hcl.Attributes
	Providers []PassedProvider
	DependsOn []addrs.Reference
	DeclRange hcl.Range
}

// PassedProvider is one entry of a module block's providers argument.
type PassedProvider struct {
	InChild  ProviderRef
	InParent ProviderRef
}

// Moved is a moved block. Its ends are relative to its module, and are both modules or
// both resources. If either is Keyed, both name single instances.
type Moved struct {
	From, To  addrs.Target
	DeclRange hcl.Range
}

// Removed is a removed block. From is relative to its module, and has no keys.
type Removed struct {
	From addrs.Target
	// Destroy is false if the objects are only to be forgotten.
	Destroy bool
	// Provisioners all have OnDestroy set.
	Provisioners []*Provisioner
	DeclRange    hcl.Range
}

// Import is an import block, which only the root module may have.
type Import struct {
	// Resource is the block that To lies in.
	Resource addrs.ConfigResource
	// To may compute its keys; see Instance and Variables.
	To hcl.Expression
	// ID is the id argument, or with ByIdentity the identity argument.
	ID         hcl.Expression
	ByIdentity bool
	ForEach    hcl.Expression
	// ProviderRef is nil unless the block has a provider argument.
	ProviderRef *ProviderRef
	DeclRange   hcl.Range
}
