// Package step is the language of Terraform calls: what the planner asks of a
// worker, and what it is told. One call is a resource's whole step.
//
// Values are encoded with the implied type of their schema. The writes of a
// result are committed without the planner's help, so a request carries all that
// the records need.
package step

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Kind is the engine.Provider.Kind of every Terraform seat.
const Kind = "terraform"

// The Spec.Source of the seats that run provisioners. RemoteExec runs the file provisioner too.
const (
	LocalExec  = "local-exec"
	RemoteExec = "remote-exec"
)

// Spec is the engine.Provider.Spec of a seat.
type Spec struct {
	// Source is a provider's full source address, or LocalExec. With Version,
	// Hashes and Override it is an install.Selection.
	Source   string   `msgpack:"source"`
	Version  string   `msgpack:"version,omitempty"`
	Hashes   []string `msgpack:"hashes,omitempty"`
	Override string   `msgpack:"override,omitempty"`
	// Config may hold unknowns. Without it the provider is not configured, and can
	// only give schemas, validate and run functions. The built-in provider needs none.
	Config schema.Value `msgpack:"config,omitempty"`
}

// Encode gives the spec as bytes.
func (s Spec) Encode() []byte { return encode(s) }

// Request is the payload of a call. Exactly one field is set.
type Request struct {
	// Ready asks only how configuring the provider went, warnings included. If that
	// failed, every call fails with its errors, and the paths lead into Spec.Config.
	Ready bool `msgpack:"ready,omitempty"`
	// Schemas is answered by Answer.Schemas.
	Schemas *Schemas `msgpack:"schemas,omitempty"`
	// Validate is answered by diagnostics; Place.Item says whose they are.
	Validate []Validate `msgpack:"validate,omitempty"`
	// Function is answered by Answer.Value. A fault in an argument has a path of
	// one index, the argument's.
	Function *Function `msgpack:"function,omitempty"`
	// Plan is answered by Answer.Planned.
	Plan *Plan `msgpack:"plan,omitempty"`
	// Read is answered by Answer.Value and Answer.Object, and writes nothing.
	Read *Read `msgpack:"read,omitempty"`
	// Open opens an ephemeral resource, and is answered by Answer.Value. The seat renews
	// it until Close names it, or the seat itself is closed.
	Open  *Read   `msgpack:"open,omitempty"`
	Close *Target `msgpack:"close,omitempty"`
	// Look is answered by Answer.Sighting, and writes nothing.
	Look *Look `msgpack:"look,omitempty"`
	// Replan stops where Apply would ask for the change, and so is a Read. It is
	// answered by Answer.Value, the planned value.
	Replan *Apply `msgpack:"replan,omitempty"`
	// Apply writes records. If it leaves an object, even after an error, that is
	// Answer.Value; Written finds its record.
	Apply *Apply `msgpack:"apply,omitempty"`
	// Provision goes to a LocalExec or RemoteExec seat.
	Provision *Provision `msgpack:"provision,omitempty"`
}

// Encode gives the request as a payload.
func (r Request) Encode() []byte { return encode(r) }

func encode(v any) []byte {
	data, err := wire.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("step: %T is plain data, yet cannot be encoded: %v", v, err))
	}
	return data
}

// Schemas asks for the provider's own schemas, its functions and the named
// types. A type that the provider does not have is left out of the answer.
type Schemas struct {
	Resources   []string `msgpack:"resources,omitempty"`
	DataSources []string `msgpack:"data_sources,omitempty"`
	Ephemerals  []string `msgpack:"ephemerals,omitempty"`
}

// Of gives the list for the types of a mode.
func (s *Schemas) Of(mode addrs.Mode) *[]string {
	return [...]*[]string{&s.Resources, &s.DataSources, &s.Ephemerals}[mode]
}

// Subject is what a configuration configures.
type Subject uint8

// The subjects. A provisioner's configuration has nothing to validate beyond its schema.
const (
	OfResource Subject = iota
	OfDataSource
	OfProvider
	OfEphemeral
)

// Validate asks the provider to judge a configuration, which may hold unknowns.
type Validate struct {
	Subject Subject      `msgpack:"subject,omitempty"`
	Type    string       `msgpack:"type,omitempty"`
	Config  schema.Value `msgpack:"config"`
}

// Function calls a provider's function. Each argument is encoded with its
// parameter's type, and the result with the return type.
type Function struct {
	Name      string         `msgpack:"name"`
	Arguments []schema.Value `msgpack:"arguments,omitempty"`
}

// Provision runs one provisioner.
type Provision struct {
	Type string `msgpack:"type,omitempty"`
	// Config has the Type's schema in schema.Provisioners. If any of it is sensitive, the
	// command and its output are not shown.
	Config schema.Value `msgpack:"config"`
	// Connection has the schema schema.Connection, and is zero for local-exec.
	Connection schema.Value `msgpack:"connection,omitempty"`
	// Continue is on_failure = continue: a failure counts as success.
	Continue bool `msgpack:"continue,omitempty"`
	// OnSuccess become the result's writes.
	OnSuccess []engine.Write `msgpack:"on_success,omitempty"`
}
