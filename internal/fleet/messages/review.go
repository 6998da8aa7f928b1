package messages

import (
	"errors"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// ErrInReview is wrapped by the answer to a WriteState on a protected stack. Its run has
// been started, and makes the edit if a second person approves. What is left of the
// request is then to be made again, with no records in its edit.
var ErrInReview = errors.New("the edit waits for approval")

// Decide approves or rejects the plan of a round, as a second person. The answer lists
// the rules that still lack an approver.
type Decide struct {
	Run     string `msgpack:"run"`
	Round   int    `msgpack:"round,omitempty"`
	Approve bool   `msgpack:"approve"`
}

// ReadLog asks for a LogPage. After is that of the page before, or empty.
type ReadLog struct {
	Run   string `msgpack:"run"`
	After string `msgpack:"after,omitempty"`
}

// LogPage is a part of the events that are kept with a run. After a takeover some come
// again; messages with the same Once are the same. A page without events is the last so
// far, and has the Ending of a run that has ended.
type LogPage struct {
	Events []Event        `msgpack:"events,omitempty"`
	After  string         `msgpack:"after"`
	Ending *engine.Ending `msgpack:"ending,omitempty"`
}

// ReadAudit asks for an AuditPage. After is that of the page before; without it, the
// trail starts at Since, in microseconds since 1970.
type ReadAudit struct {
	Since int64  `msgpack:"since,omitempty"`
	After string `msgpack:"after,omitempty"`
}

// AuditPage is a part of the audit trail, with the entries that the user may see.
type AuditPage struct {
	Entries []journal.Audit `msgpack:"entries,omitempty"`
	// After is empty on the last page.
	After string `msgpack:"after,omitempty"`
}

// Kind names the message on the wire.
func (Decide) Kind() string { return "decide" }

// Kind names the message on the wire.
func (ReadLog) Kind() string { return "read-log" }

// Kind names the message on the wire.
func (ReadAudit) Kind() string { return "read-audit" }

// AnotherUsers stands in a list for what the user may know of, but not see.
const AnotherUsers = "(another user's)"
