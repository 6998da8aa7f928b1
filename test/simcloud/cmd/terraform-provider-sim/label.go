package main

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/function"
)

// label is the function provider::sim::label.
type label struct{}

func (label) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "label"
}

func (label) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Parameters:        []function.Parameter{function.StringParameter{Name: "prefix"}},
		VariadicParameter: function.StringParameter{Name: "parts"},
		Return:            function.StringReturn{},
	}
}

func (label) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var prefix string
	var parts []string
	if resp.Error = req.Arguments.Get(ctx, &prefix, &parts); resp.Error != nil {
		return
	}
	if prefix == "" {
		resp.Error = function.NewArgumentFuncError(0, "the prefix must not be empty")
		return
	}
	resp.Error = resp.Result.Set(ctx, strings.Join(append([]string{prefix}, parts...), "-"))
}
