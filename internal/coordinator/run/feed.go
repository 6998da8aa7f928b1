package run

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
)

const (
	// linger lets progress gather, so that a busy run costs few messages.
	linger = 40 * time.Millisecond
	// keepRead is how much of what the starter has read is kept for one who
	// attaches, and keepUnread how much progress waits for a starter who is slow or gone.
	keepRead   = 4 << 20
	keepUnread = 128 << 20
)

// feed is what a run tells its followers, who ask for it by position.
type feed struct {
	epoch uint32

	mu     sync.Mutex
	events []messages.Event
	// size is that of the events from shed on; those before have been emptied.
	size, shed int
	// confirmed counts the events that the run's starter has; urgent and
	// messages count those up to the last that is not progress, and the last message.
	confirmed, urgent, messages int
	ending                      *engine.Ending
	closed                      bool
	changed                     chan struct{}
}

func newFeed(epoch uint32) *feed { return &feed{epoch: epoch, changed: make(chan struct{})} }

func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *feed) add(e messages.Event) {
	f.update(func() {
		f.events, f.size = append(f.events, e), f.size+sizeOf(e)
		if e.Progress == nil {
			f.urgent = len(f.events)
		}
		if e.Message != nil {
			f.messages = len(f.events)
		}
		f.trim()
	})
}

func sizeOf(e messages.Event) int {
	size := len(e.Message)
	for _, p := range e.Progress {
		size += 64 + len(p.Address) + len(p.Text)
	}
	return size
}

func (f *feed) trim() {
	for f.size > keepRead && f.shed < f.confirmed || f.size > keepUnread && f.events[f.shed].Message == nil {
		e := &f.events[f.shed]
		f.size -= sizeOf(*e)
		e.Progress, e.Message = nil, nil
		f.shed++
	}
}

// withdrawQuestion keeps one who attaches later from being asked again.
func (f *feed) withdrawQuestion() {
	f.update(func() {
		for i := range f.events {
			f.events[i].Question = false
		}
	})
}

func (f *feed) finish(ending engine.Ending) { f.update(func() { f.ending = &ending }) }

func (f *feed) close() { f.update(func() { f.closed = true }) }

func (f *feed) read(ctx context.Context, from messages.Follow, starter bool) (messages.News, error) {
	if from.Epoch > f.epoch {
		return messages.News{}, rpc.ErrUnreachable
	}
	next := 0
	f.update(func() {
		if from.Epoch == f.epoch {
			next = min(max(from.Next, 0), len(f.events))
		}
		if starter {
			f.confirmed = max(f.confirmed, next)
			f.trim()
		}
	})
	timer := time.NewTimer(messages.FollowWait)
	defer timer.Stop()
	for due, lingering := false, false; ; {
		f.mu.Lock()
		changed, some := f.changed, next < len(f.events)
		if due || f.urgent > next || f.ending != nil || f.closed {
			defer f.mu.Unlock()
			if f.closed && f.ending == nil {
				return messages.News{}, rpc.ErrUnreachable
			}
			return messages.News{Epoch: f.epoch, Next: len(f.events), Events: append([]messages.Event(nil), f.events[next:]...), Ending: f.ending}, nil
		}
		f.mu.Unlock()
		if some && !lingering {
			lingering = true
			timer.Reset(linger)
		}
		select {
		case <-ctx.Done():
			return messages.News{}, rpc.ErrUnreachable
		case <-timer.C:
			due = true
		case <-changed:
		}
	}
}

// awaitMessagesRead returns when the starter has every message, has gone, or has
// been slow for too long, as when its output is in a pager.
func (f *feed) awaitMessagesRead(ctx context.Context, present func() bool) {
	limit := time.After(10 * time.Second)
	for present() {
		f.mu.Lock()
		changed, read := f.changed, f.confirmed >= f.messages
		f.mu.Unlock()
		if read {
			return
		}
		select {
		case <-ctx.Done():
		case <-limit:
			return
		case <-changed:
		case <-time.After(100 * time.Millisecond):
		}
	}
}
