package journal

import "time"

// Audit is one entry of a fleet's audit trail. It holds names, and no values.
type Audit struct {
	Time   time.Time   `msgpack:"time" json:"time"`
	User   string      `msgpack:"user,omitempty" json:"user,omitempty"`
	Action AuditAction `msgpack:"action" json:"action"`
	Stacks []string    `msgpack:"stacks,omitempty" json:"stacks,omitempty"`
	Run    string      `msgpack:"run,omitempty" json:"run,omitempty"`
	// Detail is the command, the run's last status or the reason for a refusal.
	Detail string `msgpack:"detail,omitempty" json:"detail,omitempty"`
}

// AuditAction is what an entry is about.
type AuditAction string

// The actions.
const (
	AuditRan         AuditAction = "ran"
	AuditEnded       AuditAction = "ended"
	AuditApproved    AuditAction = "approved"
	AuditRejected    AuditAction = "rejected"
	AuditCancelled   AuditAction = "cancelled"
	AuditEdited      AuditAction = "edited-state"
	AuditReadState   AuditAction = "read-state"
	AuditReadOutputs AuditAction = "read-outputs"
	AuditReadRun     AuditAction = "read-run"
	AuditRefused     AuditAction = "refused"
	AuditSetOwner    AuditAction = "set-owner"
	AuditRules       AuditAction = "access-file"
)
