package messages

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// The requests that a CLI makes of a coordinator. Each may be repeated.

// Empty is the answer to a request that has no other.
type Empty struct{}

// Locate asks any coordinator whom to talk to, about a run if one is named.
type Locate struct {
	Run string `msgpack:"run,omitempty"`
}

// Location answers Locate.
type Location struct {
	Coordinator string `msgpack:"coordinator"`
	// Active says that the run has not ended.
	Active bool `msgpack:"active,omitempty"`
}

// Start asks for a run under an id that the CLI has made up.
type Start struct {
	Run     string         `msgpack:"run"`
	Request engine.Request `msgpack:"request"`
	Host    string         `msgpack:"host"`
	Trace   string         `msgpack:"trace,omitempty"`
}

// Follow asks for the events of a run from number Next of an owner's feed. The
// answer is News, after at most FollowWait.
type Follow struct {
	Run   string `msgpack:"run"`
	Epoch uint32 `msgpack:"epoch"`
	Next  int    `msgpack:"next"`
}

// FollowWait is how long a coordinator holds a Follow that has no news.
const FollowWait = time.Second

// News answers Follow.
type News struct {
	Epoch  uint32         `msgpack:"epoch"`
	Next   int            `msgpack:"next"`
	Events []Event        `msgpack:"events,omitempty"`
	Ending *engine.Ending `msgpack:"ending,omitempty"`
}

// Event is one item of a run's feed. An empty one has been shed to save memory.
type Event struct {
	Progress []engine.Progress `msgpack:"progress,omitempty"`
	Message  []byte            `msgpack:"message,omitempty"`
	Once     string            `msgpack:"once,omitempty"`
	// Question asks for approval, and Round counts the run's earlier questions.
	Question bool `msgpack:"question,omitempty"`
	Round    int  `msgpack:"round,omitempty"`
	// Refreshed counts refreshes that have ended, and whose progress is not kept with the run.
	Refreshed int `msgpack:"refreshed,omitempty"`
	// InReview says that the plan of that Round waits for a second person.
	InReview bool `msgpack:"in_review,omitempty"`
	// Approved says that changes begin, and Local that some need the CLI.
	Approved bool `msgpack:"approved,omitempty"`
	Local    bool `msgpack:"local,omitempty"`
}

// Answer approves or declines a run.
type Answer struct {
	Run      string `msgpack:"run"`
	Approved bool   `msgpack:"approved"`
	Round    int    `msgpack:"round,omitempty"`
}

// Stop cancels or aborts a run.
type Stop struct {
	Run  string `msgpack:"run"`
	Halt Halt   `msgpack:"halt"`
}

// ReadState asks for an engine.Snapshot.
type ReadState struct {
	Stack   string `msgpack:"stack"`
	Version int64  `msgpack:"version,omitempty"`
	// HeadOnly leaves out all but the revision.
	HeadOnly bool `msgpack:"head_only,omitempty"`
	// OutputsSuffice gives a user who may read no more only the records that hold the outputs.
	OutputsSuffice bool `msgpack:"outputs_suffice,omitempty"`
}

// WriteState edits or deletes a stack, as a run of its own. The answer is an
// engine.Snapshot with only the revision.
type WriteState struct {
	Run      string      `msgpack:"run"`
	Stack    string      `msgpack:"stack"`
	Command  string      `msgpack:"command"`
	Host     string      `msgpack:"host"`
	Revision int64       `msgpack:"revision"`
	Edit     engine.Edit `msgpack:"edit"`
	Delete   bool        `msgpack:"delete,omitempty"`
}

// Query asks for one of the lists below; Name is its stack or run, if it has one.
type Query struct {
	What string `msgpack:"what"`
	Name string `msgpack:"name,omitempty"`
}

// What a Query can ask for, and the type of the answer.
const (
	QueryStacks  = "stacks"  // []string
	QueryWorkers = "workers" // []Worker
	QueryRuns    = "runs"    // []journal.Run
	QueryRun     = "run"     // journal.Run
	QueryJournal = "journal" // []journal.Entry, without any values
	QueryLocks   = "locks"   // []Lock
	QueryHistory = "history" // []journal.Version
)

// Enlist asks for a lease for the worker inside a CLI. The answer is its TTL.
type Enlist struct {
	Worker Worker `msgpack:"worker"`
}

// Renew keeps a worker's lease alive, or says that its process has ended. The answer
// is the lease's TTL, or 0 if the fleet has given the worker up.
type Renew struct {
	Worker string `msgpack:"worker"`
	Leave  bool   `msgpack:"leave,omitempty"`
}

// EtcdDown asks whether etcd serves nobody, so that no worker can be given up. The answer is a bool.
type EtcdDown struct{}

// Lock is one key of a limit or of a rate.
type Lock struct {
	Limit string `msgpack:"limit" json:"limit"`
	// Key is as progress shows it; a sensitive key is not given.
	Key string `msgpack:"key" json:"key"`
	Max int    `msgpack:"max" json:"max"`
	// Rate says that Holders are the calls of about the last second.
	Rate    bool     `msgpack:"rate,omitempty" json:"rate,omitempty"`
	Holders []Ticket `msgpack:"holders" json:"holders"`
	Waiters []Ticket `msgpack:"waiters" json:"waiters"`
}

// Ticket is a holder of a Lock, or a waiter for it.
type Ticket struct {
	Run         string `msgpack:"run" json:"run"`
	Address     string `msgpack:"address" json:"address"`
	Worker      string `msgpack:"worker,omitempty" json:"worker,omitempty"`
	Quarantined bool   `msgpack:"quarantined,omitempty" json:"quarantined,omitempty"`
}

// Kind names the message on the wire.
func (Locate) Kind() string { return "locate" }

// Kind names the message on the wire.
func (Start) Kind() string { return "start" }

// Kind names the message on the wire.
func (Follow) Kind() string { return "follow" }

// Kind names the message on the wire.
func (Answer) Kind() string { return "answer" }

// Kind names the message on the wire.
func (Stop) Kind() string { return "stop" }

// Kind names the message on the wire.
func (ReadState) Kind() string { return "read-state" }

// Kind names the message on the wire.
func (WriteState) Kind() string { return "write-state" }

// Kind names the message on the wire.
func (Query) Kind() string { return "query" }

// Kind names the message on the wire.
func (Enlist) Kind() string { return "enlist" }

// Kind names the message on the wire.
func (Renew) Kind() string { return "renew" }

// Kind names the message on the wire.
func (EtcdDown) Kind() string { return "etcd-down" }
