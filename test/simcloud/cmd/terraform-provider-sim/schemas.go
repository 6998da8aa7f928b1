package main

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var (
	replaces = []planmodifier.String{stringplanmodifier.RequiresReplace()}
	lasts    = []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
)

func baseSchema() schema.Schema {
	return schema.Schema{Attributes: map[string]schema.Attribute{
		"name":   schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"parent": schema.StringAttribute{Optional: true, PlanModifiers: replaces},
		"value":  schema.StringAttribute{Optional: true},
		"size": schema.Int64Attribute{
			Optional: true, Computed: true,
			PlanModifiers: []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
		},
		"id":       schema.StringAttribute{Computed: true, PlanModifiers: lasts},
		"region":   schema.StringAttribute{Computed: true, PlanModifiers: lasts},
		"revision": schema.Int64Attribute{Computed: true},
		"output":   schema.StringAttribute{Computed: true},
	}}
}

func thingSchema() schema.Schema {
	s := baseSchema()
	s.Version = 1
	s.Attributes["image"] = schema.StringAttribute{Optional: true, PlanModifiers: replaces}
	s.Attributes["tags"] = schema.MapAttribute{Optional: true, ElementType: types.StringType}
	s.Attributes["items"] = schema.ListAttribute{Optional: true, ElementType: types.StringType}
	s.Attributes["secret"] = schema.StringAttribute{Optional: true, Sensitive: true}
	s.Attributes["token"] = schema.StringAttribute{Computed: true, Sensitive: true, PlanModifiers: lasts}
	s.Attributes["warning"] = schema.StringAttribute{Optional: true}
	s.Attributes["disk"] = schema.SingleNestedAttribute{Optional: true, Attributes: map[string]schema.Attribute{
		"gb":   schema.Int64Attribute{Required: true},
		"kind": withDefault("ssd"),
		"key":  schema.StringAttribute{Optional: true, Sensitive: true},
	}}
	s.Attributes["routes"] = schema.MapNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{
		Attributes: map[string]schema.Attribute{"via": schema.StringAttribute{Required: true}},
	}}
	s.Blocks = map[string]schema.Block{
		"rule": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"port":     schema.Int64Attribute{Required: true},
			"protocol": withDefault("tcp"),
		}}},
		"label": schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"key":  schema.StringAttribute{Required: true},
			"text": schema.StringAttribute{Optional: true},
		}}},
	}
	return s
}

func withDefault(value string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Computed: true, Default: stringdefault.StaticString(value)}
}

func fileSchema() schema.Schema {
	s := baseSchema()
	s.Attributes["source"] = schema.StringAttribute{Required: true}
	s.Attributes["content"] = schema.StringAttribute{Computed: true}
	return s
}

func vaultSchema() schema.Schema {
	s := baseSchema()
	s.Attributes["password"] = schema.StringAttribute{Optional: true, WriteOnly: true}
	return s
}
