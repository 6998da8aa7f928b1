package step

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Target is the instance that a call is about, and what a record written for it says.
type Target struct {
	Address addrs.Instance `msgpack:"address"`
	// Provider is the spelling of an addrs.ProviderConfig.
	Provider string `msgpack:"provider"`
	// Dependencies and CreateBeforeDestroy go into the records that an Apply makes
	// or updates, and into imported ones.
	Dependencies        []string `msgpack:"dependencies,omitempty"`
	CreateBeforeDestroy bool     `msgpack:"create_before_destroy,omitempty"`
	// SkipDestroy is lifecycle.destroy = false, for a new record.
	SkipDestroy bool `msgpack:"skip_destroy,omitempty"`
	// Meta is the module's provider_meta block for this provider, if it has one.
	Meta schema.Value `msgpack:"meta,omitempty"`
	// Mock, in a test, keeps the call from the provider. It is an object of the attributes
	// that the test has chosen, encoded with cty.DynamicPseudoType. Tests run only on the
	// embedded fleet, so no older worker can pass over it.
	Mock schema.Value `msgpack:"mock,omitempty"`
}

// MockPrivate is the private data of an object that a mock has made up. Both plugin
// libraries can read it.
const MockPrivate = `{"flotilla_mock":"dHJ1ZQ=="}`

// Ignore is lifecycle.ignore_changes. Each traversal is kept step for step:
// `a.b` and `a["b"]` do not mean the same.
type Ignore struct {
	All   bool          `msgpack:"all,omitempty"`
	Paths []schema.Path `msgpack:"paths,omitempty"`
}

// Action is what is to be done with one object.
type Action uint8

// The actions. The planner orders the two halves of a Replace.
const (
	NoOp Action = iota
	Create
	Update
	Delete
	Replace
)

func (a Action) String() string {
	return [...]string{"no-op", "create", "update", "delete", "replace", "invalid"}[min(a, Replace+1)]
}

// Plan brings an object's record up to date and works out its change: import or
// move, upgrade, refresh, validate, plan.
type Plan struct {
	Target Target `msgpack:"target"`
	// Prior is the current or a deposed object; nil if there is none. It may still
	// bear the address that it is moving from; if that has another type, the
	// provider is asked to move it.
	Prior *tfstate.Object `msgpack:"prior,omitempty"`
	// Import names the object to import if there is no Prior. Under this key a worker
	// that expects a bare id refuses the call; under another it would plan a create.
	Import engine.Locator `msgpack:"import_id,omitempty"`
	// Made says that the object to import was made from Config, by a batch or a lost create.
	// It is taken as if the provider had made it, and refused if it would have to be
	// replaced, unless that is forced.
	Made bool `msgpack:"made,omitempty"`
	// Batched says that a batch may have made Prior. If that still bears the mark of
	// an import, it is treated as under Made.
	Batched bool `msgpack:"batched,omitempty"`
	// Config is zero to plan the object's deletion.
	Config schema.Value `msgpack:"config,omitempty"`
	Ignore Ignore       `msgpack:"ignore,omitempty"`

	SkipRefresh bool `msgpack:"skip_refresh,omitempty"`
	// RefreshOnly stops after the refresh, with NoOp. It needs no Config.
	RefreshOnly  bool `msgpack:"refresh_only,omitempty"`
	ForceReplace bool `msgpack:"force_replace,omitempty"`
}

// Planned is the answer to a Plan.
type Planned struct {
	Action Action `msgpack:"action,omitempty"`
	// Refreshed is the record as it should be now, at the Target's address and
	// provider; nil if that is Plan.Prior unchanged, or if there is no object.
	Refreshed *tfstate.Object `msgpack:"refreshed,omitempty"`
	// Gone says that the refresh found the object deleted.
	Gone bool `msgpack:"gone,omitempty"`
	// Stored is the value before the refresh, and zero unless that changed it.
	Stored schema.Value `msgpack:"stored,omitempty"`
	// Before is the value after the refresh; zero if there is no object.
	Before schema.Value `msgpack:"before,omitempty"`
	// After is zero for Delete, and for NoOp, where it would be Before.
	After schema.Value `msgpack:"after,omitempty"`
	// RequiresReplace lists the changes that cannot be made in place. A Replace
	// without any was forced, or is of a tainted object.
	RequiresReplace []schema.Path `msgpack:"requires_replace,omitempty"`
	// Private is for the deletion in a Delete or Replace, if it differs from the record's.
	Private []byte `msgpack:"private,omitempty"`
}

// Read reads a data source, or opens an ephemeral resource, whose configuration is wholly known.
type Read struct {
	Target Target       `msgpack:"target"`
	Config schema.Value `msgpack:"config"`
}

// Look finds out whether an object exists, and fails if it cannot tell.
type Look struct {
	Target  Target         `msgpack:"target"`
	Locator engine.Locator `msgpack:"locator"`
	// First makes it an engine.Call.Look, which also fails if the object exists.
	First bool `msgpack:"first,omitempty"`
}

// Apply makes one change: it plans again with the values now known, checks that
// against Planned, applies, and checks the result. The call's Records are Keys.
type Apply struct {
	Target Target `msgpack:"target"`
	// Action is Create, Update or Delete.
	Action Action `msgpack:"action"`
	// Prior is the record as the plan refreshed it: the object to update or delete.
	// For a Create it is nil, or the object to depose.
	Prior *tfstate.Object `msgpack:"prior,omitempty"`
	// DeposeAs is the Deposed key that a Create gives Prior, in the same commit that
	// stores the new object. If nothing was made, Prior stays current.
	DeposeAs string `msgpack:"depose_as,omitempty"`

	// Config is wholly known. It and Planned are zero for a Delete.
	Config schema.Value `msgpack:"config,omitempty"`
	Ignore Ignore       `msgpack:"ignore,omitempty"`
	// Validated says that Config was wholly known to the plan, which validated it.
	Validated bool `msgpack:"validated,omitempty"`
	// Planned is Planned.After, and Private is Planned.Private.
	Planned schema.Value `msgpack:"planned,omitempty"`
	Private []byte       `msgpack:"private,omitempty"`

	// Taint stores a new object as tainted, because provisioners are still to run.
	Taint bool `msgpack:"taint,omitempty"`
	// Adopt makes a Create take over the object that was made from Config, as under
	// Plan.Made, and update it to match. Planned is then not checked. Such a call is
	// an engine.Change. Its key has the same reason as Plan.Import's.
	Adopt engine.Locator `msgpack:"adopt_id,omitempty"`
}

// Keys lists the records that the apply may write.
func (a *Apply) Keys() []string {
	if a.Action == Delete {
		return []string{a.Prior.Key()}
	}
	keys := []string{tfstate.ObjectKey(a.Target.Address, "")}
	if a.DeposeAs != "" {
		keys = append(keys, tfstate.ObjectKey(a.Target.Address, a.DeposeAs))
	}
	return keys
}
