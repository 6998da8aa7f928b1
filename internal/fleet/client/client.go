// Package client is the CLI's connection to a fleet, or to the embedded one that
// it starts. It also hosts the worker for what belongs on the user's machine.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/embedded"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/worker"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// firstContact is how long a fleet may take to answer at all.
	firstContact = 5 * time.Second
	// outage is how long a fleet that has answered before may be silent.
	outage = 2 * time.Minute
	// quickAnswer is the patience for a request that takes no work.
	quickAnswer = 2 * time.Second
	// askAgain is how long one coordinator may be silent before another is tried.
	askAgain = 200 * time.Millisecond
)

// Client implements engine.Client, and the commands about a fleet as a whole.
type Client struct {
	opts   Options
	log    *slog.Logger
	nc     *nats.Conn
	bus    *rpc.Conn
	local  *embedded.Fleet
	origin *files.Origin
	worker *worker.Worker
	enlist func() error
	// ephemeral holds the Ephemeral input of the runs that this client follows, by run.
	ephemeral sync.Map
	// keepers holds a *keeper for each of those that has a mirror.
	keepers sync.Map
}

// Open connects to the fleet that the settings name. Without one it locks the
// store, or fails with engine.ErrBusy, and starts the embedded fleet.
func Open(ctx context.Context, opts Options) (_ *Client, err error) {
	c := &Client{opts: opts}
	c.log = cmp.Or(opts.Log.Own, slog.New(slog.DiscardHandler))
	if c.getenv("FLOTILLA_LOG") != "" {
		c.log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	defer func() {
		if err != nil {
			_ = c.Close() // the first error is the one to tell
		}
	}()
	self := wire.Peer{Role: wire.Client, User: "embedded", ID: messages.NewPeerID()}
	if opts.Settings.Fleet() {
		c.nc, self.User, err = opts.Settings.nats.Connect("flotilla "+self.ID, opts.Settings.insecure, c.log)
	} else {
		err = c.startEmbedded(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.bus = rpc.New(c.nc, self, c.log)
	c.origin = files.NewOrigin(opts.Dir, c.getenv("HOME"))
	if opts.Log.File != "" {
		c.origin.Withhold(opts.Log.File)
	}
	if err := c.hostWorker(); err != nil {
		return nil, err
	}
	if err := c.bus.Listen(c.receive); err != nil {
		return nil, err
	}
	c.enlist = sync.OnceValue(func() error { return c.worker.Start(context.WithoutCancel(ctx)) })
	if c.local == nil {
		err = c.persist(ctx, firstContact, func(patience time.Duration) error {
			_, err := c.locate(ctx, "", patience)
			return err
		})
	}
	return c, err
}

func (c *Client) startEmbedded(ctx context.Context) (err error) {
	cfg := embedded.Config{Store: c.opts.Store, Getenv: c.getenv, Programs: c.opts.Programs, Log: c.log}
	if cfg.Quarantine, err = c.duration("FLOTILLA_QUARANTINE", messages.DefaultQuarantine, 0); err != nil {
		return err
	}
	if c.local, err = embedded.Start(ctx, cfg); err != nil {
		return err
	}
	c.nc, err = c.local.Connect()
	return err
}

func (c *Client) getenv(name string) string {
	for _, entry := range slices.Backward(c.opts.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (c *Client) receive(in *rpc.Incoming) {
	if in.Kind == (messages.Orders{}).Kind() || in.Kind == (messages.Holding{}).Kind() {
		c.worker.Receive(in)
		return
	}
	if in.Kind == (messages.Recall{}).Kind() {
		value, err := c.recall(in)
		c.bus.Reply(in, value, err)
		return
	}
	if in.Kind == (messages.Keep{}).Kind() {
		go func() { c.bus.Reply(in, messages.Empty{}, c.keep(in)) }()
		return
	}
	if in.Kind == (messages.Log{}).Kind() {
		go func() { c.bus.Reply(in, messages.Empty{}, c.writeLog(in)) }()
		return
	}
	go func() {
		value, err := c.origin.Serve(in)
		c.bus.Reply(in, value, err)
	}()
}

func (c *Client) writeLog(in *rpc.Incoming) error {
	var batch messages.Log
	err := in.Decode(&batch)
	if wanted := c.opts.Log.Providers; err == nil && wanted != nil {
		wanted.Write(batch.Lines)
	}
	return err
}

// Close ends the connection, and the embedded fleet.
func (c *Client) Close() error {
	if c.worker != nil {
		c.worker.Close()
		c.bus.Close()
	}
	if c.nc != nil {
		c.nc.Close()
	}
	if c.local != nil {
		return c.local.Close()
	}
	return nil
}

// Embedded reports whether the fleet is inside this process.
func (c *Client) Embedded() bool { return c.local != nil }

// persist repeats a request, with growing patience, while the fleet is unreachable.
func (c *Client) persist(ctx context.Context, limit time.Duration, request func(patience time.Duration) error) error {
	began, patience := time.Now(), quickAnswer
	for {
		tried := time.Now()
		err := request(patience)
		if !errors.Is(err, rpc.ErrUnreachable) {
			return err
		}
		if time.Since(began) > limit {
			return fmt.Errorf("the fleet does not answer: %w; check that NATS, etcd and a coordinator are running", err)
		}
		if time.Since(tried) >= patience {
			patience = min(2*patience, 4*quickAnswer)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// locate asks whom to talk to. NATS hands each request to one coordinator, even
// to one that stands still, so it is asked again while the answer is awaited.
func (c *Client) locate(ctx context.Context, run string, patience time.Duration) (wire.Peer, error) {
	type answer struct {
		at  messages.Location
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first := make(chan answer, 1)
	for {
		go func() {
			var a answer
			a.err = c.bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Locate{Run: run}, &a.at, patience)
			select {
			case first <- a:
			default:
			}
		}()
		select {
		case a := <-first:
			return rpc.Coordinator(a.at.Coordinator), a.err
		case <-time.After(askAgain):
		}
	}
}

// ask makes a request of a run's owner, or of any coordinator if run is empty. It
// waits for as long as that coordinator is alive and may still be at work on it.
func (c *Client) ask(ctx context.Context, run string, body rpc.Body, reply any) error {
	work := 10 * time.Second
	return c.persist(ctx, outage, func(patience time.Duration) error {
		to, err := c.locate(ctx, run, patience)
		if err != nil {
			return err
		}
		began := time.Now()
		err = c.bus.Request(ctx, to, body, reply, work)
		if time.Since(began) >= work {
			work *= 3
		}
		return err
	})
}

// State reads a stack.
func (c *Client) State(ctx context.Context, stack string, version int64) (s engine.Snapshot, err error) {
	err = c.ask(ctx, "", messages.ReadState{Stack: stack, Version: version, OutputsSuffice: c.opts.OutputsSuffice}, &s)
	return s, err
}

// Revision returns a stack's revision.
func (c *Client) Revision(ctx context.Context, stack string) (int64, error) {
	var s engine.Snapshot
	err := c.ask(ctx, "", messages.ReadState{Stack: stack, HeadOnly: true}, &s)
	return s.Revision, err
}

// Write edits a stack.
func (c *Client) Write(ctx context.Context, stack, command string, revision int64, e engine.Edit) (int64, error) {
	return c.write(ctx, messages.WriteState{Stack: stack, Command: command, Revision: revision, Edit: e})
}

// DeleteStack forgets a stack and its history.
func (c *Client) DeleteStack(ctx context.Context, stack string) error {
	_, err := c.write(ctx, messages.WriteState{Stack: stack, Command: engine.CommandDeleteStack, Delete: true})
	return err
}

func (c *Client) write(ctx context.Context, w messages.WriteState) (int64, error) {
	w.Run, w.Host = messages.NewRunID(time.Now()), messages.Hostname()
	var s engine.Snapshot
	err := c.ask(ctx, "", w, &s)
	if errors.Is(err, messages.ErrInReview) {
		return c.awaitEdit(ctx, w)
	}
	return s.Revision, err
}

func query[T any](ctx context.Context, c *Client, what, name string) (answer T, err error) {
	err = c.ask(ctx, "", messages.Query{What: what, Name: name}, &answer)
	return answer, err
}

// Stacks lists the stacks' names.
func (c *Client) Stacks(ctx context.Context) ([]string, error) {
	return query[[]string](ctx, c, messages.QueryStacks, "")
}

// Workers lists the worker daemons that hold a lease.
func (c *Client) Workers(ctx context.Context) ([]messages.Worker, error) {
	return query[[]messages.Worker](ctx, c, messages.QueryWorkers, "")
}

// Runs lists the kept runs, oldest first.
func (c *Client) Runs(ctx context.Context) ([]journal.Run, error) {
	runs, err := query[[]journal.Run](ctx, c, messages.QueryRuns, "")
	for i, run := range runs {
		runs[i].User = run.Client.User
	}
	return runs, err
}

// Describe returns one run's description.
func (c *Client) Describe(ctx context.Context, run string) (journal.Run, error) {
	found, err := query[journal.Run](ctx, c, messages.QueryRun, run)
	found.User = found.Client.User
	return found, err
}

// Journal returns a run's intents and ends, without any values.
func (c *Client) Journal(ctx context.Context, run string) ([]journal.Entry, error) {
	return query[[]journal.Entry](ctx, c, messages.QueryJournal, run)
}

// Locks lists the limits' keys that are in use.
func (c *Client) Locks(ctx context.Context) ([]messages.Lock, error) {
	return query[[]messages.Lock](ctx, c, messages.QueryLocks, "")
}

// History lists a stack's kept versions, oldest first.
func (c *Client) History(ctx context.Context, stack string) ([]journal.Version, error) {
	return query[[]journal.Version](ctx, c, messages.QueryHistory, stack)
}

// Cancel has a run start nothing new, or, with abort, also interrupt its calls.
func (c *Client) Cancel(ctx context.Context, run string, abort bool) error {
	stop := messages.Stop{Run: run, Halt: messages.Cancel}
	if abort {
		stop.Halt = messages.Abort
	}
	return c.ask(ctx, run, stop, &messages.Empty{})
}
