package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrLost says that the lease which an operation depends on has ended.
var ErrLost = errors.New("the lease has ended")

// Session is a lease that is kept alive, with a liveness key on it. Its methods
// may be called from any goroutine.
type Session struct {
	client *clientv3.Client
	key    string
	id     clientv3.LeaseID
	ttl    time.Duration
	stop   context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// renewed is when the last confirmed renewal was sent.
	renewed time.Time
}

// NewSession grants a lease, puts key on it, and renews it until [Session.Close].
// It fails if the key exists. The context bounds only this call. etcd counts in
// whole seconds and has a least TTL, so the lease may outlast ttl.
func NewSession(ctx context.Context, client *clientv3.Client, key, value string, ttl time.Duration) (*Session, error) {
	if ttl <= 0 {
		return nil, fmt.Errorf("the TTL of %s is %s; it must be positive", key, ttl)
	}
	sent := time.Now()
	grant, err := client.Grant(ctx, int64((ttl+time.Second-1)/time.Second))
	if err != nil {
		return nil, fmt.Errorf("granting a lease for %s: %w", key, err)
	}
	resp, err := client.Txn(ctx).If(absent(key)).Then(clientv3.OpPut(key, value, clientv3.WithLease(grant.ID))).Commit()
	if err == nil && !resp.Succeeded {
		err = errors.New("the key exists")
	}
	if err != nil {
		_, _ = client.Revoke(ctx, grant.ID) // Failing that, it runs out.
		return nil, fmt.Errorf("putting the liveness key %s: %w", key, err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Session{client: client, key: key, id: grant.ID, ttl: ttl, stop: stop, done: make(chan struct{}), renewed: sent}
	go s.keepAlive(life)
	return s, nil
}

func absent(key string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
}

func onLease(key string, id clientv3.LeaseID) clientv3.Cmp {
	return clientv3.Compare(clientv3.LeaseValue(key), "=", id)
}

// keepAlive does not use the client's own KeepAlive, which gives up when the TTL
// passes in an outage, although the next leader extends every lease.
func (s *Session) keepAlive(ctx context.Context) {
	defer close(s.done)
	period := s.ttl / 3
	for wait := period; pause(ctx, wait); {
		sent := time.Now()
		attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), max(period, time.Second))
		_, err := s.client.KeepAliveOnce(attempt, s.id)
		cancel()
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			return
		case err != nil:
			wait = retryPause
		default:
			s.mu.Lock()
			s.renewed = sent
			s.mu.Unlock()
			wait = period - time.Since(sent)
		}
	}
}

// Key returns the liveness key.
func (s *Session) Key() string { return s.key }

// Lease returns the lease, for keys that should end with the session.
func (s *Session) Lease() clientv3.LeaseID { return s.id }

// Fence returns a comparison that holds while the liveness key is the one that
// this session made. A transaction that has it cannot commit after the session.
func (s *Session) Fence() clientv3.Cmp { return onLease(s.key, s.id) }

// Valid reports whether the lease cannot have run out: less than the TTL has
// passed, by the local monotonic clock, since the last confirmed renewal was sent.
// It turns true again if a later renewal succeeds.
func (s *Session) Valid() bool {
	select {
	case <-s.done:
		return false
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.renewed) < s.ttl
}

// Done is closed when etcd says that the lease is gone, or by [Session.Close].
// An outage alone never closes it.
func (s *Session) Done() <-chan struct{} { return s.done }

// Close stops renewing and revokes the lease, which deletes its keys. If that
// fails, the lease runs out by itself. Close may be repeated.
func (s *Session) Close(ctx context.Context) error {
	s.stop()
	<-s.done
	if _, err := s.client.Revoke(ctx, s.id); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return fmt.Errorf("revoking the lease of %s: %w", s.key, err)
	}
	return nil
}
