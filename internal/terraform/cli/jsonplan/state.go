// Package jsonplan gives plans and states in the JSON forms of "tofu show -json".
//
// Changes, resources and checks have the types of terraform-json. The rest is built from maps,
// since those types lack fields that OpenTofu prints: errored, deprecated, and a variable's type.
package jsonplan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// State gives a state's document. schemas is keyed by the provider's source address.
func State(s *tfstate.State, schemas map[string]*schema.Provider) ([]byte, error) {
	document, err := stateDocument(s, schemas)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document)
}

func stateDocument(s *tfstate.State, schemas map[string]*schema.Provider) (object, error) {
	document := object{"format_version": "1.0"}
	if len(s.Objects) == 0 && len(s.Outputs) == 0 {
		return document, nil
	}
	tree := moduleTree{}
	for _, o := range s.Objects {
		if err := tree.addStored(o, schemas); err != nil {
			return nil, fmt.Errorf("%s: %w", o, err)
		}
	}
	values, outputs := object{"root_module": tree.document(addrs.RootInstance)}, object{}
	for _, o := range s.Outputs {
		output := object{"sensitive": o.Sensitive, "value": json.RawMessage(o.JSON), "type": json.RawMessage(o.Type)}
		put(output, "deprecated", o.Deprecated)
		outputs[o.Name] = output
	}
	putEach(values, "outputs", outputs)
	document["terraform_version"], document["values"] = tfstate.LanguageVersion, values
	putAll(document, "checks", checks(s.Checks))
	return document, nil
}

// identify gives the fields that say which resource instance is meant.
func identify(i addrs.Instance, provider string) tfjson.StateResource {
	return tfjson.StateResource{
		Address: i.String(), Mode: modeOf(i), Type: i.Resource.Type, Name: i.Resource.Name, Index: indexOf(i), ProviderName: provider,
	}
}

func modeOf(i addrs.Instance) tfjson.ResourceMode {
	return tfjson.ResourceMode(i.Resource.Mode.String())
}

func indexOf(i addrs.Instance) any {
	if i.Key == addrs.NoKey {
		return nil
	}
	return plainOrNull(i.Key.Value())
}

func (t moduleTree) addStored(o *tfstate.Object, schemas map[string]*schema.Provider) error {
	provider, err := addrs.ParseProviderConfig(o.Provider)
	if err != nil {
		return err
	}
	value, err := storedValue(o, o.SchemaIn(schemas))
	if err != nil {
		return err
	}
	resource := identify(o.Address, provider.Provider.String())
	resource.SchemaVersion = o.SchemaVersion
	resource.DependsOn = o.Dependencies
	resource.Tainted = o.Tainted
	resource.DeposedKey = o.Deposed
	if o.Identity != nil {
		resource.IdentitySchemaVersion = o.IdentitySchemaVersion
		if err := json.Unmarshal(o.Identity, &resource.IdentityValues); err != nil {
			return fmt.Errorf("its identity cannot be read: %w", err)
		}
	}
	return t.add(o.Address, resource, value)
}

// storedValue does without the schema when the object was written in another.
func storedValue(o *tfstate.Object, r *schema.Resource) (cty.Value, error) {
	if r != nil && r.Version == o.SchemaVersion {
		if value, err := o.Value(r.Block.ImpliedType()); err == nil {
			return r.Block.MarkSensitive(value), nil
		}
	}
	ty, err := ctyjson.ImpliedType(o.Attributes)
	if err != nil {
		return cty.NilVal, fmt.Errorf("its attributes cannot be read without a refresh: %w", err)
	}
	return o.Value(ty)
}

// moduleTree sorts resources into nested modules. They are encoded as they come,
// which takes far less memory than their maps would.
type moduleTree map[addrs.ModuleInstance]*moduleNode

type moduleNode struct {
	resources []encodedResource
	children  map[addrs.ModuleInstance]bool
}

type encodedResource struct {
	address string
	json.RawMessage
}

func (t moduleTree) node(m addrs.ModuleInstance) *moduleNode {
	if t[m] == nil {
		t[m] = &moduleNode{children: map[addrs.ModuleInstance]bool{}}
		if !m.IsRoot() {
			t.node(m.Parent()).children[m] = true
		}
	}
	return t[m]
}

func (t moduleTree) add(i addrs.Instance, resource tfjson.StateResource, value cty.Value) error {
	secrets, err := json.Marshal(secretsOf(value))
	if err != nil {
		return err
	}
	resource.SensitiveValues = secrets
	resource.AttributeValues, _ = plainOrNull(value).(object)
	encoded, err := json.Marshal(resource)
	node := t.node(i.Module)
	node.resources = append(node.resources, encodedResource{i.String(), encoded})
	return err
}

func (t moduleTree) document(m addrs.ModuleInstance) object {
	node, document := t.node(m), object{}
	slices.SortStableFunc(node.resources, func(a, b encodedResource) int { return strings.Compare(a.address, b.address) })
	var children []object
	for _, child := range slices.Sorted(maps.Keys(node.children)) {
		children = append(children, t.document(child))
	}
	put(document, "address", m.String())
	putAll(document, "resources", node.resources)
	putAll(document, "child_modules", children)
	return document
}
