package plan

import (
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Action is what becomes of an object.
type Action uint8

// The actions. Read is that of a data source which must wait for the apply.
const (
	NoOp Action = iota
	Create
	Read
	Update
	DeleteThenCreate
	CreateThenDelete
	Delete
	Forget
	ForgetThenCreate
)

// Replaces reports whether the action is a replacement of any kind.
func (a Action) Replaces() bool {
	return a == DeleteThenCreate || a == CreateThenDelete || a == ForgetThenCreate
}

// Deletes reports whether the action destroys an object.
func (a Action) Deletes() bool { return a == Delete || a == DeleteThenCreate || a == CreateThenDelete }

// Reason says why an action was chosen, spelled as a JSON plan's action_reason.
type Reason string

// The reasons. Most changes have none.
const (
	ReplaceBecauseTainted         Reason = "replace_because_tainted"
	ReplaceBecauseCannotUpdate    Reason = "replace_because_cannot_update"
	ReplaceByRequest              Reason = "replace_by_request"
	ReplaceByTriggers             Reason = "replace_by_triggers"
	DeleteBecauseNoResourceConfig Reason = "delete_because_no_resource_config"
	DeleteBecauseNoModule         Reason = "delete_because_no_module"
	DeleteBecauseWrongRepetition  Reason = "delete_because_wrong_repetition"
	DeleteBecauseCountIndex       Reason = "delete_because_count_index"
	DeleteBecauseEachKey          Reason = "delete_because_each_key"
	DeleteBecauseEnabledFalse     Reason = "delete_because_enabled_false"
	DeleteBecauseNoMoveTarget     Reason = "delete_because_no_move_target"
	ForgetBecauseOfConfig         Reason = "forgot_because_lifecycle_destroy_in_config"
	ForgetBecauseOfState          Reason = "forgot_because_lifecycle_destroy_in_state"
	ReadBecauseConfigUnknown      Reason = "read_because_config_unknown"
	ReadBecauseDependencyPending  Reason = "read_because_dependency_pending"
	ReadBecauseCheckNested        Reason = "read_because_check_nested"
)

// Change is what is planned for one object.
type Change struct {
	Address addrs.Instance `msgpack:"address"`
	// Previous is where the object moves from, and zero if it stays.
	Previous addrs.Instance `msgpack:"previous"`
	// Deposed is the key of a deposed object, and empty for the current one.
	Deposed string `msgpack:"deposed,omitempty"`
	// Provider is the provider's source address.
	Provider string `msgpack:"provider"`
	Action   Action `msgpack:"action,omitempty"`
	Reason   Reason `msgpack:"reason,omitempty"`
	// Before and After have the implied type of Plan.Schema, and are zero where
	// there is no object. Their sensitive paths include those of the schema.
	Before schema.Value `msgpack:"before,omitempty"`
	After  schema.Value `msgpack:"after,omitempty"`
	// ReplacePaths lists the attributes that force a replacement.
	ReplacePaths []schema.Path `msgpack:"replace_paths,omitempty"`
	// ImportID is set when the object is imported first. With ByIdentity it is a JSON object.
	ImportID   string `msgpack:"import_id,omitempty"`
	ByIdentity bool   `msgpack:"by_identity,omitempty"`
	// Pending says that an earlier try has an unknown outcome, so an apply leaves
	// this change undone until that is resolved.
	Pending bool `msgpack:"pending,omitempty"`
	// Validated says that the configuration was wholly known, and so needs no second validation.
	Validated bool `msgpack:"validated,omitempty"`
	// Private is what the provider asked to be given back for the apply.
	Private []byte `msgpack:"private,omitempty"`
}

// Moved reports whether the object gets a new address.
func (c *Change) Moved() bool { return c.Previous != addrs.Instance{} }

// Unchanged reports whether the change is nothing to tell the user about.
func (c *Change) Unchanged() bool { return c.Action == NoOp && !c.Moved() && c.ImportID == "" }
