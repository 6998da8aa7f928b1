// Package journal is the record that a run keeps of what it means to do and
// what came of it. From the journal alone, another coordinator can resume the
// run, a stack can be wound back to an earlier version, and a report can be
// drawn up. The package is plain data, with no I/O.
package journal

import (
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Entry is one atomic step of a run: an Intent, an End, a Stop, a Value or an Edit.
type Entry struct {
	Intent *Intent `msgpack:"intent,omitempty"`
	End    *End    `msgpack:"end,omitempty"`
	Stop   *Stop   `msgpack:"stop,omitempty"`
	// Value is stored in the same transaction as the rest, but apart from it: only a
	// takeover needs it, so it is deleted when the run ends.
	Value *Value `msgpack:"-"`
	// Unsettled goes with an End. It too is stored apart, since it outlasts the run.
	Unsettled *Unsettled `msgpack:"-"`
	// Edit is the key of a commit that the program made by itself.
	Edit string `msgpack:"edit,omitempty"`

	// Folder says which stack of an estate the entry changes.
	Folder string `msgpack:"folder,omitempty"`
	// Writes and Marks are what the entry does to the stack. They are not stored
	// in the journal, since the stack holds them; Stack.Rewind recovers Writes.
	Writes []engine.Write `msgpack:"-"`
	Marks  []Mark         `msgpack:"-"`

	// Undo and Unmark are what Writes and Marks replaced. Stack.Apply sets them.
	Undo   []engine.Write `msgpack:"undo,omitempty"`
	Unmark []Mark         `msgpack:"unmark,omitempty"`
}

// Progress reports whether the entry does something that no later owner will do again.
func (e Entry) Progress() bool {
	return e.Edit != "" || e.End != nil && slices.ContainsFunc(e.End.Verdicts, func(v Verdict) bool { return !v.Again })
}

// Value is something that the program took from outside the run; see engine.Host.Record.
type Value struct {
	Key  string `msgpack:"key"`
	Data []byte `msgpack:"data,omitempty"`
	// SameAs, in place of Data, is the key of an earlier value.
	SameAs string `msgpack:"same_as,omitempty"`
}

// Stop says that the run starts no more creates or changes.
type Stop struct {
	Why diag.List `msgpack:"why,omitempty"`
}

// Intent lets one worker incarnation run one attempt.
type Intent struct {
	Attempt uint64        `msgpack:"attempt"`
	Effect  engine.Effect `msgpack:"effect"`
	// Repeatable says that the call may be made again at once if it is lost.
	Repeatable bool          `msgpack:"repeatable,omitempty"`
	Type       string        `msgpack:"type,omitempty"`
	Action     engine.Action `msgpack:"action,omitempty"`

	Worker   string    `msgpack:"worker"`
	Peer     wire.Peer `msgpack:"peer"`
	Provider string    `msgpack:"provider"`
	// Name is the provider's name in the policy.
	Name string `msgpack:"name,omitempty"`
	Seat int    `msgpack:"seat,omitempty"`
	// Ticket is the permit that the attempt holds, and Limits what it is for.
	Ticket string   `msgpack:"ticket,omitempty"`
	Limits []string `msgpack:"limits,omitempty"`
	// Rates are those that it was under, and Paced how long it waited for them before Permitted.
	Rates []string      `msgpack:"rates,omitempty"`
	Paced time.Duration `msgpack:"paced,omitempty"`

	// Members has one call, or all those of a batch.
	Members []Member `msgpack:"members"`
	Batch   bool     `msgpack:"batch,omitempty"`

	// The attempt waited for its permit from Ready to Permitted, and then for a
	// slot until Placed.
	Ready     time.Time `msgpack:"ready"`
	Permitted time.Time `msgpack:"permitted"`
	Placed    time.Time `msgpack:"placed"`
}

// Member is one call of an attempt; see engine.Call.
type Member struct {
	Key      string   `msgpack:"key"`
	Address  string   `msgpack:"address,omitempty"`
	Records  []string `msgpack:"records,omitempty"`
	Holds    []string `msgpack:"holds,omitempty"`
	Resolves bool     `msgpack:"resolves,omitempty"`
	Vital    bool     `msgpack:"vital,omitempty"`
	// Folder is that of the call's stack, in an estate. A batch's calls share it.
	Folder string `msgpack:"folder,omitempty"`
	// Cause is the key of the call whose end made this one ready.
	Cause string `msgpack:"cause,omitempty"`
	// Locator and Values are for the pending create, should there be one.
	Locator engine.Locator `msgpack:"locator,omitempty"`
	Values  []byte         `msgpack:"values,omitempty"`
}

// End closes an attempt.
type End struct {
	Attempt uint64 `msgpack:"attempt"`
	// Answered is false if the owner gave the attempt up.
	Answered bool          `msgpack:"answered,omitempty"`
	Started  time.Time     `msgpack:"started,omitempty"`
	Took     time.Duration `msgpack:"took,omitempty"`
	At       time.Time     `msgpack:"at"`
	// Verdicts go with the intent's Members.
	Verdicts []Verdict `msgpack:"verdicts"`
}

// Verdict is what an attempt's end means for one of its calls.
type Verdict struct {
	// Again says that the call is not over, and Unsure that its next attempt must
	// read the object first.
	Again    bool          `msgpack:"again,omitempty"`
	Unsure   bool          `msgpack:"unsure,omitempty"`
	Status   engine.Status `msgpack:"status,omitempty"`
	Data     []byte        `msgpack:"data,omitempty"`
	Diags    diag.List     `msgpack:"diags,omitempty"`
	ID       string        `msgpack:"id,omitempty"`
	ImportID string        `msgpack:"import_id,omitempty"`
	// MayRun and WasVacant are those of engine.Outcome.
	MayRun    bool `msgpack:"may_run,omitempty"`
	WasVacant bool `msgpack:"was_vacant,omitempty"`
}

// Outcome is the verdict as a program gets it.
func (v Verdict) Outcome(writes []engine.Write) engine.Outcome {
	return engine.Outcome{
		Result:   engine.Result{Status: v.Status, Data: v.Data, Writes: writes, Diags: v.Diags, ID: v.ID},
		ImportID: v.ImportID, MayRun: v.MayRun, WasVacant: v.WasVacant,
	}
}

// Mark sets the pending create at an address, or ends it if Pending is nil.
type Mark struct {
	Address string   `msgpack:"address"`
	Pending *Pending `msgpack:"pending,omitempty"`
}

// Pending is a pending create, with what is needed to take its late result.
type Pending struct {
	engine.Pending `msgpack:",inline"`
	Attempt        uint64    `msgpack:"attempt"`
	Peer           wire.Peer `msgpack:"peer"`
	Batch          bool      `msgpack:"batch,omitempty"`
	// Records are the keys that a late result may write, if their values still
	// have this Digest.
	Records []string `msgpack:"records,omitempty"`
	Digest  []byte   `msgpack:"digest,omitempty"`
}

// EditEntry is the entry for an edit.
func EditEntry(key string, e engine.Edit) Entry {
	entry := Entry{Edit: key, Writes: e.Writes}
	for _, address := range e.Resolves {
		entry.Marks = append(entry.Marks, Mark{Address: address})
	}
	for _, p := range e.Pends {
		entry.Marks = append(entry.Marks, Mark{Address: p.Address, Pending: &Pending{Pending: p}})
	}
	return entry
}
