// Package roster follows which workers hold a lease.
package roster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Roster mirrors the workers' liveness keys. It is safe for concurrent use.
type Roster struct {
	etcd *clientv3.Client

	mu        sync.Mutex
	revision  int64
	workers   map[string]Member
	followers map[*func(messages.Worker, bool)]bool
}

// Member is a live worker.
type Member struct {
	messages.Worker
	Lease clientv3.LeaseID
}

// New returns a roster that is empty until Watch runs.
func New(etcd *clientv3.Client) *Roster {
	return &Roster{etcd: etcd, workers: map[string]Member{}, followers: map[*func(messages.Worker, bool)]bool{}}
}

// Watch keeps the roster current until ctx ends.
func (r *Roster) Watch(ctx context.Context) {
	for ctx.Err() == nil {
		if revision, err := r.Refresh(ctx); err == nil {
			watch, stop := context.WithCancel(clientv3.WithRequireLeader(ctx))
			for resp := range r.etcd.Watch(watch, messages.WorkersPrefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1)) {
				r.apply(resp.Events)
			}
			stop()
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Refresh reads the roster from etcd now, and returns the revision of the read.
func (r *Roster) Refresh(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	resp, err := r.etcd.Get(ctx, messages.WorkersPrefix, clientv3.WithPrefix())
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if resp.Header.Revision > r.revision {
		r.revision = resp.Header.Revision
		gone := maps.Clone(r.workers)
		for _, kv := range resp.Kvs {
			delete(gone, idOf(kv))
			r.put(kv)
		}
		for id := range gone {
			r.remove(id)
		}
	}
	return resp.Header.Revision, nil
}

func (r *Roster) apply(events []*clientv3.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.revision
	for _, e := range events {
		if e.Kv.ModRevision <= known {
			continue
		}
		if r.revision = e.Kv.ModRevision; e.Type == clientv3.EventTypeDelete {
			r.remove(idOf(e.Kv))
		} else {
			r.put(e.Kv)
		}
	}
}

func idOf(kv *mvccpb.KeyValue) string {
	return strings.TrimPrefix(string(kv.Key), messages.WorkersPrefix)
}

func (r *Roster) put(kv *mvccpb.KeyValue) {
	m := Member{Lease: clientv3.LeaseID(kv.Lease)}
	if wire.Unmarshal(kv.Value, &m.Worker) != nil || m.ID != idOf(kv) {
		return
	}
	// The peer as subjects spell it is the one that messages come from.
	m.Peer, _ = wire.Sender(m.Peer.Outbox(wire.AnyCoordinator))
	r.workers[m.ID] = m
	for follower := range r.followers {
		(*follower)(m.Worker, true)
	}
}

func (r *Roster) remove(id string) {
	if m, ok := r.workers[id]; ok {
		delete(r.workers, id)
		for follower := range r.followers {
			(*follower)(m.Worker, false)
		}
	}
}

// Follow returns the workers that etcd has now, and calls changed, which must not
// block, for each change after that until stop is called.
func (r *Roster) Follow(ctx context.Context, changed func(w messages.Worker, alive bool)) (stop func(), workers []messages.Worker, err error) {
	if _, err := r.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followers[&changed] = true
	for _, m := range r.workers {
		workers = append(workers, m.Worker)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.followers, &changed)
	}, workers, nil
}

// List returns the live workers in the order of their ids.
func (r *Roster) List() []Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.workers), func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
}

// Has reports whether a process has a live incarnation.
func (r *Roster) Has(peer wire.Peer) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.workers {
		if m.Peer == peer {
			return true
		}
	}
	return false
}
