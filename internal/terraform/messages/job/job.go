// Package job is what the Terraform commands and the Terraform program say to
// each other: a run's input, the messages on the way, and its summary.
package job

import (
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Language is the engine.Request.Language of a Terraform run.
const Language = "terraform"

// format is the version of the encodings that this release writes.
const format = 1

// Operation is what a run is to do.
type Operation uint8

// The operations. Apply and Import need engine.Request.Changes.
const (
	// Validate checks the configuration, without state or variables.
	Validate Operation = iota
	// Plan shows a plan.
	Plan
	// Apply shows a plan and, once it is approved, carries it out. It asks for no
	// approval if the plan has no changes. With a SavedPlan it shows none, but still
	// asks, so the request should be approved in advance.
	Apply
	// Import adopts the object Input.ID at Input.Address.
	Import
	// Schemas sends the schemas of the types in the state and the configuration.
	Schemas
	// Graph sends the dependency graph.
	Graph
	// Check plans, and gives Summary.Forgotten.
	Check
	// Generate imports the objects of the resources in Input.Targets, and sends their blocks.
	Generate
	// Propose is the part of an Apply before its approval. It sends the plan with all that the rest needs.
	Propose
)

// Input is the engine.Request.Input of a Terraform run.
type Input struct {
	Operation Operation     `msgpack:"operation"`
	Bundle    config.Bundle `msgpack:"bundle"`
	// Variables is set by SetVariables, which keeps the ephemeral ones out of it.
	Variables config.Inputs `msgpack:"variables"`
	// Providers is keyed by source address, and covers the state's providers too.
	Providers map[string]install.Selection `msgpack:"providers,omitempty"`
	// Workspace is terraform.workspace; empty means "default".
	Workspace string `msgpack:"workspace,omitempty"`
	// Dir is the configuration's folder on the user's machine, and Home the user's
	// home there. Cwd is path.cwd, if -chdir made it differ from Dir.
	Dir  string `msgpack:"dir"`
	Home string `msgpack:"home,omitempty"`
	Cwd  string `msgpack:"cwd,omitempty"`

	Mode        plan.Mode `msgpack:"mode,omitempty"`
	SkipRefresh bool      `msgpack:"skip_refresh,omitempty"`
	// MinimalRefresh reads only the objects that would change, and those that they refer to.
	MinimalRefresh bool `msgpack:"minimal_refresh,omitempty"`
	// Targets, Excludes and Replace hold addresses as the user wrote them.
	Targets  []string `msgpack:"targets,omitempty"`
	Excludes []string `msgpack:"excludes,omitempty"`
	Replace  []string `msgpack:"replace,omitempty"`
	// MayForget lets a destroy succeed though lifecycle blocks have kept objects.
	MayForget bool `msgpack:"may_forget,omitempty"`
	// Full asks for a plan that can be saved or given as JSON; see plan.Plan.Full.
	Full bool `msgpack:"full,omitempty"`
	// SavedPlan is the Message.Plan of a Full plan, to be applied. All else must be
	// as in the Input that made it. It is refused if the stack has changed since.
	SavedPlan []byte `msgpack:"saved_plan,omitempty"`

	// Address and ID are an Import's. With Resolve the address must be pending, and
	// without it must not be.
	Address string `msgpack:"address,omitempty"`
	ID      string `msgpack:"id,omitempty"`
	Resolve bool   `msgpack:"resolve,omitempty"`

	// Ephemeral is the engine.Request.Ephemeral of the run, and no part of the encoded input.
	Ephemeral []byte `msgpack:"-"`
}

// Message is what the program sends with Host.Show. One field is set.
type Message struct {
	// Plan is for plan.Decode. An Errored one is sent only if it has changes or is Full.
	Plan []byte `msgpack:"plan,omitempty"`
	// Warnings follow a plan that is to be approved. All other diagnostics are in
	// the engine.Summary.
	Warnings diag.List `msgpack:"warnings,omitempty"`
	// Schemas answers the operation of that name, by the provider's source address.
	Schemas map[string]*schema.Provider `msgpack:"schemas,omitempty"`
	// Graph answers the operation of that name, in the DOT language.
	Graph string `msgpack:"graph,omitempty"`
	// Generated answers Generate.
	Generated string `msgpack:"generated,omitempty"`
	// Opened is sent only in a test, for its assertions.
	Opened *Opened `msgpack:"opened,omitempty"`
}

// Opened is what an ephemeral resource gave. It must not be stored.
type Opened struct {
	Address addrs.Instance `msgpack:"address"`
	Value   schema.Value   `msgpack:"value"`
}

// Summary is the engine.Summary.Data of a Terraform run.
type Summary struct {
	// HasChanges is that of the plan.
	HasChanges bool `msgpack:"has_changes,omitempty"`
	// Declined says that the plan was not approved. The run has then failed.
	Declined bool `msgpack:"declined,omitempty"`
	// Applied says that the apply began, and Done counts what it completed.
	Applied bool        `msgpack:"applied,omitempty"`
	Done    plan.Counts `msgpack:"done,omitempty"`
	// Mode is that of the plan.
	Mode plan.Mode `msgpack:"mode,omitempty"`
	// Forgotten lists the creates that a restored fleet may have made already.
	Forgotten []engine.Pending `msgpack:"forgotten,omitempty"`
	// Drawn holds, in a test, the values that came from the clock or from chance, by address.
	Drawn map[string]schema.Value `msgpack:"drawn,omitempty"`
}

// Selection returns the installed form of a provider, and whether there is one.
func (in *Input) Selection(p addrs.Provider) (install.Selection, bool) {
	if p.IsBuiltIn() {
		return install.Selection{Source: p.String()}, true
	}
	s, ok := in.Providers[p.String()]
	return s, ok
}

// SetVariables takes the values for a root module's variables. If it declares ephemeral
// ones, Ephemeral is set even where none is given: a file that this run does not read may
// hold one, and so the folder must not be stored either.
func (in *Input) SetVariables(root *config.Module, all config.Inputs) {
	var ephemeral config.Inputs
	in.Variables, ephemeral = all.Split(root)
	if root.HasEphemeralVariables() {
		in.Ephemeral = encode(ephemeral)
	}
}

// AllVariables undoes SetVariables.
func (in *Input) AllVariables() (config.Inputs, error) {
	if len(in.Ephemeral) == 0 {
		return in.Variables, nil
	}
	ephemeral, err := decode[config.Inputs](in.Ephemeral, "run's ephemeral variables")
	return slices.Concat(in.Variables, ephemeral), err
}

// Encode gives the input as bytes.
func (in *Input) Encode() []byte { return encode(in) }

// Encode gives the message as bytes.
func (m Message) Encode() []byte { return encode(m) }

// Encode gives the summary as bytes.
func (s Summary) Encode() []byte { return encode(s) }

// DecodeInput undoes Input.Encode.
func DecodeInput(data []byte) (*Input, error) {
	in, err := decode[Input](data, "run's input")
	return &in, err
}

// DecodeMessage undoes Message.Encode.
func DecodeMessage(data []byte) (Message, error) { return decode[Message](data, "run's message") }

// DecodeSummary undoes Summary.Encode. A run that the core ended has no data,
// which gives the zero Summary.
func DecodeSummary(data []byte) (Summary, error) {
	if len(data) == 0 {
		return Summary{}, nil
	}
	return decode[Summary](data, "run's summary")
}

type envelope[T any] struct {
	Format int `msgpack:"format"`
	Body   T   `msgpack:"body"`
}

func encode[T any](v T) []byte {
	data, err := wire.Marshal(envelope[T]{format, v})
	if err != nil {
		panic(fmt.Sprintf("job: %T is plain data, yet cannot be encoded: %v", v, err))
	}
	return data
}

func decode[T any](data []byte, what string) (T, error) {
	var e envelope[T]
	err := wire.Unmarshal(data, &e)
	switch {
	case e.Format > format:
		err = fmt.Errorf("the %s has format %d, from a newer Flotilla; this one reads up to format %d", what, e.Format, format)
	case err != nil:
		err = fmt.Errorf("reading the %s: %w", what, err)
	}
	return e.Body, err
}
