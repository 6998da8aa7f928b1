// Package tfstate is the state of a Terraform stack: the records that the core
// stores, and their conversion to and from terraform.tfstate.
//
// A stack has one record for each current or deposed object, one for each root
// output, one for the results of checks, and one that identifies it.
package tfstate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// format is the first byte of every record; msgpack follows.
const format = 1

// The keys of the records that a stack has at most one of.
const (
	MetaKey   = "meta"
	ChecksKey = "checks"
)

const (
	objectPrefix  = "object/"
	deposedPrefix = "deposed/"
	outputPrefix  = "output/"
)

// ObjectPrefixes gives the beginnings of the keys of objects.
func ObjectPrefixes() []string { return []string{objectPrefix, deposedPrefix} }

// IsObjectKey reports whether a key is that of a current or deposed object.
func IsObjectKey(key string) bool {
	return strings.HasPrefix(key, objectPrefix) || strings.HasPrefix(key, deposedPrefix)
}

// IsOutputKey reports whether a key is that of an output.
func IsOutputKey(key string) bool { return strings.HasPrefix(key, outputPrefix) }

func encode(v any) []byte {
	body, err := wire.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("tfstate: %T is plain data, yet cannot be encoded: %v", v, err))
	}
	return append(append(make([]byte, 0, len(body)+1), format), body...)
}

func decode[T any](record []byte) (*T, error) {
	if len(record) == 0 {
		return nil, errors.New("the record is empty")
	}
	if record[0] != format {
		return nil, fmt.Errorf("the record has format %d, but this version of Flotilla reads format %d; upgrade it", record[0], format)
	}
	v := new(T)
	if err := wire.Unmarshal(record[1:], v); err != nil {
		return nil, fmt.Errorf("the record is damaged: %w", err)
	}
	return v, nil
}

// LanguageVersion is the version of OpenTofu whose behaviour is matched. State
// files and providers are told it.
const LanguageVersion = "1.13.0"

// Meta identifies a state and orders its versions.
type Meta struct {
	Lineage string `msgpack:"lineage"`
	Serial  uint64 `msgpack:"serial"`
	// Writer is the terraform_version of the file that the state came from, if any.
	Writer string `msgpack:"writer,omitempty"`
	// Unsaved, in the working copy of a backend's state, says what has yet to be written there.
	Unsaved string `msgpack:"unsaved,omitempty"`
}

// NewMeta starts a new lineage.
func NewMeta() Meta { return Meta{Lineage: uuid.NewString()} }

// Put is the write that stores m.
func (m Meta) Put() engine.Write { return engine.Write{Key: MetaKey, Value: encode(m)} }

// DecodeMeta reads the record at MetaKey. No record gives the zero Meta.
func DecodeMeta(record []byte) (Meta, error) {
	if record == nil {
		return Meta{}, nil
	}
	m, err := decode[Meta](record)
	if err != nil {
		return Meta{}, err
	}
	return *m, nil
}

// Output is an output of the root module.
type Output struct {
	Name string `msgpack:"name"`
	// JSON and Type are compact JSON.
	JSON       []byte `msgpack:"value"`
	Type       []byte `msgpack:"type"`
	Sensitive  bool   `msgpack:"sensitive,omitempty"`
	Deprecated string `msgpack:"deprecated,omitempty"`
}

// OutputKey is the key of an output's record.
func OutputKey(name string) string { return outputPrefix + name }

// NewOutput encodes a value. Its marks are dropped, and unknown parts become null.
func NewOutput(name string, v cty.Value, sensitive bool) (*Output, error) {
	v, _ = v.UnmarkDeep()
	v = cty.UnknownAsNull(v)
	text, err := ctyjson.Marshal(v, v.Type())
	if err != nil {
		return nil, fmt.Errorf("output %q cannot be stored: %w", name, err)
	}
	ty, err := ctyjson.MarshalType(v.Type())
	if err != nil {
		return nil, fmt.Errorf("output %q cannot be stored: %w", name, err)
	}
	return &Output{Name: name, JSON: text, Type: ty, Sensitive: sensitive}, nil
}

// Value decodes the output, without marks.
func (o *Output) Value() (v cty.Value, err error) {
	// cty panics on an object type whose optional attributes it does not have.
	defer func() {
		if recover() != nil {
			v, err = cty.NilVal, fmt.Errorf("output %q has an invalid type", o.Name)
		}
	}()
	ty, err := ctyjson.UnmarshalType(o.Type)
	if err != nil {
		return cty.NilVal, fmt.Errorf("output %q has an invalid type: %w", o.Name, err)
	}
	if v, err = unmarshalValue(o.JSON, ty); err != nil {
		return cty.NilVal, fmt.Errorf("output %q has an invalid value: %w", o.Name, err)
	}
	return v, nil
}

// Put is the write that stores the output.
func (o *Output) Put() engine.Write { return engine.Write{Key: OutputKey(o.Name), Value: encode(o)} }

// DecodeOutput reads an output's record.
func DecodeOutput(record []byte) (*Output, error) { return decode[Output](record) }

// Checks holds the last results of conditions, validations and check blocks.
type Checks []Check

// Check is the result for one block of the configuration.
type Check struct {
	// Kind is "resource", "output", "check" or "var".
	Kind    string `msgpack:"kind" json:"object_kind"`
	Address string `msgpack:"address" json:"config_addr"`
	// Status is "pass", "fail", "error" or "unknown".
	Status  string        `msgpack:"status" json:"status"`
	Objects []CheckObject `msgpack:"objects" json:"objects"`
}

// CheckObject is the result for one instance of such a block.
type CheckObject struct {
	Address  string   `msgpack:"address" json:"object_addr"`
	Status   string   `msgpack:"status" json:"status"`
	Failures []string `msgpack:"failures,omitempty" json:"failure_messages,omitempty"`
}

// Put is the write that stores the results, or deletes the record if there are none.
func (c Checks) Put() engine.Write {
	if len(c) == 0 {
		return engine.Write{Key: ChecksKey}
	}
	return engine.Write{Key: ChecksKey, Value: encode(c)}
}

// DecodeChecks reads the record at ChecksKey. No record gives no results.
func DecodeChecks(record []byte) (Checks, error) {
	if record == nil {
		return nil, nil
	}
	c, err := decode[Checks](record)
	if err != nil {
		return nil, err
	}
	return *c, nil
}
