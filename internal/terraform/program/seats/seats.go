// Package seats is the planner's side of providers: their schemas, their
// functions, and the engine.Provider of each configuration.
package seats

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// Seats holds the providers of one run.
type Seats struct {
	Schemas graph.Schemas

	host  engine.Host
	input *job.Input
	root  *config.Config
	// bare holds the unconfigured providers that are in use, by key.
	bare         map[string]*engine.Provider
	configured   map[*graph.Node]map[addrs.Key]*Seat
	results      map[string]cty.Value
	provisioners map[string]*engine.Provider
	// plans counts the plans that were given up.
	plans int
}

// Seat is one provider configuration, evaluated.
type Seat struct {
	*engine.Provider
	// Spelling is what the records of its objects say.
	Spelling string
	Config   cty.Value
}

// New returns the providers of a run, none of which is started yet.
func New(host engine.Host, input *job.Input, root *config.Config) *Seats {
	return &Seats{
		Schemas: graph.Schemas{}, host: host, input: input, root: root,
		bare: map[string]*engine.Provider{}, configured: map[*graph.Node]map[addrs.Key]*Seat{}, results: map[string]cty.Value{},
		provisioners: map[string]*engine.Provider{},
	}
}

func official(p addrs.Provider, types ...string) bool {
	return p.Namespace == "hashicorp" && slices.Contains(types, p.Type)
}

// Harmless reports whether a provider's resources exist only in the state.
func Harmless(p addrs.Provider) bool {
	return p.IsBuiltIn() || official(p, "null", "random", "tls", "time")
}

// Local reports whether a provider works on the user's machine.
func Local(p addrs.Provider) bool { return official(p, "local", "archive", "external") }

func (s *Seats) provider(p addrs.Provider, key string, config schema.Value) *engine.Provider {
	selected, _ := s.input.Selection(p)
	spec := step.Spec{Source: selected.Source, Version: selected.Version, Hashes: selected.Hashes, Override: selected.Override, Config: config}
	return &engine.Provider{Key: key, Name: s.root.Module.LocalName(p), Type: p.Type, Kind: step.Kind, Spec: spec.Encode(), Local: Local(p), Single: config.IsZero()}
}

func (s *Seats) unconfigured(p addrs.Provider, purpose string) *engine.Provider {
	key := p.String() + " " + purpose
	if s.bare[key] == nil {
		s.bare[key] = s.provider(p, key, schema.Value{})
	}
	return s.bare[key]
}

const forSchemas, forFunctions = "schema", "functions"

// Bare is the unconfigured provider that gives schemas and validates.
func (s *Seats) Bare(p addrs.Provider) *engine.Provider { return s.unconfigured(p, forSchemas) }

// ReleaseBare ends the providers that Bare gave.
func (s *Seats) ReleaseBare() {
	for p := range s.Schemas {
		key := p.String() + " " + forSchemas
		if provider := s.bare[key]; provider != nil {
			s.host.Release(provider)
			delete(s.bare, key)
		}
	}
}

// Provisioner gives what runs the provisioners of a type.
func (s *Seats) Provisioner(kind string) *engine.Provider {
	if kind != step.LocalExec {
		kind = step.RemoteExec
	}
	if s.provisioners[kind] == nil {
		s.provisioners[kind] = &engine.Provider{Key: kind, Name: kind, Kind: step.Kind, Local: true, Single: true, Spec: step.Spec{Source: kind}.Encode()}
	}
	return s.provisioners[kind]
}

// Of gives a seat of a resource whose provider's node has been configured. It is nil if
// that has no instance with the key.
func (s *Seats) Of(resource *graph.Node, key addrs.Key) *Seat {
	return s.configured[resource.Resource.Provider][key]
}

// Configure starts an instance of a provider with its evaluated configuration. An apply never
// goes on with the plan's process, whose token or session may have expired meanwhile.
func (s *Seats) Configure(n *graph.Node, key addrs.Key, config *values.Config, planning bool, done func(Reply)) {
	seat := &Seat{Spelling: n.Provider.Spelling + key.String(), Config: config.Value}
	name := seat.Spelling
	if planning {
		name += " plan" + strings.Repeat(" again", s.plans)
	}
	seat.Provider = s.provider(n.Provider.Addr.Provider, name, config.Encoded)
	seat.Paths = s.Paths(n.Provider.Addr.Provider, config.Value)
	if s.configured[n] == nil {
		s.configured[n] = map[addrs.Key]*Seat{}
	}
	s.configured[n][key] = seat
	s.Call(engine.Call{Provider: seat.Provider}, step.Request{Ready: true}, done)
}

// ReleaseAll ends the providers of a plan, before its approval is waited for.
func (s *Seats) ReleaseAll() {
	for _, instances := range s.configured {
		for _, seat := range instances {
			s.host.Release(seat.Provider)
		}
	}
	for _, provider := range s.bare {
		s.host.Release(provider)
	}
	clear(s.configured)
	clear(s.bare)
}

// StartOver ends the providers of a plan that is given up. The next may configure its own otherwise.
func (s *Seats) StartOver() {
	s.ReleaseAll()
	s.plans++
}

// Reply is the outcome of a call, with its answer decoded.
type Reply struct {
	engine.Outcome
	Answer *step.Answer
}

// OK reports whether the call succeeded.
func (r Reply) OK() bool { return r.Status == engine.OK && !r.Diags.HasErrors() }

// Placed gives the diagnostics, each at the argument of body that it is about.
// body may be nil.
func (r Reply) Placed(body *eval.Body) diag.List {
	diags := slices.Clone(r.Diags)
	for i, d := range diags {
		if body != nil && d.File == "" {
			diags[i] = d.At(body.Locate(r.Answer.Place(i).Path))
		}
	}
	return diags
}

// Call sends a request.
func (s *Seats) Call(c engine.Call, request step.Request, done func(Reply)) {
	c.Payload = request.Encode()
	s.host.Call(c, func(o engine.Outcome) { done(replyOf(o)) })
}

func replyOf(o engine.Outcome) Reply {
	answer, err := step.DecodeAnswer(o.Data)
	o.Diags = append(o.Diags, diag.FromError(err)...)
	return Reply{o, answer}
}
