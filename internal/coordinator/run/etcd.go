package run

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

func (r *Run) commitAll(commits <-chan *sched.Commit) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case c := <-commits:
			r.commit(c)
		}
	}
}

func (r *Run) commit(c *sched.Commit) {
	permits := r.shared.Permits
	var ops []clientv3.Op
	for _, t := range c.Take {
		// A waiting ticket is on the lease that fences the commit, so that compares for it.
		_, op := permits.Take(t.Ticket, messages.WorkersPrefix+t.Worker, r.shared.Quarantine)
		ops = append(ops, op)
	}
	for _, ticket := range c.Release {
		ops = append(ops, permits.Release(ticket))
	}
	for _, ticket := range c.Expire {
		ops = append(ops, permits.Expire(ticket))
	}
	for _, l := range c.Linger {
		// A permit whose holder is gone ends by itself after its quarantine.
		_, op := permits.Take(l.Ticket, messages.WorkersPrefix, l.For)
		ops = append(ops, op)
	}
	began := time.Now()
	if err := r.hold.Commit(r.ctx, c.Entries, ops, r.onFull); err != nil {
		r.quit(err)
		return
	}
	if r.shared.Committed != nil {
		r.shared.Committed(time.Since(began))
	}
	r.events.Put(func(d *driver.Driver, now time.Time) {
		d.Committed(now)
		r.checkSpace(d, now)
	})
}

// checkSpace follows every commit, since nothing starts without one.
func (r *Run) checkSpace(d *driver.Driver, now time.Time) {
	if r.shared.LowSpace == nil || !d.Going() {
		return
	}
	if err := r.shared.LowSpace(); err != nil {
		d.Fail(now, diag.Errorf("The disk is full", "%v. Nothing new is started, and what was done is kept. Free some space and run the command again.", err))
	}
}

func (r *Run) enqueueAll(tickets *mailbox.Box[lease.Request]) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-tickets.Ready():
		}
		requests := tickets.Take()
		r.checkWrite(r.shared.Permits.Enqueue(r.ctx, requests...))
		r.events.Put(func(d *driver.Driver, _ time.Time) { d.Enqueued(len(requests)) })
	}
}

// checkWrite gives the run up after a write that has failed. If etcd is only full,
// the run is stopped instead, and can do without the write.
func (r *Run) checkWrite(err error) {
	if state.Full(err) {
		r.onFull(err)
	} else if err != nil {
		r.quit(err)
	}
}

func (r *Run) onFull(err error) {
	why := diag.Errorf("The state store is full",
		"Nothing new is started (%v). Results in hand are kept, and are written as soon as there is room: "+
			"compact and defragment etcd or raise its quota, then disarm its alarm.", err)
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Fail(now, why) })
}

// storeEnd closes the run in etcd, and returns its whole ending.
func (r *Run) storeEnd(end driver.End) (engine.Ending, error) {
	ending := end.Ending
	ending.Pending = r.hold.Pending()
	var told []string
	for folder, stack := range r.info.Folders() {
		notices, err := r.shared.Store.Notices(r.ctx, stack)
		for _, text := range notices {
			warning := diag.Warningf("A late result was not recorded", "%s", text).About(engine.Qualified(folder, ""))
			ending.Summary.Diags = append(ending.Summary.Diags, warning...)
		}
		if err == nil && len(notices) > 0 && r.clientPresent() {
			told = append(told, stack)
		}
	}
	if err := r.shared.Guard.Release(r.hold); err != nil && !state.Full(err) {
		return ending, err
	}
	for {
		err := r.hold.End(r.ctx, ending, told, func(run *journal.Run) { *run = end.Run })
		if err == nil {
			r.log.Info("run ended", "status", end.Run.Status)
		}
		if !state.Full(err) {
			return ending, err
		}
		// The user need not wait for room: every result is in etcd by now.
		r.log.Warn("the run stays open until etcd has room", "error", err)
		r.feed.finish(ending)
		select {
		case <-r.ctx.Done():
			return ending, errors.Join(err, context.Cause(r.ctx))
		case <-time.After(time.Second):
		}
	}
}
