package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// etcd models leases, watches, permits and barriers. Each stack and run has its own keys.
type etcd struct {
	process
	w *world
	// leases holds the time at which each live one runs out, and ended when the others did.
	leases, ended map[string]time.Time
	workers       map[string]*member
	queue         turns.Queue
	tickets       map[string]*ticket
	// writes counts what owners have stored.
	writes int
}

type ticket struct {
	waiter *owner
	holder string
}

func newEtcd(w *world) *etcd {
	return &etcd{
		w: w, leases: map[string]time.Time{}, ended: map[string]time.Time{},
		workers: map[string]*member{}, tickets: map[string]*ticket{},
	}
}

const etcdLatency = 10 * time.Millisecond

// request has etcd do something. Clients repeat what is lost, so a partition only delays it.
func (e *etcd) request(from *process, do func()) {
	e.w.at(latest(e.w.now, from.etcd.mute).Add(e.w.upTo(etcdLatency)), &e.process, do)
}

// answer takes the answer to a request back.
func (e *etcd) answer(to *process, do func()) {
	e.w.at(latest(e.w.now, to.etcd.deaf).Add(e.w.upTo(etcdLatency)), to, do)
}

// notify is like answer for a watch, which keeps its order.
func (e *etcd) notify(to *process, do func()) {
	e.w.at(latest(e.w.now, to.etcd.deaf).Add(etcdLatency/2), to, do)
}

// lease is a lease as its holder knows it.
type lease struct {
	id string
	// renewed is when the last renewal that etcd has confirmed was sent.
	renewed time.Time
	lost    bool
	// confirmed, if set, is told of each such renewal.
	confirmed func(sent time.Time)
}

func (l *lease) valid(now time.Time) bool { return !l.lost && now.Sub(l.renewed) < leaseTTL }

// grant starts a lease, which the process renews. granted runs in etcd and may refuse it,
// and lost runs in the process when it hears that the lease has ended.
func (e *etcd) grant(id string, p *process, granted func() bool, lost func()) *lease {
	w := e.w
	l := &lease{id: id}
	var renew func()
	renew = func() {
		if l.lost {
			return
		}
		sent := w.now
		e.request(p, func() {
			if !e.alive(id) && e.ended[id].IsZero() {
				e.leases[id] = w.now.Add(leaseTTL)
				e.expireWhenDue(id)
				if !granted() {
					e.revoke(id)
				}
			}
			alive := e.renew(id)
			e.answer(p, func() {
				if alive {
					l.renewed = latest(l.renewed, sent)
					if l.confirmed != nil {
						l.confirmed(sent)
					}
				} else if !l.lost {
					l.lost = true
					lost()
				}
			})
		})
		w.after(leaseTTL/3, p, renew)
	}
	renew()
	return l
}

func (e *etcd) alive(id string) bool { return !e.leases[id].IsZero() }

func (e *etcd) renew(id string) bool {
	if !e.w.now.Before(e.leases[id]) {
		e.revoke(id)
		return false
	}
	e.leases[id] = e.w.now.Add(leaseTTL)
	return true
}

func (e *etcd) extendLeases(from time.Time) {
	for id := range e.leases {
		e.leases[id] = from.Add(leaseTTL)
	}
}

func (e *etcd) expireWhenDue(id string) {
	if e.w.now.Before(e.leases[id]) {
		e.w.at(e.leases[id], &e.process, func() { e.expireWhenDue(id) })
	} else {
		e.revoke(id)
	}
}

func (e *etcd) revoke(id string) {
	if !e.alive(id) {
		return
	}
	e.w.log("the lease of %s ends", id)
	delete(e.leases, id)
	e.ended[id] = e.w.now
	for _, name := range slices.Sorted(maps.Keys(e.tickets)) {
		if t := e.tickets[name]; t.holder == "" && t.waiter.term == id {
			e.release(name)
		}
	}
	e.noteAway(id)
}

func (e *etcd) tellOwners(tell func(*driver.Driver)) {
	for _, r := range e.w.runs {
		for _, o := range r.owners {
			e.notify(&o.c.process, o.event(tell))
		}
	}
}

func (e *etcd) enqueue(o *owner, requests []turns.Request) {
	for _, r := range requests {
		e.tickets[r.ID] = &ticket{waiter: o}
		e.queue.Add(r.ID, r.Claims, true)
	}
	e.giveTurns()
}

func (e *etcd) applyPermits(c *sched.Commit) {
	for _, take := range c.Take {
		e.tickets[take.Ticket].holder = take.Worker
		if e.workers[take.Worker] == nil {
			e.releaseAfterQuarantine(take.Ticket)
		}
	}
	for _, name := range c.Release {
		e.release(name)
	}
	for _, name := range c.Expire {
		e.releaseAfterQuarantine(name)
	}
}

func (e *etcd) releaseAfterQuarantine(name string) {
	e.w.after(quarantine, &e.process, func() { e.release(name) })
}

func (e *etcd) release(name string) {
	delete(e.tickets, name)
	e.queue.Remove(name)
	e.giveTurns()
}

func (e *etcd) giveTurns() {
	for _, turn := range e.queue.Turns() {
		o := e.tickets[turn.ID].waiter
		e.notify(&o.c.process, o.event(func(d *driver.Driver) { d.Turns(e.w.now, []turns.Turn{turn}) }))
	}
}

// writeBarrier does what lease.Barrier does. Its keys are on the owner's lease.
func (e *etcd) writeBarrier(o *owner, write driver.BarrierWrite, done func(driver.Result)) {
	if !e.alive(o.term) {
		e.answer(&o.c.process, o.quit)
		return
	}
	finished := o.run.barriers[write.Name]
	if finished == nil {
		finished = map[string]bool{}
		o.run.barriers[write.Name] = finished
	}
	for _, child := range write.Add {
		if _, known := finished[child]; !known {
			finished[child] = false
		}
	}
	for _, child := range write.Done {
		finished[child] = true
	}
	if !write.Wait || !slices.Contains(slices.Collect(maps.Values(finished)), false) {
		done(driver.Result{})
	} else if !o.fenced() {
		e.w.after(10*etcdLatency, &e.process, func() { e.writeBarrier(o, write, done) })
	}
}
