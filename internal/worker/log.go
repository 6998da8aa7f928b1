package worker

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
)

const (
	// Lines wait for logDelay to be sent together, or until there are logBatch bytes of them.
	logDelay = 100 * time.Millisecond
	logBatch = 256 << 10
	// After a batch that gets no answer, lines are dropped for logRest, so that a user who has gone slows no run.
	logRest = 10 * time.Second
)

// logRelay sends what one run's providers log to the run's owner. A nil one has nothing to send.
type logRelay struct {
	ctx context.Context
	bus *rpc.Conn
	run string

	// sending keeps batches in order.
	sending sync.Mutex

	mu         sync.Mutex
	owner      string
	lines      []byte
	restsUntil time.Time
}

func (r *logRelay) setOwner(owner string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if owner != r.owner {
		r.owner = owner
		r.restsUntil = time.Time{}
	}
}

// write holds up a provider that logs faster than its user takes the lines.
func (r *logRelay) write(lines []byte) {
	r.mu.Lock()
	if len(r.lines) == 0 {
		time.AfterFunc(logDelay, r.flush)
	}
	r.lines = append(r.lines, lines...)
	full := len(r.lines) >= logBatch
	r.mu.Unlock()
	if full {
		r.flush()
	}
}

// flush returns when the user has the lines so far, or they are given up.
func (r *logRelay) flush() {
	if r == nil {
		return
	}
	r.sending.Lock()
	defer r.sending.Unlock()
	r.mu.Lock()
	batch := messages.Log{Run: r.run, Lines: r.lines}
	owner := r.owner
	resting := time.Now().Before(r.restsUntil)
	r.lines = nil
	r.mu.Unlock()
	if len(batch.Lines) == 0 || resting {
		return
	}
	if err := r.bus.Request(r.ctx, rpc.Coordinator(owner), batch, &messages.Empty{}, messages.LogPatience); err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		// A new owner may have come meanwhile.
		if r.owner == owner {
			r.restsUntil = time.Now().Add(logRest)
		}
	}
}
