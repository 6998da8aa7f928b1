package coordinator

import (
	"context"
	"errors"
	"time"
)

const (
	// tidyGap is the least time between rounds, and so how long a read at a past
	// revision is safe from compaction.
	tidyGap   = 2 * time.Second
	tidyEvery = time.Minute
	// chunkAge is how long a write of a large value may take.
	chunkAge = 10 * time.Minute
)

// keepHouse expires old runs and compacts etcd, after runs and now and then.
func (t *term) keepHouse() {
	var mark int64
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-t.tidy:
		case <-time.After(tidyEvery):
		}
		err := errors.Join(t.Store.Expire(t.ctx, time.Now()), t.Store.Sweep(t.ctx, time.Now().Add(-chunkAge)))
		err = errors.Join(err, t.Store.ExpireAudit(t.ctx, time.Now().Add(-t.auditKeep)))
		if mark > 0 {
			// A role that may not compact leaves that to etcd's own settings.
			err = errors.Join(err, t.Store.Compact(t.ctx, mark))
		}
		if err != nil {
			t.Log.Debug("housekeeping fell short", "error", err)
		}
		mark, _ = t.Store.Now(t.ctx)
		pause(t.ctx, tidyGap)
	}
}

// Tidy does all housekeeping at once. It is for an embedded fleet that has been
// closed, where nobody else reads or writes.
func (c *Coordinator) Tidy(ctx context.Context) error {
	if err := errors.Join(c.store.Expire(ctx, time.Now()), c.store.Sweep(ctx, time.Now().Add(time.Second))); err != nil {
		return err
	}
	now, err := c.store.Now(ctx)
	if err != nil {
		return err
	}
	return c.store.Compact(ctx, now)
}
