// Command toy is a Pulumi provider, pulumi-resource-toy, of a cloud in the folder
// $TOY_CLOUD: one file for each object, and a ledger of all calls.
//
// With the setting "endpoint" it makes and reads its objects in that simcloud instead.
//
// An object notes $ACCT_KEY as its "account", if that is set.
//
// Its one type is toy:index:Thing, whose inputs say how it behaves:
//
//	fixed        a change replaces the object; that of any other input updates it
//	needs        the id of an object that must exist as long as this one; a change replaces
//	deleteFirst  the provider asks for delete-before-replace
//	delay        milliseconds that a create takes
//	gate         a create, once it has made the object, waits for this file in the cloud
//	stall        a create, once it has made the object, waits for Cancel, and then fails as "partial"
//	             does or, with "silent", names no object
//	meet         a create waits until so many with this input have begun
//	copy         a file asset or a path; the object gets that file's content as "copied"
//	fail         "check", "create", "partial", "update", "delete" or "crash"
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	p := &provider{cloud: cloud(os.Getenv("TOY_CLOUD")), cancelled: make(chan struct{})}
	server := grpc.NewServer(grpc.UnaryInterceptor(p.record))
	pulumirpc.RegisterResourceProviderServer(server, p)
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(server.Serve(listener))
}

type provider struct {
	pulumirpc.UnimplementedResourceProviderServer
	cloud cloud
	// config is set before any call that reads it.
	config *structpb.Struct
	// cancelled is closed by Cancel, which like Pulumi's engine must come only once.
	cancelled chan struct{}
}

func (p *provider) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	close(p.cancelled)
	return &emptypb.Empty{}, nil
}

func (*provider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*provider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	const properties = `{"value": {"type": "string"}, "fixed": {"type": "string"}, "needs": {"type": "string"}}`
	return &pulumirpc.GetSchemaResponse{Schema: `{"name": "toy", "version": "1.0.0", "resources": {"toy:index:Thing": {
		"inputProperties": ` + properties + `, "properties": ` + properties + `}}}`}, nil
}

func (*provider) CheckConfig(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return &pulumirpc.CheckResponse{Inputs: req.News}, nil
}

// DiffConfig has a change of region replace all that the provider has made.
func (*provider) DiffConfig(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return diff(req.OldInputs, req.News, "region"), nil
}

func (p *provider) Configure(_ context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	p.config = req.Args
	return &pulumirpc.ConfigureResponse{AcceptSecrets: text(req.Args, "secrets") != "no", AcceptResources: true, SupportsPreview: true,
		SupportsAutonamingConfiguration: true}, nil
}

func (*provider) Invoke(_ context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	return &pulumirpc.InvokeResponse{Return: req.Args}, nil
}
