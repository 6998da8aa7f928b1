package jsonplan

import (
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Functions gives the document of "metadata functions".
func Functions() any {
	signatures := object{}
	for name, f := range funcs.Signatures() {
		signatures[name] = signature(f, returnType(name, f))
	}
	return object{"format_version": "1.0", "function_signatures": signatures}
}

var (
	anyList = cty.List(cty.DynamicPseudoType)
	anySet  = cty.Set(cty.DynamicPseudoType)
)

// genericReturns is for the functions that tell no type until they know those of their arguments.
var genericReturns = map[string]cty.Type{
	"can": cty.Bool, "issensitive": cty.Bool, "tobool": cty.Bool, "length": cty.Number, "tonumber": cty.Number,
	"format": cty.String, "jsonencode": cty.String, "tostring": cty.String, "yamlencode": cty.String,
	"formatlist": cty.List(cty.String), "chunklist": cty.List(anyList), "tomap": cty.Map(cty.DynamicPseudoType),
	"distinct": anyList, "matchkeys": anyList, "regexall": anyList, "tolist": anyList,
	"setintersection": anySet, "setsubtract": anySet, "setunion": anySet, "toset": anySet,
}

// returnType is what a function returns whatever its arguments are.
func returnType(name string, f function.Function) cty.Type {
	if ty, ok := genericReturns[strings.TrimPrefix(name, "core::")]; ok {
		return ty
	}
	var types []cty.Type
	for _, p := range f.Params() {
		types = append(types, p.Type)
	}
	if p := f.VarParam(); p != nil {
		types = append(types, p.Type)
	}
	ty, err := f.ReturnType(types)
	if err != nil {
		return cty.DynamicPseudoType
	}
	return ty
}

func signature(f function.Function, returns cty.Type) object {
	document := object{"return_type": returns}
	put(document, "description", f.Description())
	var parameters []object
	for _, p := range f.Params() {
		parameters = append(parameters, parameter(p))
	}
	putAll(document, "parameters", parameters)
	if p := f.VarParam(); p != nil {
		document["variadic_parameter"] = parameter(*p)
	}
	return document
}

func parameter(p function.Parameter) object {
	document := object{"name": p.Name, "type": p.Type}
	if p.Type.IsCapsuleType() {
		document["type"] = cty.DynamicPseudoType
	}
	put(document, "description", p.Description)
	put(document, "is_nullable", p.AllowNull)
	return document
}

// BuiltinProvider gives the built-in provider's part of "providers schema".
func BuiltinProvider() any {
	builtin := schema.Builtin()
	functions := object{}
	for name, f := range builtin.Functions {
		var parameters []object
		for _, p := range f.Parameters {
			parameters = append(parameters, parameter(function.Parameter{Name: p.Name, Type: p.Type, AllowNull: p.AllowNull}))
		}
		functions[name] = object{"return_type": f.Return, "parameters": parameters}
	}
	return object{
		"provider": object{"version": 0}, "functions": functions,
		"resource_schemas": flatSchemas(builtin.Resources), "data_source_schemas": flatSchemas(builtin.DataSources),
	}
}

// flatSchemas describes types that have only plain attributes.
func flatSchemas(types map[string]*schema.Resource) object {
	schemas := object{}
	for name, r := range types {
		attributes := object{}
		for name, a := range r.Block.Attributes {
			attribute := object{"type": a.Type, "description_kind": "plain"}
			put(attribute, "required", a.Required)
			put(attribute, "optional", a.Optional)
			put(attribute, "computed", a.Computed)
			attributes[name] = attribute
		}
		schemas[name] = object{"version": r.Version, "block": object{"attributes": attributes, "description_kind": "plain"}}
	}
	return schemas
}
