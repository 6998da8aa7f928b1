// Package schema holds provider schemas as plain data that can cross the wire,
// what follows from them (types, decoding, sensitivity), and the compact form of
// values and paths that calls and plans carry.
//
// A schema must not change once one of its methods has been called; it is then
// safe for concurrent use.
package schema

import (
	"reflect"
	"sync"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Provider is a provider's schema, or the part of it that was asked for.
type Provider struct {
	Config *Block `msgpack:"config"`
	// Meta is the schema of provider_meta blocks; nil if the provider takes none.
	Meta        *Block               `msgpack:"meta,omitempty"`
	Resources   map[string]*Resource `msgpack:"resources,omitempty"`
	DataSources map[string]*Resource `msgpack:"data_sources,omitempty"`
	Ephemerals  map[string]*Resource `msgpack:"ephemerals,omitempty"`
	Functions   map[string]*Function `msgpack:"functions,omitempty"`
}

// Of finds the schema of a resource's type. It is nil if the provider, which may be nil, has none.
func (p *Provider) Of(r addrs.Resource) *Resource {
	switch {
	case p == nil:
		return nil
	case r.Mode == addrs.Data:
		return p.DataSources[r.Type]
	case r.Mode == addrs.Ephemeral:
		return p.Ephemerals[r.Type]
	}
	return p.Resources[r.Type]
}

// Resource is the schema of a resource type or data source.
type Resource struct {
	Version uint64 `msgpack:"version,omitempty"`
	Block   *Block `msgpack:"block"`
	// Identity is empty unless the provider knows the type's objects by one.
	Identity        map[string]IdentityAttribute `msgpack:"identity,omitempty"`
	IdentityVersion uint64                       `msgpack:"identity_version,omitempty"`
}

// Block describes the body of a block.
type Block struct {
	Attributes map[string]*Attribute   `msgpack:"attributes,omitempty"`
	Blocks     map[string]*NestedBlock `msgpack:"blocks,omitempty"`
	Deprecated bool                    `msgpack:"deprecated,omitempty"`

	deriveOnce sync.Once
	derived    derived
	specOnce   sync.Once
	spec       hcldec.ObjectSpec
}

// Attribute describes an attribute. Exactly one of Type and Nested is set.
type Attribute struct {
	Type       cty.Type `msgpack:"type"`
	Nested     *Object  `msgpack:"nested,omitempty"`
	Required   bool     `msgpack:"required,omitempty"`
	Optional   bool     `msgpack:"optional,omitempty"`
	Computed   bool     `msgpack:"computed,omitempty"`
	Sensitive  bool     `msgpack:"sensitive,omitempty"`
	Deprecated bool     `msgpack:"deprecated,omitempty"`
	WriteOnly  bool     `msgpack:"write_only,omitempty"`

	elementOnce sync.Once
	element     *Block
}

// Object is the type of an attribute whose own attributes have a schema.
type Object struct {
	Attributes map[string]*Attribute `msgpack:"attributes,omitempty"`
	Nesting    Nesting               `msgpack:"nesting"`
}

// NestedBlock describes the blocks of one name inside another.
type NestedBlock struct {
	Block    *Block  `msgpack:"block"`
	Nesting  Nesting `msgpack:"nesting"`
	MinItems int     `msgpack:"min,omitempty"`
	MaxItems int     `msgpack:"max,omitempty"`
}

// Nesting says how nested objects are collected.
type Nesting uint8

// The nestings, numbered as in the plugin protocol. A group is a single block
// that is never null.
const (
	NestingSingle Nesting = iota + 1
	NestingList
	NestingSet
	NestingMap
	NestingGroup
)

// Function is the signature of a provider's function.
type Function struct {
	Parameters []Parameter `msgpack:"parameters,omitempty"`
	Variadic   *Parameter  `msgpack:"variadic,omitempty"`
	Return     cty.Type    `msgpack:"return"`
}

// Parameter is one parameter of a Function.
type Parameter struct {
	Name         string   `msgpack:"name"`
	Type         cty.Type `msgpack:"type"`
	AllowNull    bool     `msgpack:"allow_null,omitempty"`
	AllowUnknown bool     `msgpack:"allow_unknown,omitempty"`
}

// Parameter returns the parameter that takes argument i, or nil if none does.
func (f *Function) Parameter(i int) *Parameter {
	if i < len(f.Parameters) {
		return &f.Parameters[i]
	}
	return f.Variadic
}

// cty.Type has no exported fields, so msgpack is taught its JSON form.
func init() {
	msgpack.Register(cty.Type{}, encodeType, decodeType)
}

func encodeType(enc *msgpack.Encoder, v reflect.Value) error {
	ty := v.Interface().(cty.Type)
	if ty == cty.NilType {
		return enc.EncodeBytes([]byte{})
	}
	text, err := ty.MarshalJSON()
	if err != nil {
		return err
	}
	return enc.EncodeBytes(text)
}

func decodeType(dec *msgpack.Decoder, v reflect.Value) error {
	text, err := dec.DecodeBytes()
	if err != nil || len(text) == 0 {
		return err
	}
	return v.Addr().Interface().(*cty.Type).UnmarshalJSON(text)
}
