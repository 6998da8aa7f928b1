package state

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const ownersPrefix = dataPrefix + "owners/"

func ownerKey(stack string) string { return ownersPrefix + url.PathEscape(stack) }

// Standing says whose a stack is. The zero value is a name that is free.
type Standing struct {
	// Owner is the user who made it. One that was made without a login has none.
	Owner  string
	Exists bool
}

// Standing tells of one stack.
func (s *Store) Standing(ctx context.Context, stack string) (st Standing, err error) {
	resp, err := s.txn(ctx, nil, []clientv3.Op{clientv3.OpGet(headKey(stack)), clientv3.OpGet(ownerKey(stack))}, nil)
	if err != nil {
		return st, err
	}
	st.Exists = firstValue(resp, 0) != nil
	if sealed := firstValue(resp, 1); sealed != nil {
		var owner []byte
		owner, err = s.ring.Open(ownerKey(stack), sealed)
		st.Owner = string(owner)
	}
	return st, err
}

// Standings tells of every stack, by its name.
func (s *Store) Standings(ctx context.Context) (map[string]Standing, error) {
	// An owner is written before its stack, so in this order none is missed.
	names, err := s.Stacks(ctx)
	if err != nil {
		return nil, err
	}
	all := map[string]Standing{}
	for _, name := range names {
		all[name] = Standing{Exists: true}
	}
	err = s.scan(ctx, ownersPrefix, 0, func(kv *mvccpb.KeyValue, revision int64) error {
		name, _ := url.PathUnescape(string(kv.Key[len(ownersPrefix):])) // it was made by PathEscape
		owner, err := s.open(ctx, kv, revision)
		all[name] = Standing{Owner: string(owner), Exists: all[name].Exists}
		return err
	})
	return all, err
}

// SetOwner gives stacks to a user, whoever had them.
func (s *Store) SetOwner(ctx context.Context, user string, stacks []string) error {
	return s.forEach(ctx, stacks, func(stack string) clientv3.Op { return s.putOwner(stack, user) })
}

func (s *Store) putOwner(stack, user string) clientv3.Op {
	return clientv3.OpPut(ownerKey(stack), string(s.ring.Seal(ownerKey(stack), []byte(user))))
}

// Claim gives the run's user those of its stacks whose names are free. The run must hold their locks.
func (l *Log) Claim(ctx context.Context) error {
	run := l.Run()
	return l.store.forEach(ctx, slices.Collect(maps.Values(run.Folders())), func(stack string) clientv3.Op {
		free := []clientv3.Cmp{heldBy(stack, run.ID), absent(headKey(stack)), absent(ownerKey(stack))}
		return clientv3.OpTxn(free, []clientv3.Op{l.store.putOwner(stack, run.Client.User)}, nil)
	})
}

// Disown frees the names of the run's stacks that it has deleted, or never made.
func (l *Log) Disown(ctx context.Context) error {
	run := l.Run()
	return l.store.forEach(ctx, slices.Collect(maps.Values(run.Folders())), func(stack string) clientv3.Op {
		gone := []clientv3.Cmp{heldBy(stack, run.ID), absent(headKey(stack))}
		return clientv3.OpTxn(gone, []clientv3.Op{clientv3.OpDelete(ownerKey(stack))}, nil)
	})
}

func heldBy(stack, run string) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(lockKey(stack)), "=", run)
}

// forEach makes one operation for each stack, in as few transactions as etcd allows.
func (s *Store) forEach(ctx context.Context, stacks []string, op func(stack string) clientv3.Op) error {
	for part := range slices.Chunk(stacks, nestSize) {
		var ops []clientv3.Op
		for _, stack := range part {
			ops = append(ops, op(stack))
		}
		if _, err := s.txn(ctx, nil, ops, nil); err != nil {
			return err
		}
	}
	return nil
}
