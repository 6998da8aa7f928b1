package engine

import (
	"encoding/json"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Provider is one provider configuration. The core gives it seats on workers
// when its first call is ready. It must not change once a call has used it.
type Provider struct {
	// Key identifies the configuration within the run, and is deterministic.
	// Calls with one key share seats.
	Key string
	// Name is what a provider block of the policy calls it.
	Name string
	// Type is the provider's own name, such as "aws". It tells which of the user's
	// variables the provider reads.
	Type string
	// Paths are those in its configuration.
	Paths []Path
	// Kind selects the Executor.
	Kind string
	// Spec is given to Executor.Open.
	Spec []byte
	// Local puts the seats on the user's machine unless the policy names a pool.
	Local bool
	// Single keeps to one seat whatever the policy says.
	Single bool
}

// Effect says what a call may do to the world, and so what follows when its
// outcome is unknown.
type Effect uint8

const (
	// Read changes nothing. It has no intent, and is retried.
	Read Effect = iota
	// Create makes an object or runs a provisioner. It is never repeated
	// blindly: it becomes pending.
	Create
	// Change updates or deletes. It is tried again after the quarantine, with
	// Job.Unsure set.
	Change
	// Session runs user code that talks back through Job.Ask. It holds no slot,
	// writes no records, and fails if its worker is lost.
	Session
)

// Call is one whole step of one resource.
type Call struct {
	// Key is unique within the run and the same after a takeover. A Read needs none;
	// if it has one its outcome is recorded, as by Host.Record, and it is not made again.
	Key      string
	Provider *Provider
	Effect   Effect
	// Harmless marks a type with no outside effect: a lost call is retried at once.
	Harmless bool
	// Vital says that if the call fails, the run starts no more changes, as after
	// Host.StopChanges. A create that becomes pending has not failed.
	Vital   bool
	Payload []byte
	// Paths lists the arguments in Payload that may name files.
	Paths []Path
	// Records lists the only keys that the result may write.
	Records []string

	// Address, Type and Action describe the call to the user and to the policy,
	// and hold no secret. A call with no Action is not shown as progress.
	Address string
	Type    string
	Action  Action
	// ID, if the object has one already, is shown when the call starts.
	ID string
	// Parent is the key of the Session that this call belongs under in a trace.
	Parent string
	// Priority estimates the work that waits behind this call; more goes first.
	Priority int

	// Scope supplies the values for the policy's keys. It is used, if at all,
	// before Host.Call returns. Limits apply to a Create or Change that has one, and
	// rates to any call. A Read has one if it asks the cloud, and then finds its own width.
	Scope func() Scope
	// Holds is kept with the pending create, should there be one: in the
	// language's terms, what must not be deleted meanwhile.
	Holds []string
	// Resolves ends the pending create at Address in the commit of any result
	// that writes a record.
	Resolves bool

	// Locator says where a Create's object can be found. Look is then the payload of a Read
	// that succeeds only if there is no object there. The core makes it just before the
	// Create, which goes on whatever it says; see Outcome.WasVacant.
	Locator Locator
	Look    []byte

	// Candidate marks a Read whose outcome may lead to a call with an Item.
	// Batches of its Type wait for it.
	Candidate bool
	// Item offers a Create to the policy's batch rules. If a batch takes it, the
	// Payload is not run, and success is an outcome with an ImportID. The object
	// then stays pending under that id until a call that Resolves it.
	Item *Item

	// OnAsk receives a Session's asks, in order. Each must be replied to once.
	// After a takeover all of them come again, each only when the replies that
	// preceded it the first time have been given again.
	OnAsk func(ask []byte, reply func([]byte))
}

// Action is what a call does, in the user's words.
type Action string

// The actions that progress knows how to word.
const (
	ActionRefresh   Action = "refresh"
	ActionRead      Action = "read"
	ActionOpen      Action = "open"
	ActionClose     Action = "close"
	ActionImport    Action = "import"
	ActionCreate    Action = "create"
	ActionUpdate    Action = "update"
	ActionDelete    Action = "delete"
	ActionProvision Action = "provision"
	ActionConstruct Action = "construct"
)

// Provisioning is the Action of a provisioner. That of local-exec is ActionProvision.
func Provisioning(provisioner string) Action {
	if provisioner == ActionProvision.Provisioner() {
		return ActionProvision
	}
	return ActionProvision + Action(" "+provisioner)
}

// Provisioner undoes Provisioning, and is empty for any other Action.
func (a Action) Provisioner() string {
	if a == ActionProvision {
		return "local-exec"
	}
	if name, ok := strings.CutPrefix(string(a), string(ActionProvision)+" "); ok {
		return name
	}
	return ""
}

// Scope holds the variables of a policy key. Any mark makes a value sensitive.
// A zero value stands for null.
type Scope struct {
	Self     cty.Value
	Provider cty.Value
	Parent   cty.Value
}

// Item is what a batch adapter is told about one create.
type Item struct {
	Provider json.RawMessage
	Values   json.RawMessage
	// Secrets lists the sensitive strings in both, to be hidden in what the adapter says.
	Secrets []string
}

// Status is how a call ended.
type Status uint8

const (
	// OK is success.
	OK Status = iota
	// Failed is an answer with errors. Its writes are committed all the same.
	Failed
	// NotStarted means that nothing with an effect was sent. From an executor,
	// the core tries again a few times and then reports Failed. To a Program, it
	// means that the run was cancelled first, or that its changes were stopped;
	// Diags then holds the reason for the stop.
	NotStarted
	// Unknown means that an effect was sent and no answer came. To a Program, it
	// means that the core has given up: a Create is now pending.
	Unknown
)

// Write puts one record of the stack, or deletes it if Value is empty.
type Write struct {
	Key   string `msgpack:"key"`
	Value []byte `msgpack:"value,omitempty"`
}

// Result is an executor's answer. The core commits Writes atomically and
// without the Program's help, which may be long gone, so they are whole records.
type Result struct {
	Status Status    `msgpack:"status,omitempty"`
	Data   []byte    `msgpack:"data,omitempty"`
	Writes []Write   `msgpack:"writes,omitempty"`
	Diags  diag.List `msgpack:"diags,omitempty"`
	// ID is shown beside the address in progress; never a sensitive value.
	ID string `msgpack:"id,omitempty"`
}

// Outcome is a Result after it has been committed. When the status is Failed or
// Unknown, Diags holds an error. Showing Diags is up to the Program.
type Outcome struct {
	Result
	// ImportID is set when a batch adapter made the object.
	ImportID string
	// MayRun goes with Unknown, and says that the call may yet have its effect. The core
	// waits until a call has ended and its quarantine has passed, so this is set only in
	// a run that is cancelled or whose changes are stopped.
	MayRun bool
	// WasVacant goes with Unknown. It says that the Create's Look found nothing before
	// the intent, so an object that its Locator finds now has been made since.
	WasVacant bool
}
