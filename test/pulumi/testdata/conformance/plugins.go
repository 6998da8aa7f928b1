package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/codegen/hcl2/syntax"
	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	pclruntime "github.com/pulumi/pulumi/pkg/v3/pcl/runtime"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/providers"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
)

// offer writes an executable that stands for a plugin. Each of its processes
// gets a server of its own in this one, which is far quicker to start than this program.
func offer(t require.TestingT, path string, register func(*grpc.Server)) io.Closer {
	control, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	script := fmt.Sprintf("#!/usr/bin/env bash\nexec cat </dev/tcp/127.0.0.1/%d\n", control.Addr().(*net.TCPAddr).Port)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	go func() {
		for {
			process, err := control.Accept()
			if err != nil {
				return
			}
			go serve(process, register)
		}
	}()
	return control
}

func serve(process net.Conn, register func(*grpc.Server)) {
	defer process.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(400 << 20))
	register(server)
	go server.Serve(listener)
	defer server.Stop()
	fmt.Fprintln(process, listener.Addr().(*net.TCPAddr).Port)
	io.Copy(io.Discard, process)
}

func providerServer(p plugin.Provider) pulumirpc.ResourceProviderServer {
	if custom, ok := p.(providers.ProviderWithCustomServer); ok {
		return custom.NewProviderServer()
	}
	return plugin.NewProviderServer(p)
}

// host is a language host that interprets PCL.
type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	engine    string
	providers []localPlugin
}

func (h *host) GetRequiredPackages(context.Context, *pulumirpc.GetRequiredPackagesRequest) (*pulumirpc.GetRequiredPackagesResponse, error) {
	resp := &pulumirpc.GetRequiredPackagesResponse{}
	for _, p := range h.providers {
		resp.Packages = append(resp.Packages, &pulumirpc.PackageDependency{Kind: "resource", Name: p.Name, Version: p.Version, Server: p.URL})
	}
	return resp, nil
}

func (h *host) Handshake(_ context.Context, req *pulumirpc.LanguageHandshakeRequest) (*pulumirpc.LanguageHandshakeResponse, error) {
	h.engine = req.EngineAddress
	return &pulumirpc.LanguageHandshakeResponse{}, nil
}

func (h *host) Run(ctx context.Context, req *pulumirpc.RunRequest) (resp *pulumirpc.RunResponse, _ error) {
	defer func() {
		if p := recover(); p != nil {
			resp = &pulumirpc.RunResponse{Error: fmt.Sprint("panic: ", p)}
		}
	}()
	if err := h.interpret(ctx, req); err != nil {
		return &pulumirpc.RunResponse{Error: err.Error()}, nil
	}
	return &pulumirpc.RunResponse{}, nil
}

func (h *host) interpret(ctx context.Context, req *pulumirpc.RunRequest) error {
	dir := req.Info.ProgramDirectory
	loader, err := schema.NewLoaderClient(req.LoaderTarget)
	if err != nil {
		return err
	}
	defer loader.Close()
	program, diags, err := pcl.BindDirectory(dir, schema.NewCachedLoader(loader))
	if err != nil {
		return err
	}
	if diags.HasErrors() {
		return diags
	}
	parser := syntax.NewParser()
	if _, err := pcl.ParseDirectory(parser, dir); err != nil {
		return err
	}
	packages, _ := pcl.ReadAllPackageDescriptors(parser.Files)
	return pclruntime.NewInterpreter(program, pclruntime.RunInfo{
		Project: req.Project, Stack: req.Stack, Organization: req.Organization,
		RootDirectory: req.Info.RootDirectory, ProgramDir: dir, WorkingDir: req.Pwd,
		Config: req.Config, ConfigSecrets: req.ConfigSecretKeys, DryRun: req.DryRun, Parallel: req.Parallel,
		MonitorAddress: req.MonitorAddress, EngineAddress: h.engine, LoaderAddress: req.LoaderTarget, PackageDescriptors: packages,
	}).Run(ctx)
}
