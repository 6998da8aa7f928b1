package task

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Spec opens a seat: for a provider, or for the program if there is none.
type Spec struct {
	Project Project `msgpack:"project"`
	Preview bool    `msgpack:"preview,omitempty"`
	// Provider has the URN, the configuration, and the id to use unless an old one stays.
	Provider *record.Resource `msgpack:"provider,omitempty"`
	// Register has the configuration checked and compared before it is used, so
	// that one process serves for both. A Plan job for the provider's URN returns
	// the outcome.
	Register *PlanJob `msgpack:"register,omitempty"`
}

// Internal is the provider input under which Pulumi keeps what is not the provider's business.
const Internal = "__internal"

// PluginOf returns the plugin behind a provider resource. For a parameterised
// provider it differs from the package.
func PluginOf(provider *record.Resource) (name, version string) {
	internal, _ := provider.Inputs[Internal].(value.Map)
	if _, parameterised := internal["parameterization"]; parameterised {
		return value.Text(internal, "name"), value.Text(internal, "version")
	}
	return urn.Package(provider.Type()), value.Text(provider.Inputs, "version")
}

// EnvMappings returns, by the name of one of the user's variables, the name under which a provider is to see it.
func EnvMappings(provider *record.Resource) value.Map {
	internal, _ := provider.Inputs[Internal].(value.Map)
	mappings, _ := internal["envVarMappings"].(value.Map)
	return mappings
}

// Job is the payload of a call. One field is set.
type Job struct {
	Plan     *PlanJob     `msgpack:"plan,omitempty"`
	Probe    *ProbeJob    `msgpack:"probe,omitempty"`
	Apply    *ApplyJob    `msgpack:"apply,omitempty"`
	Delete   *DeleteJob   `msgpack:"delete,omitempty"`
	Read     *ReadJob     `msgpack:"read,omitempty"`
	Look     *LookJob     `msgpack:"look,omitempty"`
	Invoke   *InvokeJob   `msgpack:"invoke,omitempty"`
	Session  *SessionJob  `msgpack:"session,omitempty"`
	Callback *CallbackJob `msgpack:"callback,omitempty"`
	// Expect asks what a change would give, and does not make it. The result is a Plan with only Outputs.
	Expect *ApplyJob `msgpack:"expect,omitempty"`
	// Validate fails if the provider would refuse the inputs of New. It has no result.
	Validate *PlanJob `msgpack:"validate,omitempty"`
}

// PlanJob checks a resource's inputs and decides its step. The result is a Plan, which
// also comes with a failure if it is only the step's preview that has failed.
type PlanJob struct {
	New *record.Resource `msgpack:"new"`
	// Old is nil if the resource is to be made afresh.
	Old *record.Resource `msgpack:"old,omitempty"`
	// OldProvider is set if Old was made by another provider resource.
	OldProvider *record.Resource `msgpack:"old_provider,omitempty"`
	// Force is a reason to replace Old whatever the provider says.
	Force string `msgpack:"force,omitempty"`
	// Requested says that the user asked for the replacement, so Old's inputs play no part.
	Requested bool   `msgpack:"requested,omitempty"`
	Seed      []byte `msgpack:"seed,omitempty"`

	Naming *Naming `msgpack:"naming,omitempty"`
}

// Naming is what pulumi:autonaming says of one resource.
type Naming struct {
	// Mode is one of the protocol's: "PROPOSE", "ENFORCE" or "DISABLE".
	Mode string `msgpack:"mode"`
	Name string `msgpack:"name,omitempty"`
}

// Plan is the step of one resource.
type Plan struct {
	Op     Op        `msgpack:"op"`
	Inputs value.Map `msgpack:"inputs,omitempty"`
	// Outputs are those that a preview expects.
	Outputs value.Map `msgpack:"outputs,omitempty"`
	// Changed and Replaces are property paths.
	Changed     []string `msgpack:"changed,omitempty"`
	Replaces    []string `msgpack:"replaces,omitempty"`
	DeleteFirst bool     `msgpack:"delete_first,omitempty"`
	// Reason explains a replacement that no property does.
	Reason   string                  `msgpack:"reason,omitempty"`
	Detailed map[string]PropertyDiff `msgpack:"detailed,omitempty"`

	// Abilities is nil from a worker so old that it ignores a Naming and EnvMappings.
	Abilities *Abilities `msgpack:"abilities,omitempty"`
}

