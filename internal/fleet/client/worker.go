package client

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/worker"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// embeddedSlots leaves the caps of the run and its seats to set the pace.
const embeddedSlots = 4096

func (c *Client) hostWorker() {
	cfg := worker.Config{
		Bus: c.bus, Log: c.log, Pool: messages.LocalPool, Slots: messages.DefaultSlots,
		Executors: c.opts.Executors, Env: connect.WithoutCredentials(c.opts.Env),
		CacheDir: worker.CacheDir(c.getenv), LocalDir: c.opts.Dir, Enlist: c.takeLease,
	}
	if c.Embedded() {
		cfg.Slots = embeddedSlots
	}
	c.worker = worker.New(cfg)
}

// relayedLease is a lease that coordinators keep for us, since a CLI has no etcd.
type relayedLease struct {
	client *Client
	worker string
	stop   context.CancelFunc
	done   chan struct{}

	mu    sync.Mutex
	until time.Time
}

func (c *Client) takeLease(ctx context.Context, info messages.Worker) (worker.Lease, error) {
	sent := time.Now()
	var ttl time.Duration
	if err := c.ask(ctx, "", messages.Enlist{Worker: info}, &ttl); err != nil {
		return nil, err
	}
	l := &relayedLease{client: c, worker: info.ID, done: make(chan struct{}), until: sent.Add(ttl)}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.renew(ctx, ttl)
	return l, nil
}

func (l *relayedLease) renew(ctx context.Context, ttl time.Duration) {
	defer close(l.done)
	for wait := ttl / 4; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		sent := time.Now()
		var left time.Duration
		if err := l.request(ctx, false, &left, quickAnswer); err != nil {
			wait = 50 * time.Millisecond
			continue
		}
		if left == 0 {
			return
		}
		wait = ttl / 4
		l.mu.Lock()
		l.until = sent.Add(left)
		l.mu.Unlock()
	}
}

func (l *relayedLease) request(ctx context.Context, leave bool, left *time.Duration, patience time.Duration) error {
	return l.client.bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Renew{Worker: l.worker, Leave: leave}, left, patience)
}

func (l *relayedLease) Valid() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.until)
}

func (l *relayedLease) Done() <-chan struct{} { return l.done }

// Announce does nothing: the worker inside a CLI never drains.
func (l *relayedLease) Announce(context.Context, messages.Worker) error { return nil }

func (l *relayedLease) Close(ctx context.Context) error {
	l.stop()
	<-l.done
	if l.client.Embedded() {
		// The next command in the folder revokes it.
		return nil
	}
	return l.request(ctx, true, new(time.Duration), time.Second)
}
