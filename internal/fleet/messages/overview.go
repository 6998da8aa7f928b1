package messages

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// Overview asks for a []StackInfo, in the order of the names.
type Overview struct {
	// Resources has the beginnings of the keys of the records that are resources. Only
	// the languages know those.
	Resources []string `msgpack:"resources"`
}

// StackInfo sums up one stack.
type StackInfo struct {
	Name  string `msgpack:"name" json:"name"`
	Owner string `msgpack:"owner,omitempty" json:"owner"`
	// Limited says that the user may read only the stack's outputs, and so is told nothing below.
	Limited bool `msgpack:"limited,omitempty" json:"limited,omitempty"`
	// Resources and Pending may stay as they were while a run is changing the stack.
	Resources int `msgpack:"resources" json:"resources"`
	Pending   int `msgpack:"pending,omitempty" json:"pending"`
	// LastRun is the run that is changing the stack, or else its latest.
	LastRun *RunInfo `msgpack:"last_run,omitempty" json:"last_run"`
	// Drift is nil unless a kept run has read all the stack's objects.
	Drift *Drift `msgpack:"drift,omitempty" json:"drift"`
	// Needs names the stacks that it reads, or is ordered after.
	Needs []string `msgpack:"needs" json:"needs"`
}

// RunInfo is the little of a run that a list of stacks shows. Its ID, like that in a
// Drift, is empty if the user may not see the run.
type RunInfo struct {
	ID      string            `msgpack:"id" json:"id"`
	Command string            `msgpack:"command" json:"command"`
	Status  journal.RunStatus `msgpack:"status" json:"status"`
	Started time.Time         `msgpack:"started" json:"started"`
}

// Drift is what the last refresh of a stack has found.
type Drift struct {
	// Objects counts those that had changed outside, unless that run took the changes in.
	Objects int       `msgpack:"objects" json:"objects"`
	Run     string    `msgpack:"run" json:"run"`
	Checked time.Time `msgpack:"checked" json:"checked"`
}

// Watch asks a run's owner for its Activity.
type Watch struct {
	Run string `msgpack:"run"`
}

// Activity is what a run is doing at one moment. That of an ended run is empty.
type Activity struct {
	// Working counts the calls that workers have in hand.
	Working int    `msgpack:"working,omitempty" json:"working"`
	Waits   []Wait `msgpack:"waits,omitempty" json:"waits"`
}

// Wait is one thing that a run, or some of its calls, wait for.
type Wait struct {
	For Awaited `msgpack:"for" json:"for"`
	// Name is that of the pool, the worker, or the limit or rate with its key.
	Name  string `msgpack:"name,omitempty" json:"name,omitempty"`
	Calls int    `msgpack:"calls,omitempty" json:"calls,omitempty"`
	// Holders are those of the limit or rate. The client adds them.
	Holders []Ticket `msgpack:"-" json:"holders,omitempty"`
}

// Awaited is the kind of a Wait.
type Awaited string

// What a run can wait for.
const (
	AwaitApproval Awaited = "approval"
	// AwaitTakeover is that of a run whose coordinator has gone.
	AwaitTakeover Awaited = "takeover"
	// AwaitPool is for a pool that has no worker, and AwaitWorker for a worker that is silent.
	AwaitPool   Awaited = "pool"
	AwaitWorker Awaited = "worker"
	// AwaitQuarantine is for the cloud to finish calls whose outcome is unknown.
	AwaitQuarantine Awaited = "quarantine"
	AwaitLimit      Awaited = "limit"
	AwaitRate       Awaited = "rate"
	// AwaitRetry is the pause before a failed call is made again.
	AwaitRetry Awaited = "retry"
	// AwaitBackend is for the state's backend to store what the run is about to do.
	AwaitBackend Awaited = "backend"
	// AwaitSlot is for the run's own calls in a pool to end.
	AwaitSlot Awaited = "slot"
)

// Kind names the message on the wire.
func (Overview) Kind() string { return "overview" }

// Kind names the message on the wire.
func (Watch) Kind() string { return "watch" }
