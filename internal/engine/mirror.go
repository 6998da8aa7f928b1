package engine

import (
	"context"
	"time"
)

// Mirror keeps a run's changes where the stack's true state lives, outside the fleet.
// A create, provisioner or change starts only after a Keep that followed all earlier
// results has returned nil, unless it is Harmless. The CLI stays with such a run.
type Mirror struct {
	// Keep makes a group durable, and may take as long as it likes. Groups come one at
	// a time and in order. After an error the run starts nothing new. The last results
	// may not come at all: they are in the stack when the run has ended.
	Keep func(ctx context.Context, g Group) error `msgpack:"-"`
	// Lease, if not 0, is how long after a Keep began its calls may still start.
	Lease time.Duration `msgpack:"lease"`
}

// Group is what a run has committed since the last group, and what it is about to start.
type Group struct {
	Run string `msgpack:"run"`
	// Edit has among its Pends the creates that may start. Each stays until a later group ends it.
	Edit Edit `msgpack:"edit"`
	// Edits takes the place of Edit in an estate. It has one, perhaps empty, for the
	// folder of each stack that has committed something or is about to start a call.
	Edits map[string]Edit `msgpack:"edits,omitempty"`
	// Resumed says that another coordinator has taken the run over, and groups may have
	// been lost. Edit then follows the stack as Client.State gives it.
	Resumed bool `msgpack:"resumed,omitempty"`
}

// CommandDeleteStack is the Writer.Command of Client.DeleteStack.
const CommandDeleteStack = "delete stack"

// The Writer.Command of the writes that only keep a working copy in step with its backend.
const (
	CommandReadBackend = "read the backend"
	CommandKeepUnsaved = "keep unsaved results"
)

// Writer is a run or a Client.Write that had a stack's lock.
type Writer struct {
	Run     string `msgpack:"run"`
	Command string `msgpack:"command"`
	// Open says that it has not ended, and Own that the Client who asks started it.
	Open bool `msgpack:"open,omitempty"`
	Own  bool `msgpack:"own,omitempty"`
}
