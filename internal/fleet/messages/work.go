// Package messages defines the bodies of the messages that Flotilla's processes
// exchange. Any message may be lost, repeated or overtaken. A field may be added;
// none may be renamed or change its meaning.
package messages

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// LocalPool is the pool whose one worker is inside the CLI that started the run.
const LocalPool = "local"

// DefaultPool is the pool of workers and providers that name none.
const DefaultPool = "default"

// BatchKind is the provider kind of batch adapters. Its spec is the command.
const BatchKind = "batch"

// GrantKind is the provider kind of a seat whose processes get variables from the
// user's shell. Its spec is a Granted. It is a kind of its own so that a worker
// which does not know it refuses the seat, and does not use its own account.
const GrantKind = "granted"

// FolderKind is like GrantKind, for a seat in one folder of an estate. It may have no grant.
const FolderKind = "in-folder"

// Granted wraps a seat's kind and spec. Grant is an encoded shell.Grant.
type Granted struct {
	Kind   string `msgpack:"kind"`
	Spec   []byte `msgpack:"spec"`
	Grant  []byte `msgpack:"grant"`
	Folder string `msgpack:"folder,omitempty"`
}

// Recall asks the CLI that started a run for its engine.Request.Ephemeral.
type Recall struct {
	Run string `msgpack:"run"`
}

// Worker describes one incarnation of a worker. A process that the fleet has
// given up goes on under a new ID.
type Worker struct {
	ID       string    `msgpack:"id" json:"id"`
	Peer     wire.Peer `msgpack:"peer" json:"-"`
	Host     string    `msgpack:"host" json:"host"`
	Pool     string    `msgpack:"pool" json:"pool"`
	Slots    int       `msgpack:"slots" json:"slots"`
	Draining bool      `msgpack:"draining,omitempty" json:"draining"`
	Version  string    `msgpack:"version" json:"version"`
	Since    time.Time `msgpack:"since" json:"since"`
	// Lease is its lease's TTL, or 0 for the coordinator's. Cutoff is how long after
	// that has run out it stops its providers, or 0 if it makes no such promise.
	Lease  time.Duration `msgpack:"lease,omitempty" json:"-"`
	Cutoff time.Duration `msgpack:"cutoff,omitempty" json:"-"`
	// Away says that it has no lease at present.
	Away bool `msgpack:"-" json:"-"`
}

// Orders go from a run's owner to a worker.
type Orders struct {
	Run string `msgpack:"run"`
	// Epoch counts the run's owners. A worker ignores all below the highest it has seen.
	Epoch uint32 `msgpack:"epoch"`
	// Worker is the incarnation that may start the tasks.
	Worker string `msgpack:"worker"`
	// Seats describes every seat that Tasks name.
	Seats []Seat `msgpack:"seats,omitempty"`
	Tasks []Task `msgpack:"tasks,omitempty"`
	// Files is the version of the workspace that the tasks need.
	Files   uint64   `msgpack:"files,omitempty"`
	Probes  []Probe  `msgpack:"probes,omitempty"`
	Acks    []uint64 `msgpack:"acks,omitempty"`
	Replies []Reply  `msgpack:"replies,omitempty"`
	// Release lists seats that are no longer needed.
	Release []string `msgpack:"release,omitempty"`
	Halt    Halt     `msgpack:"halt,omitempty"`
	// Interrupt says that the user asked for the halt, so the calls in flight are
	// told to wind up. A halt for a reason of the engine's own lets them finish.
	Interrupt bool `msgpack:"interrupt,omitempty"`
	// Close says that the run has ended.
	Close bool `msgpack:"close,omitempty"`
}

// Halt is how far a run has been stopped.
type Halt = engine.Halt

// The values of Halt.
const (
	Going  = engine.Going
	Cancel = engine.Cancel
	Abort  = engine.Abort
)

// Seat tells a worker how to open a seat.
type Seat struct {
	ID   string `msgpack:"id"`
	Kind string `msgpack:"kind"`
	Spec []byte `msgpack:"spec"`
	// Log is the run's engine.Request.Log.
	Log *engine.LogWish `msgpack:"log,omitempty"`
}

// Task is one attempt at a call.
type Task struct {
	// Attempt is unique within the run: the epoch in the high half, a count in the low.
	Attempt uint64        `msgpack:"attempt"`
	Seat    string        `msgpack:"seat"`
	Effect  engine.Effect `msgpack:"effect,omitempty"`
	Payload []byte        `msgpack:"payload"`
	Paths   []engine.Path `msgpack:"paths,omitempty"`
	Unsure  bool          `msgpack:"unsure,omitempty"`
	// Permit marks a permit holder, which starts before other tasks.
	Permit bool `msgpack:"permit,omitempty"`
	// Paced asks to be told when the task begins. Failing that, the owner waits for its end.
	Paced bool `msgpack:"paced,omitempty"`
	// Trace, Address and Action are set only while tracing.
	Trace   string        `msgpack:"trace,omitempty"`
	Address string        `msgpack:"address,omitempty"`
	Action  engine.Action `msgpack:"action,omitempty"`
}

