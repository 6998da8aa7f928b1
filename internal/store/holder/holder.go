// Package holder holds a state in a team's backend for the length of one command: its
// lock, its document, and a journal beside the document. It knows no language.
//
// The journal has a chain of numbered entries for each holder. An entry is only ever
// created, never replaced, so whoever takes a chain's next number ends the chain. That
// is the fence, and it asks no more of a store than a conditional create.
//
// It keeps these invariants:
//   - A holder's first entry is there before it takes the lock, so every later holder sees its chain.
//   - A holder reads the state only after it has sealed every other chain.
//   - Append returns nil only when the edit is durable: in the journal, or in the
//     document where there is no room for a journal.
//   - A document is announced by a mark in the journal before it is written, so a sealed
//     holder begins no write, and a reader knows the documents of other tools.
//   - An entry is deleted only when a document that holds it has been written.
//   - Only a lock that names a chain is ever taken over, and only when that is silent.
//     A mistake in that is a nuisance and no danger, since safety rests on the seal.
package holder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Options says how a state is held.
type Options struct {
	// Operation is shown to whoever finds the state locked.
	Operation string
	// NoLock leaves the backend's lock alone. The holder still fences others out before it writes.
	NoLock      bool
	LockTimeout time.Duration
	// Overwriting takes a document that cannot be read for an empty one.
	Overwriting bool
	// Warn tells the user of something done unasked. It may be called from any goroutine.
	Warn func(summary, detail string, args ...any)

	// KeepsPending says that the team's other tools keep the document's pending creates,
	// and may end them. The journal then does not outlast the command for their sake.
	KeepsPending bool
	// Locked words the error for a lock that someone has, and Unlock is the command that
	// frees one, where OpenTofu's will not do. beats says that the holder has a heartbeat.
	Locked func(holder backend.LockInfo, beats bool) error
	Unlock string
	// Silence is how long a holder may be silent before it is replaced; 60 s unless set.
	Silence time.Duration
	// Patience is how long a write is tried; 5 minutes unless set.
	Patience time.Duration
}

// Holder is one command's hold on a state. Append, Checkpoint and Stack may be called
// concurrently with each other; the other methods may not.
type Holder struct {
	state   backend.State
	format  Format
	options Options
	// life ends when the user has given up.
	life context.Context

	// journal is nil where there is no room for one, and until the state is claimed.
	journal backend.Objects
	chain   string
	claimed bool
	found   Found
	// lastHeard is the latest time at which an earlier holder may have been at work.
	lastHeard time.Time
	// others are the sealed chains that the next document will hold.
	others []*chain
	// appending and writing are held across requests, to the journal and to the document.
	appending, writing turn
	stopBeating        func()
	// gaveUp says that the last write used up its patience, and accepted that some write was made.
	gaveUp, accepted atomic.Bool

	mu sync.Mutex
	// lockID is empty without a lock. lost says that it has been broken, as of checked.
	lockID  string
	lock    backend.LockInfo
	lost    bool
	checked time.Time
	// blind says that the backend cannot be asked who has the lock.
	blind bool
	// compared is when the document was last known to be ours.
	compared time.Time
	// fenced says that the chain is sealed, and overtaken that another tool has written the document.
	fenced, overtaken bool

	// stack is the state with all edits, durable or not. run is the last to have made one.
	stack Stack
	run   string
	// unsaved lists the edits that may not be durable. The first sending of them are in
	// outgoing, and saved counts those that were before them.
	unsaved        []edit
	sending, saved int

	// The chain has the entries from oldest up to next, and perhaps outgoing.
	oldest, next int
	outgoing     []byte
	// appended is when the last entry was sent.
	appended time.Time
	// marked says that the chain has a mark, and base is the From of that of the document.
	marked bool
	base   int
	// ahead says that the chain has edits that no document holds.
	ahead bool

	// document is the last that was read or written, and stored what it holds.
	document backend.Document
	stored   Stack
	// announced lists the documents that may have replaced it without our knowing, and
	// that hold nothing which stack lacks.
	announced []sum
}

// turn is a mutex that a context can stop waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turn) give() { <-t }

// Open takes the lock and reads the state. Without a lock it only reads, and Claim must
// come before any write. The end of ctx means that the user will wait no longer for the
// backend. The caller must Close the holder.
func Open(ctx context.Context, state backend.State, format Format, o Options) (*Holder, error) {
	o.Silence = cmp.Or(o.Silence, durationFromEnv("FLOTILLA_TEST_LOCK_SILENCE"), time.Minute)
	o.Patience = cmp.Or(o.Patience, durationFromEnv("FLOTILLA_TEST_BACKEND_PATIENCE"), 5*time.Minute)
	if o.Warn == nil {
		o.Warn = func(string, string, ...any) {}
	}
	h := &Holder{state: state, format: format, options: o, life: ctx, appending: make(turn, 1), writing: make(turn, 1), stopBeating: func() {}}
	err := backend.ErrNoLocks
	if !o.NoLock {
		err = h.acquire(ctx, true)
	}
	if errors.Is(err, backend.ErrNoLocks) {
		err = h.Reread(ctx)
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

func durationFromEnv(name string) time.Duration {
	d, _ := time.ParseDuration(os.Getenv(name)) // anything else leaves the default
	return d
}

// Claimed reports whether the holder may write.
func (h *Holder) Claimed() bool { return h.claimed }

// Claim lets a holder that has no lock write, and reads the state again. Where the
// backend has no lock, the journal stands in for one among Flotilla's commands.
func (h *Holder) Claim(ctx context.Context) error { return h.acquire(ctx, false) }

// Reread reads the state again, if it is not claimed.
func (h *Holder) Reread(ctx context.Context) error {
	if h.claimed {
		return nil
	}
	var document backend.Document
	var chains []*chain
	err := h.persist(ctx, reading, func(ctx context.Context) (err error) {
		document, chains, err = look(ctx, h.state, h.format)
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the state in %s: %w", h.state.Address(), err)
	}
	return h.begin(document, chains)
}

// begin starts from what has been read.
func (h *Holder) begin(document backend.Document, chains []*chain) error {
	found, err := fold(h.format, document.Data, chains)
	if err != nil && h.options.Overwriting {
		found, err = fold(h.format, nil, chains)
	}
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.found = found
	h.lastHeard = lastHeard(chains)
	h.document = document
	h.compared = time.Now()
	h.stored = found.stored
	h.stack = found.Stack
	h.announced = found.late
	return nil
}

// Found gives the state as it was read. A claimed holder must Save it, as it is or
// changed, before it appends.
func (h *Holder) Found() Found {
	found := h.found
	found.Stack = h.Stack()
	return found
}

// Stack gives the state with all edits so far.
func (h *Holder) Stack() Stack {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stack.Clone()
}

// Document gives the document that was last read or written.
func (h *Holder) Document() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.document.Data
}

// HasJournal reports whether the holder writes a journal.
func (h *Holder) HasJournal() bool { return h.journal != nil }

// Lease is how long after an Append began no other holder will take the state over.
// It is 0 if none ever will.
func (h *Holder) Lease() time.Duration {
	if h.journal == nil {
		return 0
	}
	return h.options.Silence / 2
}

// Close frees the lock, even if ctx has ended. With finished, and if the document holds
// all edits, it also removes the holder's chain; otherwise the next holder folds that in.
func (h *Holder) Close(ctx context.Context, finished bool) error {
	h.stopBeating()
	ctx = context.WithoutCancel(ctx)
	if h.journal != nil {
		h.closeChain(ctx, finished)
	}
	return h.unlock(ctx)
}
