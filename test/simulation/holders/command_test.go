package holders

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
)

// command is one flotilla process. The world's mutex guards what changes.
type command struct {
	w    *world
	name string
	copy *workingCopy
	// rounds is how many groups it applies; with none it is a plan.
	rounds int
	noLock bool
	// At its step number strikeAt it is paused for pause or, if that is 0, killed.
	strikeAt int
	pause    time.Duration

	steps  int
	counts map[string]uint64
	wakes  time.Time
	dead   bool
	ended  bool
	kill   func()
	// held numbers the commands in the order in which they began a chain or, with no journal, took the lock.
	held int
}

// luck depends on the seed and on the request, and not on the order in which goroutines ask.
func (c *command) luck(what string) *rand.Rand {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	c.counts[what]++
	h := fnv.New64()
	fmt.Fprint(h, c.name, what, c.counts[what])
	return rand.New(rand.NewPCG(c.w.seed, h.Sum64()))
}

// travel is one step of the command: a way to or from a server. A pause holds up a
// request even after its context has ended, as a network may.
func (c *command) travel(_ context.Context, luck *rand.Rand) {
	time.Sleep(time.Duration(1 + luck.Int64N(int64(50*time.Millisecond))))
	c.w.mu.Lock()
	c.steps++
	if c.steps == c.strikeAt && !c.w.calm {
		c.strike()
	}
	wait := time.Until(c.wakes)
	c.w.mu.Unlock()
	if wait > 0 {
		time.Sleep(wait + time.Duration(luck.Int64N(1000)))
	}
}

func (c *command) strike() {
	c.w.logf("%s: struck, pause %s", c.name, c.pause)
	if c.pause > 0 {
		c.wakes = time.Now().Add(c.pause)
		return
	}
	c.dead = true
	c.kill()
}

func (c *command) isDead() bool {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	return c.dead
}

func (c *command) run() (err error) {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	c.kill = kill
	defer func() { c.w.ended(c, err) }()
	session, err := remote.Open(ctx, client{c}, link{c}, nil, remote.Options{Operation: "apply", NoLock: c.noLock, LockTimeout: 10 * time.Minute})
	if err != nil {
		return err
	}
	request := engine.Request{Changes: c.rounds > 0}
	err = session.Prepare(ctx, &request)
	if err == nil && request.Changes {
		session.During(ctx, time.Second, func() { err = c.apply(ctx, request.Mirror) })
	}
	return errors.Join(err, session.Close(ctx))
}

// apply is a run, which treats its mirror as the scheduler does.
func (c *command) apply(ctx context.Context, mirror *engine.Mirror) error {
	var run *writer
	err := client{c}.ask(ctx, func(e *workingCopy) (err error) {
		run, err = e.begin(c, "apply")
		return err
	})
	if err != nil {
		return err
	}
	defer c.w.do(func() { run.Open = false })
	luck := c.luck("run")
	var results engine.Edit
	for range c.rounds {
		address, doomed := c.choose(luck)
		pending := engine.Pending{Address: address, Type: "thing", Action: engine.ActionCreate, Run: run.Run, Reason: "under way"}
		group := engine.Group{Run: run.Run, Edit: results}
		if address != "" && doomed == "" {
			group.Edit.Pends = []engine.Pending{pending}
		}
		began := time.Now()
		if err := c.keep(ctx, mirror, group); err != nil {
			return err
		}
		c.travel(ctx, luck)
		results = engine.Edit{Resolves: []string{address}}
		if c.isDead() {
			return nil
		}
		if address == "" || mirror.Lease > 0 && time.Since(began) > mirror.Lease {
			continue
		}
		results.Writes = []engine.Write{c.w.call(address, doomed, "flotilla")}
		time.Sleep(time.Duration(luck.Int64N(int64(time.Second))))
		if !c.commit(results, pending, doomed) {
			return nil
		}
	}
	if luck.IntN(2) == 0 {
		return nil
	}
	return c.keep(ctx, mirror, engine.Group{Run: run.Run, Edit: results})
}

func (c *command) keep(ctx context.Context, mirror *engine.Mirror, group engine.Group) error {
	var superseded bool
	c.w.do(func() { superseded = c.held < c.w.holders })
	err := mirror.Keep(ctx, group)
	c.w.do(func() {
		switch {
		case errors.Is(err, holder.ErrFenced) && !c.wakes.IsZero():
			c.w.seen["a paused holder that is fenced"]++
		case err == nil && superseded:
			c.w.failf("two writers: %s was allowed to start a call after a later command held the state", c.name)
		case err == nil:
			c.w.holders = max(c.w.holders, c.held)
			for _, w := range group.Edit.Writes {
				c.w.durable[idOf(w.Value)] = true
			}
		}
	})
	return err
}

// choose gives an address to make an object at, or with doomed to delete that object from.
func (c *command) choose(luck *rand.Rand) (address, doomed string) {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	address = addressOf(luck.IntN(addresses))
	_, pending := c.copy.stack.Pending[address]
	doomed = idOf(c.copy.stack.Records[keyOf(address)])
	if pending || doomed != "" && luck.IntN(2) == 0 {
		return "", ""
	}
	return address, doomed
}

// commit puts a result in the working copy, and reports whether the run goes on. A fleet
// takes the result of a dead command's call; an embedded engine finds the create pending.
func (c *command) commit(results engine.Edit, pending engine.Pending, doomed string) bool {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	switch {
	case !c.dead || c.copy.fleet:
		c.copy.commit(results)
		c.w.committed[idOf(results.Writes[0].Value)] = c.copy
	case doomed == "":
		c.copy.commit(engine.Edit{Pends: []engine.Pending{pending}})
	}
	return !c.dead
}
