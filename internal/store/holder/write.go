package holder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Checkpoint writes the document with the edits so far, if they have changed it, and trims the journal.
func (h *Holder) Checkpoint(ctx context.Context) error { return h.write(ctx, nil, false, false) }

// Save makes next the state, and writes the document if that changes it, or with force.
// No Append may be under way. A lock that has been broken is taken again if it is free.
func (h *Holder) Save(ctx context.Context, next Stack, force bool) error {
	h.mu.Lock()
	rest := h.stack.EditTo(next)
	ahead := h.ahead
	h.mu.Unlock()
	if !ahead {
		return h.write(ctx, &next, force, true)
	}
	// What follows a run's edits joins them, so that the journal never has only the older value.
	if !isEmpty(rest) {
		h.note("", rest)
	}
	err := h.write(ctx, nil, force, true)
	h.mu.Lock()
	queued := len(h.unsaved) > 0
	h.mu.Unlock()
	// The journal may take what the document did not. Unsaved tells what remains.
	if err != nil && queued && h.journal != nil {
		_ = h.persist(ctx, reading, func(ctx context.Context) error { return h.send(ctx, entry{}) })
	}
	return err
}

// draft is a document on its way.
type draft struct {
	stack Stack
	// edits counts the edits that it holds, and from is the first entry that it may not hold.
	edits, from int
	// data is nil if the document that is there will do.
	data []byte
}

// write writes next, or else the stack in memory.
func (h *Holder) write(ctx context.Context, next *Stack, force, mayRelock bool) error {
	if err := h.writing.take(ctx); err != nil {
		return err
	}
	defer h.writing.give()
	d, needed := h.newDraft(next, force)
	var err error
	if needed {
		force = force || len(h.announced) > 0 || !h.stored.Equal(d.stack)
		err = h.persist(ctx, saving, func(ctx context.Context) error { return h.tryWrite(ctx, d, force, mayRelock) })
	}
	if err != nil || h.journal == nil {
		return err
	}
	if needed {
		_ = h.trim(ctx, d.from) // the next trim, or the next holder, makes up for it
	}
	if len(h.others) == 0 {
		return nil
	}
	// Edits may follow only when no older chain can be folded in again.
	if err := h.persist(ctx, reading, func(ctx context.Context) error { return retire(ctx, h.journal, h.others) }); err != nil {
		return fmt.Errorf("trimming the journal: %w", err)
	}
	h.others = nil
	return nil
}

func (h *Holder) newDraft(next *Stack, force bool) (d *draft, needed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	d = &draft{stack: h.stack, edits: h.saved + len(h.unsaved), from: h.next}
	if next != nil {
		d.stack = *next
	}
	d.stack = d.stack.Clone()
	// A chain is retired only under a mark, which proves that we were not sealed, and repeats its pending creates.
	repeats := len(d.stack.Pending) > 0 && !h.options.KeepsPending
	inherits := h.journal != nil && !h.marked && (len(h.found.marked) > 0 || repeats)
	return d, force || inherits || h.ahead || len(h.announced) > 0 || !h.stored.Equal(d.stack)
}

// tryWrite takes a draft as far as it can. Without changed it only marks the document that is there.
func (h *Holder) tryWrite(ctx context.Context, d *draft, changed, mayRelock bool) (err error) {
	if err := h.mayWrite(ctx, mayRelock); err != nil {
		return err
	}
	if len(h.announced) > 0 || h.mustCompare() {
		if err := h.catchUp(ctx, d); err != nil {
			return err
		}
	}
	if changed && d.data == nil {
		if d.data, err = h.format.Encode(d.stack, h.document.Data); err != nil {
			return unreadable{err}
		}
	}
	// Each try is marked anew, since that is also what tells a holder that it is sealed.
	if h.journal != nil {
		if err := h.send(ctx, entry{Mark: h.markFor(d)}); err != nil {
			return err
		}
	}
	document := h.document
	if changed {
		h.announce(sumOf(d.data))
		document.Data = d.data
		if document.Version, err = h.state.Write(ctx, d.data, h.document.Version); err != nil {
			return err
		}
		h.accepted.Store(true)
		// OpenTofu writes without a condition. If it has had the lock since before this write,
		// it will undo it, and the journal must stay.
		if h.journal != nil {
			if err := h.mayWrite(ctx, false); err != nil {
				return err
			}
		}
	}
	h.written(d, document)
	return nil
}

func (h *Holder) mayWrite(ctx context.Context, mayRelock bool) error {
	h.mu.Lock()
	// Without a journal the document is written for every group, and the heartbeat's look must do.
	look := h.journal != nil || since(h.checked) > min(time.Second, h.options.Silence/6)
	h.mu.Unlock()
	if look {
		if err := h.checkLock(ctx); err != nil {
			return err
		}
	}
	h.mu.Lock()
	why := h.whyStopped()
	h.mu.Unlock()
	if !errors.Is(why, errLockLost) || !mayRelock {
		return why
	}
	// A sealed holder must not even take the lock.
	if h.journal != nil {
		if err := h.send(ctx, entry{}); err != nil {
			return err
		}
	}
	if err := h.relock(ctx); err != nil {
		return err
	}
	// Not every store has conditions, and anyone may have had the lock meanwhile.
	h.announce(sumOf(h.document.Data))
	return nil
}

// mustCompare reports whether only a look at the document can show that someone else is
// at work. The stores that cannot tell of their lock also have no conditions.
func (h *Holder) mustCompare() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.journal == nil && (h.blind || h.lockID == "") && since(h.compared) > time.Second
}

func (h *Holder) announce(document sum) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.announced, document) {
		h.announced = append(h.announced, document)
	}
}

// catchUp finds out which document is there, after a write whose outcome is not known.
func (h *Holder) catchUp(ctx context.Context, d *draft) error {
	document, err := h.state.Read(ctx)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	there := sumOf(document.Data)
	switch {
	case there == sumOf(h.document.Data):
	case !slices.Contains(h.announced, there):
		h.overtaken = true
		return errOvertaken
	case d.data != nil && there == sumOf(d.data):
		// It is written again all the same: a backend may keep more than the document, such as its digest.
	default:
		d.data = nil
	}
	h.document = document
	h.compared = time.Now()
	return nil
}

func (h *Holder) markFor(d *draft) *mark {
	h.mu.Lock()
	defer h.mu.Unlock()
	current := sumOf(h.document.Data)
	m := &mark{Document: current, Over: current, From: d.from, Run: h.run, Pending: d.stack.PendingList()}
	if d.data != nil {
		m.Document = sumOf(d.data)
	}
	if len(h.others) > 0 {
		m.Folds = h.found.marked
	}
	return m
}

func (h *Holder) written(d *draft, document backend.Document) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.document = document
	h.stored = d.stack
	h.announced = nil
	h.base = d.from
	h.ahead = h.saved+len(h.unsaved) > d.edits
	if !h.ahead {
		h.stack = d.stack.Clone()
	}
	if h.journal == nil {
		h.settle(d.edits)
	}
}
