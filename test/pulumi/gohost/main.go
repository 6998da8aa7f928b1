// Command gohost is the least pulumi-language-go with which the Pulumi CLI can
// run a Go program that is already built.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	pulumirpc.RegisterLanguageRuntimeServer(server, host{engine: os.Args[len(os.Args)-1]})
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(server.Serve(listener))
}

type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	engine string
}

func (host) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (host) GetRequiredPackages(context.Context, *pulumirpc.GetRequiredPackagesRequest) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil
}

func (h host) Run(ctx context.Context, req *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	config, _ := json.Marshal(req.Config)
	secrets, _ := json.Marshal(req.ConfigSecretKeys)
	cmd := exec.CommandContext(ctx, req.Info.Options.Fields["binary"].GetStringValue())
	cmd.Dir, cmd.Stdout, cmd.Stderr = req.Info.ProgramDirectory, os.Stderr, os.Stderr
	cmd.Env = append(os.Environ(), "PULUMI_MONITOR="+req.MonitorAddress, "PULUMI_ENGINE="+h.engine,
		"PULUMI_PROJECT="+req.Project, "PULUMI_STACK="+req.Stack, "PULUMI_ORGANIZATION="+req.Organization,
		"PULUMI_CONFIG="+string(config), "PULUMI_CONFIG_SECRET_KEYS="+string(secrets), fmt.Sprint("PULUMI_DRY_RUN=", req.DryRun))
	if err := cmd.Run(); err != nil {
		return &pulumirpc.RunResponse{Error: err.Error()}, nil
	}
	return &pulumirpc.RunResponse{}, nil
}
