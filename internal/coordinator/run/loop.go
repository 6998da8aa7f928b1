package run

import (
	"context"
	"math/rand/v2"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

// tally sums up a run's reads.
type tally struct {
	count int
	time  time.Duration
}

// loop steps the scheduler. Only its goroutine touches it.
type loop struct {
	*Run
	sched *sched.Scheduler
	now   time.Time
	// commits and tickets are worked off in order, each by a goroutine of its own.
	commits chan *sched.Commit
	tickets *mailbox.Box[lease.Request]
	// enqueuing counts the tickets that may not be in etcd yet.
	enqueuing int
	// held is a commit that waits for them, since it may end some.
	held    *sched.Commit
	reads   tally
	checked time.Time
	// approved says that the run no longer needs anyone to watch it.
	approved bool
	// summary is set when the program has finished, and trace is then the loop's.
	summary *engine.Summary
	trace   *telemetry.Run
}

func newLoop(r *Run, parallelism int, rules *policy.Policy, past journal.Past, workers []messages.Worker) *loop {
	l := &loop{Run: r, now: time.Now(), commits: make(chan *sched.Commit, 1), tickets: mailbox.New[lease.Request]()}
	l.approved = !r.info.Approved.IsZero()
	for _, intent := range past.Open {
		r.served.Store(intent.Peer, true)
	}
	l.sched = sched.New(sched.Config{
		Run: r.info.ID, Epoch: r.epoch, Client: r.info.Client, AllLocal: r.shared.Embedded, Parallelism: parallelism,
		Quarantine: r.shared.Quarantine, Patience: min(max(2*r.shared.Lease, 10*time.Second), time.Minute),
		Retry: func(resourceType, text string, tries int, random float64) (time.Duration, bool) {
			return rules.Retry(resourceType).Delay(text, tries, random)
		},
		Rand: rand.New(rand.NewPCG(rand.Uint64(), 0)), Occupancy: r.shared.Occupancy, Past: past,
	}, l.now, workers)
	return l
}

func (l *loop) run() error {
	l.helpers.Go(l.commitAll)
	l.helpers.Go(l.enqueueAll)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-timer.C:
		case <-l.events.Ready():
		}
		l.now = time.Now()
		for _, event := range l.events.Take() {
			event(l)
		}
		l.act(l.sched.Step(l.now))
		if l.now.Sub(l.checked) >= time.Second/2 {
			l.check()
		}
		if l.summary != nil && l.sched.Settled() {
			return l.finish()
		}
		timer.Reset(time.Until(l.sched.Deadline()))
	}
}

func (l *loop) act(out sched.Output) {
	if len(out.Enqueue) > 0 {
		l.enqueuing += len(out.Enqueue)
		l.tickets.Put(out.Enqueue...)
	}
	if out.Commit != nil {
		l.held = out.Commit
	}
	// Only a run that has stopped, or has no worker, ends tickets before their turn.
	if l.held != nil && (l.enqueuing == 0 || !l.sched.Stopped() || len(l.held.Release) == 0) {
		l.commits <- l.held
		l.held = nil
	}
	// An owner that has been paused may have been replaced; see sched.Scheduler.Report.
	if l.shared.Session.Valid() {
		l.send(out.Sends)
	}
	l.feed.progress(out.Progress)
	var deliveries []sched.Delivery
	for _, d := range out.Deliveries {
		if t := d.Timing; t != nil && t.Intent.Effect == engine.Read {
			l.reads.count++
			l.reads.time += t.End.Took
		} else if t != nil && t.Intent.Ticket != "" && l.shared.Permitted != nil {
			l.shared.Permitted(t.Intent.Permitted.Sub(t.Intent.Ready))
		}
		if d.Outcome != nil && d.Call.Handle.(*call).blocked != nil {
			d.Call.Handle.(*call).blocked <- d
		} else {
			deliveries = append(deliveries, d)
		}
	}
	if len(deliveries) > 0 {
		l.tasks.Put(func(h *host) { h.deliver(deliveries) })
	}
	queued, blocked, running := l.sched.Load()
	l.queued.Store(int64(queued))
	l.blocked.Store(int64(blocked))
	l.running.Store(int64(running))
}

func (l *loop) send(sends []sched.Send) {
	for _, s := range sends {
		if len(s.Orders.Tasks) > 0 {
			l.served.LoadOrStore(s.To, true)
			s.Orders.Files = uint64(l.epoch)<<32 | uint64(l.files.Version())
		}
		l.shared.Bus.Send(s.To, s.Orders, l.info.Trace)
	}
}

// check stops a run that nobody is left to approve.
func (l *loop) check() {
	l.checked = l.now
	if !l.approved && !l.halted() && l.summary == nil && !l.clientPresent() {
		l.fail(diag.Errorf("The run was abandoned", "The flotilla command that started it ended before any change was approved."))
	}
}

// checkSpace follows every commit, since nothing starts without one.
func (l *loop) checkSpace() {
	if l.shared.LowSpace != nil && l.summary == nil && !l.halted() {
		if err := l.shared.LowSpace(); err != nil {
			l.fail(diag.Errorf("The disk is full", "%v. Nothing new is started, and what was done is kept. Free some space and run the command again.", err))
		}
	}
}

func (l *loop) commitAll() {
	permits := l.shared.Permits
	for {
		var c *sched.Commit
		select {
		case <-l.ctx.Done():
			return
		case c = <-l.commits:
		}
		var ops []clientv3.Op
		for _, t := range c.Take {
			// A waiting ticket is on the lease that fences the commit, so that compares for it.
			_, op := permits.Take(t.Ticket, messages.WorkersPrefix+t.Worker, l.shared.Quarantine)
			ops = append(ops, op)
		}
		for _, ticket := range c.Release {
			ops = append(ops, permits.Release(ticket))
		}
		for _, ticket := range c.Expire {
			ops = append(ops, permits.Expire(ticket))
		}
		began := time.Now()
		if err := l.hold.Commit(l.ctx, c.Entries, ops, l.onFull); err != nil {
			l.quit(err)
			return
		}
		if l.shared.Committed != nil {
			l.shared.Committed(time.Since(began))
		}
		l.events.Put(func(l *loop) {
			l.sched.Committed(l.now)
			l.checkSpace()
		})
	}
}

func (l *loop) enqueueAll() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.tickets.Ready():
		}
		requests := l.tickets.Take()
		if err := l.shared.Permits.Enqueue(l.ctx, requests...); state.Full(err) {
			l.onFull(err)
		} else if err != nil {
			l.quit(err)
			return
		}
		l.events.Put(func(l *loop) { l.enqueuing -= len(requests) })
	}
}

func (l *loop) finish() error {
	// Messages are not stored, so the run stays open until its starter has them.
	l.feed.awaitMessagesRead(l.ctx, l.clientPresent)
	l.trace.End(l.summary.Diags.HasErrors() || l.halted())
	return l.end(*l.summary, l.reads, func() { l.send(l.sched.Close()) })
}
