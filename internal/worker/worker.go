// Package worker runs the tasks that coordinators send. It keeps nothing that
// must survive it, and knows no language: executors do the work.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/buildinfo"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Config is what a Worker is given once.
type Config struct {
	// Bus is the worker's end of NATS. Its orders must be passed to Receive.
	Bus   *rpc.Conn
	Log   *slog.Logger
	Pool  string
	Slots int
	// Seats bounds the provider processes; 0 is no bound.
	Seats     int
	Executors engine.Executors
	// Env is for child processes.
	Env      []string
	CacheDir string
	// LocalDir is the user's folder, for the worker inside a CLI. Any other worker
	// makes a copy of each run's workspace.
	LocalDir string
	// WriteLog takes what providers log, in the worker inside a CLI. Any other sends that to the run's owner.
	WriteLog func(lines []byte)
	// A worker that has Etcd takes a lease of length Lease there. Any other has a
	// coordinator take one through Enlist, which returns its length.
	Etcd   *clientv3.Client
	Lease  time.Duration
	Enlist func(context.Context, messages.Worker) (time.Duration, error)
	// Cutoff is how long after its lease has run out the worker kills every child of this
	// process. It is 0 only for the embedded worker, which cannot be cut off.
	Cutoff time.Duration
	// Ended, if set, tells the fleet that this process has ended. It is run if the
	// worker could not say so itself.
	Ended *exec.Cmd
}

// Worker drives an agenda.
type Worker struct {
	cfg   Config
	ctx   context.Context
	stop  context.CancelFunc
	inbox *mailbox.Box[func(now time.Time)]
	seats *seatPool
	spare chan func()
	// loops counts the goroutine that owns the fields below, and jobs all others.
	loops, jobs sync.WaitGroup

	agenda       *attempts.Agenda
	lease        *lease
	info         messages.Worker
	incarnations int
	sites        map[string]*site
	running      map[attempts.Ref]*job
	// offering holds the runs whose late results are on their way to a coordinator.
	offering map[string]bool
	drained  chan struct{}
	// cutOff says that the providers have been stopped since the last contact with the fleet.
	cutOff bool
	// callOffEnded and unmark undo what provideForDeath did.
	callOffEnded, unmark func()

	busy, queued atomic.Int64
	ready        atomic.Bool
}

