package tfstate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// flatVersion is the format of Terraform 0.7 to 0.11, which Terraformer still writes. It is
// read by putting it into the parts of the present one. The attributes stay flat, since
// only the provider can upgrade them. As under OpenTofu, depends_on is not carried over.
const flatVersion = 3

type (
	flatFile struct {
		Serial  uint64          `json:"serial"`
		Lineage string          `json:"lineage"`
		Backend json.RawMessage `json:"backend"`
		Modules []flatModule    `json:"modules"`
	}

	flatModule struct {
		// Path starts with "root".
		Path    []string `json:"path"`
		Outputs map[string]struct {
			Value     json.RawMessage `json:"value"`
			Sensitive bool            `json:"sensitive"`
		} `json:"outputs"`
		// Resources is keyed by [data.]TYPE.NAME[.INDEX].
		Resources map[string]flatResource `json:"resources"`
	}

	flatResource struct {
		Provider string        `json:"provider"`
		Primary  *flatObject   `json:"primary"`
		Deposed  []*flatObject `json:"deposed"`
	}

	flatObject struct {
		ID         string                     `json:"id"`
		Attributes map[string]string          `json:"attributes"`
		Meta       map[string]json.RawMessage `json:"meta"`
		Tainted    bool                       `json:"tainted"`
	}
)

func parseFlat(text []byte) (*State, error) {
	var file flatFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, locateTypeError(text, err)
	}
	outputs := map[string]fileOutput{}
	var resources []fileResourceBody
	for _, m := range file.Modules {
		if len(m.Path) == 0 || m.Path[0] != "root" {
			return nil, fmt.Errorf(`the module path %q does not start with "root"`, m.Path)
		}
		module := flatModuleAddress(m.Path[1:])
		for _, key := range slices.Sorted(maps.Keys(m.Resources)) {
			r, err := m.Resources[key].upgrade(module, key)
			if err != nil {
				return nil, fmt.Errorf("the resource %q: %w", key, err)
			}
			resources = append(resources, r)
		}
		if module != "" {
			continue
		}
		for name, o := range m.Outputs {
			ty, err := flatOutputType(o.Value)
			if err != nil {
				return nil, fmt.Errorf("output %q has an invalid value: %w", name, err)
			}
			outputs[name] = fileOutput{Value: o.Value, Type: ty, Sensitive: o.Sensitive}
		}
	}
	// .terraform/terraform.tfstate has this version too, and must not pass for an empty state.
	if len(resources) == 0 && len(file.Backend) > 0 && string(file.Backend) != "null" {
		return nil, errors.New("it is not a state file: it only names the backend that holds the state")
	}
	s := &State{Meta: Meta{Lineage: file.Lineage, Serial: file.Serial}}
	return s, s.fill(outputs, resources)
}

func flatModuleAddress(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "module." + strings.Join(names, ".module.")
}

func (f flatResource) upgrade(module, key string) (fileResourceBody, error) {
	r := fileResourceBody{fileResource: fileResource{Module: module, Mode: addrs.Managed.String()}}
	key, isData := strings.CutPrefix(key, "data.")
	if isData {
		r.Mode = addrs.Data.String()
	}
	parts := strings.Split(key, ".")
	if len(parts) < 2 || len(parts) > 3 {
		return r, errors.New("its key is not TYPE.NAME or TYPE.NAME.INDEX")
	}
	r.Type = parts[0]
	r.Name = parts[1]
	r.Provider = f.provider(module, r.Type)
	var index json.RawMessage
	if len(parts) == 3 {
		index = json.RawMessage(parts[2])
	}
	// The current object comes first, so that the deposed ones are numbered from one.
	for i, o := range append([]*flatObject{f.Primary}, f.Deposed...) {
		if o == nil {
			continue
		}
		instance, err := o.upgrade()
		if err != nil {
			return r, err
		}
		instance.Key = index
		if i > 0 {
			instance.Deposed = fmt.Sprintf("%08x", i)
		}
		r.Instances = append(r.Instances, instance)
	}
	return r, nil
}

// provider spells the resource's provider in full. Early releases wrote nothing for the
// default one, and else NAME or NAME.ALIAS within the resource's own module.
func (f flatResource) provider(module, resourceType string) string {
	if strings.Contains("."+f.Provider, ".provider.") {
		return f.Provider
	}
	local := "provider." + cmp.Or(f.Provider, addrs.Resource{Type: resourceType}.ImpliedProvider())
	if module == "" {
		return local
	}
	return module + "." + local
}

func (o *flatObject) upgrade() (instance fileInstance, err error) {
	instance.AttributesFlat = map[string]string{}
	maps.Copy(instance.AttributesFlat, o.Attributes)
	instance.AttributesFlat["id"] = cmp.Or(o.Attributes["id"], o.ID)
	if o.Tainted {
		instance.Status = statusTainted
	}
	// The rest of meta, such as timeouts, is what providers now keep as private data.
	if version, ok := o.Meta["schema_version"]; ok {
		instance.SchemaVersion, err = strconv.ParseUint(strings.Trim(string(version), `"`), 10, 64)
		if err != nil {
			return instance, fmt.Errorf("its schema_version %.40s is not a whole number", version)
		}
		delete(o.Meta, "schema_version")
	}
	if len(o.Meta) > 0 {
		instance.Private, err = json.Marshal(o.Meta)
	}
	return instance, err
}

// flatOutputType tells an output's type from its value.
func flatOutputType(value json.RawMessage) (json.RawMessage, error) {
	ty, err := ctyjson.ImpliedType(value)
	if err != nil {
		return nil, err
	}
	return ctyjson.MarshalType(asCollection(ty))
}

// asCollection takes a tuple or object whose elements have one type for a list or map.
func asCollection(ty cty.Type) cty.Type {
	var elements []cty.Type
	collect := cty.List
	switch {
	case ty.IsTupleType():
		elements = ty.TupleElementTypes()
	case ty.IsObjectType():
		elements = slices.Collect(maps.Values(ty.AttributeTypes()))
		collect = cty.Map
	}
	if len(elements) == 0 || slices.ContainsFunc(elements, func(e cty.Type) bool { return !e.Equals(elements[0]) }) {
		return ty
	}
	return collect(asCollection(elements[0]))
}
