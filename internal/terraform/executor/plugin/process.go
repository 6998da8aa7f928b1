package plugin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// exitDelay is how long a plugin is given to end by itself.
const exitDelay = 2 * time.Second

// ErrNotSent is in the error of a call that certainly did not reach the plugin.
var ErrNotSent = errors.New("the call was not sent")

// ErrCrashed is in the error of a call whose plugin has died.
var ErrCrashed = errors.New("the plugin has stopped")

// ErrStopped is in the error of a call that came after Stop.
var ErrStopped = errors.New("the run was interrupted")

// Process is a running plugin. It is safe for concurrent use.
type Process struct {
	child    child
	stderr   *crashLog
	conn     *grpc.ClientConn
	protocol int
	// log is nil unless the user reads it.
	log *userLog

	// abandoned says that a call was given up, and may still be at work.
	abandoned atomic.Bool
	// stopped says that the plugin was told to stop, and so is sent no more calls.
	stopped   atomic.Bool
	closeOnce sync.Once
}

// Alive is false once the process has ended.
func (p *Process) Alive() bool { return !p.child.Exited() }

// Pid is the process's id.
func (p *Process) Pid() int { return p.child.Pid() }

// Resident is the memory that the plugin holds, or 0 if that is not known.
func (p *Process) Resident() int64 { return p.child.Resident() }

// Stop tells the plugin to wind up all its calls. Their answers come as usual. It
// is told only once, as plugins may count on that.
func (p *Process) Stop() {
	if p.stopped.Swap(true) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitDelay)
	defer cancel()
	// A plugin that cannot stop is waited for, whatever it says here.
	_ = p.conn.Invoke(ctx, p.name(stop), &emptypb.Empty{}, &emptypb.Empty{})
}

// Close ends the process. If it must be killed, so is all that it started.
func (p *Process) Close() {
	p.closeOnce.Do(func() {
		if p.abandoned.Load() {
			p.Stop()
		}
		ctx, cancel := context.WithTimeout(context.Background(), exitDelay)
		defer cancel()
		if _, isGuest := p.child.(*guest); !isGuest {
			// A plugin exits before it answers this.
			_ = p.conn.Invoke(ctx, "/plugin.GRPCController/Shutdown", &emptypb.Empty{}, &emptypb.Empty{})
		}
		_ = p.conn.Close()
		deadline, _ := ctx.Deadline()
		p.child.KillAfter(time.Until(deadline))
	})
}

func (p *Process) name(m method) string {
	if p.protocol == 5 {
		return m.v5
	}
	return m.v6
}

func call[Response any](ctx context.Context, p *Process, m method, request any) (*Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if p.stopped.Load() && m != closeEphemeral {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, ErrStopped)
	}
	if !p.Alive() {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, p.crash())
	}
	response := new(Response)
	err := p.conn.Invoke(ctx, p.name(m), request, response)
	if err == nil {
		return response, nil
	}
	if ctx.Err() == nil && status.Code(err) == codes.Unavailable {
		// The one connection is gone, so the process is of no more use even if it
		// lives. Its last words are worth a short wait.
		p.child.KillAfter(exitDelay)
		return nil, fmt.Errorf("no answer to %s: %w", path.Base(p.name(m)), p.crash())
	}
	if ctx.Err() != nil {
		p.abandoned.Store(true)
		return nil, fmt.Errorf("%s was aborted: %w", path.Base(p.name(m)), ctx.Err())
	}
	return nil, fmt.Errorf("%s failed: %s", path.Base(p.name(m)), status.Convert(err).Message())
}

// crash describes the end of a process that has ended.
func (p *Process) crash() error {
	how := "exit status 0"
	if err := p.child.Wait(); err != nil {
		how = err.Error()
	}
	return fmt.Errorf("%w (%s)%s", ErrCrashed, how, p.stderr.quote())
}

// drainOutput reads what the plugin prints once it is serving. go-plugin sends
// that through a stream, and the plugin blocks if nobody takes it.
func (p *Process) drainOutput() {
	stream, err := p.conn.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio")
	if err != nil || stream.SendMsg(&emptypb.Empty{}) != nil || stream.CloseSend() != nil {
		return
	}
	for err == nil {
		message := new(emptypb.Empty)
		if err = stream.RecvMsg(message); err == nil && p.log != nil {
			p.log.printed(message.ProtoReflect().GetUnknown())
		}
	}
}
