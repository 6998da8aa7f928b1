package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

type object = map[string]any

// put leaves out a zero value.
func put[T comparable](o object, key string, value T) {
	var zero T
	if value != zero {
		o[key] = value
	}
}

// putEach leaves out an empty object.
func putEach(o object, key string, members object) {
	if len(members) > 0 {
		o[key] = members
	}
}

// Describe gives a plugin's part of "providers schema -json". It reads the plugin's own
// answer, which has the descriptions that a run has no use for.
func (c *Catalog) Describe() (map[string]any, error) {
	document := object{"provider": c.describeSchema(c.response.Provider)}
	for key, types := range map[string]map[string][]byte{
		"resource_schemas":           c.response.ResourceSchemas,
		"data_source_schemas":        c.response.DataSourceSchemas,
		"ephemeral_resource_schemas": c.response.EphemeralResourceSchemas,
	} {
		described := object{}
		for name, data := range types {
			var s pb.Schema
			if err := proto.Unmarshal(data, &s); err != nil {
				return nil, fmt.Errorf("the provider's schema for %s is invalid: %w", name, err)
			}
			described[name] = c.describeSchema(&s)
		}
		putEach(document, key, described)
	}
	functions := object{}
	for name, f := range c.response.Functions {
		functions[name] = describeFunction(f)
	}
	putEach(document, "functions", functions)
	identities := object{}
	for name, identity := range c.identities.GetIdentitySchemas() {
		identities[name] = describeIdentity(identity)
	}
	putEach(document, "resource_identity_schemas", identities)
	return document, nil
}

func (c *Catalog) describeSchema(s *pb.Schema) object {
	return object{"version": s.GetVersion(), "block": c.describeBlock(s.GetBlock())}
}

// lower gives an enum of the protocol as the document spells it.
func lower(enum fmt.Stringer) string { return strings.ToLower(enum.String()) }

func (c *Catalog) describeBlock(b *pb.Schema_Block) object {
	block := object{"description_kind": lower(b.GetDescriptionKind())}
	put(block, "description", b.GetDescription())
	put(block, "deprecated", b.GetDeprecated())
	put(block, "deprecation_message", b.GetDeprecationMessage())
	putEach(block, "attributes", c.describeAttributes(b.GetAttributes()))
	types := object{}
	for _, n := range b.GetBlockTypes() {
		nested := object{"nesting_mode": lower(n.Nesting), "block": c.describeBlock(n.Block)}
		put(nested, "min_items", n.MinItems)
		put(nested, "max_items", n.MaxItems)
		types[n.TypeName] = nested
	}
	putEach(block, "block_types", types)
	return block
}

func (c *Catalog) describeAttributes(list []*pb.Schema_Attribute) object {
	attributes := object{}
	for _, a := range list {
		attribute := object{"description_kind": lower(a.DescriptionKind)}
		if n := a.NestedType; n != nil {
			nested := object{"nesting_mode": lower(n.Nesting)}
			putEach(nested, "attributes", c.describeAttributes(n.Attributes))
			attribute["nested_type"] = nested
		} else {
			attribute["type"] = json.RawMessage(a.Type)
		}
		unknown := a.ProtoReflect().GetUnknown()
		put(attribute, "description", a.Description)
		put(attribute, "required", a.Required)
		put(attribute, "optional", a.Optional)
		put(attribute, "computed", a.Computed)
		put(attribute, "sensitive", a.Sensitive)
		put(attribute, "deprecated", a.Deprecated)
		put(attribute, "deprecation_message", cmp.Or(a.DeprecationMessage, deprecationV5(unknown)))
		put(attribute, "write_only", a.WriteOnly || writeOnlyV5(unknown))
		attributes[a.Name] = attribute
	}
	return attributes
}

// deprecationV5 finds deprecation_message where protocol 5 has it; see writeOnlyV5.
func deprecationV5(unknown []byte) string {
	const messageField = 11
	message, _ := protowire.ConsumeString(unknownField(unknown, messageField, protowire.BytesType))
	return message
}

func describeFunction(f *pb.Function) object {
	function := object{"return_type": json.RawMessage(f.Return.GetType()), "description": f.Description, "summary": f.Summary}
	put(function, "deprecation_message", f.DeprecationMessage)
	var parameters []object
	for _, p := range f.Parameters {
		parameters = append(parameters, describeParameter(p))
	}
	if len(parameters) > 0 {
		function["parameters"] = parameters
	}
	if f.VariadicParameter != nil {
		function["variadic_parameter"] = describeParameter(f.VariadicParameter)
	}
	return function
}

func describeParameter(p *pb.Function_Parameter) object {
	parameter := object{"name": p.Name, "description": p.Description, "type": json.RawMessage(p.Type)}
	put(parameter, "is_nullable", p.AllowNullValue)
	return parameter
}

func describeIdentity(s *pb.ResourceIdentitySchema) object {
	attributes := object{}
	for _, a := range s.IdentityAttributes {
		attribute := object{"type": json.RawMessage(a.Type)}
		put(attribute, "description", a.Description)
		put(attribute, "required_for_import", a.RequiredForImport)
		put(attribute, "optional_for_import", a.OptionalForImport)
		attributes[a.Name] = attribute
	}
	return object{"version": s.Version, "attributes": attributes}
}
