package journal

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// RunStatus is where a run stands.
type RunStatus string

// The statuses of a run.
const (
	Planning  RunStatus = "planning"
	Waiting   RunStatus = "waiting"
	Applying  RunStatus = "applying"
	Succeeded RunStatus = "succeeded"
	Failed    RunStatus = "failed"
	Cancelled RunStatus = "cancelled"
)

// CommandLate is the Command of a run that records late results.
const CommandLate = "late result"

// Run describes a run, in etcd and to users.
type Run struct {
	ID       string    `msgpack:"id" json:"id"`
	Stack    string    `msgpack:"stack" json:"stack"`
	Language string    `msgpack:"language,omitempty" json:"language,omitempty"`
	Command  string    `msgpack:"command" json:"command"`
	Status   RunStatus `msgpack:"status" json:"status"`
	Host     string    `msgpack:"host,omitempty" json:"host,omitempty"`
	// Owner is the last coordinator to have had the run.
	Owner    string    `msgpack:"owner" json:"owner"`
	Started  time.Time `msgpack:"started" json:"started"`
	Approved time.Time `msgpack:"approved,omitempty" json:"approved,omitzero"`
	Ended    time.Time `msgpack:"ended,omitempty" json:"ended,omitzero"`

	// User is Client's, as the CLI shows it.
	User string `msgpack:"-" json:"user"`
	// Review is nil unless a second person must approve the run's changes. It is replaced, and never edited.
	Review *Review `msgpack:"review,omitempty" json:"approval,omitempty"`
	// Stacks names the stacks of an estate by their folders. Stack is then only a title.
	Stacks map[string]string `msgpack:"stacks,omitempty" json:"stacks,omitempty"`
	// Needs gives, by folder, the folders of the stacks that each depends on, as far as their source shows.
	Needs map[string][]string `msgpack:"needs,omitempty" json:"needs,omitempty"`

	Client      wire.Peer   `msgpack:"client" json:"-"`
	Changes     bool        `msgpack:"changes,omitempty" json:"-"`
	Parallelism int         `msgpack:"parallelism,omitempty" json:"-"`
	Halt        engine.Halt `msgpack:"halt,omitempty" json:"-"`
	Trace       string      `msgpack:"trace,omitempty" json:"-"`
	// Fault is why the engine, and not the user, has halted a run that is still open.
	Fault diag.List `msgpack:"fault,omitempty" json:"-"`
	// LostOwners counts those who have lost the run since it last made progress.
	// HandedOver says that the present owner has let go of it on purpose.
	LostOwners int  `msgpack:"lost_owners,omitempty" json:"-"`
	HandedOver bool `msgpack:"handed_over,omitempty" json:"-"`
	// Recording says that every owner so far has recorded the program's values. One of
	// the first release did not, and drops this field.
	Recording bool `msgpack:"recording,omitempty" json:"-"`
	// Reapproved counts an estate's approvals after the first.
	Reapproved int `msgpack:"reapproved,omitempty" json:"-"`
	// Asked is when the run began to wait for approval.
	Asked time.Time `msgpack:"asked,omitempty" json:"-"`
	// Reads sums up the calls that have no entry in the journal.
	Reads    int           `msgpack:"reads,omitempty" json:"-"`
	ReadTime time.Duration `msgpack:"read_time,omitempty" json:"-"`
	// ReadsPaced is how long they waited for rates.
	ReadsPaced time.Duration `msgpack:"reads_paced,omitempty" json:"-"`
}

// Folders names the run's stacks by their folders. The only stack of a run is in "".
func (r *Run) Folders() map[string]string {
	if len(r.Stacks) > 0 {
		return r.Stacks
	}
	return map[string]string{"": r.Stack}
}

// FolderOf gives the folder of a stack, and whether the run has that stack.
func (r *Run) FolderOf(stack string) (folder string, has bool) {
	for folder, name := range r.Stacks {
		if name == stack {
			return folder, true
		}
	}
	return "", len(r.Stacks) == 0 && r.Stack == stack
}

// PassTo notes that another owner takes the run over.
func (r *Run) PassTo(owner string) {
	if !r.HandedOver {
		r.LostOwners++
	}
	r.HandedOver = false
	r.Owner = owner
}

// Version is one state of a stack: what a run left.
type Version struct {
	Version int64     `msgpack:"version" json:"version"`
	Run     string    `msgpack:"run" json:"run"`
	Command string    `msgpack:"command" json:"command"`
	Time    time.Time `msgpack:"time" json:"time"`
}
