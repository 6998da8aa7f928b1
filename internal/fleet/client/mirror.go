package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
)

// Writers lists the kept runs that had a stack's lock, oldest first.
func (c *Client) Writers(ctx context.Context, stack string) ([]engine.Writer, error) {
	return query[[]engine.Writer](ctx, c, messages.QueryWriters, stack)
}

// keeper passes a run's groups to its mirror: each once, and none after a later one.
type keeper struct {
	mirror *engine.Mirror
	// ctx ends when the command stops following the run.
	ctx context.Context

	mu     sync.Mutex
	epoch  uint32
	number uint64
	// answer is that of the group with that epoch and number.
	answer error
}

// serveMirror answers a run's groups until stop is called, which waits for the one in hand.
func (c *Client) serveMirror(ctx context.Context, run string, mirror *engine.Mirror) (stop func()) {
	if mirror == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	k := &keeper{mirror: mirror, ctx: ctx}
	c.keepers.Store(run, k)
	return func() {
		c.keepers.Delete(run)
		cancel()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.mirror = nil
	}
}

func (c *Client) keep(in *rpc.Incoming) error {
	var request messages.Keep
	if err := in.Decode(&request); err != nil {
		return err
	}
	k, ok := c.keepers.Load(request.Group.Run)
	if !ok {
		return fmt.Errorf("the flotilla command no longer follows run %s", request.Group.Run)
	}
	return k.(*keeper).keep(request)
}

func (k *keeper) keep(request messages.Keep) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.mirror == nil:
		return errors.New("the flotilla command no longer follows the run")
	case request.Epoch < k.epoch || request.Epoch == k.epoch && request.Number < k.number:
		return errors.New("a later group has been kept")
	case request.Epoch == k.epoch && request.Number == k.number:
		return k.answer
	}
	k.epoch = request.Epoch
	k.number = request.Number
	k.answer = k.mirror.Keep(k.ctx, request.Group)
	return k.answer
}
