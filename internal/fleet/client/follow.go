package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// abortPatience is how long the CLI stays after an abort that gets no ending.
	abortPatience = 10 * time.Second
	// settlePatience is how long a run waits to start while an earlier one's call may be
	// running. It outlasts the default lease, cutoff and quarantine together.
	settlePatience = 5 * time.Minute
	settleRetry    = 500 * time.Millisecond
)

// Run starts a run and follows it to its end.
func (c *Client) Run(ctx context.Context, r engine.Request, o engine.Observer) (ending engine.Ending, err error) {
	if r.Detach && c.Embedded() {
		return ending, errors.New("-detach needs a fleet: the embedded one ends with this command")
	}
	if err := c.enlist(); err != nil {
		return ending, err
	}
	if r.Shell, err = c.describeShell("", r.Policy); err != nil {
		return ending, err
	}
	for i, part := range r.Parts {
		if r.Parts[i].Shell, err = c.describeShell(part.Folder, part.Policy); err != nil {
			return ending, diag.FromError(err).About(engine.Qualified(part.Folder, "")).Err()
		}
	}
	if wanted := c.opts.Log.Providers; wanted != nil {
		r.Log = &wanted.LogWish
	}
	c.origin.Nest(r.Nested)
	start := messages.Start{Run: messages.NewRunID(time.Now()), Request: r, Host: messages.Hostname()}
	if len(r.Ephemeral) > 0 {
		c.origin.WithholdVariables(r.EphemeralFiles...)
		c.ephemeral.Store(start.Run, r.Ephemeral)
		defer c.ephemeral.Delete(start.Run)
	}
	defer c.serveMirror(ctx, start.Run, r.Mirror)()
	c.origin.MayRead(r.MayRead...)
	span := telemetry.StartCommand(r.Command, r.Stack, start.Run)
	defer func() { span.End(err != nil || ending.Summary.Diags.HasErrors()) }()
	start.Trace = span.Parent()
	if err := c.start(ctx, start, o); err != nil {
		return ending, err
	}
	if o.Started != nil {
		o.Started(start.Run, r.Language, telemetry.Link(start.Trace, c.getenv))
	}
	return c.follow(ctx, start.Run, o, r.Detach)
}

