// Command provider is a plugin with one resource type, shapes_thing, that has
// every shape a schema allows. It stores what it is given.
package main

import (
	"context"
	"log"
	"os"

	p6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	tf "github.com/hashicorp/terraform-plugin-go/tftypes"
)

func optional(name string, ty tf.Type) *p6.SchemaAttribute {
	return &p6.SchemaAttribute{Name: name, Type: ty, Optional: true}
}

func inner() []*p6.SchemaAttribute {
	return []*p6.SchemaAttribute{optional("name", tf.String), optional("size", tf.Number), optional("fixed", tf.String), optional("note", tf.String)}
}

func nested(name string, nesting p6.SchemaObjectNestingMode) *p6.SchemaAttribute {
	return &p6.SchemaAttribute{Name: name, Optional: true, NestedType: &p6.SchemaObject{Nesting: nesting, Attributes: inner()}}
}

func block(name string, nesting p6.SchemaNestedBlockNestingMode, blocks ...*p6.SchemaNestedBlock) *p6.SchemaNestedBlock {
	return &p6.SchemaNestedBlock{TypeName: name, Nesting: nesting, Block: &p6.SchemaBlock{Attributes: inner(), BlockTypes: blocks}}
}

var schema = &p6.Schema{Block: &p6.SchemaBlock{
	Attributes: append(inner(),
		&p6.SchemaAttribute{Name: "id", Type: tf.String, Computed: true},
		&p6.SchemaAttribute{Name: "secret", Type: tf.String, Optional: true, Sensitive: true},
		&p6.SchemaAttribute{Name: "token", Type: tf.String, Optional: true, WriteOnly: true},
		optional("on", tf.Bool),
		optional("any", tf.DynamicPseudoType),
		optional("list", tf.List{ElementType: tf.String}),
		optional("set", tf.Set{ElementType: tf.String}),
		optional("tags", tf.Map{ElementType: tf.String}),
		optional("map", tf.Map{ElementType: tf.String}),
		optional("objects", tf.List{ElementType: tf.Object{AttributeTypes: map[string]tf.Type{"a": tf.String, "b": tf.String}}}),
		nested("n_single", p6.SchemaObjectNestingModeSingle),
		nested("n_list", p6.SchemaObjectNestingModeList),
		nested("n_set", p6.SchemaObjectNestingModeSet),
		nested("n_map", p6.SchemaObjectNestingModeMap),
	),
	BlockTypes: []*p6.SchemaNestedBlock{
		block("b_single", p6.SchemaNestedBlockNestingModeSingle),
		block("b_list", p6.SchemaNestedBlockNestingModeList, block("deep", p6.SchemaNestedBlockNestingModeList)),
		block("b_set", p6.SchemaNestedBlockNestingModeSet),
		block("b_map", p6.SchemaNestedBlockNestingModeMap),
	},
}}

type server struct{ p6.ProviderServer }

func decode(v *p6.DynamicValue) (tf.Value, map[string]tf.Value) {
	value, err := v.Unmarshal(schema.ValueType())
	var attrs map[string]tf.Value
	if err == nil {
		err = value.Copy().As(&attrs)
	}
	if err != nil {
		log.Fatal(err)
	}
	return value, attrs
}

func encode(attrs map[string]tf.Value) *p6.DynamicValue {
	value := tf.NewValue(schema.ValueType(), nil)
	if len(attrs) > 0 {
		attrs["token"] = text(nil)
		value = tf.NewValue(schema.ValueType(), attrs)
	}
	out, err := p6.NewDynamicValue(schema.ValueType(), value)
	if err != nil {
		log.Fatal(err)
	}
	return &out
}

func text(v any) tf.Value { return tf.NewValue(tf.String, v) }

func (server) GetProviderSchema(context.Context, *p6.GetProviderSchemaRequest) (*p6.GetProviderSchemaResponse, error) {
	data := &p6.Schema{Block: &p6.SchemaBlock{Attributes: append(inner(), &p6.SchemaAttribute{Name: "id", Type: tf.String, Computed: true})}}
	return &p6.GetProviderSchemaResponse{
		Provider:          &p6.Schema{Block: &p6.SchemaBlock{}},
		ResourceSchemas:   map[string]*p6.Schema{"shapes_thing": schema},
		DataSourceSchemas: map[string]*p6.Schema{"shapes_thing": data},
	}, nil
}

func (server) GetResourceIdentitySchemas(context.Context, *p6.GetResourceIdentitySchemasRequest) (*p6.GetResourceIdentitySchemasResponse, error) {
	return &p6.GetResourceIdentitySchemasResponse{}, nil
}