// New returns a worker that has not joined the fleet yet.
func New(cfg Config) *Worker {
	w := &Worker{
		cfg: cfg, inbox: mailbox.New[func(time.Time)](), seats: newSeatPool(cfg.Seats), agenda: attempts.New(cfg.Slots),
		sites: map[string]*site{}, running: map[attempts.Ref]*job{}, offering: map[string]bool{}, spare: make(chan func()),
	}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// Start joins the fleet. The context bounds only this call.
func (w *Worker) Start(ctx context.Context) error {
	w.provideForDeath(ctx)
	lease, err := join(ctx, &w.cfg, w.nextIncarnation())
	if err != nil {
		return fmt.Errorf("joining the fleet: %w", err)
	}
	w.lease = lease
	w.ready.Store(true)
	w.loops.Go(w.loop)
	return nil
}

// nextIncarnation takes a new identity. The agenda has it before the fleet does,
// so that no task for it can come too early.
func (w *Worker) nextIncarnation() messages.Worker {
	self := w.cfg.Bus.Self()
	w.info = messages.Worker{
		ID: self.ID, Peer: self, Host: messages.Hostname(), Pool: w.cfg.Pool, Slots: w.cfg.Slots,
		Draining: w.info.Draining, Version: buildinfo.Version(), Since: time.Now().UTC(),
		Lease: w.cfg.Lease, Cutoff: w.cfg.Cutoff,
	}
	if w.incarnations++; w.incarnations > 1 {
		w.info.ID += fmt.Sprintf("-%d", w.incarnations)
	}
	w.agenda.Incarnate(time.Now(), w.info.ID)
	return w.info
}

// Receive takes a message from the bus.
func (w *Worker) Receive(in *rpc.Incoming) {
	var holding messages.Holding
	if in.Kind == holding.Kind() && in.Decode(&holding) == nil {
		w.inbox.Put(func(now time.Time) { w.cfg.Bus.Reply(in, w.agenda.Holding(now, holding.Run), nil) })
		return
	}
	var orders messages.Orders
	if err := in.Decode(&orders); err != nil || in.Kind != orders.Kind() || !messages.ValidID(orders.Run) {
		w.cfg.Log.Warn("message refused", "kind", in.Kind, "error", err)
		return
	}
	w.inbox.Put(func(now time.Time) { w.agenda.Orders(now, in.From.ID, orders) })
}

// Ready reports whether the worker holds a lease and takes new tasks.
func (w *Worker) Ready() bool { return w.ready.Load() && w.cfg.Bus.Connected() }

// Load counts the slots in use, the tasks that wait for one, and the open seats.
type Load struct{ Busy, Queued, Seats int }

// Load is what the worker has in hand.
func (w *Worker) Load() Load {
	return Load{int(w.busy.Load()), int(w.queued.Load()), w.seats.count()}
}

// Drain takes no more tasks, and returns when those that run have ended and a
// coordinator has their results. When ctx ends they are aborted, and given a moment
// to say what they have made.
func (w *Worker) Drain(ctx context.Context) {
	drained := make(chan struct{})
	w.inbox.Put(func(now time.Time) {
		w.drained, w.info.Draining = drained, true
		w.agenda.Drain(now)
		if lease, info := w.lease, w.info; lease != nil {
			w.jobs.Go(func() {
				if err := lease.announce(w.ctx, info); err != nil {
					w.cfg.Log.Debug("owners will learn of the drain from refusals", "error", err)
				}
			})
		}
	})
	select {
	case <-drained:
		return
	case <-ctx.Done():
	}
	w.inbox.Put(func(time.Time) { w.agenda.Abort() })
	select {
	case <-drained:
	case <-time.After(engine.AnswerTime + time.Second):
	}
}

// Close interrupts what still runs, ends every seat, and leaves the fleet.
func (w *Worker) Close() {
	w.stop()
	w.loops.Wait()
	w.jobs.Wait()
	var closing sync.WaitGroup
	for _, s := range w.sites {
		closing.Go(s.close)
	}
	closing.Wait()
	w.leave()
}

func (w *Worker) loop() {
	tick := time.NewTicker(attempts.Tick / 2)
	defer tick.Stop()
	for {
		var lost <-chan struct{}
		if w.lease != nil {
			lost = w.lease.done
		}
		select {
		case <-w.ctx.Done():
			return
		case <-lost:
			w.cfg.Log.Warn("the fleet has given the worker up; joining it again", "worker", w.info.ID)
			w.stopProviders()
			w.lease = nil
			info := w.nextIncarnation()
			w.jobs.Go(func() { w.rejoin(info) })
		case <-tick.C:
		case <-w.inbox.Ready():
		}
		now := time.Now()
		for _, event := range w.inbox.Take() {
			event(now)
		}
		cutOff := w.lease != nil && w.lease.cutOff(now)
		if cutOff && !w.cutOff {
			w.cfg.Log.Warn("cut off from the fleet; stopping the providers", "cutoff", w.cfg.Cutoff.String())
			w.stopProviders()
		}
		w.cutOff = cutOff
		leased := w.lease != nil && w.lease.valid(now)
		w.act(w.agenda.Step(now, leased))

		busy, queued := w.agenda.Load()
		w.busy.Store(int64(busy))
		w.queued.Store(int64(queued))
		w.ready.Store(leased && !w.info.Draining)
		if w.drained != nil && w.agenda.Idle() {
			close(w.drained)
			w.drained = nil
		}
	}
}

// stopProviders ends all calls, since others may soon act on them. An answer that a
// provider has already sent is still taken.
func (w *Worker) stopProviders() {
	if w.cfg.Cutoff > 0 {
		proc.KillAll()
	}
	w.agenda.Abort()
}

func (w *Worker) rejoin(info messages.Worker) {
	lease, err := join(w.ctx, &w.cfg, info)
	if err == nil {
		w.inbox.Put(func(time.Time) { w.lease = lease })
		return
	}
	w.cfg.Log.Warn("cannot join the fleet", "error", err)
	select {
	case <-w.ctx.Done():
	case <-time.After(time.Second):
		w.inbox.Put(func(time.Time) {
			info := w.nextIncarnation()
			w.jobs.Go(func() { w.rejoin(info) })
		})
	}
}

func (w *Worker) act(out attempts.Output) {
	for _, r := range out.Reports {
		w.cfg.Bus.Send(rpc.Coordinator(r.To), r.Report, "")
	}
	for _, r := range out.Release {
		w.seats.release(r.Run, r.Seat)
	}
	for _, start := range out.Start {
		w.start(start)
	}
	for _, ref := range out.Interrupt {
		if j := w.running[ref]; j != nil {
			j.interrupt()
		}
	}
	for _, ref := range out.Stop {
		if j := w.running[ref]; j != nil {
			j.cancel()
		}
	}
	for _, a := range out.Answers {
		if j := w.running[a.Ref]; j != nil && j.asks[a.Ask] != nil {
			j.asks[a.Ask] <- a.Data
			delete(j.asks, a.Ask)
		}
	}
	for _, run := range out.Inquire {
		w.jobs.Go(func() { w.inquire(run) })
	}
	for _, late := range out.Late {
		if !w.offering[late.Run] {
			w.offering[late.Run] = true
			w.jobs.Go(func() { w.offer(late) })
		}
	}
	for _, run := range out.Ended {
		if s := w.sites[run]; s != nil {
			delete(w.sites, run)
			w.jobs.Go(s.close)
		}
	}
}

func (w *Worker) locate(run string) (at messages.Location, err error) {
	err = w.cfg.Bus.Request(w.ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Locate{Run: run}, &at, 2*time.Second)
	return at, err
}

func (w *Worker) inquire(run string) {
	if at, err := w.locate(run); err == nil && !at.Active {
		w.inbox.Put(func(now time.Time) { w.agenda.Closed(now, run) })
	}
}

func (w *Worker) offer(late messages.Late) {
	at, err := w.locate("")
	if err == nil {
		err = w.cfg.Bus.Request(w.ctx, rpc.Coordinator(at.Coordinator), late, &messages.Empty{}, 30*time.Second)
	}
	w.inbox.Put(func(time.Time) {
		delete(w.offering, late.Run)
		if err == nil {
			w.agenda.Recorded(late)
		}
	})
}
