package lease

import (
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// The values of a child's key.
const (
	childOpen = "open"
	childDone = "done"
)

// Barrier tracks a growing set of children until each is done. It has one key for
// each child, on the lease of its holder, and nothing in memory: any process may
// make a Barrier for the same prefix and carry on. Every method may be called from
// any goroutine, and returns [ErrLost] once the holder's lease has ended.
type Barrier struct {
	client    *clientv3.Client
	prefix    string
	holderKey string
}

// NewBarrier returns the barrier under prefix. holderKey is a session's liveness
// key, which no later session may use.
func NewBarrier(client *clientv3.Client, prefix, holderKey string) *Barrier {
	return &Barrier{client: client, prefix: prefix, holderKey: holderKey}
}

// Add records unfinished children. A child that is known, even as done, is left
// as it is. Only a hash of each name is stored.
func (b *Barrier) Add(ctx context.Context, children ...string) error {
	return b.write(ctx, children, childOpen)
}

// Done records that children have finished, whether or not they were added.
func (b *Barrier) Done(ctx context.Context, children ...string) error {
	return b.write(ctx, children, childDone)
}

func (b *Barrier) write(ctx context.Context, children []string, value string) error {
	holder := clientv3.OpGet(b.holderKey)
	resp, err := transact(ctx, b.client, nil, []clientv3.Op{holder}, nil)
	if err != nil {
		return err
	}
	id := leaseOf(resp, 0)
	if id == clientv3.NoLease {
		return ErrLost
	}
	var all []clientv3.Op
	for _, child := range slices.Compact(slices.Sorted(slices.Values(children))) {
		all = append(all, clientv3.OpPut(b.prefix+digest(child), value, clientv3.WithLease(id)))
	}
	for puts := range slices.Chunk(all, txnOps) {
		for len(puts) > 0 {
			var cmps []clientv3.Cmp
			var gets []clientv3.Op
			if value == childOpen {
				cmps, gets = unlessPresent(puts)
			}
			resp, err := transact(ctx, b.client, append(cmps, onLease(b.holderKey, id)), puts, append(gets, holder))
			if err != nil {
				return err
			}
			if resp.Succeeded {
				break
			}
			if leaseOf(resp, len(gets)) != id {
				return ErrLost
			}
			puts = stillAbsent(puts, resp)
		}
	}
	return nil
}

// Wait returns at a moment when no child is unfinished. More may be added later.
func (b *Barrier) Wait(ctx context.Context) error {
	list := []clientv3.Op{clientv3.OpGet(b.holderKey), clientv3.OpGet(b.prefix, clientv3.WithPrefix())}
	for {
		resp, err := transact(ctx, b.client, nil, list, nil)
		if err != nil {
			return err
		}
		if leaseOf(resp, 0) == clientv3.NoLease {
			return ErrLost
		}
		open := map[string]bool{}
		for _, kv := range resp.Responses[1].GetResponseRange().Kvs {
			b.note(open, kv)
		}
		if len(open) == 0 {
			return nil
		}
		// The end of the lease deletes the children, so this watch sees that too;
		// the next listing tells it from their being done.
		watch(ctx, b.client, b.prefix, resp.Header.Revision, func(events []*clientv3.Event) bool {
			for _, e := range events {
				b.note(open, e.Kv)
			}
			return len(open) > 0
		})
	}
}

func (b *Barrier) note(open map[string]bool, kv *mvccpb.KeyValue) {
	// A longer key is that of another barrier, whose prefix starts with ours.
	if len(kv.Key) == len(b.prefix)+digestLen && string(kv.Value) == childOpen {
		open[string(kv.Key)] = true
	} else {
		delete(open, string(kv.Key))
	}
}