func (server) ValidateProviderConfig(context.Context, *p6.ValidateProviderConfigRequest) (*p6.ValidateProviderConfigResponse, error) {
	return &p6.ValidateProviderConfigResponse{}, nil
}

func (server) ConfigureProvider(context.Context, *p6.ConfigureProviderRequest) (*p6.ConfigureProviderResponse, error) {
	return &p6.ConfigureProviderResponse{}, nil
}

func (server) ValidateResourceConfig(context.Context, *p6.ValidateResourceConfigRequest) (*p6.ValidateResourceConfigResponse, error) {
	return &p6.ValidateResourceConfigResponse{}, nil
}

func (server) ValidateDataResourceConfig(context.Context, *p6.ValidateDataResourceConfigRequest) (*p6.ValidateDataResourceConfigResponse, error) {
	return &p6.ValidateDataResourceConfigResponse{}, nil
}

func (server) ReadDataSource(_ context.Context, r *p6.ReadDataSourceRequest) (*p6.ReadDataSourceResponse, error) {
	return &p6.ReadDataSourceResponse{State: r.Config}, nil
}

func (server) UpgradeResourceState(_ context.Context, r *p6.UpgradeResourceStateRequest) (*p6.UpgradeResourceStateResponse, error) {
	value, err := r.RawState.Unmarshal(schema.ValueType())
	if err != nil {
		return nil, err
	}
	out, err := p6.NewDynamicValue(schema.ValueType(), value)
	return &p6.UpgradeResourceStateResponse{UpgradedState: &out}, err
}

// ReadResource finds, once SHAPES_DRIFT is set, that things named "drifts" have
// changed and those named "vanishes" are gone.
func (server) ReadResource(_ context.Context, r *p6.ReadResourceRequest) (*p6.ReadResourceResponse, error) {
	_, attrs := decode(r.CurrentState)
	switch drift := os.Getenv("SHAPES_DRIFT") != ""; {
	case drift && attrs["name"].Equal(text("drifts")):
		attrs["note"], attrs["size"] = text("changed outside"), tf.NewValue(tf.Number, 99)
	case drift && attrs["name"].Equal(text("vanishes")):
		attrs = nil
	}
	return &p6.ReadResourceResponse{NewState: encode(attrs)}, nil
}

func (server) ImportResourceState(_ context.Context, r *p6.ImportResourceStateRequest) (*p6.ImportResourceStateResponse, error) {
	attrs := map[string]tf.Value{}
	for name, ty := range schema.ValueType().(tf.Object).AttributeTypes {
		attrs[name] = tf.NewValue(ty, nil)
	}
	for name, empty := range map[string]any{"b_list": []tf.Value{}, "b_set": []tf.Value{}, "b_map": map[string]tf.Value{}} {
		attrs[name] = tf.NewValue(attrs[name].Type(), empty)
	}
	attrs["id"], attrs["name"], attrs["note"] = text(r.ID), text("imported"), text("found")
	return &p6.ImportResourceStateResponse{ImportedResources: []*p6.ImportedResource{{TypeName: r.TypeName, State: encode(attrs)}}}, nil
}

// PlanResourceChange asks for a replacement if anything called "fixed" changes,
// or any attribute that the note names.
func (server) PlanResourceChange(_ context.Context, r *p6.PlanResourceChangeRequest) (*p6.PlanResourceChangeResponse, error) {
	prior, _ := decode(r.PriorState)
	proposed, attrs := decode(r.ProposedNewState)
	resp := &p6.PlanResourceChangeResponse{}
	if prior.IsNull() {
		attrs["id"] = text(tf.UnknownValue)
	} else if !proposed.IsNull() {
		_ = tf.Walk(proposed, func(path *tf.AttributePath, _ tf.Value) (bool, error) {
			name, _ := path.LastStep().(tf.AttributeName)
			if name == "fixed" || len(path.Steps()) == 1 && attrs["note"].Equal(text(string(name))) {
				resp.RequiresReplace = append(resp.RequiresReplace, path)
			}
			return name != "b_set" && name != "n_set" && name != "any", nil
		})
	}
	resp.PlannedState = encode(attrs)
	return resp, nil
}

func (server) ApplyResourceChange(_ context.Context, r *p6.ApplyResourceChangeRequest) (*p6.ApplyResourceChangeResponse, error) {
	_, attrs := decode(r.PlannedState)
	if len(attrs) > 0 && !attrs["id"].IsKnown() {
		attrs["id"] = text("id-1")
	}
	return &p6.ApplyResourceChangeResponse{NewState: encode(attrs)}, nil
}

func main() {
	if err := tf6server.Serve("registry.opentofu.org/hashicorp/shapes", func() p6.ProviderServer { return server{} }); err != nil {
		log.Fatal(err)
	}
}
