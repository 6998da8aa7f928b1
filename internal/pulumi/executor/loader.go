package executor

import (
	"context"
	"sync/atomic"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	codegenrpc "github.com/pulumi/pulumi/sdk/v3/proto/go/codegen"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/provider"
	"github.com/flotilla-iac/flotilla/internal/pulumi/install"
)

// loader gives providers' schemas to a language host that interprets its
// program, as YAML's does. Such a host keeps each schema that it has asked for.
type loader struct {
	codegenrpc.UnimplementedLoaderServer
	launcher *launch.Launcher
	context  atomic.Pointer[launch.Context]
}

func (l *loader) GetSchema(ctx context.Context, req *codegenrpc.GetSchemaRequest) (*codegenrpc.GetSchemaResponse, error) {
	if req.Package == "pulumi" {
		return &codegenrpc.GetSchemaResponse{Schema: []byte(builtinSchema)}, nil
	}
	c := *l.context.Load()
	plugin, err := l.launcher.Provider(ctx, c, install.Plugin{Kind: "resource", Name: req.Package, Version: req.Version, Server: req.DownloadUrl})
	if err != nil {
		return nil, err
	}
	defer plugin.Close()
	client := pulumirpc.NewResourceProviderClient(plugin.Conn)
	_, err = client.Handshake(ctx, &pulumirpc.ProviderHandshakeRequest{EngineAddress: c.Engine, RootDirectory: &plugin.Dir, ProgramDirectory: &plugin.Dir})
	if err != nil && status.Code(err) != codes.Unimplemented {
		return nil, err
	}
	p := req.Parameterization
	if p != nil {
		if err := provider.Parameterize(ctx, client, p.Name, p.Version, p.Value); err != nil {
			return nil, err
		}
	}
	resp, err := client.GetSchema(ctx, &pulumirpc.GetSchemaRequest{SubpackageName: p.GetName(), SubpackageVersion: p.GetVersion()})
	return &codegenrpc.GetSchemaResponse{Schema: []byte(resp.GetSchema())}, err
}

// builtinSchema describes the resources that need no plugin.
const builtinSchema = `{"name": "pulumi", "version": "1.0.0", "resources": {
	"pulumi:pulumi:StackReference": {
		"inputProperties": {"name": {"type": "string"}},
		"properties": {
			"name": {"type": "string"},
			"outputs": {"type": "object", "additionalProperties": {"$ref": "pulumi.json#/Any"}},
			"secretOutputNames": {"type": "array", "items": {"type": "string"}}},
		"required": ["outputs"]},
	"pulumi:index:Stash": {
		"inputProperties": {"input": {"$ref": "pulumi.json#/Any"}},
		"requiredInputs": ["input"],
		"properties": {"input": {"$ref": "pulumi.json#/Any"}, "output": {"$ref": "pulumi.json#/Any"}},
		"required": ["input", "output"]}}}`
