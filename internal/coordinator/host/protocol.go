package host

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// What passes between a host and its driver is plain data, so that the two may be
// in different processes. Both are always of one build, and none of it is stored.

// Start is all that a host is told before its program starts.
type Start struct {
	Run engine.Run
	// Language, Policy, Shell and Changes are those of the engine.Request.
	Language string
	Policy   []byte
	Shell    engine.Shell
	Changes  bool
	// Records and Pending are the stack as the run first found it.
	Records map[string][]byte
	Pending []engine.Pending
	// Parts are the stacks of an estate.
	Parts []Part
	// Saved and Recorded are what the program saved and recorded under earlier owners.
	Saved    map[string][]byte
	Recorded map[string][]byte
}

// Part is a stack of an estate, as the run first found it.
type Part struct {
	engine.Part
	Records map[string][]byte
	Pending []engine.Pending
}

// Request is one thing that a host asks of its driver. One field besides ID is set.
type Request struct {
	// ID comes back in the Reply. It is 0 if none is wanted.
	ID uint64 `msgpack:",omitempty"`

	// Provider describes a provider before its first call, and Release ends it by its key.
	Provider *sched.Provider `msgpack:",omitempty"`
	Release  string          `msgpack:",omitempty"`
	Call     *Call           `msgpack:",omitempty"`
	// Answer answers a session's ask.
	Answer      *Answer       `msgpack:",omitempty"`
	Barrier     *BarrierStep  `msgpack:",omitempty"`
	Commit      *Commit       `msgpack:",omitempty"`
	StopChanges *journal.Stop `msgpack:",omitempty"`

	Read   *Read          `msgpack:",omitempty"`
	Record *journal.Value `msgpack:",omitempty"`
	Save   *Save          `msgpack:",omitempty"`
	After  time.Duration  `msgpack:",omitempty"`

	Show    *Show    `msgpack:",omitempty"`
	Approve *Approve `msgpack:",omitempty"`
	// Heard answers a Reply that says Cancelled.
	Heard bool `msgpack:",omitempty"`
	// Finish or Crash is the last request.
	Finish *engine.Summary `msgpack:",omitempty"`
	Crash  diag.List       `msgpack:",omitempty"`
}

// Call is an engine.Call with the policy's limits, rates and batch worked out.
type Call struct {
	Member journal.Member
	// Provider is a key that a Request has described.
	Provider   string
	Effect     engine.Effect `msgpack:",omitempty"`
	Harmless   bool          `msgpack:",omitempty"`
	Repeatable bool          `msgpack:",omitempty"`
	Type       string        `msgpack:",omitempty"`
	Action     engine.Action `msgpack:",omitempty"`
	ObjectID   string        `msgpack:",omitempty"`
	Parent     string        `msgpack:",omitempty"`
	Priority   int           `msgpack:",omitempty"`
	Payload    []byte
	Paths      []engine.Path `msgpack:",omitempty"`
	Fetches    bool          `msgpack:",omitempty"`
	// Claims and Rates have their keys in clear, so they may hold secrets.
	Rates  []sched.Rate  `msgpack:",omitempty"`
	Claims []turns.Claim `msgpack:",omitempty"`
	Batch  *Batch        `msgpack:",omitempty"`
	Look   []byte        `msgpack:",omitempty"`
}

// Batch is a call's part in a batch.
type Batch struct {
	// Group is equal for the calls that may share a batch.
	Group string
	Key   string
	Max   int
	// Adapter is the key of the provider that runs the batch command.
	Adapter string
	Item    engine.Item
}

// Answer is the program's reply to ask number Ask of the call with the ID Session.
type Answer struct {
	Session uint64
	Ask     int
	Data    []byte
}

// BarrierStep is one use of the barrier of the session with a key.
type BarrierStep struct {
	Session string
	Op      BarrierOp
	Child   string
}

// BarrierOp names a method of engine.Barrier.
type BarrierOp uint8

// The uses of a barrier. Only a wait gets a Reply.
const (
	BarrierAdd BarrierOp = iota
	BarrierDone
	BarrierWait
)

// Commit is a call of engine.Host.Commit.
type Commit struct {
	Folder string
	Key    string
	Edit   engine.Edit
}

// Read asks for something that lies outside the run. Name is a path, or a stack's name.
type Read struct {
	Op   ReadOp
	Name string
}

// ReadOp says what to read.
type ReadOp uint8

// What can be read.
const (
	ReadFile ReadOp = iota
	StatFile
	ListFiles
	ReadStack
)

// Found answers a Read, in the field that goes with its Op.
type Found struct {
	Data    []byte
	Kind    engine.FileKind
	Paths   []string
	Records map[string][]byte
	// Missing says that the Reply's Error is an fs.ErrNotExist.
	Missing bool
}

// Save is a call of engine.Host.Save.
type Save struct {
	Name  string
	Value []byte
}

// Show is a call of engine.Host.Show.
type Show struct {
	Once    string
	Message []byte
}

// Approve is a call of engine.Host.Approve.
type Approve struct {
	Local bool
	// Round counts the program's earlier calls.
	Round int
}

// Reply answers the Request with its ID. Each gets one, except that a session's
// call first gets one for each ask.
type Reply struct {
	ID       uint64          `msgpack:",omitempty"`
	Outcome  *engine.Outcome `msgpack:",omitempty"`
	Ask      *Ask            `msgpack:",omitempty"`
	Found    *Found          `msgpack:",omitempty"`
	Approved bool            `msgpack:",omitempty"`
	// Error is why a Read failed, or why a barrier will never close.
	Error string `msgpack:",omitempty"`
	// Cancelled answers no request. It says that the run has been stopped, and comes
	// again and again: a program that no longer answers with Heard is killed.
	Cancelled bool `msgpack:",omitempty"`
}

// Ask is a session's message to the program.
type Ask struct {
	Seq  int
	Data []byte
}
