// Package coordinator is the service that owns runs: it answers CLIs and workers,
// takes over the runs of coordinators that have died, and keeps etcd tidy. It knows
// no language, runs no user code and reads no user's file from its own disk.
package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/coordinator/evaluator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/overview"
	"github.com/flotilla-iac/flotilla/internal/coordinator/roster"
	"github.com/flotilla-iac/flotilla/internal/coordinator/run"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	coordinatorsPrefix = "/flotilla/coordinators/"
	permitsPrefix      = "/flotilla/permits/"
)

// Config is what a Coordinator is given once. For the fields without a comment,
// see run.Shared.
type Config struct {
	NATS *nats.Conn
	// User is the NATS user's name.
	User string
	Etcd *clientv3.Client
	Ring *seal.Ring
	// Languages names those that Launch can run.
	Languages []string
	Launch    evaluator.Launcher
	Log       *slog.Logger

	// Logins says that NATS tells its users apart. Access is nil without an access file.
	Logins bool
	Access *access.File
	// Outputs picks from a stack's records those that a user who may read only its outputs gets.
	Outputs func(records map[string][]byte) map[string][]byte
	// AuditKeep is how long the audit trail is kept.
	AuditKeep time.Duration

	Lease, Quarantine    time.Duration
	Embedded             bool
	LowSpace             func() error
	Committed, Permitted func(time.Duration)
}

// Coordinator serves one term after another.
type Coordinator struct {
	cfg     Config
	store   *state.Store
	roster  *roster.Roster
	outage  *outage
	stop    context.CancelFunc
	loops   sync.WaitGroup
	current atomic.Pointer[term]
}

// term is a coordinator under one lease. When that ends, so does its hold on
// every run, and it comes back under a new id.
type term struct {
	run.Shared
	// life ends when the coordinator is told to stop, and ctx with the term.
	life      context.Context
	ctx       context.Context
	end       context.CancelFunc
	owner     state.Owner
	languages []string
	outage    *outage
	logins    bool
	access    *access.File
	outputs   func(map[string][]byte) map[string][]byte
	auditKeep time.Duration
	// recent holds the reads that have been audited within sameRead.
	recent sync.Map
	// work counts the term's goroutines.
	work sync.WaitGroup
	// tidy wakes the housekeeping.
	tidy chan struct{}
	// overviews remembers the stacks' sizes, and what runs have found.
	overviews overview.Cache

	mu   sync.Mutex
	runs map[string]*run.Run
	// claimed holds the runs that a goroutine is starting, driving or editing for.
	claimed map[string]bool
}

// Start joins the fleet. The context bounds only this call.
func Start(ctx context.Context, cfg Config) (*Coordinator, error) {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{cfg: cfg, store: store, roster: roster.New(cfg.Etcd)}
	if !cfg.Embedded {
		c.outage = newOutage(ctx, cfg.Etcd)
	}
	var life context.Context
	life, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	t, err := c.begin(ctx, life)
	if err != nil {
		c.stop()
		return nil, err
	}
	c.loops.Go(func() { c.roster.Watch(life) })
	c.loops.Go(func() { c.serve(life, t) })
	if cfg.Access != nil {
		c.loops.Go(func() { cfg.Access.Follow(life, c.rulesEdited) })
	}
	return c, nil
}

// Close gives up the lease, so that another coordinator takes the runs over at once.
func (c *Coordinator) Close() {
	c.stop()
	c.loops.Wait()
}

// Ready reports whether the coordinator holds a lease and reaches NATS.
func (c *Coordinator) Ready() bool {
	t := c.current.Load()
	return t != nil && t.Session.Valid() && t.Bus.Connected()
}

// Load is what a coordinator has in hand.
type Load struct {
	Runs int
	// Queued calls wait for a slot, and Blocked ones for a permit.
	Queued, Blocked, Running int
}

// Load sums up the coordinator's runs.
func (c *Coordinator) Load() (load Load) {
	t := c.current.Load()
	if t == nil {
		return load
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, r := range t.runs {
		if t.claimed[id] {
			queued, blocked, running := r.Load()
			load = Load{load.Runs + 1, load.Queued + queued, load.Blocked + blocked, load.Running + running}
		}
	}
	return load
}

func (c *Coordinator) serve(life context.Context, t *term) {
	for {
		select {
		case <-t.ctx.Done():
		case <-t.Session.Done():
			c.cfg.Log.Warn("the lease has ended; giving up all runs", "coordinator", t.owner.ID)
		}
		c.current.Store(nil)
		t.close()
		for t = nil; t == nil; {
			if life.Err() != nil {
				return
			}
			ctx, cancel := context.WithTimeout(life, 10*time.Second)
			var err error
			if t, err = c.begin(ctx, life); err != nil {
				c.cfg.Log.Warn("cannot join the fleet", "error", err)
				pause(life, time.Second)
			}
			cancel()
		}
	}
}

func (c *Coordinator) begin(ctx, life context.Context) (*term, error) {
	cfg, id := c.cfg, messages.NewPeerID()
	session, err := lease.NewSession(ctx, cfg.Etcd, coordinatorsPrefix+id, "", cfg.Lease)
	if err != nil {
		return nil, fmt.Errorf("taking a lease: %w", err)
	}
	t := &term{
		owner: state.Owner{ID: id, Fence: session.Fence()}, languages: cfg.Languages, life: life, outage: c.outage,
		logins: cfg.Logins, access: cfg.Access, outputs: cfg.Outputs, auditKeep: cfg.AuditKeep,
		runs: map[string]*run.Run{}, claimed: map[string]bool{}, tidy: make(chan struct{}, 1),
		Shared: run.Shared{
			Etcd: cfg.Etcd, Store: c.store, Session: session, Roster: c.roster, Occupancy: &sched.Occupancy{},
			Bus:    rpc.New(cfg.NATS, wire.Peer{Role: wire.Coordinator, User: cfg.User, ID: id}, cfg.Log),
			Cache:  &files.Cache{NATS: cfg.NATS, Ring: cfg.Ring, Name: c.store.Name},
			Launch: cfg.Launch, Log: cfg.Log.With("coordinator", id),
			Lease: cfg.Lease, Quarantine: cfg.Quarantine, Embedded: cfg.Embedded,
			LowSpace: cfg.LowSpace, Committed: cfg.Committed, Permitted: cfg.Permitted,
		},
	}
	t.Guard = guard{t}
	t.ctx, t.end = context.WithCancel(life)
	if t.Permits, err = lease.OpenPermits(ctx, session, permitsPrefix, t.routeTurns); err == nil && cfg.Embedded {
		err = t.closeInterrupted(ctx)
	}
	if err == nil {
		err = t.noticeRestore(ctx)
	}
	if err == nil {
		err = t.Bus.Listen(t.receive)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	if !cfg.Embedded {
		t.spawn(t.watchOrphans)
		t.spawn(t.keepHouse)
		t.spawn(t.watchUnsettled)
		t.spawn(func() { t.Roster.Reap(t.ctx, t.Lease/2, t.Log) })
	}
	c.current.Store(t)
	t.Log.Info("ready")
	return t, nil
}

// spawn runs f as part of the term, unless that is over.
func (t *term) spawn(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.work.Go(f)
	}
}

func (t *term) close() {
	t.mu.Lock()
	t.end()
	t.mu.Unlock()
	t.Bus.Close()
	t.work.Wait()
	if t.Permits != nil {
		t.Permits.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := t.Session.Close(ctx); err != nil {
		t.Log.Debug("the lease is left to run out", "error", err)
	}
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
