// Package record is the stored form of a Pulumi stack: one record for each
// resource, one for the stack's identity, and one for its secrets provider.
package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Version is the newest format of a record that this release reads, and the one it writes.
const Version = 1

const (
	livePrefix     = "pulumi/resource/"
	replacedPrefix = "pulumi/replaced/"
	// SecretsKey is the record of the secrets provider with which the stack was pushed.
	SecretsKey = "pulumi/secrets"
)

// Resource is one resource. Its JSON is that of `pulumi stack export`, but for
// the fields that package checkpoint converts.
type Resource struct {
	URN    string `msgpack:"urn" json:"urn"`
	Custom bool   `msgpack:"custom,omitempty" json:"custom"`
	// Replaced is set on an object that has a successor and waits to be deleted.
	// It tells such objects of one URN apart.
	Replaced string    `msgpack:"replaced,omitempty" json:"-"`
	ID       string    `msgpack:"id,omitempty" json:"id,omitempty"`
	Inputs   value.Map `msgpack:"inputs,omitempty" json:"inputs,omitempty"`
	Outputs  value.Map `msgpack:"outputs,omitempty" json:"outputs,omitempty"`

	Parent       string     `msgpack:"parent,omitempty" json:"parent,omitempty"`
	Provider     string     `msgpack:"provider,omitempty" json:"provider,omitempty"`
	Dependencies []string   `msgpack:"dependencies,omitempty" json:"dependencies,omitempty"`
	Sources      []Property `msgpack:"sources,omitempty" json:"-"`
	DeletedWith  string     `msgpack:"deleted_with,omitempty" json:"deletedWith,omitempty"`
	// Aliases holds the URN that the resource had before the last run, by which
	// records that the run did not reach may still name it.
	Aliases []string `msgpack:"aliases,omitempty" json:"aliases,omitempty"`
	// MadeBy names the remote component that registered the resource, and
	// Construction digests that component's inputs and plugin at the time.
	MadeBy       string `msgpack:"made_by,omitempty" json:"-"`
	Construction string `msgpack:"construction,omitempty" json:"-"`

	// External marks a resource that is only read.
	External bool `msgpack:"external,omitempty" json:"external,omitempty"`
	// Missing marks one that was deleted ahead of a replacement that is not made yet.
	Missing    bool     `msgpack:"missing,omitempty" json:"pendingReplacement,omitempty"`
	Taint      bool     `msgpack:"taint,omitempty" json:"taint,omitempty"`
	InitErrors []string `msgpack:"init_errors,omitempty" json:"initErrors,omitempty"`

	Protect          bool      `msgpack:"protect,omitempty" json:"protect,omitempty"`
	RetainOnDelete   bool      `msgpack:"retain,omitempty" json:"retainOnDelete,omitempty"`
	SecretOutputs    []string  `msgpack:"secret_outputs,omitempty" json:"additionalSecretOutputs,omitempty"`
	IgnoreChanges    []string  `msgpack:"ignore_changes,omitempty" json:"ignoreChanges,omitempty"`
	ReplaceOnChanges []string  `msgpack:"replace_on_changes,omitempty" json:"replaceOnChanges,omitempty"`
	Timeouts         Timeouts  `msgpack:"timeouts" json:"customTimeouts,omitzero"`
	ImportID         string    `msgpack:"import_id,omitempty" json:"importID,omitempty"`
	Created          string    `msgpack:"created,omitempty" json:"created,omitempty"`
	Modified         string    `msgpack:"modified,omitempty" json:"modified,omitempty"`
	Foreign          value.Map `msgpack:"foreign,omitempty" json:"-"` // Further fields of Pulumi's file; see options.go.
}

// Property lists the resources from which one input comes.
type Property struct {
	Name string   `msgpack:"name"`
	URNs []string `msgpack:"urns,omitempty"`
}

// Timeouts are in seconds; 0 leaves it to the provider.
type Timeouts struct {
	Create float64 `msgpack:"create,omitempty" json:"create,omitempty"`
	Update float64 `msgpack:"update,omitempty" json:"update,omitempty"`
	Delete float64 `msgpack:"delete,omitempty" json:"delete,omitempty"`
	Read   float64 `msgpack:"read,omitempty" json:"read,omitempty"`
}

// Type returns the resource's type.
func (r *Resource) Type() string { return urn.Type(r.URN) }

