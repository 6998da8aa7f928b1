package run

import (
	"context"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/evaluator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

// loop steps the driver. Only its goroutine touches it.
type loop struct {
	*Run
	driver   *driver.Driver
	observer observer
	// program is nil while none is running.
	program evaluator.Program
	// commits and tickets are worked off in order, each by a goroutine of its own.
	commits chan *sched.Commit
	tickets *mailbox.Box[lease.Request]
	// logWish is the request's Log.
	logWish *engine.LogWish
}

func newLoop(r *Run, cfg driver.Config) *loop {
	l := &loop{Run: r, observer: newObserver(r), commits: make(chan *sched.Commit, 1), tickets: mailbox.New[lease.Request]()}
	for _, intent := range cfg.Past.Open {
		r.served.Store(intent.Peer, true)
	}
	if cfg.Request != nil {
		l.logWish = cfg.Request.Log
	}
	cfg.Observer = l.observer
	l.driver = driver.New(cfg, time.Now())
	return l
}

func (l *loop) run() error {
	defer l.driver.Vacate()
	defer l.killProgram()
	l.helpers.Go(l.output.keep)
	l.helpers.Go(func() { l.commitAll(l.commits) })
	l.helpers.Go(func() { l.enqueueAll(l.tickets) })
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.ctx.Done():
		case <-timer.C:
		case <-l.events.Ready():
		}
		events := l.events.Take()
		// An errand that was cut short by the end of the hold must not pass for an answer.
		if l.ctx.Err() != nil {
			return context.Cause(l.ctx)
		}
		now := time.Now()
		for _, tell := range events {
			tell(l.driver, now)
		}
		work := l.driver.Step(now)
		l.do(work)
		if work.End != nil {
			return l.finish(*work.End)
		}
		timer.Reset(time.Until(l.driver.Deadline()))
	}
}

// do starts all of a step's work, and waits for none of it.
func (l *loop) do(work driver.Work) {
	if work.Start != nil {
		l.startProgram(*work.Start)
	}
	if len(work.Replies) > 0 && l.program != nil {
		l.program.Tell(work.Replies)
	}
	if work.Kill {
		l.killProgram()
	}
	if len(work.Enqueue) > 0 {
		l.tickets.Put(work.Enqueue...)
	}
	if work.Commit != nil {
		l.commits <- work.Commit
	}
	if len(work.Paths) > 0 {
		l.files.Name(work.Paths)
	}
	for _, errand := range work.Errands {
		l.helpers.Go(func() { l.runErrand(errand) })
	}
	// An owner that has been paused may have been replaced; see sched.Scheduler.Report.
	if l.shared.Session.Valid() {
		l.send(work.Sends)
	}
	for _, e := range work.Events {
		l.feed.add(e)
		l.output.events.Put(e)
	}
	if work.Answered {
		l.feed.withdrawQuestion()
	}
	if work.Fault != nil {
		l.log.Warn("run stopped", "reason", work.Fault[0].Summary)
	}
	queued, blocked, running := l.driver.Load()
	l.queued.Store(int64(queued))
	l.blocked.Store(int64(blocked))
	l.running.Store(int64(running))
}

func (l *loop) startProgram(start host.Start) {
	l.program = l.shared.Launch(start, evaluator.Listener{
		Requests: func(requests []host.Request) {
			l.events.Put(func(d *driver.Driver, now time.Time) { d.Program(now, requests) })
		},
		Lost: func(why diag.List) {
			l.events.Put(func(d *driver.Driver, now time.Time) { d.ProgramLost(now, why) })
		},
	})
}

func (l *loop) killProgram() {
	if l.program != nil {
		l.program.Kill()
		l.program = nil
	}
}

func (l *loop) send(sends []sched.Send) {
	for _, s := range sends {
		if len(s.Orders.Tasks) > 0 {
			l.served.LoadOrStore(s.To, true)
			s.Orders.Files = uint64(l.epoch)<<32 | uint64(l.files.Version())
		}
		for i := range s.Orders.Seats {
			s.Orders.Seats[i].Log = l.logWish
		}
		l.shared.Bus.Send(s.To, s.Orders, l.info.Trace)
	}
}

// finish closes the run in etcd, then tells the workers, and then the followers.
func (l *loop) finish(end driver.End) error {
	l.output.close()
	// A feed ends with its owner, so the run stays open until its starter has the messages.
	l.feed.awaitMessagesRead(l.ctx, l.clientPresent)
	l.observer.trace.End(end.Run.Status != journal.Succeeded)
	ending, err := l.storeEnd(end)
	if err != nil {
		return err
	}
	l.send(l.driver.Close())
	l.feed.finish(ending)
	return nil
}
