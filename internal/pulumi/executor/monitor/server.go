package monitor

import (
	"context"
	"fmt"
	"net"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Server is a gRPC server on loopback.
type Server struct {
	Address string
	grpc    *grpc.Server
}

// Serve starts a server with the services that register adds.
func Serve(register func(*grpc.Server)) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback: %w", err)
	}
	s := &Server{listener.Addr().String(), grpc.NewServer(grpc.MaxRecvMsgSize(launch.MaxMessage), grpc.WaitForHandlers(true))}
	register(s.grpc)
	go func() { _ = s.grpc.Serve(listener) }()
	return s, nil
}

// Close ends the connections, and waits for the handlers.
func (s *Server) Close() { s.grpc.Stop() }

// Engine is the engine service, through which programs and plugins log.
type Engine struct {
	pulumirpc.UnimplementedEngineServer
	log func(*pulumirpc.LogRequest)

	mu   sync.Mutex
	root string
}

// NewEngine returns the service. root is what older SDKs take for the parent of
// a resource that names none; a program sets it itself.
func NewEngine(root string, log func(*pulumirpc.LogRequest)) *Engine {
	return &Engine{root: root, log: log}
}

// Log passes on all but debugging and passing status messages.
func (e *Engine) Log(_ context.Context, req *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	if req.Severity != pulumirpc.LogSeverity_DEBUG && !req.Ephemeral {
		e.log(req)
	}
	return &emptypb.Empty{}, nil
}

// GetRootResource implements the service.
func (e *Engine) GetRootResource(context.Context, *pulumirpc.GetRootResourceRequest) (*pulumirpc.GetRootResourceResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return &pulumirpc.GetRootResourceResponse{Urn: e.root}, nil
}

// SetRootResource implements the service.
func (e *Engine) SetRootResource(_ context.Context, req *pulumirpc.SetRootResourceRequest) (*pulumirpc.SetRootResourceResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.root = req.Urn
	return &pulumirpc.SetRootResourceResponse{}, nil
}

// RequirePulumiVersion holds a program's demand against the protocol that we speak.
func (e *Engine) RequirePulumiVersion(_ context.Context, req *pulumirpc.RequirePulumiVersionRequest) (*pulumirpc.RequirePulumiVersionResponse, error) {
	return &pulumirpc.RequirePulumiVersionResponse{}, task.RequireVersion(req.PulumiVersionRange)
}