// IsProvider reports whether the resource is a provider.
func (r *Resource) IsProvider() bool { return urn.IsProvider(r.Type()) }

// Managed reports whether a provider has an object for the resource that is ours to change.
func (r *Resource) Managed() bool { return r.Custom && !r.External && !r.IsProvider() }

// Key returns the key of the resource's record.
func (r *Resource) Key() string {
	if r.Replaced != "" {
		return replacedPrefix + r.Replaced + "/" + r.URN
	}
	return livePrefix + r.URN
}

// Needs returns the URNs of everything that must outlast the resource. Some may come twice.
func (r *Resource) Needs() []string {
	provider, _ := urn.SplitReference(r.Provider)
	all := append([]string{r.Parent, provider, r.DeletedWith}, r.Dependencies...)
	all = append(all, r.ReplaceWith()...)
	for _, p := range r.Sources {
		all = append(all, p.URNs...)
	}
	return slices.DeleteFunc(all, func(u string) bool { return u == "" })
}

// SetOutputs takes a provider's outputs, and marks as secret those that the
// program asked for and those that echo a secret input.
func (r *Resource) SetOutputs(outputs value.Map) {
	r.Outputs = value.With(outputs, nil)
	for k, v := range outputs {
		if value.IsSecret(r.Inputs[k]) || slices.Contains(r.SecretOutputs, k) {
			r.Outputs[k] = value.Secret(v)
		}
	}
}

type stored[T any] struct {
	Version int `msgpack:"version"`
	Content T   `msgpack:"content"`
}

// Encode gives the bytes of a record. Equal contents give equal bytes.
func Encode[T Resource | Identity | value.Map](content *T) []byte {
	data, err := wire.Marshal(stored[*T]{Version, content})
	if err != nil {
		panic(err) // These types hold only what msgpack can encode.
	}
	return data
}

// Decode is the inverse of Encode.
func Decode[T Resource | Identity | value.Map](data []byte) (*T, error) {
	var s stored[T]
	err := wire.Unmarshal(data, &s)
	if err != nil {
		// A later format may have changed all but this field.
		var head struct {
			Version int `msgpack:"version"`
		}
		if wire.Unmarshal(data, &head) == nil {
			s.Version = head.Version
		}
	}
	if s.Version > Version {
		return nil, fmt.Errorf("it has format %d, from a newer Flotilla; this release reads up to %d", s.Version, Version)
	}
	return &s.Content, err
}

// Put returns the write that stores the resource.
func (r *Resource) Put() engine.Write { return engine.Write{Key: r.Key(), Value: Encode(r)} }

// Remove returns the write that forgets the resource.
func (r *Resource) Remove() engine.Write { return engine.Write{Key: r.Key()} }

// Holds describes a resource that is being created, for engine.Call.Holds. It
// says what must not be deleted meanwhile, and is enough to adopt the object later.
func (r *Resource) Holds() []string {
	holds := []string{"provider " + r.Provider, "parent " + r.Parent}
	for _, u := range r.Dependencies {
		holds = append(holds, "needs "+u)
	}
	for _, name := range r.SecretOutputs {
		holds = append(holds, "secret "+name)
	}
	for _, name := range value.Keys(r.Inputs) {
		if value.HasSecret(r.Inputs[name]) {
			holds = append(holds, "secret "+name)
		}
	}
	if r.Protect {
		holds = append(holds, "protect")
	}
	if r.RetainOnDelete {
		holds = append(holds, "retain")
	}
	return holds
}

// FromPending is the inverse of Holds.
func FromPending(p engine.Pending) *Resource {
	r := &Resource{URN: p.Address, Custom: true}
	for _, hold := range p.Holds {
		switch kind, text, _ := strings.Cut(hold, " "); kind {
		case "provider":
			r.Provider = text
		case "parent":
			r.Parent = text
		case "needs":
			r.Dependencies = append(r.Dependencies, text)
		case "secret":
			r.SecretOutputs = append(r.SecretOutputs, text)
		case "protect":
			r.Protect = true
		case "retain":
			r.RetainOnDelete = true
		}
	}
	return r
}

// IsOutputKey reports whether a record is needed to show its stack's outputs.
func IsOutputKey(key string) bool {
	u, live := strings.CutPrefix(key, livePrefix)
	return key == IdentityKey || live && urn.IsRoot(u)
}
