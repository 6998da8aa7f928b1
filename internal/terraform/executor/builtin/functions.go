package builtin

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

var functions = map[string]func(cty.Value) (cty.Value, error){
	"decode_tfvars": decodeTfvars,
	"encode_expr":   encodeExpr,
	"encode_tfvars": encodeTfvars,
}

// CallFunction runs a function. Each takes one argument.
func (Provider) CallFunction(_ context.Context, r *pb.CallFunction_Request) (*pb.CallFunction_Response, error) {
	signature := schemas.Functions[r.Name]
	if signature == nil || len(r.Arguments) != 1 {
		return nil, fmt.Errorf("there is no function %s with %d arguments", r.Name, len(r.Arguments))
	}
	argument, err := schema.Value{Data: r.Arguments[0].GetMsgpack()}.DecodeUnmarked(signature.Parameters[0].Type)
	if err != nil {
		return nil, err
	}
	result := cty.UnknownVal(signature.Return)
	if argument.IsNull() {
		err = errors.New("argument must not be null")
	} else if argument.IsWhollyKnown() {
		result, err = functions[r.Name](argument)
	}
	if err != nil {
		return &pb.CallFunction_Response{Error: &pb.FunctionError{Text: err.Error()}}, nil
	}
	encoded, err := encode(result, signature.Return)
	return &pb.CallFunction_Response{Result: encoded}, err
}

func decodeTfvars(content cty.Value) (cty.Value, error) {
	file, problems := syntax.ParseHCL("content", []byte(content.AsString()))
	if problems.HasErrors() {
		return cty.NilVal, fmt.Errorf("failed to decode tfvars content: %w", problems.Err())
	}
	attributes, diags := file.Body.JustAttributes()
	values := make(map[string]cty.Value, len(attributes))
	for name, a := range attributes {
		value, more := a.Expr.Value(nil)
		values[name], diags = value, append(diags, more...)
	}
	if diags.HasErrors() {
		return cty.NilVal, fmt.Errorf("failed to decode tfvars content: %w", diags)
	}
	return cty.ObjectVal(values), nil
}

func encodeExpr(v cty.Value) (cty.Value, error) {
	return cty.StringVal(string(hclwrite.TokensForValue(v).Bytes())), nil
}

func encodeTfvars(v cty.Value) (cty.Value, error) {
	if !v.Type().IsObjectType() {
		return cty.NilVal, fmt.Errorf("invalid input: expected an object, but got %s", v.Type().FriendlyName())
	}
	file := hclwrite.NewEmptyFile()
	for key, element := range v.Elements() {
		if !hclsyntax.ValidIdentifier(key.AsString()) {
			return cty.NilVal, fmt.Errorf("invalid input: the key %q is not a valid identifier", key.AsString())
		}
		file.Body().SetAttributeValue(key.AsString(), element)
	}
	return cty.StringVal(string(file.Bytes())), nil
}
