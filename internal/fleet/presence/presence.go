// Package presence keeps in etcd which workers may be running calls.
//
//	/flotilla/workers/<id>        the worker's record, on no lease
//	/flotilla/workers/<id>/lease  on its lease
//
// A worker that has only its record is away: it gets no new calls, keeps those that
// it has, and may take another lease under the same id. The record is deleted only
// when the worker's providers are known to have stopped, and is never made again.
//
// A worker with no cutoff has its record on its lease, and the two end together. That
// is the embedded one, whose lease is ended by the next command to lock the store.
package presence

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const leaseSuffix = "/lease"

// ErrGone says that a worker has no record.
var ErrGone = errors.New("the fleet has given the worker up")

// Member is a worker that has a record.
type Member struct {
	messages.Worker
	// Revision changes whenever the worker takes a lease.
	Revision int64
	lease    clientv3.LeaseID
}

// Key is that of a worker's record.
func Key(id string) string { return messages.WorkersPrefix + id }

// list returns the workers whose ids start with a prefix.
func list(ctx context.Context, etcd clientv3.KV, prefix string) ([]Member, error) {
	resp, err := etcd.Get(ctx, Key(prefix), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	return Decode(resp.Kvs), nil
}

// Decode reads keys under messages.WorkersPrefix, and passes over those that are no worker's.
func Decode(kvs []*mvccpb.KeyValue) (members []Member) {
	leases := map[string]int64{}
	for _, kv := range kvs {
		key := strings.TrimSuffix(string(kv.Key), leaseSuffix)
		if kv.Lease != 0 {
			leases[key] = kv.Lease
		}
	}
	for _, kv := range kvs {
		m := Member{Revision: kv.ModRevision, lease: clientv3.LeaseID(leases[string(kv.Key)])}
		if wire.Unmarshal(kv.Value, &m.Worker) != nil || Key(m.ID) != string(kv.Key) {
			continue
		}
		m.Away = m.lease == clientv3.NoLease
		// The peer as subjects spell it is the one that messages come from.
		m.Peer, _ = wire.Sender(m.Peer.Outbox(wire.AnyCoordinator))
		members = append(members, m)
	}
	return members
}

// Find returns one worker, or ErrGone.
func Find(ctx context.Context, etcd clientv3.KV, id string) (Member, error) {
	members, err := list(ctx, etcd, id)
	if err != nil {
		return Member{}, err
	}
	for _, m := range members {
		if m.ID == id {
			return m, nil
		}
	}
	return Member{}, ErrGone
}

// Join makes a worker's record and gives it a lease. It reports false if the record exists.
func Join(ctx context.Context, etcd *clientv3.Client, info messages.Worker, ttl time.Duration) (bool, error) {
	return enter(ctx, etcd, info, ttl, clientv3.Compare(clientv3.CreateRevision(Key(info.ID)), "=", 0))
}

// Renew keeps a worker's lease alive, or gives it another if that has ended.
func Renew(ctx context.Context, etcd *clientv3.Client, m Member, ttl time.Duration) error {
	if !m.Away {
		_, err := etcd.KeepAliveOnce(ctx, m.lease)
		if !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	if m.Cutoff == 0 {
		return ErrGone
	}
	entered, err := enter(ctx, etcd, m.Worker, ttl, exists(m.ID))
	if err == nil && !entered {
		return ErrGone
	}
	return err
}

func exists(id string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(Key(id)), ">", 0)
}

// enter writes both of a worker's keys, under a new lease, if the condition holds.
func enter(ctx context.Context, etcd *clientv3.Client, info messages.Worker, ttl time.Duration, condition clientv3.Cmp) (bool, error) {
	record, err := wire.Marshal(info)
	if err != nil {
		return false, err
	}
	granted, err := etcd.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
	if err != nil {
		return false, err
	}
	key, leased := Key(info.ID), clientv3.WithLease(granted.ID)
	puts := []clientv3.Op{clientv3.OpPut(key, string(record)), clientv3.OpPut(key+leaseSuffix, "", leased)}
	if info.Cutoff == 0 {
		puts = []clientv3.Op{clientv3.OpPut(key, string(record), leased)}
	}
	resp, err := etcd.Txn(ctx).If(condition).Then(puts...).Commit()
	return err == nil && resp.Succeeded, err
}

// Announce replaces the record of a worker that has a cutoff.
func Announce(ctx context.Context, etcd clientv3.KV, info messages.Worker) error {
	record, err := wire.Marshal(info)
	if err == nil {
		_, err = etcd.Txn(ctx).If(exists(info.ID)).Then(clientv3.OpPut(Key(info.ID), string(record))).Commit()
	}
	return err
}

// Leave says that a process has ended with all its providers, under whatever id it
// last had. Only the workers that own accepts are removed.
func Leave(ctx context.Context, etcd clientv3.KV, process string, own func(wire.Peer) bool) error {
	members, err := list(ctx, etcd, process)
	for _, m := range members {
		if m.Peer.ID == process && own(m.Peer) {
			_, failure := etcd.Txn(ctx).Then(clientv3.OpDelete(Key(m.ID)), clientv3.OpDelete(Key(m.ID)+leaseSuffix)).Commit()
			err = errors.Join(err, failure)
		}
	}
	return err
}

// GiveUp deletes the record of a worker that is away, and reports false if it has
// had a lease since it was read.
func GiveUp(ctx context.Context, etcd clientv3.KV, m Member) (bool, error) {
	unchanged := clientv3.Compare(clientv3.ModRevision(Key(m.ID)), "=", m.Revision)
	resp, err := etcd.Txn(ctx).If(unchanged).Then(clientv3.OpDelete(Key(m.ID))).Commit()
	return err == nil && resp.Succeeded, err
}