// EpochOf returns the epoch of the owner that made an attempt.
func EpochOf(attempt uint64) uint32 { return uint32(attempt >> 32) }

// Probe asks whether the worker has an attempt.
type Probe struct {
	Attempt uint64 `msgpack:"attempt"`
	// Asks is how many of a session's asks the owner has; the rest are sent again.
	Asks int `msgpack:"asks,omitempty"`
}

// Reply answers an Ask.
type Reply struct {
	Attempt uint64 `msgpack:"attempt"`
	// Seq numbers the replies that this owner has given to the attempt.
	Seq  int    `msgpack:"seq"`
	Ask  int    `msgpack:"ask"`
	Data []byte `msgpack:"data"`
}

// Report goes from a worker to a run's owner.
type Report struct {
	Run     string   `msgpack:"run"`
	Epoch   uint32   `msgpack:"epoch"`
	Output  []Output `msgpack:"output,omitempty"`
	Asks    []Ask    `msgpack:"asks,omitempty"`
	Results []Done   `msgpack:"results,omitempty"`
	Heard   []Heard  `msgpack:"heard,omitempty"`
	// Began lists Paced tasks that have their provider, and are at work.
	Began []uint64 `msgpack:"began,omitempty"`
	// Missing lists probed attempts that the worker never got.
	Missing []uint64 `msgpack:"missing,omitempty"`
}

// Output is a line for the user. It is not sent again if lost.
type Output struct {
	Attempt uint64 `msgpack:"attempt"`
	Line    string `msgpack:"line"`
}

// Ask is a session's message to the program.
type Ask struct {
	Attempt uint64 `msgpack:"attempt"`
	Seq     int    `msgpack:"seq"`
	// After lists the asks that were answered between the previous ask and this one.
	After []int  `msgpack:"after,omitempty"`
	Data  []byte `msgpack:"data"`
}

// Heard says how many of this owner's replies a probed session has.
type Heard struct {
	Attempt uint64 `msgpack:"attempt"`
	Replies int    `msgpack:"replies"`
}

// Done is the result of an attempt.
type Done struct {
	Attempt uint64        `msgpack:"attempt"`
	Result  engine.Result `msgpack:"result"`
	// Refused says that the worker takes no new tasks, and did not start this one.
	Refused bool          `msgpack:"refused,omitempty"`
	Started time.Time     `msgpack:"started,omitempty"`
	Took    time.Duration `msgpack:"took,omitempty"`
	// Asks is how many asks a session made in all.
	Asks int `msgpack:"asks,omitempty"`
}

// BatchJob is the payload of a batch adapter's task. Without items, it only
// checks that the command exists.
type BatchJob struct {
	Type     string      `msgpack:"type"`
	Key      string      `msgpack:"key"`
	Provider []byte      `msgpack:"provider"`
	Items    []BatchItem `msgpack:"items"`
}

// BatchItem is one create of a batch. Values is JSON.
type BatchItem struct {
	Address string `msgpack:"address"`
	Values  []byte `msgpack:"values"`
	// Secrets are not to be repeated from the adapter's output.
	Secrets []string `msgpack:"secrets,omitempty"`
}

// BatchAnswers is the Data of a batch adapter's result, by address. An item
// that is not in it has an unknown outcome.
type BatchAnswers map[string]BatchAnswer

// BatchAnswer has an import id or the reason why nothing was made.
type BatchAnswer struct {
	ID    string `msgpack:"id,omitempty"`
	Error string `msgpack:"error,omitempty"`
}

// Late offers any coordinator the results that a run's owner did not take. The
// answer is Empty once all are recorded or reported.
type Late struct {
	Run  string `msgpack:"run"`
	Done Done   `msgpack:"done"`
	More []Done `msgpack:"more,omitempty"`
}

// Results lists Done and More.
func (l Late) Results() []Done { return append([]Done{l.Done}, l.More...) }

// Holding tells a worker that a run has ended, and asks which of its attempts the worker
// still runs or has a result of. The answer is a []uint64. No other will ever start.
type Holding struct {
	Run string `msgpack:"run"`
}

// Kind names the message on the wire.
func (Holding) Kind() string { return "holding" }

// Kind names the message on the wire.
func (Orders) Kind() string { return "orders" }

// Kind names the message on the wire.
func (Report) Kind() string { return "report" }

// Kind names the message on the wire.
func (Late) Kind() string { return "late" }

// Kind names the message on the wire.
func (Recall) Kind() string { return "recall" }
