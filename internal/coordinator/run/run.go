// Package run is the shell around a run's driver. It decides nothing: it passes the
// driver what comes from etcd, NATS, the clock and the program, and does the work
// that the driver asks for.
//
// One goroutine steps the driver (loop.go), and all others reach it through a mailbox.
// Whatever may block has a goroutine of its own (etcd.go, errands.go). If a write
// fails, the owner gives the run up, and whoever takes it next starts from the journal.
package run

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/evaluator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/roster"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/mailbox"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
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
	Launch    evaluator.Launcher
	Guard     Guard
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

// Guard holds a run to the rights of its user.
type Guard interface {
	// Admit is asked before the run has done anything, and Release told before it frees its stacks.
	Admit(*state.Log) error
	Release(*state.Log) error
	ReadOutputs(run journal.Run, stack string) error
	// UsePool and Serves do not block. Serves reports whether a worker is to be believed about its pool.
	UsePool(run journal.Run, stack, pool string) error
	Serves(messages.Worker) bool
}

// RequestName is the saved value that holds a run's engine.Request.
const RequestName = "request"

// StoredRequest encodes a request for the run's later owners. Of its ephemeral input
// it keeps only that there is some.
func StoredRequest(request engine.Request) ([]byte, error) {
	if len(request.Ephemeral) > 0 {
		request.Ephemeral = []byte{0}
	}
	return wire.Marshal(request)
}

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
	// helpers counts the goroutines that wait for etcd or for the CLI.
	helpers sync.WaitGroup

	events *mailbox.Box[event]
	feed   *feed
	output *output
	files  *files.Relay
	// served holds the workers that have been given tasks, by wire.Peer.
	served                   sync.Map
	queued, blocked, running atomic.Int64
}

// event tells the driver of something, on the goroutine that steps it.
type event func(d *driver.Driver, now time.Time)

// New returns the run that hold is on. Drive must be called next.
func New(ctx context.Context, shared *Shared, hold *state.Log) *Run {
	r := &Run{shared: shared, hold: hold, info: hold.Run(), epoch: hold.Epoch(), events: mailbox.New[event]()}
	r.log = shared.Log.With("run", r.info.ID, "stack", r.info.Stack, "trace_id", telemetry.ID(r.info.Trace))
	r.ctx, r.quit = context.WithCancelCause(ctx)
	r.feed = newFeed(r.epoch)
	r.output = newOutput(r)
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
	cfg, err := r.configure(request)
	if err != nil && r.epoch == 1 && r.ctx.Err() == nil {
		return r.refuse(err)
	}
	if err != nil {
		return err
	}
	if cfg.Past.Empty() && r.info.Approved.IsZero() {
		if err := r.shared.Guard.Admit(r.hold); err != nil && r.ctx.Err() == nil {
			return r.refuse(err)
		}
	}
	unfollow, workers, err := r.shared.Roster.Follow(r.ctx, r.onWorker)
	if err != nil {
		return err
	}
	defer unfollow()
	cfg.Workers = slices.DeleteFunc(workers, func(w messages.Worker) bool { return !r.shared.Guard.Serves(w) })
	return newLoop(r, cfg).run()
}

// HandOver notes that the run is let go on purpose, after Drive has returned. If that
// cannot be stored, the run counts one more lost owner.
func (r *Run) HandOver() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := r.hold.Update(ctx, func(run *journal.Run) { run.HandedOver = true }); err != nil {
		r.log.Debug("the hand-over was not stored", "error", err)
	}
}

// configure reads from etcd what the driver starts from.
func (r *Run) configure(request *engine.Request) (driver.Config, error) {
	shared := r.shared
	found, past, err := r.hold.Load(r.ctx)
	cfg := driver.Config{
		Run: r.info, Epoch: r.epoch, Request: request, Found: found[""].Stack, Past: past, Parts: map[string]journal.Stack{},
		Embedded: shared.Embedded, Quarantine: shared.Quarantine, Patience: min(max(2*shared.Lease, 10*time.Second), time.Minute),
		Rand: rand.New(rand.NewPCG(rand.Uint64(), 0)), Occupancy: shared.Occupancy, Hide: shared.Store.Name,
		UsePool: func(stack, pool string) error { return shared.Guard.UsePool(r.info, stack, pool) },
	}
	for folder := range r.info.Stacks {
		cfg.Parts[folder] = found[folder].Stack
	}
	if err == nil && request != nil && request.AtRevision != nil && *request.AtRevision != found[""].Revision {
		err = engine.ErrMoved
	}
	if err != nil || request != nil {
		return cfg, err
	}
	cfg.Saved, err = r.hold.SavedUnder(r.ctx, programPrefix)
	if err != nil {
		return cfg, err
	}
	saved, err := r.hold.Saved(r.ctx, RequestName)
	if err != nil || saved == nil {
		return cfg, err
	}
	return cfg, wire.Unmarshal(saved, &cfg.Request)
}

// refuse ends a run that has done nothing.
func (r *Run) refuse(why error) error {
	end := driver.End{Run: r.info, Ending: engine.Ending{Run: r.info.ID, Summary: engine.Summary{Diags: diag.FromError(why)}}}
	end.Run.Status = journal.Failed
	end.Run.Ended = time.Now().UTC()
	ending, err := r.storeEnd(end)
	if err == nil {
		r.feed.finish(ending)
	}
	return err
}

func (r *Run) onWorker(w messages.Worker, present bool) {
	if present && !r.shared.Guard.Serves(w) {
		return
	}
	r.events.Put(func(d *driver.Driver, now time.Time) {
		if present {
			d.WorkerUp(now, w)
		} else {
			d.WorkerLost(now, w.ID)
		}
	})
}

// Report takes a worker's message.
func (r *Run) Report(from wire.Peer, report messages.Report) {
	if from == r.info.Client && len(report.Results)+len(report.Asks) > 0 {
		r.files.Touch()
	}
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Report(now, from, report) })
}

// Turns takes the news of the run's tickets.
func (r *Run) Turns(turns []lease.Turn) {
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Turns(now, turns) })
}

// Answer takes the user's answer to one of the run's questions.
func (r *Run) Answer(round int, approved bool) {
	r.events.Put(func(d *driver.Driver, now time.Time) {
		// An answer that is repeated must not pass for that to the next question.
		if d.Asks(round) {
			d.Answer(now, approved)
		}
	})
}

// Decide takes a second person's verdict, and returns when it is stored.
func (r *Run) Decide(v driver.Verdict) (lacking []string, err error) {
	type answer struct {
		lacking []string
		err     error
	}
	done := make(chan answer, 1)
	v.Done = func(lacking []string, err error) { done <- answer{lacking, err} }
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Decide(now, v) })
	select {
	case a := <-done:
		return a.lacking, a.err
	case <-r.ctx.Done():
	}
	// A rejection is stored just before the run ends.
	if len(done) == 0 {
		return nil, rpc.ErrUnreachable
	}
	a := <-done
	return a.lacking, a.err
}

// Stop cancels or aborts the run, on the user's word.
func (r *Run) Stop(halt engine.Halt) {
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Stop(now, halt) })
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
