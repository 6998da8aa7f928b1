package task

import (
	"cmp"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// These ops appear only in events, where a replacement is told as several steps.
const (
	OpCreateReplacement Op = "create-replacement"
	OpDeleteReplaced    Op = "delete-replaced"
	OpDiscardReplaced   Op = "discard-replaced"
	// OpRemovePending forgets a resource that was deleted for a replacement which never came.
	OpRemovePending Op = "remove-pending-replace"
	OpRefresh       Op = "refresh"
)

// Logical reports whether a step is one of its own, and not a part of another.
func (op Op) Logical() bool {
	return op != OpCreateReplacement && op != OpDeleteReplaced && op != OpDiscardReplaced && op != OpRemovePending && op != OpRefresh
}

// Moment is how far a step has come.
type Moment string

// The moments.
const (
	Began  Moment = "began"
	Ended  Moment = "ended"
	Failed Moment = "failed"
	// GaveOutputs follows the step of a component, once its children are made.
	GaveOutputs Moment = "outputs"
)

// Event is one moment of one step. After a takeover it may come again.
type Event struct {
	Moment Moment `msgpack:"moment"`
	Op     Op     `msgpack:"op"`
	// Found is what a refresh that has ended amounts to: OpSame, OpUpdate or OpDelete.
	Found Op `msgpack:"found,omitempty"`
	// Old and New have each secret's value replaced by value.Hidden. One of them may be nil.
	Old *record.Resource `msgpack:"old,omitempty"`
	New *record.Resource `msgpack:"new,omitempty"`

	Diff   Diff      `msgpack:"diff"`
	Errors diag.List `msgpack:"errors,omitempty"`
}

// Subject returns the resource as it will be, or else as it was.
func (e *Event) Subject() *record.Resource { return cmp.Or(e.New, e.Old) }

// Diff is how a resource differs from what it should be.
type Diff struct {
	// Changed and Replaces are property paths.
	Changed  []string                `msgpack:"changed,omitempty"`
	Replaces []string                `msgpack:"replaces,omitempty"`
	Detailed map[string]PropertyDiff `msgpack:"detailed,omitempty"`
}

// PropertyDiff is how one property differs, in the form of Pulumi's events.
type PropertyDiff struct {
	// Kind is "add", "delete" or "update", with "-replace" added if it forces a replacement.
	Kind string `msgpack:"kind" json:"diffKind"`
	// Input says that the old value is an input, and not an output.
	Input bool `msgpack:"input,omitempty" json:"inputDiff"`
}
