package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// batchCounter is the version of a key that every Enqueue transaction compares
// and writes. Without it, a transaction repeated after a timeout could bring back
// a ticket that had been taken and released in between.
type batchCounter int64

// Enqueue puts tickets at the back of the queue, in the order given, and leaves
// alone those that exist. It returns [ErrLost] if the session has ended. After
// any other error some of the tickets may have been made.
func (p *Permits) Enqueue(ctx context.Context, requests ...Request) error {
	p.mu.Lock()
	err := p.mirror.readable()
	p.mu.Unlock()
	if err != nil {
		return err
	}
	batches, err := p.split(requests)
	if err != nil {
		return err
	}
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, puts := range batches {
		if err := p.write(ctx, puts); err != nil {
			return fmt.Errorf("enqueueing for permits: %w", err)
		}
	}
	return nil
}

// split checks the requests, and cuts their puts into transactions.
func (p *Permits) split(requests []Request) ([][]clientv3.Op, error) {
	var batches [][]clientv3.Op
	var size int
	seen := make(map[string]bool, len(requests))
	for i, r := range requests {
		if seen[r.ID] {
			continue
		}
		seen[r.ID] = true
		t := newTicket(r, i)
		if err := t.check(); err != nil {
			return nil, fmt.Errorf("the request %q is not valid: %w", r.ID, err)
		}
		value := t.encode()
		size += len(value)
		if len(batches) == 0 || len(batches[len(batches)-1]) == txnOps || size > txnBytes {
			batches, size = append(batches, nil), len(value)
		}
		last := &batches[len(batches)-1]
		*last = append(*last, clientv3.OpPut(p.ticketKey(r.ID), value, clientv3.WithLease(p.session.Lease())))
	}
	return batches, nil
}

// write makes, exactly once, those of the puts whose keys do not exist.
func (p *Permits) write(ctx context.Context, puts []clientv3.Op) error {
	s := p.session
	counter := fmt.Sprintf("%s%s%x", p.prefix, batchesDir, s.Lease())
	token := rand.Text()
	for len(puts) > 0 {
		cmps, gets := unlessPresent(puts)
		resp, err := transact(ctx, s.client,
			append(cmps, s.Fence(), clientv3.Compare(clientv3.Version(counter), "=", int64(p.batches))),
			append(slices.Clip(puts), clientv3.OpPut(counter, token, clientv3.WithLease(s.Lease()))),
			append(gets, clientv3.OpGet(s.Key()), clientv3.OpGet(counter)))
		if err != nil {
			return err
		}
		if resp.Succeeded {
			p.batches++
			return nil
		}
		if leaseOf(resp, len(puts)) != s.Lease() {
			return ErrLost
		}
		p.batches = 0
		for _, kv := range resp.Responses[len(puts)+1].GetResponseRange().Kvs {
			p.batches = batchCounter(kv.Version)
			if string(kv.Value) == token {
				return nil
			}
		}
		puts = stillAbsent(puts, resp)
	}
	return nil
}

// unlessPresent gives, for each put, the comparison that its key is absent and
// the read that shows whether it was.
func unlessPresent(puts []clientv3.Op) (cmps []clientv3.Cmp, gets []clientv3.Op) {
	for _, put := range puts {
		key := string(put.KeyBytes())
		cmps = append(cmps, absent(key))
		gets = append(gets, clientv3.OpGet(key, clientv3.WithCountOnly()))
	}
	return cmps, gets
}

// stillAbsent keeps the puts for which the reads of unlessPresent found no key.
func stillAbsent(puts []clientv3.Op, resp *clientv3.TxnResponse) []clientv3.Op {
	var rest []clientv3.Op
	for i, put := range puts {
		if resp.Responses[i].GetResponseRange().Count == 0 {
			rest = append(rest, put)
		}
	}
	return rest
}

// leaseOf gives the lease of the key that a transaction's i-th operation read.
func leaseOf(resp *clientv3.TxnResponse, i int) clientv3.LeaseID {
	for _, kv := range resp.Responses[i].GetResponseRange().Kvs {
		return clientv3.LeaseID(kv.Lease)
	}
	return clientv3.NoLease
}
