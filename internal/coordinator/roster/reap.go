package roster

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/presence"
)

const (
	reapEvery = 250 * time.Millisecond
	// stopTime is how long past its cutoff a worker may take to stop its providers.
	stopTime = 3 * time.Second
)

// absence is one spell of a worker's being away.
type absence struct {
	worker   string
	revision int64
}

// Reap gives up the workers that have been away for longer than their cutoff, until ctx
// ends. Each coordinator counts by its own clock from when it first saw a worker away,
// so it can only be late. It starts again after etcd has been silent for longer than
// gap, since no worker could come back meanwhile.
func (r *Roster) Reap(ctx context.Context, gap time.Duration, log *slog.Logger) {
	var since map[absence]time.Time
	var lastRead time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reapEvery):
		}
		if !slices.ContainsFunc(r.List(), func(m presence.Member) bool { return m.Away }) {
			continue
		}
		if _, err := r.Refresh(ctx); err != nil {
			continue
		}
		now := time.Now()
		if now.Sub(lastRead) > gap+reapEvery {
			since = nil
		}
		lastRead = now
		since = r.giveUpOverdue(ctx, since, now, log)
	}
}

// giveUpOverdue takes the times at which absences were first seen, and returns those that go on.
func (r *Roster) giveUpOverdue(ctx context.Context, before map[absence]time.Time, now time.Time, log *slog.Logger) map[absence]time.Time {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	since := map[absence]time.Time{}
	for _, m := range r.List() {
		if !m.Away {
			continue
		}
		spell := absence{m.ID, m.Revision}
		since[spell] = now
		if first, known := before[spell]; known {
			since[spell] = first
		}
		if now.Sub(since[spell]) < m.Cutoff+stopTime {
			continue
		}
		// If this fails, the next round tries again.
		if done, _ := presence.GiveUp(ctx, r.etcd, m); done {
			log.Warn("a worker has been away past its cutoff, and is given up", "worker", m.ID)
		}
	}
	return since
}
