package holder

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// startChain writes a new chain's first entry, and starts the heartbeat.
func (h *Holder) startChain(ctx context.Context, room backend.Objects) error {
	h.chain = newChainID()
	h.fenced = false
	h.oldest = 0
	h.outgoing = nil
	h.others = nil
	h.appended = time.Now()
	if room != nil {
		err := h.persist(ctx, reading, func(ctx context.Context) error {
			// The name is new, so only a try whose answer was lost can have taken it.
			return ignoring(room.Create(ctx, entryName(h.chain, 0), entry{}.encode()), backend.ErrChanged)
		})
		if ignoring(err, backend.ErrDenied) != nil {
			return err
		}
		if err == nil {
			h.journal = room
			h.next = 1
		}
	}
	beat, stop := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() { h.beat(beat) })
	h.stopBeating = func() {
		stop()
		beating.Wait()
	}
	return nil
}

// beat keeps the chain from falling silent, and looks whether the lock is still ours.
// What fails is tried again at the next beat.
func (h *Holder) beat(ctx context.Context) {
	period := h.options.Silence / 6
	for sleep(ctx, period) {
		try, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(2*period, 5*time.Second))
		// An append that is cut short may land after Close has removed the chain, so it gets a moment.
		forget := context.AfterFunc(ctx, func() {
			if sleep(try, 2*time.Second) {
				cancel()
			}
		})
		_ = h.checkLock(try)
		h.mu.Lock()
		quiet := since(h.appended) > period/2
		h.mu.Unlock()
		if quiet && h.journal != nil {
			_ = h.send(try, entry{})
		}
		forget()
		cancel()
	}
}

// Append makes a run's edit durable, and waits out a backend that fails. An edit whose
// Append fails is kept, and goes with the next write. With nil the caller may start
// what the edit announces, until Lease has passed since the call.
func (h *Holder) Append(ctx context.Context, run string, e engine.Edit) error {
	h.note(run, e)
	if h.journal == nil {
		return h.write(ctx, nil, false, false)
	}
	err := h.persist(ctx, saving, func(ctx context.Context) error {
		if err := h.send(ctx, entry{}); err != nil {
			return err
		}
		return h.checkStaleLock(ctx)
	})
	if err != nil {
		return err
	}
	h.accepted.Store(true)
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.whyStopped()
}

// checkStaleLock is for the holder that has been paused, and whose heartbeat has not caught up.
func (h *Holder) checkStaleLock(ctx context.Context) error {
	h.mu.Lock()
	stale := since(h.checked) > h.options.Silence/2
	h.mu.Unlock()
	if stale {
		return h.checkLock(ctx)
	}
	return nil
}

func (h *Holder) whyStopped() error {
	switch {
	case h.fenced:
		return ErrFenced
	case h.overtaken:
		return errOvertaken
	case h.lost:
		return errLockLost
	}
	return nil
}

// note applies an edit to the stack in memory, and queues it.
func (h *Holder) note(run string, e engine.Edit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if run != "" {
		h.run = run
	}
	h.unsaved = append(h.unsaved, h.describe(run, e))
	h.stack.Apply(e)
	h.ahead = true
}

func (h *Holder) describe(run string, e engine.Edit) edit {
	described := edit{Run: run, Resolves: e.Resolves, Pends: e.Pends}
	for _, w := range e.Writes {
		described.Writes = append(described.Writes, write{Key: w.Key, Value: w.Value, Was: sumOf(h.stack.Records[w.Key])})
	}
	return described
}

// send appends an entry with all queued edits. It makes one try.
func (h *Holder) send(ctx context.Context, e entry) error {
	if err := h.appending.take(ctx); err != nil {
		return err
	}
	defer h.appending.give()
	// An entry that may have been written goes again as it is. Its success proves nothing
	// of the fence, since a later holder may have trimmed it; the next entry's does.
	if h.outgoing != nil {
		if err := h.create(ctx); err != nil {
			return err
		}
	}
	if err := h.prepare(e); err != nil {
		return err
	}
	began := time.Now()
	if err := h.create(ctx); err != nil || since(began) < h.Lease() {
		return err
	}
	// In that time the SDK may have repeated the request by itself.
	if err := h.prepare(entry{}); err != nil {
		return err
	}
	return h.create(ctx)
}

func (h *Holder) prepare(e entry) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.Edits = h.unsaved
	if !h.marked && len(e.Edits) > 0 && e.Mark == nil {
		current := sumOf(h.document.Data)
		e.Mark = &mark{Document: current, Over: current, From: h.next, Pending: h.stored.PendingList()}
		h.base = h.next
	}
	if h.outgoing, err = e.encodeFor(h.format); err != nil {
		return err
	}
	h.marked = h.marked || e.Mark != nil
	h.sending = len(e.Edits)
	return nil
}

// create writes the outgoing entry.
func (h *Holder) create(ctx context.Context) error {
	if h.isFenced() {
		return ErrFenced
	}
	name := entryName(h.chain, h.next)
	began := time.Now()
	err := h.journal.Create(ctx, name, h.outgoing)
	if errors.Is(err, backend.ErrChanged) {
		var there []byte
		there, err = h.journal.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(there, h.outgoing) {
			err = ErrFenced
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		h.fenced = errors.Is(err, ErrFenced)
		return err
	}
	h.next++
	h.outgoing = nil
	h.appended = began
	h.settle(h.saved + h.sending)
	return nil
}

// settle notes that the edits up to a count are durable.
func (h *Holder) settle(count int) {
	h.unsaved = h.unsaved[count-h.saved:]
	h.saved = count
}

func (h *Holder) isFenced() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fenced
}

// trim deletes the chain's entries below a number.
func (h *Holder) trim(ctx context.Context, below int) error {
	var names []string
	for number := h.oldest; number < below; number++ {
		names = append(names, entryName(h.chain, number))
	}
	if len(names) == 0 {
		return nil
	}
	if err := h.journal.Delete(ctx, names...); err != nil {
		return err
	}
	h.oldest = below
	return nil
}

// closeChain removes the chain, or as much of it as may go. Whatever fails is left to the next holder.
func (h *Holder) closeChain(ctx context.Context, finished bool) {
	keep := h.marked && (!finished || h.ahead || len(h.others) > 0)
	if keep || h.marked && h.fenced {
		return
	}
	// The last entries stay for as long as there are pending creates, which other tools drop from the document.
	lasting := h.marked && len(h.stack.Pending) > 0 && !h.options.KeepsPending
	_ = h.persist(ctx, reading, func(ctx context.Context) error {
		if !h.marked {
			return h.trim(ctx, h.next)
		}
		// A part of the entries before the last mark could pass for a whole chain.
		if err := h.trim(ctx, h.base); err != nil {
			return err
		}
		if lasting {
			return h.send(ctx, entry{Closed: true})
		}
		return h.trim(ctx, h.next)
	})
}
