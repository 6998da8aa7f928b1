package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// watchers is how many runs are asked about at once.
const watchers = 16

// Overview sums up the stacks. resources has the beginnings of the keys of the records that are resources.
func (c *Client) Overview(ctx context.Context, resources []string) (stacks []messages.StackInfo, err error) {
	err = c.ask(ctx, "", messages.Overview{Resources: resources}, &stacks)
	return stacks, err
}

// Activities says, by run, what the open ones among some runs are doing, and who holds what they wait for.
func (c *Client) Activities(ctx context.Context, runs []journal.Run) (map[string]messages.Activity, error) {
	var mu sync.Mutex
	all := map[string]messages.Activity{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(watchers)
	locks := sync.OnceValues(func() ([]messages.Lock, error) { return c.Locks(ctx) })
	for _, run := range runs {
		if !run.Ended.IsZero() {
			continue
		}
		group.Go(func() error {
			activity, err := c.activity(ctx, run.ID)
			if err == nil {
				err = addHolders(run.ID, activity.Waits, locks)
			}
			mu.Lock()
			defer mu.Unlock()
			all[run.ID] = activity
			return err
		})
	}
	return all, group.Wait()
}

// activity asks the run's owner once. A list of runs must not wait for a takeover.
func (c *Client) activity(ctx context.Context, run string) (activity messages.Activity, err error) {
	owner, err := c.locate(ctx, run, quickAnswer)
	if err == nil {
		err = c.bus.Request(ctx, owner, messages.Watch{Run: run}, &activity, quickAnswer)
	}
	if errors.Is(err, rpc.ErrUnreachable) {
		return messages.Activity{Waits: []messages.Wait{{For: messages.AwaitTakeover}}}, nil
	}
	return activity, err
}

func addHolders(run string, waits []messages.Wait, list func() ([]messages.Lock, error)) error {
	if !slices.ContainsFunc(waits, func(w messages.Wait) bool { return w.For == messages.AwaitLimit || w.For == messages.AwaitRate }) {
		return nil
	}
	locks, err := list()
	holders := map[string][]messages.Ticket{}
	for _, lock := range locks {
		// Keys that are sensitive all have one name, so only those count at which the run has a ticket.
		own := func(t messages.Ticket) bool { return t.Run == run }
		if slices.ContainsFunc(lock.Waiters, own) || lock.Rate && slices.ContainsFunc(lock.Holders, own) {
			name := strings.TrimSpace(lock.Limit + " " + lock.Key)
			holders[name] = append(holders[name], lock.Holders...)
		}
	}
	for i, wait := range waits {
		if wait.For == messages.AwaitLimit || wait.For == messages.AwaitRate {
			waits[i].Holders = holders[strings.TrimSpace(wait.Name)]
		}
	}
	return err
}

// Address is the host and port of the fleet's NATS, without any login.
func (c *Client) Address() string { return c.nc.ConnectedAddr() }

// Ping fails with rpc.ErrUnreachable unless some coordinator answers within a few seconds.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.locate(ctx, "", 2*quickAnswer)
	return err
}
