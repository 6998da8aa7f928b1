// Package monitor serves Pulumi's resource monitor and engine services on
// loopback, for one program or one Construct. It decides nothing: requests go to
// the coordinator as asks. It does keep the times that a barrier depends on.
package monitor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Monitor is the resource monitor of one session.
type Monitor struct {
	// ctx is the session's. A request outlives its caller's patience, since the
	// step behind it goes on either way.
	ctx  context.Context
	ask  func(context.Context, []byte) ([]byte, error)
	spec *task.Spec
	dir  string

	finished, released chan struct{}
	finish             sync.Once
	// hasHooks says that the user's code has registered a hook.
	hasHooks atomic.Bool
	mu       sync.Mutex
	inFlight int
	lastSeen time.Time
	last     string
}

// New returns a monitor that relays through ask until ctx ends. Assets are read from dir.
func New(ctx context.Context, ask func(context.Context, []byte) ([]byte, error), spec *task.Spec, dir string) *Monitor {
	return &Monitor{ctx: ctx, ask: ask, spec: spec, dir: dir, lastSeen: time.Now(),
		finished: make(chan struct{}), released: make(chan struct{})}
}

// Ask sends the coordinator a message and waits for the reply.
func (m *Monitor) Ask(kind task.AskKind, body []byte) (*task.Reply, error) {
	data, err := m.ask(m.ctx, task.Encode(task.Ask{Kind: kind, Body: body}))
	if err != nil {
		return nil, err
	}
	reply, err := task.Decode[task.Reply](data)
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

func (m *Monitor) relay(kind task.AskKind, request, response proto.Message) error {
	m.count(+1)
	defer m.count(-1)
	body, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	reply, err := m.Ask(kind, body)
	if m.ctx.Err() != nil {
		// SDKs take this code for the engine's going away, and end quietly.
		return status.Error(codes.Unavailable, "the run has ended")
	}
	if err != nil {
		return err
	}
	return proto.Unmarshal(reply.Body, response)
}

func (m *Monitor) count(delta int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight += delta
	m.lastSeen = time.Now()
}

// Silence returns for how long the user's code has had no request in flight,
// and the last resource that it registered, if any.
func (m *Monitor) Silence() (d time.Duration, last string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inFlight > 0 {
		return 0, m.last
	}
	return time.Since(m.lastSeen), m.last
}

// Finished is closed when a program says that it has done all its work. It then
// waits for Release, so that its transforms can still serve late children.
func (m *Monitor) Finished() <-chan struct{} { return m.finished }

// Release lets a finished program exit; one that has hooks, only after the deletes.
// activity is what Settle gave. It is called at most once.
func (m *Monitor) Release(activity int) (err error) {
	defer close(m.released)
	select {
	case <-m.finished:
		if m.hasHooks.Load() {
			_, err = m.Ask(task.AskFinished, task.Encode(activity))
		}
	default:
	}
	return err
}

// recheck is how often a long wait asks whether it is still needed.
const recheck = 500 * time.Millisecond

// Settle returns when nothing that belongs to the session is in flight, and
// nothing has happened for as long as the coordinator demands. It gives the
// number of requests that there have been.
func (m *Monitor) Settle() (activity int, err error) {
	var since time.Time
	for activity = -1; ; {
		asked := time.Now()
		reply, err := m.Ask(task.AskIdle, nil)
		if err != nil {
			return 0, err
		}
		// Only an ask that left after the time was up proves that it passed in quiet.
		if reply.Quiet == 0 || reply.Activity == activity && asked.Sub(since) >= reply.Quiet {
			return reply.Activity, nil
		}
		// A smaller number is from a new coordinator that has not heard everything again yet.
		if reply.Activity != activity {
			activity, since = max(activity, reply.Activity), time.Now()
		}
		select {
		case <-time.After(min(reply.Quiet-time.Since(since), recheck)):
		case <-m.ctx.Done():
			return 0, m.ctx.Err()
		}
	}
}