// Abilities is what a provider can do.
type Abilities struct {
	Naming bool `msgpack:"naming,omitempty"`
}

// AssetDiffers is the summary with which a worker refuses to plan a resource whose files it lacks.
const AssetDiffers = "An asset is not the same on the fleet"

// ProgramFailed is the summary of the error with which a program's session fails.
const ProgramFailed = "The program failed"

// ProbeJob asks whether other inputs would replace a resource. The result is a Plan.
type ProbeJob struct {
	Old    *record.Resource `msgpack:"old"`
	Inputs value.Map        `msgpack:"inputs"`
}

// ApplyJob creates or updates an object. If the object exists afterwards, the
// first write of the result is its record, and Also follows.
type ApplyJob struct {
	New *record.Resource `msgpack:"new"`
	// Old is nil for a create.
	Old  *record.Resource `msgpack:"old,omitempty"`
	Also []engine.Write   `msgpack:"also,omitempty"`
}

// DeleteJob deletes an object, and then makes a write.
type DeleteJob struct {
	Old  *record.Resource `msgpack:"old"`
	Then engine.Write     `msgpack:"then"`
}

// ReadJob reads an object, given its id and what is known of it. The result is a Reading.
type ReadJob struct {
	Known *record.Resource `msgpack:"known"`
	// Compare asks whether the object has drifted from the known inputs.
	Compare bool `msgpack:"compare,omitempty"`
}

// Reading is an object as its provider sees it.
type Reading struct {
	Gone bool   `msgpack:"gone,omitempty"`
	ID   string `msgpack:"id,omitempty"`
	// Inputs is nil if the provider cannot tell them.
	Inputs     value.Map `msgpack:"inputs"`
	Outputs    value.Map `msgpack:"outputs"`
	InitErrors []string  `msgpack:"init_errors,omitempty"`
	Drifted    bool      `msgpack:"drifted,omitempty"`
	// Drift is how the object differs from the known inputs.
	Drift Diff `msgpack:"drift"`
}

// LookJob finds out whether an object exists, and fails if it cannot tell. The result is an engine.Sighting.
type LookJob struct {
	URN     string         `msgpack:"urn"`
	Locator engine.Locator `msgpack:"locator"`
	// First makes it an engine.Call.Look, which also fails if the object exists.
	First bool `msgpack:"first,omitempty"`
}

// InvokeJob calls a provider's function. The result is a protobuf ResourceInvokeResponse.
type InvokeJob struct {
	Token string    `msgpack:"token"`
	Args  value.Map `msgpack:"args"`
}

// SessionJob runs user code under a monitor of its own: a protobuf
// ConstructRequest or CallRequest, or the program if it has neither. The
// program's result is the number of requests that all monitors have relayed.
type SessionJob struct {
	Key       string `msgpack:"key"`
	Construct []byte `msgpack:"construct,omitempty"`
	Call      []byte `msgpack:"call,omitempty"`
}

// CallbackJob runs a transform or a hook in the process behind a session. Request and
// the result are its own protobuf messages.
type CallbackJob struct {
	Session string `msgpack:"session"`
	Target  string `msgpack:"target"`
	Token   string `msgpack:"token"`
	Request []byte `msgpack:"request"`
}

// Config returns those of a provider's inputs that the provider is told.
func Config(inputs value.Map) value.Map {
	config := value.With(inputs, nil)
	delete(config, Internal)
	return config
}

// Configuration returns the id and inputs with which a provider runs, once it is planned.
func (job *PlanJob) Configuration(plan *Plan, newID string) (id string, inputs value.Map) {
	switch plan.Op {
	case OpSame:
		return job.Old.ID, job.Old.Inputs
	case OpUpdate:
		return job.Old.ID, plan.Inputs
	}
	return newID, plan.Inputs
}

// Over returns a copy of a resource with what was read of it.
func (r *Reading) Over(known *record.Resource) *record.Resource {
	now := *known
	now.ID, now.InitErrors = r.ID, r.InitErrors
	if r.Inputs != nil {
		now.Inputs = r.Inputs
	}
	now.SetOutputs(r.Outputs)
	return &now
}
