// Package run drives one run on the coordinator that owns it.
//
// Two goroutines share the work, and talk through mailboxes. One runs the
// language's program (host.go). The other steps the scheduler and carries out
// what it asks for (loop.go), so that commits and dispatch go on while the
// program evaluates.
package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/roster"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Shared is what the runs of one coordinator have in common.
type Shared struct {
	Etcd      *clientv3.Client
	Store     *state.Store
	Bus       *rpc.Conn
	Session   *lease.Session
	Permits   *lease.Permits
	Roster    *roster.Roster
	Occupancy *sched.Occupancy
	Cache     *files.Cache
	Programs  map[string]engine.Program
	Log       *slog.Logger

	Lease, Quarantine time.Duration
	// Embedded says that the CLI's worker serves every pool, and that no run is
	// ever resumed.
	Embedded bool
	// LowSpace, if set, gives an error when the store's disk is nearly full.
	LowSpace func() error
	// Committed and Permitted, if set, are told how long commits and waits for permits took.
	Committed, Permitted func(time.Duration)
}

// RequestName is the saved value that holds a run's engine.Request.
const RequestName = "request"

// Run is one owner's part of a run.
type Run struct {
	shared *Shared
	hold   *state.Log
	info   journal.Run
	epoch  uint32
	log    *slog.Logger
	// ctx ends when the owner stops driving the run.
	ctx  context.Context
	quit context.CancelCauseFunc
	// helpers counts the goroutines that wait for etcd.
	helpers sync.WaitGroup

	feed   *feed
	files  *files.Relay
	events *mailbox.Box[func(*loop)]
	tasks  *mailbox.Box[func(*host)]

	halt atomic.Uint32
	// fault is why the engine, and not the user, stopped the run.
	fault atomic.Pointer[diag.List]
	// served holds the workers that have been given tasks, by wire.Peer.
	served                   sync.Map
	queued, blocked, running atomic.Int64
}

// New returns the run that hold is on. Drive must be called next.
func New(ctx context.Context, shared *Shared, hold *state.Log) *Run {
	r := &Run{shared: shared, hold: hold, info: hold.Run(), epoch: hold.Epoch(), events: mailbox.New[func(*loop)](), tasks: mailbox.New[func(*host)]()}
	r.log = shared.Log.With("run", r.info.ID, "stack", r.info.Stack, "trace_id", telemetry.ID(r.info.Trace))
	r.ctx, r.quit = context.WithCancelCause(ctx)
	r.feed = newFeed(r.epoch)
	r.files = &files.Relay{Ctx: r.ctx, Bus: shared.Bus, Run: r.info.ID, Client: r.info.Client, Present: r.clientPresent, Saver: hold, Cache: shared.Cache}
	return r
}

// Info describes the run as it was when this owner took it.
func (r *Run) Info() journal.Run { return r.info }

// Load gives the number of calls that wait for a slot, wait for a permit, and run.
func (r *Run) Load() (queued, blocked, running int) {
	return int(r.queued.Load()), int(r.blocked.Load()), int(r.running.Load())
}

func (r *Run) clientPresent() bool { return r.ctx.Err() == nil && r.shared.Roster.Has(r.info.Client) }

// Drive takes the run to its end. request is nil for a run that is taken over. An
// error means that the run is still open, for whoever takes it next.
func (r *Run) Drive(request *engine.Request) error {
	defer r.feed.close()
	defer r.helpers.Wait()
	defer r.quit(nil)
	r.log.Info("run started", "command", r.info.Command, "epoch", r.epoch)
	found, past, err := r.hold.Load(r.ctx)
	if err != nil {
		if r.epoch > 1 || r.ctx.Err() != nil {
			return err
		}
		return r.end(engine.Summary{Diags: diag.FromError(err)}, tally{}, nil)
	}
	unfollow, workers, err := r.shared.Roster.Follow(r.ctx, r.onWorker)
	if err != nil {
		return err
	}
	defer unfollow()
	program, request, rules, err := r.prepare(request)
	if err != nil {
		return err
	}
	l := newLoop(r, request.Parallelism, rules, past, workers)
	defer l.sched.Vacate()
	h := newHost(r, request, rules, found.Stack)
	r.Stop(r.info.Halt)
	go h.serve(program)
	return l.run()
}

// prepare returns the program to run. A run that cannot be resumed gets one that
// only settles what is open and fails.
func (r *Run) prepare(request *engine.Request) (engine.Program, *engine.Request, *policy.Policy, error) {
	var lost diag.List
	if request == nil {
		saved, err := r.hold.Saved(r.ctx, RequestName)
		if request = new(engine.Request); err == nil && saved != nil {
			err = wire.Unmarshal(saved, request)
		}
		if err != nil {
			return nil, nil, nil, err
		}
		lost = r.recall(request)
	}
	rules, problems := policy.Parse(request.Policy)
	problems = append(problems, lost...)
	program := r.shared.Programs[request.Language]
	if program == nil {
		problems = diag.Errorf("The run was interrupted", "What it had done is kept. Run the command again to go on.")
	}
	if problems.HasErrors() {
		r.fail(problems)
		rules, _ = policy.Parse(nil)
		program = func(h engine.Host) { h.Finish(engine.Summary{}) }
	}
	return program, request, rules, nil
}

