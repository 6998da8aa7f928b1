package events

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
)

// sink takes the events of one phase, each a line of JSON.
type sink interface {
	send(line []byte) error
	close() error
}

// IsAddress reports whether an event log is a server, and not a file.
func IsAddress(log string) bool { return strings.HasPrefix(log, scheme) }

const scheme = "tcp://"

func openSink(log string) (sink, error) {
	if IsAddress(log) {
		return openStream(strings.TrimPrefix(log, scheme))
	}
	f, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

// file is not buffered, since the SDKs follow it as it grows.
type file struct{ *os.File }

func (f file) send(line []byte) error {
	_, err := f.Write(line)
	return err
}

func (f file) close() error { return f.Close() }

type stream struct {
	conn   *grpc.ClientConn
	events grpc.ClientStreamingClient[pulumirpc.EventRequest, emptypb.Empty]
}

func openStream(address string) (sink, error) {
	conn, err := launch.Dial(address)
	if err != nil {
		return nil, err
	}
	// The stream outlasts an interrupt, to tell how the run has ended.
	events, err := pulumirpc.NewEventsClient(conn).StreamEvents(context.Background())
	if err != nil {
		conn.Close()
		return nil, err
	}
	return stream{conn, events}, nil
}

func (s stream) send(line []byte) error {
	err := s.events.Send(&pulumirpc.EventRequest{Event: string(line)})
	if errors.Is(err, io.EOF) {
		return errors.New("its server has ended the stream")
	}
	return err
}

func (s stream) close() error {
	defer s.conn.Close()
	_, err := s.events.CloseAndRecv()
	return err
}
