package tfstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Object is the current object of a resource instance, or one that it deposed.
type Object struct {
	Address addrs.Instance `msgpack:"address"`
	// Deposed is empty for the current object, else eight hexadecimal digits.
	Deposed string `msgpack:"deposed,omitempty"`
	// Provider is the spelling of an addrs.ProviderConfig.
	Provider string `msgpack:"provider"`
	Tainted  bool   `msgpack:"tainted,omitempty"`
	// Dependencies holds the spellings of addrs.ConfigResource, sorted.
	Dependencies        []string `msgpack:"dependencies,omitempty"`
	CreateBeforeDestroy bool     `msgpack:"create_before_destroy,omitempty"`

	SchemaVersion uint64 `msgpack:"schema_version,omitempty"`
	// Attributes is compact JSON in the schema of SchemaVersion. An object that has
	// not been touched since Terraform 0.11 has AttributesFlat instead.
	Attributes     []byte            `msgpack:"attributes,omitempty"`
	AttributesFlat map[string]string `msgpack:"attributes_flat,omitempty"`
	// Sensitive is sorted.
	Sensitive []schema.Path `msgpack:"sensitive,omitempty"`
	Private   []byte        `msgpack:"private,omitempty"`

	// Identity is compact JSON in the identity schema of IdentitySchemaVersion.
	Identity              []byte  `msgpack:"identity,omitempty"`
	IdentitySchemaVersion *uint64 `msgpack:"identity_schema_version,omitempty"`
	// SkipDestroy says that its block had `lifecycle { destroy = false }` when it was last applied.
	SkipDestroy bool `msgpack:"skip_destroy,omitempty"`
}

// ObjectKey is the key of an object's record.
func ObjectKey(address addrs.Instance, deposed string) string {
	if deposed != "" {
		return deposedPrefix + deposed + "/" + address.String()
	}
	return objectPrefix + address.String()
}

// Key is the key of the object's record.
func (o *Object) Key() string { return ObjectKey(o.Address, o.Deposed) }

// String names the object to the user.
func (o *Object) String() string {
	if o.Deposed != "" {
		return fmt.Sprintf("%s (deposed object %s)", o.Address, o.Deposed)
	}
	return o.Address.String()
}

// Put is the write that stores the object.
func (o *Object) Put() engine.Write { return engine.Write{Key: o.Key(), Value: encode(o)} }

// Delete is the write that forgets the object.
func (o *Object) Delete() engine.Write { return engine.Write{Key: o.Key()} }

// DecodeObject reads an object's record. The attributes are not parsed.
func DecodeObject(record []byte) (*Object, error) { return decode[Object](record) }

// Clone returns a copy whose fields may be replaced, but not changed in place.
func (o *Object) Clone() *Object {
	clone := *o
	return &clone
}

// Value decodes the attributes with their marks. ty must be the implied type of
// the schema that they were written in.
func (o *Object) Value(ty cty.Type) (cty.Value, error) {
	v, err := o.UnmarkedValue(ty)
	if err != nil {
		return cty.NilVal, err
	}
	return schema.Mark(v, o.Sensitive), nil
}

// UnmarkedValue is Value without the marks.
func (o *Object) UnmarkedValue(ty cty.Type) (cty.Value, error) {
	if o.Attributes == nil && o.AttributesFlat != nil {
		return flatNode(o.AttributesFlat).value(ty)
	}
	return unmarshalValue(o.Attributes, ty)
}

// SetValue replaces the attributes with a value, which may have marks. Unknown
// parts are stored as null.
func (o *Object) SetValue(v cty.Value, r *schema.Resource) error {
	v, sensitive := schema.Unmark(v)
	return o.SetUnmarkedValue(v, sensitive, r)
}

// SetUnmarkedValue is SetValue for a value whose marks are given apart. What the
// schema calls sensitive is added to them.
func (o *Object) SetUnmarkedValue(v cty.Value, sensitive []schema.Path, r *schema.Resource) error {
	if !v.IsWhollyKnown() {
		v = cty.UnknownAsNull(v)
	}
	text, err := ctyjson.Marshal(v, r.Block.ImpliedType())
	if err != nil {
		return err
	}
	o.SchemaVersion, o.Attributes, o.AttributesFlat = r.Version, text, nil
	o.Sensitive = r.Block.SensitivePaths(v, sensitive)
	return nil
}

// Equal reports whether two objects would have the same record. Either may be nil.
func (o *Object) Equal(p *Object) bool {
	if o == nil || p == nil {
		return o == p
	}
	a, b := o.IdentitySchemaVersion, p.IdentitySchemaVersion
	return o.Address == p.Address && o.Deposed == p.Deposed && o.Provider == p.Provider &&
		o.Tainted == p.Tainted && slices.Equal(o.Dependencies, p.Dependencies) &&
		o.CreateBeforeDestroy == p.CreateBeforeDestroy && o.SkipDestroy == p.SkipDestroy &&
		o.SchemaVersion == p.SchemaVersion && bytes.Equal(o.Attributes, p.Attributes) &&
		maps.Equal(o.AttributesFlat, p.AttributesFlat) && schema.EqualPaths(o.Sensitive, p.Sensitive) &&
		bytes.Equal(o.Private, p.Private) && bytes.Equal(o.Identity, p.Identity) &&
		(a == b || a != nil && b != nil && *a == *b)
}

// AdoptProvider gives the provider that an object's stored provider stands for.
// Terraform writes its own registry's name for sources that name no host, and
// those mean the default registry here, unless the configuration spells that
// host out: required reports whether it asks for a provider.
func AdoptProvider(stored addrs.Provider, required func(addrs.Provider) bool) addrs.Provider {
	if stored.Host == addrs.TerraformHost && !required(stored) {
		stored.Host = addrs.DefaultHost
	}
	return stored
}

// CheckSource refuses the provider of an object that Terraform 0.12 or before stored. Only
// the user can say whose it is: a guess could give the object to another publisher's provider.
func CheckSource(stored addrs.Provider) error {
	if !stored.IsLegacy() {
		return nil
	}
	return diag.Errorf("Invalid legacy provider address", "The state names the provider %q without a namespace, as Terraform did before 0.13. "+
		"Say which one it is, for example:\n  flotilla state replace-provider -- %s hashicorp/%[1]s", stored.Type, stored.Short()).Err()
}

// unmarshalValue decodes JSON that comes from a file. cty panics on some that
// does not fit the type.
func unmarshalValue(text json.RawMessage, ty cty.Type) (v cty.Value, err error) {
	defer func() {
		if recover() != nil {
			v, err = cty.NilVal, errors.New("the value does not fit its type")
		}
	}()
	return ctyjson.Unmarshal(text, ty)
}
