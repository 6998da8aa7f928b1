package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// etcd models leases and permits. Each run keeps its own stack and journal.
type etcd struct {
	w *world
	// leases holds the time at which each live one runs out.
	leases  map[string]time.Time
	workers map[string]messages.Worker
	queue   turns.Queue
	tickets map[string]*ticket
}

type ticket struct {
	waiter *owner
	holder string
}

func newEtcd(w *world) *etcd {
	return &etcd{w: w, leases: map[string]time.Time{}, workers: map[string]messages.Worker{}, tickets: map[string]*ticket{}}
}

func (e *etcd) alive(id string) bool { return !e.leases[id].IsZero() }

// keepAlive grants a lease, and renews it whenever the process runs. lost is
// called in the process when it finds that the lease has ended.
func (e *etcd) keepAlive(id string, p *process, lost func()) {
	e.leases[id] = e.w.now.Add(leaseTTL)
	var renew, expire func()
	renew = func() {
		if !e.alive(id) {
			lost()
			return
		}
		e.leases[id] = e.w.now.Add(leaseTTL)
		e.w.after(leaseTTL/2, p, renew)
	}
	expire = func() {
		if left := e.leases[id].Sub(e.w.now); e.alive(id) && left > 0 {
			e.w.after(left, nil, expire)
		} else {
			e.revoke(id)
		}
	}
	e.w.after(leaseTTL/2, p, renew)
	e.w.after(leaseTTL, nil, expire)
}

func (e *etcd) revoke(id string) {
	if !e.alive(id) {
		return
	}
	e.w.log("the lease of %s ends", id)
	delete(e.leases, id)
	for _, name := range slices.Sorted(maps.Keys(e.tickets)) {
		if t := e.tickets[name]; t.holder == id {
			e.expire(name)
		} else if t.holder == "" && t.waiter.term == id {
			e.release(name)
		}
	}
	if _, ok := e.workers[id]; ok {
		delete(e.workers, id)
		e.watchers(func(o *owner) { o.sched.WorkerLost(e.w.now, id) })
	}
}

func (e *etcd) announce(info messages.Worker) {
	e.workers[info.ID] = info
	e.watchers(func(o *owner) { o.sched.WorkerUp(e.w.now, info) })
}

// watchers tells every owner of a change, a little later and in order.
func (e *etcd) watchers(tell func(*owner)) {
	for _, r := range e.w.runs {
		for _, o := range r.owners {
			o.event(30*time.Millisecond, func() { tell(o) })
		}
	}
}

func (e *etcd) enqueue(o *owner, requests []lease.Request) {
	if !e.alive(o.term) {
		return
	}
	for _, r := range requests {
		var claims []turns.Claim
		for _, c := range r.Claims {
			claims = append(claims, turns.Claim(c))
		}
		e.tickets[r.ID] = &ticket{waiter: o}
		e.queue.Add(r.ID, claims, true)
	}
	e.giveTurns()
}

func (e *etcd) applyPermits(c *sched.Commit) {
	for _, take := range c.Take {
		if e.tickets[take.Ticket].holder = take.Worker; !e.alive(take.Worker) {
			e.expire(take.Ticket)
		}
	}
	for _, name := range c.Release {
		e.release(name)
	}
	for _, name := range c.Expire {
		e.expire(name)
	}
}

func (e *etcd) expire(name string) { e.w.after(quarantine, nil, func() { e.release(name) }) }

func (e *etcd) release(name string) {
	delete(e.tickets, name)
	e.queue.Remove(name)
	e.giveTurns()
}

func (e *etcd) giveTurns() {
	for _, t := range e.queue.Turns() {
		o, turn := e.tickets[t.ID].waiter, lease.Turn{ID: t.ID, Ready: t.Ready, Blocked: t.Blocked, Ahead: t.Ahead}
		o.event(5*time.Millisecond, func() { o.sched.Turns(e.w.now, []lease.Turn{turn}) })
	}
}
