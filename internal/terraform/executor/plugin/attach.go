package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/credentials/insecure"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

// child is the process behind a plugin.
type child interface {
	Pid() int
	Resident() int64
	Done() <-chan struct{}
	Exited() bool
	Wait() error
	Kill()
	KillAfter(grace time.Duration)
}

// attach connects to a plugin that someone else has started, and will end.
func attach(ctx context.Context, c Command) (*Process, error) {
	r := c.Running
	if r.Protocol != "grpc" || r.ProtocolVersion != 5 && r.ProtocolVersion != 6 {
		return nil, fmt.Errorf("%s gives the plugin protocol %d over %q, and only 5 and 6 over \"grpc\" are supported", cliconfig.Reattach, r.ProtocolVersion, r.Protocol)
	}
	socket, err := dial(ctx, r.Addr.Network, r.Addr.String)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the plugin in %s: %w", cliconfig.Reattach, err)
	}
	p := &Process{child: &guest{pid: r.Pid, left: make(chan struct{})}, stderr: &crashLog{}, log: c.userLog(), protocol: r.ProtocolVersion}
	if err := p.open(socket, insecure.NewCredentials()); err != nil {
		return nil, err
	}
	go p.drainOutput()
	return p, nil
}

// guest is a process that is not ours. To kill it is only to stop using it.
type guest struct {
	pid   int
	leave sync.Once
	left  chan struct{}
}

func (g *guest) Pid() int                { return g.pid }
func (g *guest) Resident() int64         { return 0 }
func (g *guest) Done() <-chan struct{}   { return g.left }
func (g *guest) Kill()                   { g.leave.Do(func() { close(g.left) }) }
func (g *guest) KillAfter(time.Duration) { g.Kill() }

func (g *guest) Exited() bool {
	select {
	case <-g.left:
		return true
	default:
		return false
	}
}

func (g *guest) Wait() error {
	<-g.left
	return errors.New("the connection to it was lost")
}
