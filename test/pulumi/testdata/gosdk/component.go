package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
)

// components are those of ../components.js, but for late children, which the Go SDK cannot send.
// To the engine, a child that is too late is one that is not sent: a Group leaves
// out its second child while the cloud has a file "late", or if its input is single=yes.
type components struct {
	pulumirpc.UnimplementedResourceProviderServer
	engine *grpc.ClientConn
}

func serveComponents() {
	engine, err := grpc.NewClient(os.Args[len(os.Args)-1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	pulumirpc.RegisterResourceProviderServer(server, &components{engine: engine})
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(server.Serve(listener))
}

func (*components) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*components) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}

func (c *components) Construct(ctx context.Context, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	return provider.Construct(ctx, req, c.engine, func(ctx *pulumi.Context, typ, name string, in provider.ConstructInputs, opts pulumi.ResourceOption) (*provider.ConstructResult, error) {
		self := &struct{ pulumi.ResourceState }{}
		inputs, err := in.Map()
		if err == nil {
			err = ctx.RegisterComponentResource(typ, name, self, opts)
		}
		if err != nil {
			return nil, err
		}
		var value pulumi.Input = pulumi.String(name)
		if typ == "comp:index:Nest" {
			depth, _ := strconv.Atoi(req.Inputs.Fields["depth"].GetStringValue())
			value, err = nest(ctx, name, depth, pulumi.Parent(self))
		} else {
			err = chain(ctx, name, inputs, pulumi.Parent(self))
		}
		return &provider.ConstructResult{URN: self.URN(), State: pulumi.Map{"value": value}}, err
	})
}

func chain(ctx *pulumi.Context, name string, inputs pulumi.Map, parent pulumi.ResourceOption) error {
	var slow thing
	if err := ctx.RegisterResource("toy:index:Thing", name+"-slow", inputs, &slow, parent); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("TOY_CLOUD"), "late")); err == nil || inputs["single"] != nil {
		return nil
	}
	return ctx.RegisterResource("toy:index:Thing", name+"-chained", pulumi.Map{"needs": slow.ID(), "delay": pulumi.String("100")}, &thing{}, parent)
}

func nest(ctx *pulumi.Context, name string, depth int, parent pulumi.ResourceOption) (pulumi.Input, error) {
	if depth <= 1 {
		var leaf thing
		err := ctx.RegisterResource("toy:index:Thing", "leaf", nil, &leaf, parent)
		return leaf.Serial, err
	}
	var inner group
	err := ctx.RegisterRemoteComponentResource("comp:index:Nest", name+"-in", pulumi.Map{"depth": pulumi.String(strconv.Itoa(depth - 1))}, &inner, parent)
	return inner.Value, err
}

func (c *components) Call(ctx context.Context, req *pulumirpc.CallRequest) (*pulumirpc.CallResponse, error) {
	return provider.Call(ctx, req, c.engine, func(_ *pulumi.Context, _ string, args provider.CallArgs) (*provider.CallResult, error) {
		var in struct {
			Whom pulumi.StringInput `pulumi:"whom"`
		}
		self, err := args.CopyTo(&in)
		if err != nil {
			return nil, err
		}
		return &provider.CallResult{Return: pulumi.Map{"greeting": pulumi.Sprintf("%s greets %s", self.URN(), in.Whom)}}, nil
	})
}
