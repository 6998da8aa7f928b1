package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// A CLI has only NATS, so coordinators hold the lease of the worker inside it.

func (t *term) enlist(from wire.Peer, e messages.Enlist) (time.Duration, error) {
	info := e.Worker
	if !messages.ValidID(info.ID) || !strings.HasPrefix(info.ID, from.ID) {
		return 0, fmt.Errorf("%q cannot be this client's worker", info.ID)
	}
	info.Peer, info.Pool = from, messages.LocalPool
	value, err := wire.Marshal(info)
	if err != nil {
		return 0, err
	}
	key := messages.WorkersPrefix + info.ID
	granted, err := t.Etcd.Grant(t.ctx, int64(math.Ceil(t.Lease.Seconds())))
	if err != nil {
		return 0, passing(err)
	}
	resp, err := t.Etcd.Txn(t.ctx).
		If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
		Then(clientv3.OpPut(key, string(value), clientv3.WithLease(granted.ID))).
		Commit()
	if err != nil || resp.Succeeded {
		return t.Lease, passing(err)
	}
	return t.renew(from, messages.Renew{Worker: info.ID})
}

func (t *term) renew(from wire.Peer, r messages.Renew) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(t.ctx, 5*time.Second)
	defer cancel()
	resp, err := t.Etcd.Get(ctx, messages.WorkersPrefix+r.Worker)
	if err != nil || len(resp.Kvs) == 0 {
		return 0, passing(err)
	}
	var info messages.Worker
	if err := wire.Unmarshal(resp.Kvs[0].Value, &info); err != nil || info.Peer != from {
		return 0, fmt.Errorf("%q is not this client's worker", r.Worker)
	}
	id, left := clientv3.LeaseID(resp.Kvs[0].Lease), t.Lease
	if r.Leave {
		_, err = t.Etcd.Revoke(ctx, id)
	} else {
		_, err = t.Etcd.KeepAliveOnce(ctx, id)
	}
	if r.Leave || errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return 0, nil
	}
	return left, passing(err)
}

// passing marks an error of etcd's as worth another try, unless etcd is full.
func passing(err error) error {
	if err == nil || state.Full(err) {
		return err
	}
	return fmt.Errorf("%w: etcd: %w", rpc.ErrUnreachable, err)
}

// coverClients renews the CLIs' leases while NATS is down, and once more after,
// since their silence then says nothing about them.
func (t *term) coverClients() {
	for wasDown := false; pause(t.ctx, t.Lease/4); {
		down := !t.Bus.Connected()
		for _, m := range t.Roster.List() {
			if (down || wasDown) && m.Peer.Role == wire.Client {
				_, _ = t.renew(m.Peer, messages.Renew{Worker: m.ID}) // the next round tries again
			}
		}
		wasDown = down
	}
}
