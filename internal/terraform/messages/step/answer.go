package step

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Answer is the Data of a result. Request says which fields answer what.
type Answer struct {
	Schemas *schema.Provider `msgpack:"schemas,omitempty"`
	// Known comes with Schemas if a type was missing: the names that the provider
	// does have, for a suggestion.
	Known   *Schemas        `msgpack:"known,omitempty"`
	Planned *Planned        `msgpack:"planned,omitempty"`
	Value   schema.Value    `msgpack:"value,omitempty"`
	Object  *tfstate.Object `msgpack:"object,omitempty"`
	// Sighting answers a Look.
	Sighting *engine.Sighting `msgpack:"sighting,omitempty"`
	// Places goes with the result's diagnostics, one for one; see Place.
	Places []Place `msgpack:"places,omitempty"`
}

// Place is what a diagnostic is about.
type Place struct {
	// Item is the index in Request.Validate.
	Item int `msgpack:"item,omitempty"`
	// Path leads into the configuration; it is empty for the block as a whole.
	Path schema.Path `msgpack:"path,omitempty"`
	// Provider says that the configuration is the provider's, not the resource's.
	Provider bool `msgpack:"provider,omitempty"`
}

// Place returns what diagnostic i of the result is about.
func (a *Answer) Place(i int) Place {
	if i < len(a.Places) {
		return a.Places[i]
	}
	return Place{}
}

// Encode gives the answer as a result's Data.
func (a *Answer) Encode() []byte { return encode(a) }

// DecodeAnswer reads a result's Data. A result that the core made up has none,
// which gives an empty answer.
func DecodeAnswer(data []byte) (*Answer, error) {
	a := &Answer{}
	if len(data) == 0 {
		return a, nil
	}
	if err := wire.Unmarshal(data, a); err != nil {
		return a, fmt.Errorf("the worker's answer cannot be read: %w", err)
	}
	return a, nil
}

// Written returns the current object that a result stored at an address, or nil.
func Written(r engine.Result, address addrs.Instance) (*tfstate.Object, error) {
	key := tfstate.ObjectKey(address, "")
	for _, w := range r.Writes {
		if w.Key == key && len(w.Value) > 0 {
			return tfstate.DecodeObject(w.Value)
		}
	}
	return nil, nil
}