// start starts a run as soon as no call of an earlier one may be running on its stack.
func (c *Client) start(ctx context.Context, start messages.Start, o engine.Observer) error {
	giveUp := time.After(settlePatience)
	for first := true; ; first = false {
		err := c.ask(ctx, "", start, &messages.Empty{})
		if !errors.Is(err, engine.ErrUnsettled) {
			return err
		}
		if first && o.Progress != nil {
			o.Progress([]engine.Progress{{Stage: engine.StageNotice, Text: fmt.Sprintf("Waiting, since %v.", err)}})
		}
		select {
		case <-time.After(settleRetry):
		case <-giveUp:
			return fmt.Errorf("%w; nothing was changed, and the wait ends when that worker answers or is stopped", err)
		case <-o.Interrupts:
			return fmt.Errorf("%w; nothing was changed", err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Attach follows a run that is under way or has ended.
func (c *Client) Attach(ctx context.Context, id string, o engine.Observer) (engine.Ending, error) {
	run, err := c.Describe(ctx, id)
	if err != nil {
		return engine.Ending{}, err
	}
	if o.Started != nil {
		o.Started(id, run.Language, telemetry.Link(run.Trace, c.getenv))
	}
	return c.follow(ctx, id, o, false)
}

// follower passes a run's feed to an observer, from one owner after another.
type follower struct {
	*Client
	run      string
	observer engine.Observer
	owner    wire.Peer
	epoch    uint32
	next     int
	seen     map[string]bool
	// answers holds the user's by round; a new owner asks again.
	answers map[int]bool
	// interrupted ends at the first Ctrl-C.
	interrupted context.Context
}

func (c *Client) follow(ctx context.Context, run string, o engine.Observer, detach bool) (engine.Ending, error) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	interrupted, interrupt := context.WithCancel(ctx)
	defer interrupt()
	f := &follower{Client: c, run: run, observer: o, seen: map[string]bool{}, answers: map[int]bool{}, interrupted: interrupted}
	watchers.Go(func() { f.passInterrupts(ctx, &watchers, interrupt, quit) })

	for {
		news, err := f.news(ctx)
		if err != nil {
			if ctx.Err() != nil {
				return engine.Ending{}, context.Cause(ctx)
			}
			return engine.Ending{}, fmt.Errorf("lost sight of run %s, which may still be going on: %w", run, err)
		}
		if f.epoch != 0 && news.Epoch > f.epoch {
			f.notice("Another coordinator has taken the run over.")
		}
		f.epoch, f.next = news.Epoch, news.Next
		for _, e := range news.Events {
			if err := f.observe(ctx, e, news.Ending != nil); err != nil {
				return engine.Ending{}, err
			}
			if (e.Approved || e.InReview) && detach {
				if f.mayLeave(e) {
					return engine.Ending{Run: run, Detached: true}, nil
				}
				detach = false
			}
		}
		if news.Ending != nil {
			return *news.Ending, nil
		}
	}
}

// mayLeave reports whether an approved run can do without this machine, and tells the user if not.
func (f *follower) mayLeave(approval messages.Event) bool {
	if approval.Local {
		f.notice("This run needs this machine, so the command stays with it.")
		return false
	}
	if !f.origin.Suffices() {
		f.notice("This run may read files that are not stored with it, so the command stays with it.")
		return false
	}
	return true
}

func (f *follower) news(ctx context.Context) (news messages.News, err error) {
	err = f.persist(ctx, outage, func(patience time.Duration) (err error) {
		if f.owner.ID == "" {
			if f.owner, err = f.locate(ctx, f.run, patience); err != nil {
				return err
			}
		}
		err = f.bus.Request(ctx, f.owner, messages.Follow{Run: f.run, Epoch: f.epoch, Next: f.next}, &news, messages.FollowWait+patience)
		if errors.Is(err, rpc.ErrUnreachable) {
			f.owner = wire.Peer{}
		}
		return err
	})
	return news, err
}

func (f *follower) observe(ctx context.Context, e messages.Event, ended bool) error {
	o := f.observer
	switch {
	case len(e.Progress) > 0 && o.Progress != nil:
		o.Progress(e.Progress)
	case e.Message != nil && o.Message != nil && !f.seen[e.Once]:
		f.seen[e.Once] = e.Once != ""
		o.Message(e.Message)
	case e.Question && o.Approve != nil && !ended:
		if _, given := f.answers[e.Round]; !given {
			f.answers[e.Round] = f.askUser()
		}
		return f.ask(ctx, f.run, messages.Answer{Run: f.run, Round: e.Round, Approved: f.answers[e.Round]}, &messages.Empty{})
	}
	return nil
}

// askUser asks for approval, and withdraws the question if the run ends meanwhile.
func (f *follower) askUser() bool {
	ctx, cancel := context.WithCancel(f.interrupted)
	watcher := *f
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			news, err := watcher.news(ctx)
			if err != nil || news.Ending != nil {
				cancel()
				return
			}
			watcher.epoch, watcher.next = news.Epoch, news.Next
		}
	})
	defer watching.Wait()
	defer cancel()
	return f.observer.Approve(ctx)
}

func (f *follower) notice(text string) {
	if f.observer.Progress != nil {
		f.observer.Progress([]engine.Progress{{Stage: engine.StageNotice, Text: text}})
	}
}

func (f *follower) passInterrupts(ctx context.Context, watchers *sync.WaitGroup, interrupt func(), quit func(error)) {
	var giveUp <-chan time.Time
	for count := 1; ; count++ {
		select {
		case <-ctx.Done():
			return
		case <-giveUp:
			quit(fmt.Errorf("run %s was told to abort, but has not confirmed it; \"flotilla runs\" shows how it stands", f.run))
			return
		case <-f.observer.Interrupts:
		}
		if count == 2 {
			giveUp = time.After(abortPatience)
		}
		watchers.Go(func() {
			if err := f.Cancel(ctx, f.run, count > 1); err != nil {
				f.log.Debug("the run was not stopped", "error", err)
			}
			interrupt()
		})
	}
}
