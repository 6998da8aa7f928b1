package lease

import (
	"context"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// reapPeriod is how often the holders are looked for. They are few, and a
// quarantine is long, so one read serves better than a watch on each.
const reapPeriod = 200 * time.Millisecond

// reap ends held tickets whose quarantine has passed. Each process times it by
// its own clock from when it first saw cause, so it can only be too long. A round
// that fails is simply made again.
func (p *Permits) reap(ctx context.Context) {
	for pause(ctx, reapPeriod) {
		p.mu.Lock()
		held := maps.Clone(p.mirror.held)
		p.mu.Unlock()
		born, err := p.holders(ctx, held)
		if err != nil {
			continue
		}
		for ops := range slices.Chunk(p.overdue(held, born, time.Now()), txnOps) {
			if _, err := transact(ctx, p.session.client, nil, ops, nil); err != nil {
				break
			}
		}
	}
}

// holders gives the create revision of each holder's key, or 0 if it has gone.
func (p *Permits) holders(ctx context.Context, held map[string]*ticket) (map[string]int64, error) {
	born := map[string]int64{}
	var gets []clientv3.Op
	for _, t := range held {
		if _, ok := born[t.Holder]; !ok {
			born[t.Holder] = 0
			gets = append(gets, clientv3.OpGet(t.Holder, clientv3.WithKeysOnly()))
		}
	}
	for ops := range slices.Chunk(gets, txnOps) {
		resp, err := transact(ctx, p.session.client, nil, ops, nil)
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Responses {
			for _, kv := range r.GetResponseRange().Kvs {
				born[string(kv.Key)] = kv.CreateRevision
			}
		}
	}
	return born, nil
}

// overdue starts the quarantines that should have begun, and returns the deletes
// for those that are over and for marks that have no ticket.
func (p *Permits) overdue(held map[string]*ticket, born map[string]int64, now time.Time) []clientv3.Op {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ops []clientv3.Op
	deleteAt := func(key string, modified int64) {
		unchanged := clientv3.Compare(clientv3.ModRevision(key), "=", modified)
		ops = append(ops, clientv3.OpTxn([]clientv3.Cmp{unchanged}, []clientv3.Op{clientv3.OpDelete(key, clientv3.WithPrefix())}, nil))
	}
	for key, t := range held {
		// A key younger than the ticket belongs to the holder's successor.
		gone := born[t.Holder] == 0 || born[t.Holder] > t.modified
		if t.orphaned.IsZero() && (gone || p.mirror.expired[key]) {
			t.orphaned = now
		}
		if !t.orphaned.IsZero() && now.Sub(t.orphaned) >= t.Quarantine {
			deleteAt(key, t.modified)
		}
	}
	for key := range p.mirror.expired {
		if p.mirror.tickets[key] == nil {
			deleteAt(key, 0)
		}
	}
	return ops
}
