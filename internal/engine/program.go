package engine

import (
	"encoding/json"
	"io"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Program drives one run. It starts some work and returns; the rest happens in
// callbacks, the last of which calls Host.Finish. The Program and its callbacks
// run on one goroutine, never inside a Host method, so they need no locks.
type Program func(Host)

// Host is what a Program can do. Only the Program's goroutine may use it.
type Host interface {
	// Run describes the run.
	Run() Run
	// Records is the stack as the run found it. It must not be changed.
	Records() map[string][]byte
	// Pending lists the pending creates that the run found.
	Pending() []Pending

	// Part gives the Host of one stack of an estate. Its records, pending creates, files
	// and policy are that stack's, its providers run in that folder, and its keys are its
	// own. Where the run has a Mirror, a Commit is done once that has it too.
	Part(folder string) Host

	// Files, ReadStack, Wait, Now and Random reach outside the run. Whatever they give
	// after the plan must pass through Record; see the package comment.

	// Files reads the user's files.
	Files() Files
	// ReadStack blocks for the records of another stack; nil if there is none.
	ReadStack(name string) (map[string][]byte, error)
	// Wait makes a Read ahead of all others and blocks for its outcome.
	Wait(c Call) Outcome
	// Now is the clock, and Random the source of chance.
	Now() time.Time
	Random() io.Reader
	// Record returns the value that this or an earlier owner has recorded under a key.
	// If there is none it calls take, and records what that returns. It does not wait
	// for etcd, yet nothing that the Program does next takes effect before the value is
	// there. In a run that is not Resumable it only calls take. See also Recorded.
	Record(key string, take func() []byte) []byte

	// Call queues a call, which costs nothing while it waits.
	Call(c Call, done func(Outcome))
	// Release ends the seats of a provider that has no call outstanding.
	Release(p *Provider)
	// Commit makes an edit of any size atomically, without a worker. The key is
	// like a call's. done runs once the edit is in etcd.
	Commit(key string, e Edit, done func())
	// Barrier opens the completion barrier of a Session that has made an ask.
	Barrier(sessionKey string) Barrier
	// After runs f when d has passed, unless the run has finished.
	After(d time.Duration, f func())

	// CheckPolicy holds the policy against the resource types in use, and their
	// providers against the user's shell. A Program calls it before any change, and
	// stops if it gives errors. A call with an Address fails on the second count too.
	CheckPolicy(uses []Use, done func(diag.List))
	// Batched reports whether some batch rule covers a type.
	Batched(resourceType string) bool
	// Locate says how to look for the object of a create: by its identity, if that is not
	// empty, or else by a find rule. It gives the zero Locator if there is no way.
	Locate(resourceType, identity string, scope func() Scope) Locator

	// Save keeps a value for a coordinator that may take over, then runs done.
	// encode is not called unless the run is Resumable.
	Save(name string, encode func() []byte, done func())
	// Saved returns what an earlier owner saved, or nil.
	Saved(name string) []byte

	// Show sends the language's commands a message. Of those that share a
	// non-empty once key the user gets one, even across a takeover.
	Show(once string, message []byte)
	// Approve asks to go on from planning to changing; what the user is to judge
	// was sent by Show. It is called even if the request was approved in advance.
	// An estate may ask again after a yes; a later owner gets the answers in the same
	// order. local says that calls on the user's machine will follow.
	Approve(local bool, done func(approved bool))
	// Evaluating says what the Program works on from now: an address, a place in the
	// user's files, or both. It is named if the Program then takes too much memory.
	Evaluating(address string, at hcl.Range)
	// Cancelled reports whether the user has stopped the run. From then on every
	// call not yet started ends as NotStarted. Commits still work.
	Cancelled() bool
	// StopChanges ends as NotStarted every Create and Change that has not been sent
	// to a worker, and all later ones, also after a takeover. Other calls go on.
	StopChanges(why diag.List)
	// Finish ends the run when its outstanding Creates, Changes and commits have
	// ended. Sessions still open are stopped.
	Finish(s Summary)
}

// Run describes a run to its Program.
type Run struct {
	ID    string
	Stack string
	// Resumable says that another coordinator may take the run over after it has
	// changed something. If not, Save and Record keep nothing.
	Resumable bool
	// Started is the same after a takeover.
	Started time.Time
	// Input and Ephemeral are those of the Request. Nothing that comes from
	// Ephemeral may be saved, recorded, committed or put in a key.
	Input     []byte
	Ephemeral []byte
	// Fleet says that calls may run on other machines than the user's, and so need
	// their Paths.
	Fleet bool
	// Protected says that a second person must approve before anything is changed or
	// committed, and that what they are to judge must be shown before Approve.
	Protected bool
	// Settle and Grace come from the policy's construct block.
	Settle time.Duration
	Grace  time.Duration
}

// Edit is a change of a stack that needs no provider.
type Edit struct {
	Writes []Write `msgpack:"writes,omitempty"`
	// Resolves lists the addresses whose pending creates end.
	Resolves []string `msgpack:"resolves,omitempty"`
	// Pends lists pending creates that come from elsewhere, with the state. Each takes
	// the place of any that the stack has at its address.
	Pends []Pending `msgpack:"pends,omitempty"`
	// Checked, in a Client.Write, says that the stack has been checked since its fleet was restored.
	Checked bool `msgpack:"checked,omitempty"`
	// Publish, in a Commit of an estate, has the Mirror write the whole state where other tools read it.
	Publish bool `msgpack:"publish,omitempty"`
}

// Pending is a create or provisioner whose outcome is unknown. A Program must
// not repeat it, and holds back its dependents and the deletion of its Holds.
type Pending struct {
	Address string    `msgpack:"address" json:"address"`
	Type    string    `msgpack:"type" json:"type"`
	Action  Action    `msgpack:"action" json:"action"`
	Run     string    `msgpack:"run" json:"run"`
	Worker  string    `msgpack:"worker" json:"worker"`
	Since   time.Time `msgpack:"since" json:"since"`
	Reason  string    `msgpack:"reason" json:"reason"`
	Holds   []string  `msgpack:"holds,omitempty" json:"-"`
	// ImportID is set when a batch adapter named the object but it has not been
	// imported yet. A Program adopts such an object unasked.
	ImportID string `msgpack:"import_id,omitempty" json:"import_id,omitempty"`
	// Forgotten says that no Run is known to have sent it: a check has listed it after a restore.
	Forgotten bool `msgpack:"forgotten,omitempty" json:"forgotten,omitempty"`
	// Locator is set only if it found nothing just before the create's intent, or if
	// the user has said that what it finds is the stack's.
	Locator Locator `msgpack:"locator,omitempty" json:"locator,omitzero"`
	// Values is the create's Scope.ShownValues.
	Values json.RawMessage `msgpack:"values,omitempty" json:"values,omitempty"`
	// Running says that nobody has seen the call end, and Until is when the quarantine
	// of one that has ended is over. See MayRun.
	Running bool      `msgpack:"running,omitempty" json:"running,omitempty"`
	Until   time.Time `msgpack:"until,omitempty" json:"until,omitzero"`
	// InFlight says that it was under way when its command last wrote to a Mirror, and
	// that no later command has waited for the cloud to finish it.
	InFlight bool `msgpack:"in_flight,omitempty" json:"in_flight,omitempty"`
}

// MayRun reports whether the call may yet make its object, so that not finding one
// proves nothing. A run that may change a stack starts only when this is false of all
// that its own fleet or store sent. It can be true of what came with the state from
// elsewhere, and in a run that changes nothing.
func (p Pending) MayRun(now time.Time) bool { return p.Running || p.InFlight || now.Before(p.Until) }

// Use is one resource type in use under one provider.
// A type that is not known ahead is cty.DynamicPseudoType.
type Use struct {
	Type     string
	Provider *Provider
	// ReadOnly marks a data source's type, which only rates cover.
	ReadOnly bool
	// Self and Config are the types of Scope.Self and Scope.Provider.
	Self   cty.Type
	Config cty.Type
}

// Barrier tracks in etcd the children that a Session has registered.
type Barrier interface {
	// Add records a child, and Done that it is committed. Both may be repeated.
	Add(child string)
	Done(child string)
	// Wait runs done when etcd holds no unfinished child, or with an error if it
	// cannot be written. Children may still be added afterwards.
	Wait(done func(error))
}

// Files reads the user's files, from the workspace or through the CLI. Paths are
// as the user wrote them: relative to the configuration's folder, absolute, or
// starting with "~". A missing file gives fs.ErrNotExist. The methods block.
type Files interface {
	ReadFile(path string) ([]byte, error)
	Stat(path string) (FileKind, error)
	// List gives the regular files under a folder, to any depth, as sorted
	// slash-separated paths relative to it.
	List(dir string) ([]string, error)
}

// FileKind is what a path names, after following links.
type FileKind uint8

// The kinds of file.
const (
	Regular FileKind = iota
	Directory
	Irregular
)

// Summary is how a run ended. It is stored, so it should not grow with the stack.
type Summary struct {
	// Diags holds an error if, and only if, the run failed.
	Diags diag.List `msgpack:"diags,omitempty"`
	// Data is for the language's commands.
	Data []byte `msgpack:"data,omitempty"`
	// Findings has at most one for each of the run's stacks.
	Findings []Finding `msgpack:"findings,omitempty"`
}
