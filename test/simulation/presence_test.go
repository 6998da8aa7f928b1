package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// This file models how it becomes known that a call has ended: the workers' records in
// etcd, their cutoff, and the calls that a run leaves unsettled.

// stopTime is how long past a worker's cutoff the fleet waits.
const stopTime = 100 * time.Millisecond

// member is a worker's record. Its lease is empty while it is away.
type member struct {
	messages.Worker
	lease string
}

func (wk *worker) incarnate() {
	wk.id = wk.w.newName(wk.pool + "-worker")
	wk.agenda.Incarnate(wk.w.now, wk.id)
	wk.takeLease(true)
}

func (wk *worker) takeLease(first bool) {
	e := wk.w.etcd
	name, info := wk.w.newName("lease"), wk.info()
	enter := func() bool {
		if first {
			e.workers[info.ID] = &member{Worker: info}
		}
		m := e.workers[info.ID]
		if m != nil {
			m.lease = name
			e.announce(m.Worker)
		}
		return m != nil
	}
	wk.lease = e.grant(name, &wk.process, enter, wk.leaseEnded)
	wk.lease.confirmed = func(sent time.Time) { wk.countCutoffFrom(sent.Add(leaseTTL)) }
}

func (wk *worker) leaseEnded() {
	e := wk.w.etcd
	e.request(&wk.process, func() {
		if e.workers[wk.id] != nil {
			wk.w.seen["worker came back"]++
			e.answer(&wk.process, func() { wk.takeLease(false) })
			return
		}
		e.answer(&wk.process, func() {
			wk.stopProviders()
			wk.incarnate()
		})
	})
}

// countCutoffFrom sets the keeper's deadline, which holds even while the worker stands still.
func (wk *worker) countCutoffFrom(t time.Time) {
	w := wk.w
	deadline := latest(wk.deadline, t.Add(cutoff))
	wk.deadline = deadline
	w.at(deadline, nil, func() {
		if wk.deadline.Equal(deadline) && !wk.dead {
			w.seen["worker cut off"]++
			wk.stopProviders()
		}
	})
}

// holdOnIfEtcdIsDown stands for the answer of a coordinator that has no etcd either.
func (wk *worker) holdOnIfEtcdIsDown() {
	w := wk.w
	if w.etcd.frozen.After(w.now) && w.now.After(latest(wk.nats.mute, wk.nats.deaf)) {
		wk.countCutoffFrom(w.now)
	}
}

func (wk *worker) stopProviders() {
	wk.w.log("the providers of %s stop", wk.id)
	for _, c := range wk.running {
		c.stop()
	}
	wk.w.after(0, &wk.process, func() {
		wk.agenda.Abort()
		wk.step()
	})
}

// kill ends the process. Its machine may or may not get to say so.
func (wk *worker) kill() {
	if wk.w.rng.IntN(2) == 0 {
		wk.leave()
		return
	}
	wk.dead = true
	wk.stopProviders()
}

func (wk *worker) leave() {
	wk.dead = true
	wk.stopProviders()
	e := wk.w.etcd
	wk.w.after(etcdLatency, nil, func() { e.request(&wk.process, func() { e.remove(wk.id) }) })
}

func (e *etcd) announce(info messages.Worker) {
	if m := e.workers[info.ID]; m != nil {
		info.Away = !e.alive(m.lease)
		m.Worker = info
		e.tellOwners(func(d *driver.Driver) { d.WorkerUp(e.w.now, info) })
	}
}

// noteAway does what follows from the end of a lease, if that was a worker's.
func (e *etcd) noteAway(lease string) {
	for _, m := range e.workers {
		if m.lease == lease {
			e.announce(m.Worker)
			e.reap(m, lease, e.w.now)
		}
	}
}

// reap gives a worker up when it has been away for its cutoff, with etcd in order all that time.
func (e *etcd) reap(m *member, lease string, since time.Time) {
	e.w.at(since.Add(cutoff+stopTime), &e.process, func() {
		switch {
		case m.lease != lease:
		case e.frozen.After(since):
			e.reap(m, lease, e.frozen)
		default:
			e.remove(m.ID)
		}
	})
}

func (e *etcd) remove(id string) {
	if e.workers[id] == nil {
		return
	}
	e.w.log("%s is given up", id)
	delete(e.workers, id)
	for _, name := range slices.Sorted(maps.Keys(e.tickets)) {
		if e.tickets[name].holder == id {
			e.releaseAfterQuarantine(name)
		}
	}
	e.tellOwners(func(d *driver.Driver) { d.WorkerLost(e.w.now, id) })
}

func (e *etcd) roster() (workers []messages.Worker) {
	for _, id := range slices.Sorted(maps.Keys(e.workers)) {
		workers = append(workers, e.workers[id].Worker)
	}
	return workers
}

// leaveUnsettled stores a call that its run has given up, and has coordinators follow it.
func (s *stack) leaveUnsettled(u journal.Unsettled) {
	s.w.seen["unsettled call"]++
	s.unsettled = append(s.unsettled, &u)
	s.settle(&u)
}

func (s *stack) settle(u *journal.Unsettled) {
	w := s.w
	switch {
	case !slices.Contains(s.unsettled, u):
		return
	case !u.MayRun(w.now):
		s.forget(u)
	case w.etcd.workers[u.Worker] == nil:
		s.quarantine(u)
	case u.Running() && !w.run(u.Run).open:
		wk := w.workerAt(u.Peer)
		w.send(nil, &wk.process, func() {
			if !slices.Contains(wk.agenda.Holding(w.now, u.Run), u.Attempt) {
				w.send(&wk.process, &w.etcd.process, func() { s.quarantine(u) })
			}
		})
	}
	w.after(time.Second/2, &w.etcd.process, func() { s.settle(u) })
}

func (s *stack) quarantine(u *journal.Unsettled) {
	if u.Running() {
		u.Until = s.w.now.Add(quarantine)
	}
}

func (s *stack) forget(u *journal.Unsettled) {
	s.unsettled = slices.DeleteFunc(s.unsettled, func(other *journal.Unsettled) bool { return other == u })
	if u.Ticket != "" {
		s.w.etcd.release(u.Ticket)
	}
}

// endCalls settles the calls that late results are about.
func (s *stack) endCalls(late messages.Late) {
	for _, done := range late.Results() {
		i := slices.IndexFunc(s.unsettled, func(u *journal.Unsettled) bool { return u.Run == late.Run && u.Attempt == done.Attempt })
		switch {
		case i < 0:
		case done.Result.Status == engine.Unknown:
			s.quarantine(s.unsettled[i])
		default:
			s.forget(s.unsettled[i])
		}
	}
}
