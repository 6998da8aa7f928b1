package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/presence"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// relayPatience is how long a coordinator may take over a request about a lease.
	relayPatience = 2 * time.Second
	renewAgain    = 100 * time.Millisecond
)

// lease keeps one incarnation in the fleet; see package presence. It renews in etcd if
// it can, and else through a coordinator.
//
// Coordinators count the cutoff from when they see that the lease has ended, which is
// after until. So by the time they give the worker up, its deadline has passed.
type lease struct {
	cfg  *Config
	id   string
	stop context.CancelFunc
	// done is closed when the fleet has given the worker up, or by leave.
	done chan struct{}

	mu sync.Mutex
	// The lease cannot end before until, and the providers must have stopped by deadline.
	until, deadline time.Time
}

func join(ctx context.Context, cfg *Config, info messages.Worker) (*lease, error) {
	sent := time.Now()
	ttl, err := enlist(ctx, cfg, info)
	if err != nil {
		return nil, err
	}
	l := &lease{cfg: cfg, id: info.ID, done: make(chan struct{})}
	l.extend(sent.Add(ttl), sent.Add(ttl))
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keep(ctx, ttl)
	return l, nil
}

func enlist(ctx context.Context, cfg *Config, info messages.Worker) (ttl time.Duration, err error) {
	if cfg.Etcd == nil {
		return cfg.Enlist(ctx, info)
	}
	ctx, cancel := context.WithTimeout(ctx, max(cfg.Lease, 5*time.Second))
	defer cancel()
	joined, err := presence.Join(ctx, cfg.Etcd, info, cfg.Lease)
	if err == nil && !joined {
		err = errors.New("another worker has its id")
	}
	return cfg.Lease, err
}

func (l *lease) keep(ctx context.Context, ttl time.Duration) {
	defer close(l.done)
	for wait := ttl / 4; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		sent := time.Now()
		left, err := l.renew(ctx)
		switch {
		case err != nil:
			wait = renewAgain
			l.holdOnIfEtcdIsDown(ctx)
		case left == 0:
			return
		default:
			wait = ttl/4 - time.Since(sent)
			l.extend(sent.Add(left), sent.Add(left))
		}
	}
}

// renew returns the lease's TTL, or 0 if the fleet has given the worker up.
func (l *lease) renew(ctx context.Context) (left time.Duration, err error) {
	if l.cfg.Etcd != nil {
		err = l.renewInEtcd(ctx)
		if errors.Is(err, presence.ErrGone) {
			return 0, nil
		}
		if err == nil {
			return l.cfg.Lease, nil
		}
	}
	err = l.ask(ctx, messages.Renew{Worker: l.id}, &left)
	return left, err
}

func (l *lease) renewInEtcd(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(l.cfg.Lease/4, time.Second))
	defer cancel()
	m, err := presence.Find(ctx, l.cfg.Etcd, l.id)
	if err != nil {
		return err
	}
	return presence.Renew(ctx, l.cfg.Etcd, m, l.cfg.Lease)
}

// holdOnIfEtcdIsDown starts the cutoff afresh while no coordinator can be counting it.
func (l *lease) holdOnIfEtcdIsDown(ctx context.Context) {
	sent := time.Now()
	var down bool
	if !l.valid(sent) && l.ask(ctx, messages.EtcdDown{}, &down) == nil && down {
		l.extend(time.Time{}, sent)
	}
}

func (l *lease) ask(ctx context.Context, request rpc.Body, reply any) error {
	return l.cfg.Bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), request, reply, relayPatience)
}

// extend sets when the lease may end, and from when the cutoff counts.
func (l *lease) extend(until, countFrom time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = until
	if l.cfg.Cutoff > 0 {
		l.deadline = countFrom.Add(l.cfg.Cutoff)
		proc.KillAllAt(l.deadline)
	}
}

// valid reports whether the lease cannot have run out.
func (l *lease) valid(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !passed(l.until, now)
}

// cutOff reports whether the worker's providers must stop.
func (l *lease) cutOff(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cfg.Cutoff > 0 && passed(l.deadline, now)
}

// passed also asks the wall clock, since only that counts a machine's sleep.
func passed(t, now time.Time) bool { return !now.Before(t) || !now.Round(0).Before(t) }

// announce replaces the incarnation's description. The worker inside a CLI never has a new one.
func (l *lease) announce(ctx context.Context, info messages.Worker) error {
	if l.cfg.Etcd == nil {
		return nil
	}
	return presence.Announce(ctx, l.cfg.Etcd, info)
}

// leave tells the fleet that the worker has stopped its providers for good.
func (l *lease) leave(ctx context.Context) error {
	l.stop()
	<-l.done
	proc.KillAllAt(time.Time{})
	switch {
	case l.cfg.Cutoff == 0:
		// The next command to lock the store ends the lease.
		return nil
	case l.cfg.Etcd != nil:
		return ReportEnded(ctx, l.cfg.Etcd, l.cfg.Bus.Self().ID)
	default:
		return l.ask(ctx, messages.Renew{Worker: l.id, Leave: true}, new(time.Duration))
	}
}
