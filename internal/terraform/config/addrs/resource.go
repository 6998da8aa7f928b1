package addrs

import (
	"cmp"
	"strings"
)

// Mode tells resource, data and ephemeral blocks apart.
type Mode uint8

// The modes.
const (
	Managed Mode = iota
	Data
	Ephemeral
)

// String gives the mode as state and JSON plans spell it.
func (m Mode) String() string { return [...]string{"managed", "data", "ephemeral"}[m] }

// Noun is what a type of this mode is called in messages.
func (m Mode) Noun() string {
	return [...]string{"resource type", "data source", "ephemeral resource type"}[m]
}

// ModeOf gives the mode that a block's type, or the first word of an address, stands for.
func ModeOf(word string) Mode {
	switch word {
	case "data":
		return Data
	case "ephemeral":
		return Ephemeral
	}
	return Managed
}

// Resource names a resource, data or ephemeral block within its module.
type Resource struct {
	Mode Mode
	Type string
	Name string
}

func (r Resource) String() string {
	if r.Mode != Managed {
		return r.Mode.String() + "." + r.Type + "." + r.Name
	}
	return r.Type + "." + r.Name
}

// ImpliedProvider is the local name of the provider that a block uses unless it names one.
func (r Resource) ImpliedProvider() string {
	name, _, _ := strings.Cut(r.Type, "_")
	return name
}

// Compare puts managed resources last, then orders by type and name.
func (r Resource) Compare(o Resource) int {
	return cmp.Or(cmp.Compare(o.Mode, r.Mode), strings.Compare(r.Type, o.Type), strings.Compare(r.Name, o.Name))
}

// ConfigResource is a block in the static tree. State records dependencies in this form.
type ConfigResource struct {
	Module   Module
	Resource Resource
}

func (r ConfigResource) String() string { return join(string(r.Module), r.Resource.String()) }

// Compare orders by module, then resource.
func (r ConfigResource) Compare(o ConfigResource) int {
	return cmp.Or(r.Module.Unkeyed().Compare(o.Module.Unkeyed()), r.Resource.Compare(o.Resource))
}

// AbsResource is a block within one module instance, with all its instances.
type AbsResource struct {
	Module   ModuleInstance
	Resource Resource
}

func (r AbsResource) String() string { return join(string(r.Module), r.Resource.String()) }

// Config drops the module's keys.
func (r AbsResource) Config() ConfigResource { return ConfigResource{r.Module.Module(), r.Resource} }

// Instance picks one instance.
func (r AbsResource) Instance(key Key) Instance { return Instance{r.Module, r.Resource, key} }

// Compare orders by module, then resource.
func (r AbsResource) Compare(o AbsResource) int {
	return cmp.Or(r.Module.Compare(o.Module), r.Resource.Compare(o.Resource))
}

// Instance is one resource instance: what a state record or a planned change is about.
type Instance struct {
	Module   ModuleInstance
	Resource Resource
	Key      Key
}

func (i Instance) String() string { return i.Abs().String() + i.Key.String() }

// Abs drops the instance's own key.
func (i Instance) Abs() AbsResource { return AbsResource{i.Module, i.Resource} }

// Config drops all keys.
func (i Instance) Config() ConfigResource { return i.Abs().Config() }

// Compare orders instances as `tofu state list` does.
func (i Instance) Compare(o Instance) int {
	return cmp.Or(i.Abs().Compare(o.Abs()), i.Key.Compare(o.Key))
}

// MarshalText gives the spelling, so that an Instance may be a field of a stored value.
// The zero Instance is empty.
func (i Instance) MarshalText() ([]byte, error) {
	if i == (Instance{}) {
		return []byte{}, nil
	}
	return []byte(i.String()), nil
}

// UnmarshalText undoes MarshalText.
func (i *Instance) UnmarshalText(text []byte) (err error) {
	if *i = (Instance{}); len(text) > 0 {
		*i, err = ParseInstance(string(text))
	}
	return err
}