func (r *Run) onWorker(w messages.Worker, alive bool) {
	r.events.Put(func(l *loop) {
		if alive {
			l.sched.WorkerUp(l.now, w)
		} else {
			l.sched.WorkerLost(l.now, w.ID)
		}
	})
}

// Report takes a worker's message.
func (r *Run) Report(from wire.Peer, report messages.Report) {
	if from == r.info.Client && len(report.Results)+len(report.Asks) > 0 {
		r.files.Touch()
	}
	r.events.Put(func(l *loop) { l.sched.Report(l.now, from, report) })
}

// Turns takes the news of the run's tickets.
func (r *Run) Turns(turns []lease.Turn) {
	r.events.Put(func(l *loop) { l.sched.Turns(l.now, turns) })
}

// Files answers a worker that has tasks of the run.
func (r *Run) Files(from wire.Peer, request files.Request) (files.Response, error) {
	if _, ok := r.served.Load(from); !ok {
		return files.Response{}, fmt.Errorf("%w: the run has given this worker no task", rpc.ErrUnreachable)
	}
	resp, err := r.files.Serve(request)
	if r.ctx.Err() != nil {
		err = rpc.ErrUnreachable
	}
	return resp, err
}

// Follow waits for news of the run.
func (r *Run) Follow(ctx context.Context, from wire.Peer, f messages.Follow) (messages.News, error) {
	return r.feed.read(ctx, f, from == r.info.Client)
}

// Answer takes the user's answer to the run's question.
func (r *Run) Answer(approved bool) {
	r.tasks.Put(func(h *host) { h.answer(approved) })
}

// Stop cancels or aborts the run.
func (r *Run) Stop(halt messages.Halt) {
	for {
		was := r.halt.Load()
		if uint32(halt) <= was {
			return
		}
		if r.halt.CompareAndSwap(was, uint32(halt)) {
			break
		}
	}
	r.events.Put(func(l *loop) {
		l.sched.Halt(l.now, halt)
		r.background(func() error {
			return r.hold.Update(r.ctx, func(run *journal.Run) { run.Halt = max(run.Halt, halt) })
		}, nil)
	})
	r.Answer(false)
}

// Interrupt follows a Stop that the user asked for: the calls in flight are told to wind up.
func (r *Run) Interrupt() {
	r.events.Put(func(l *loop) { l.sched.Interrupt(l.now) })
}

func (r *Run) halted() bool { return r.halt.Load() != uint32(messages.Going) }

// fail cancels the run for a reason of the engine's own.
func (r *Run) fail(why diag.List) {
	if r.fault.CompareAndSwap(nil, &why) {
		r.log.Warn("run stopped", "reason", why[0].Summary)
		r.feed.notice(why[0].String())
	}
	r.Stop(messages.Cancel)
}

// background does a write for the run, and then runs done on the program's
// goroutine. Only the loop may call it.
func (r *Run) background(write func() error, done func()) {
	r.helpers.Go(func() {
		err := write()
		if state.Full(err) {
			r.onFull(err)
		} else if err != nil {
			r.quit(err)
			return
		}
		if done != nil {
			r.tasks.Put(func(*host) { done() })
		}
	})
}

func (r *Run) onFull(err error) {
	r.fail(diag.Errorf("The state store is full",
		"Nothing new is started (%v). Results in hand are kept, and are written as soon as there is room: "+
			"compact and defragment etcd or raise its quota, then disarm its alarm.", err))
}

// end closes the run in etcd, tells the workers through farewell, and then the followers.
func (r *Run) end(summary engine.Summary, reads tally, farewell func()) error {
	ending := engine.Ending{Run: r.info.ID, Summary: summary, Pending: r.hold.Pending()}
	status, diags := journal.Succeeded, slices.Clip(summary.Diags)
	if fault := r.fault.Load(); fault != nil {
		diags = append(diags, *fault...)
	} else if ending.Cancelled = r.halted(); ending.Cancelled && !diags.HasErrors() {
		diags = append(diags, diag.Errorf("The run was cancelled", "What it had done is kept.")...)
	}
	if ending.Cancelled {
		status = journal.Cancelled
	} else if diags.HasErrors() {
		status = journal.Failed
	}
	notices, err := r.shared.Store.Notices(r.ctx, r.info.Stack)
	for _, text := range notices {
		diags = append(diags, diag.Warningf("A late result was not recorded", "%s", text)...)
	}
	ending.Summary.Diags = diags
	told := err == nil && r.clientPresent()
	for {
		err := r.hold.End(r.ctx, ending, told, func(run *journal.Run) {
			run.Status, run.Ended = status, time.Now().UTC()
			run.Reads, run.ReadTime = reads.count, reads.time
		})
		if err == nil {
			break
		}
		if !state.Full(err) {
			return err
		}
		// The user need not wait for room: every result is in etcd by now.
		r.onFull(err)
		r.feed.finish(ending)
		select {
		case <-r.ctx.Done():
			return errors.Join(err, context.Cause(r.ctx))
		case <-time.After(time.Second):
		}
	}
	if farewell != nil {
		farewell()
	}
	r.feed.finish(ending)
	r.log.Info("run ended", "status", status)
	return nil
}
