package engine

import (
	"context"
	"errors"
)

// ErrMoved is returned by Client.Write when the stack is no longer at the given revision.
var ErrMoved = errors.New("the stack has changed since it was read")

// ErrBusy is wrapped by the error of opening a folder that another command has
// locked, and by that of a Run or Write on a stack that another run is changing.
var ErrBusy = errors.New("it is in use")

// ErrUnsettled is wrapped by the error of a Run, or of a Write for CommandResolve, that
// a call of an ended run stands in the way of. Client.Run first waits for that call.
var ErrUnsettled = errors.New("an earlier call may still be running")

// ErrRefused is wrapped by the error for what the user has no right to.
var ErrRefused = errors.New("access refused")

// NoStack is the Request.Stack of a run that reads and changes none.
const NoStack = "(none)"

// CommandResolve is the command of the Client.Write that allows a pending create another try.
const CommandResolve = "state resolve"

// Client is a connection to a fleet, or to the embedded one. It is safe for
// concurrent use, also from an Observer.
type Client interface {
	// Embedded reports whether the fleet is inside this process.
	Embedded() bool
	// Run starts a run and follows it to its end. An error means that it could not
	// be started or followed; how it went is in the Ending.
	Run(ctx context.Context, r Request, o Observer) (Ending, error)
	// Attach follows a run that is under way or has ended.
	Attach(ctx context.Context, run string, o Observer) (Ending, error)
	// State reads a stack: as it is if version is 0, else as that version of its
	// history left it. A stack that does not exist has revision 0.
	State(ctx context.Context, stack string, version int64) (Snapshot, error)
	// Revision is State without the records.
	Revision(ctx context.Context, stack string) (int64, error)
	// Write makes an edit of any size atomically, if the stack is still at
	// revision and no run is changing it, and returns the new revision. It creates
	// the stack if need be. command is shown in the history.
	Write(ctx context.Context, stack, command string, revision int64, e Edit) (int64, error)
	// Writers lists the kept runs and Writes that had a stack's lock, oldest first.
	Writers(ctx context.Context, stack string) ([]Writer, error)
	// Stacks lists the stacks' names.
	Stacks(ctx context.Context) ([]string, error)
	// DeleteStack forgets a stack and its history.
	DeleteStack(ctx context.Context, stack string) error
	// Close ends the connection, and the embedded fleet.
	Close() error
}

// Snapshot is a stack at one moment.
type Snapshot struct {
	// Revision grows with every commit to the stack.
	Revision int64             `msgpack:"revision"`
	Records  map[string][]byte `msgpack:"records"`
	Pending  []Pending         `msgpack:"pending,omitempty"`
}

// Request asks for a run.
type Request struct {
	// Language selects the Program.
	Language string `msgpack:"language"`
	Stack    string `msgpack:"stack"`
	// Parts makes the run an estate's. It lists every stack that the run locks, loads or
	// changes, and Stack is then only what lists of runs show.
	Parts []Part `msgpack:"parts,omitempty"`
	// Reads lists the fleet's other stacks that an estate may read with Host.ReadStack.
	Reads []string `msgpack:"reads,omitempty"`
	// Nested lists the folders below the run's that have a say in what workers get of them.
	Nested []string `msgpack:"-"`
	// Command is shown in lists of runs: "plan", "apply", "destroy"...
	Command string `msgpack:"command"`
	// Input is everything the Program needs that is not in the stack.
	Input []byte `msgpack:"input"`
	// Ephemeral is more input, which is never stored. After a takeover it is asked
	// of the CLI again, so the CLI stays with a run that has any.
	Ephemeral []byte `msgpack:"ephemeral,omitempty"`
	// EphemeralFiles names files that may hold Ephemeral values. Workers get no copy of them.
	EphemeralFiles []string `msgpack:"-"`
	// Shell is filled in by the Client.
	Shell Shell `msgpack:"shell,omitempty"`
	// Policy is the content of flotilla.hcl, if there is one.
	Policy []byte `msgpack:"policy,omitempty"`
	// Changes says that the run may write. A stack has one such run at a time.
	Changes bool `msgpack:"changes,omitempty"`
	// Checking says that it is part of the check that a restored stack needs, and changes no object.
	Checking bool `msgpack:"checking,omitempty"`
	// AtRevision, if set, fails the run with ErrMoved unless its stack is at that revision.
	AtRevision *int64 `msgpack:"-"`
	// Mirror is set for a stack whose true state is in a backend.
	Mirror *Mirror `msgpack:"mirror,omitempty"`
	// Approved answers Host.Approve in advance.
	Approved bool `msgpack:"approved,omitempty"`
	// Log is filled in by the Client, if the user wants to read the providers' logs.
	Log *LogWish `msgpack:"log,omitempty"`
	// Parallelism caps the calls in flight; 0 means 10 for each seat, and reads as the cloud allows.
	Parallelism int `msgpack:"parallelism,omitempty"`
	// Detach stops following once the run is approved, if it needs nothing more of
	// this machine: no local call, and no file that is not stored with the run.
	Detach bool `msgpack:"-"`
	// MayRead lists, for Detach, the files and folders that the Program may read
	// after approval. "/" stands for any file.
	MayRead []string `msgpack:"-"`
}

// Observer follows a run. Any field may be nil. Its functions are called one at
// a time, in the order of the events.
type Observer struct {
	// Started gives the run's id, its language, and the link to its trace if any.
	Started func(run, language, traceURL string)
	// Progress gives events in batches.
	Progress func([]Progress)
	// Message gives what the Program sent with Host.Show.
	Message func([]byte)
	// Approve asks the user. ctx ends if the run is interrupted or ends first.
	Approve func(ctx context.Context) bool
	// Interrupts carries the user's Ctrl-C. The first starts nothing new and tells
	// the calls in flight to wind up; the second gives them up.
	Interrupts <-chan struct{}
}

// Halt is how far a run has been stopped. It only rises.
type Halt uint8

const (
	// Going is a run that has not been stopped.
	Going Halt = iota
	// Cancel starts nothing new.
	Cancel
	// Abort also gives up the calls in flight.
	Abort
)

// Ending is how Client.Run or Client.Attach ended.
type Ending struct {
	Run     string  `msgpack:"run"`
	Summary Summary `msgpack:"summary"`
	// Cancelled says that the user stopped the run; Summary then holds an error.
	Cancelled bool `msgpack:"cancelled,omitempty"`
	// Pending lists the stack's pending creates after the run. An estate's have Qualified addresses.
	Pending []Pending `msgpack:"pending,omitempty"`
	// Detached says that the run goes on, and nothing but Run is set.
	Detached bool `msgpack:"-"`
}
