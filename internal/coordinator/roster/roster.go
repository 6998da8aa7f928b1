// Package roster follows which workers may be running calls; see package presence.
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
	"github.com/flotilla-iac/flotilla/internal/fleet/presence"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Roster mirrors the workers' keys. It is safe for concurrent use.
type Roster struct {
	etcd *clientv3.Client

	mu       sync.Mutex
	revision int64
	// keys are as etcd has them, and workers is what they say.
	keys      map[string]*mvccpb.KeyValue
	workers   map[string]presence.Member
	followers map[*func(messages.Worker, bool)]bool
}

// New returns a roster that is empty until Watch runs.
func New(etcd *clientv3.Client) *Roster {
	return &Roster{etcd: etcd, keys: map[string]*mvccpb.KeyValue{}, followers: map[*func(messages.Worker, bool)]bool{}}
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
		clear(r.keys)
		for _, kv := range resp.Kvs {
			r.keys[string(kv.Key)] = kv
		}
		r.update()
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
		r.revision = e.Kv.ModRevision
		if e.Type == clientv3.EventTypeDelete {
			delete(r.keys, string(e.Kv.Key))
		} else {
			r.keys[string(e.Kv.Key)] = e.Kv
		}
	}
	r.update()
}

// update reads the workers from the keys, and tells the followers what has changed.
func (r *Roster) update() {
	before := r.workers
	r.workers = map[string]presence.Member{}
	for _, m := range presence.Decode(slices.Collect(maps.Values(r.keys))) {
		r.workers[m.ID] = m
		if old := before[m.ID]; old.Revision != m.Revision || old.Away != m.Away {
			r.tell(m.Worker, true)
		}
		delete(before, m.ID)
	}
	for _, m := range before {
		r.tell(m.Worker, false)
	}
}

func (r *Roster) tell(w messages.Worker, present bool) {
	for follower := range r.followers {
		(*follower)(w, present)
	}
}

// Follow returns the workers that etcd has now, and calls changed, which must not
// block, for each change after that until stop is called. A worker that is only
// away is still present.
func (r *Roster) Follow(ctx context.Context, changed func(w messages.Worker, present bool)) (stop func(), workers []messages.Worker, err error) {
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

// List returns the workers in the order of their ids.
func (r *Roster) List() []presence.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.workers), func(a, b presence.Member) int { return strings.Compare(a.ID, b.ID) })
}

// Get returns a worker, if it is present.
func (r *Roster) Get(id string) (presence.Member, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, present := r.workers[id]
	return m, present
}

// Has reports whether a process is present under any id.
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
