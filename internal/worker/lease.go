package worker

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// EnlistIn returns the Config.Enlist of a worker that has etcd.
func EnlistIn(etcd *clientv3.Client, ttl time.Duration) func(context.Context, messages.Worker) (Lease, error) {
	return func(ctx context.Context, info messages.Worker) (Lease, error) {
		value, err := wire.Marshal(info)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, max(ttl, 5*time.Second))
		defer cancel()
		session, err := lease.NewSession(ctx, etcd, messages.WorkersPrefix+info.ID, string(value), ttl)
		if err != nil {
			return nil, err
		}
		return etcdLease{session, etcd}, nil
	}
}

type etcdLease struct {
	*lease.Session
	etcd *clientv3.Client
}

func (l etcdLease) Announce(ctx context.Context, info messages.Worker) error {
	value, err := wire.Marshal(info)
	if err == nil {
		_, err = l.etcd.Put(ctx, l.Key(), string(value), clientv3.WithLease(l.Lease()))
	}
	return err
}
