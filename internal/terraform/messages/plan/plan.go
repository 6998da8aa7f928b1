// Package plan is a Terraform plan as plain data: what the user is shown, and
// all that an apply needs besides the configuration and the state.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// format is the version of the encoding that this release writes.
const format = 1

// Mode is what a plan aims at.
type Mode uint8

// The modes.
const (
	Normal Mode = iota
	Destroy
	RefreshOnly
)

// Plan is the outcome of planning. Unless it is Full, it says nothing of
// resources that stay as they are, but to name those that have conditions.
type Plan struct {
	Mode Mode `msgpack:"mode,omitempty"`
	// Timestamp is what plantimestamp() gives.
	Timestamp time.Time `msgpack:"timestamp"`
	// Errored says that planning failed, so this is only a part and cannot be applied.
	Errored bool `msgpack:"errored,omitempty"`
	// Changes is sorted by address, the current object before the deposed ones.
	Changes []*Change `msgpack:"changes,omitempty"`
	// Drift holds the Updates and Deletes made outside, sorted. In a RefreshOnly
	// plan it also holds a NoOp for each object that only moves.
	Drift []*Change `msgpack:"drift,omitempty"`
	// Revised says that the refresh changed the record of a managed object, if only in what
	// Drift does not show: its private data, marks, dependencies or order of replacement.
	Revised bool `msgpack:"revised,omitempty"`
	// Unread lists, sorted, the objects that -minimal-refresh took to be as their records say.
	Unread []addrs.Instance `msgpack:"unread,omitempty"`
	// Relevant lists the attributes that the changes are computed from. Only their
	// drift is worth showing in a Normal plan, so it is left empty when there is no
	// drift, unless the plan is Full.
	Relevant []Attribute `msgpack:"relevant,omitempty"`
	// Outputs holds every output of the root module, unchanged ones too, sorted.
	Outputs []Output `msgpack:"outputs,omitempty"`
	// Schemas holds the types in use, by the provider's source address.
	Schemas map[string]*schema.Provider `msgpack:"schemas,omitempty"`

	// Full says that Changes holds the NoOps too, and that the fields below are set.
	Full bool `msgpack:"full,omitempty"`
	// Variables holds the root module's, encoded with cty.DynamicPseudoType.
	Variables map[string]schema.Value `msgpack:"variables,omitempty"`
	// Prior holds the records of the stack after moves, imports and refresh.
	Prior map[string][]byte `msgpack:"prior,omitempty"`
	// Basis is a digest of the stack that the plan was made from.
	Basis []byte `msgpack:"basis,omitempty"`

	// Edit turns the stack into the prior state, and is an apply's first commit.
	// It and the fields below are left out of a plan that is sent only to be shown.
	Edit engine.Edit `msgpack:"edit,omitempty"`
	// Checks holds the results of conditions. An apply starts from the same objects.
	Checks []Check `msgpack:"checks,omitempty"`
	// Known holds, by address, the outputs that were known although they come from a
	// resource that changes or a variable that is not known. The apply keeps to them even if
	// a provider of the legacy SDK does not, or the variable turns out null. They are encoded with cty.DynamicPseudoType.
	Known map[string]schema.Value `msgpack:"known,omitempty"`
}

// Attribute is a part of a resource instance's value.
type Attribute struct {
	Address addrs.Instance `msgpack:"address"`
	Path    schema.Path    `msgpack:"path,omitempty"`
}

// Output is the change of a root module's output. Its values are encoded with
// cty.DynamicPseudoType, and are zero or null where there is none.
type Output struct {
	Name string `msgpack:"name"`
	// Action is NoOp, Create, Update or Delete.
	Action Action       `msgpack:"action,omitempty"`
	Before schema.Value `msgpack:"before,omitempty"`
	After  schema.Value `msgpack:"after,omitempty"`
	// Sensitive says that the output is, or was, declared sensitive.
	Sensitive bool `msgpack:"sensitive,omitempty"`
}

// Counts is how many objects a plan or an apply does what to. A replacement
// counts as one added and one destroyed.
type Counts struct {
	Import  int `msgpack:"import,omitempty"`
	Add     int `msgpack:"add,omitempty"`
	Change  int `msgpack:"change,omitempty"`
	Destroy int `msgpack:"destroy,omitempty"`
	Forget  int `msgpack:"forget,omitempty"`
}

// Plus gives the sum of two.
func (n Counts) Plus(m Counts) Counts {
	return Counts{Import: n.Import + m.Import, Add: n.Add + m.Add, Change: n.Change + m.Change, Destroy: n.Destroy + m.Destroy, Forget: n.Forget + m.Forget}
}

// Counts adds up the changes.
func (p *Plan) Counts() Counts {
	var n Counts
	for _, c := range p.Changes {
		if c.ImportID != "" {
			n.Import++
		}
		switch c.Action {
		case Create:
			n.Add++
		case Update:
			n.Change++
		case Delete:
			n.Destroy++
		case DeleteThenCreate, CreateThenDelete:
			n.Add++
			n.Destroy++
		case Forget:
			n.Forget++
		case ForgetThenCreate:
			n.Add++
			n.Forget++
		}
	}
	return n
}

// HasChanges reports whether there is anything to approve. It is what
// -detailed-exitcode tells.
func (p *Plan) HasChanges() bool {
	return p.Mode == RefreshOnly && (p.Revised || slices.ContainsFunc(p.Drift, func(c *Change) bool { return c.Action != NoOp })) ||
		slices.ContainsFunc(p.Changes, func(c *Change) bool { return !c.Unchanged() }) ||
		slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.Action != NoOp })
}

// UnreadNames spells the addresses of Unread.
func (p *Plan) UnreadNames() []string {
	var names []string
	for _, i := range p.Unread {
		names = append(names, i.String())
	}
	return names
}

// Schema returns the schema of a change's values, or nil if the plan lacks it.
func (p *Plan) Schema(c *Change) *schema.Resource {
	return p.Schemas[c.Provider].Of(c.Address.Resource)
}

type envelope struct {
	Format int   `msgpack:"format"`
	Plan   *Plan `msgpack:"plan"`
}

// Encode gives the plan in a form that every later release can decode.
func (p *Plan) Encode() ([]byte, error) { return wire.Marshal(envelope{format, p}) }

// Decode undoes Encode.
func Decode(data []byte) (*Plan, error) {
	var e envelope
	err := wire.Unmarshal(data, &e)
	switch {
	case e.Format > format:
		return nil, fmt.Errorf("the plan has format %d, from a newer Flotilla; this one reads up to format %d", e.Format, format)
	case err != nil:
		return nil, fmt.Errorf("reading the plan: %w", err)
	case e.Plan == nil || slices.Contains(e.Plan.Changes, nil) || slices.Contains(e.Plan.Drift, nil):
		return nil, errors.New("reading the plan: a part of it is missing")
	}
	return e.Plan, nil
}
