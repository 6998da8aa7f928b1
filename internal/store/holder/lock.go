package holder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/buildinfo"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// The Info of a lock. Only one that names a chain promises a heartbeat.
const (
	infoWithChain    = "Flotilla, journal "
	infoWithoutChain = "Flotilla, no journal "
)

// atWork is the error for a live chain, in a backend that has no lock.
type atWork struct{ silent time.Duration }

func (atWork) Error() string { return "another Flotilla command is writing this state" }

// acquire claims the state, with or without its lock, and waits for as long as it may.
func (h *Holder) acquire(ctx context.Context, locking bool) error {
	room, err := h.findRoom(ctx)
	if err != nil {
		return fmt.Errorf("reading the journal beside %s: %w", h.state.Address(), err)
	}
	w := &waiter{Holder: h, room: room, deadline: time.Now().Add(h.options.LockTimeout)}
	from := ""
	for collisions := 0; ; {
		err := h.attempt(ctx, room, locking, from)
		locked, isLocked := errors.AsType[*backend.Locked](err)
		from = ""
		switch {
		case errors.Is(err, errSealed) && collisions < 5:
			collisions++
		case isLocked:
			if from, err = w.await(ctx, locked.LockInfo); err != nil {
				return err
			}
		case errors.As(err, &atWork{}):
			if !w.pause(ctx) {
				return h.atWorkError(err)
			}
		default:
			return err
		}
	}
}

// findRoom gives nil unless a journal can be both listed and trimmed.
func (h *Holder) findRoom(ctx context.Context) (backend.Objects, error) {
	room := h.state.Beside()
	if room == nil {
		return nil, nil
	}
	err := h.persist(ctx, reading, func(ctx context.Context) error {
		var probes errgroup.Group
		probes.Go(func() error { return room.Delete(ctx, "probe") })
		probes.Go(func() error {
			_, err := room.List(ctx)
			return err
		})
		return probes.Wait()
	})
	if errors.Is(err, backend.ErrDenied) {
		return nil, nil
	}
	return room, err
}

// attempt claims the state under a new chain, or leaves nothing behind.
func (h *Holder) attempt(ctx context.Context, room backend.Objects, locking bool, from string) error {
	if err := h.startChain(ctx, room); err != nil {
		return fmt.Errorf("writing the journal beside %s: %w", h.state.Address(), err)
	}
	var err error
	if locking {
		err = h.takeLock(ctx, from)
	}
	if err == nil {
		err = h.load(ctx, locking || h.options.NoLock)
	}
	if err != nil {
		_ = h.Close(ctx, true) // the first error is the one to tell
		h.journal = nil
		return err
	}
	h.claimed = true
	return nil
}

func newChainID() string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // it never fails
	return fmt.Sprintf("%s-%x", time.Now().UTC().Format("20060102t150405"), random)
}

// load seals the other chains and reads the state. Only with forcing does it seal a live one.
func (h *Holder) load(ctx context.Context, forcing bool) error {
	mayFence := func(c *chain) error {
		if !forcing && c.silent < h.options.Silence {
			return atWork{c.silent}
		}
		return nil
	}
	var document backend.Document
	var chains []*chain
	var err error
	if h.journal == nil {
		// The credentials may still allow reading what others have journalled.
		err = h.persist(ctx, reading, func(ctx context.Context) (err error) {
			document, chains, err = look(ctx, h.state, h.format)
			return err
		})
	} else {
		journal := newScanner(h.journal, h.format, h.chain)
		err = h.persist(ctx, reading, func(ctx context.Context) (err error) {
			if chains, err = journal.sealOthers(ctx, mayFence); err != nil {
				return err
			}
			document, err = h.state.Read(ctx)
			return err
		})
		h.others = chains
	}
	if err != nil {
		return fmt.Errorf("reading the state in %s: %w", h.state.Address(), err)
	}
	return h.begin(document, chains)
}

// takeLock takes the lock if it is free, or from the holder with an id.
func (h *Holder) takeLock(ctx context.Context, from string) error {
	info := backend.LockInfo{
		ID: uuid.NewString(), Operation: h.options.Operation, Info: infoWithChain + h.chain, Who: who(),
		Version: buildinfo.Version(), Created: time.Now().UTC(), Path: h.state.Address(),
	}
	if h.journal == nil {
		info.Info = infoWithoutChain + h.chain
	}
	id, err := h.ask(ctx, info, from)
	if _, locked := errors.AsType[*backend.Locked](err); locked || errors.Is(err, backend.ErrNoLocks) {
		return err
	}
	if err != nil {
		return diag.Errorf("Error acquiring the state lock", "Error message: %v\n\n%s", err, lockAdvice).Err()
	}
	if from != "" {
		h.options.Warn("Took over the state lock of a command that has stopped",
			"Its holder had been silent for %s. What it had done is kept, and it can do no more.", h.options.Silence)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lockID = id
	h.lock = info
	h.lost = false
	h.checked = time.Now()
	return nil
}

// ask requests the lock, and knows it for its own after an answer was lost.
func (h *Holder) ask(ctx context.Context, info backend.LockInfo, from string) (id string, err error) {
	// An interrupt must not leave a lock that nobody knows of.
	err = h.persist(context.WithoutCancel(ctx), reading, func(ctx context.Context) (err error) {
		if from == "" {
			id, err = h.state.Lock(ctx, info)
		} else {
			id, err = h.state.TakeOver(ctx, from, info)
		}
		return err
	})
	if locked, ok := errors.AsType[*backend.Locked](err); ok && locked.Info == info.Info {
		return locked.ID, nil
	}
	return id, err
}

func who() string {
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname() // the user's name alone will do
	return name + "@" + host
}

// checkLock notes whether the lock has been broken. A backend that cannot be asked
// refuses the document instead.
func (h *Holder) checkLock(ctx context.Context) error {
	h.mu.Lock()
	id := h.lockID
	h.mu.Unlock()
	if id == "" {
		return nil
	}
	asked := time.Now()
	now, err := h.state.Holder(ctx)
	if ignoring(err, errors.ErrUnsupported) != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if asked.Before(h.checked) {
		return nil
	}
	h.checked = asked
	h.blind = err != nil
	h.lost = err == nil && (now == nil || now.ID != id)
	return nil
}

// relock takes a broken lock again, if it is free, so that results can still be written.
func (h *Holder) relock(ctx context.Context) error {
	id, err := h.ask(ctx, h.lock, "")
	if _, locked := errors.AsType[*backend.Locked](err); locked {
		return errLockLost
	}
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lockID = id
	h.lost = false
	h.checked = time.Now()
	return nil
}

func (h *Holder) unlock(ctx context.Context) error {
	id := h.lockID
	h.lockID = ""
	if id == "" || h.lost {
		return nil
	}
	err := h.persist(ctx, reading, func(ctx context.Context) error {
		err := h.state.Unlock(ctx, id)
		if err == nil {
			return nil
		}
		// The answer to an earlier try may have been lost, or the lock broken.
		if now, unknown := h.state.Holder(ctx); unknown == nil && (now == nil || now.ID != id) {
			return nil
		}
		return err
	})
	if _, others := errors.AsType[*backend.Locked](err); err == nil || others {
		return nil
	}
	next := "To free it, run:\n  " + cmp.Or(h.options.Unlock, "flotilla force-unlock "+id)
	if h.journal != nil {
		next = fmt.Sprintf("A Flotilla command takes it over after %s. %s", h.options.Silence, next)
	}
	return diag.Errorf("Error releasing the state lock", "Error message: %v\n\nThe state in %s may still be locked. %s", err, h.state.Address(), next).Err()
}

// waiter waits for a lock that someone has.
type waiter struct {
	*Holder
	room     backend.Objects
	deadline time.Time
	pauses   int
}

// await returns when the lock is worth another attempt, with the id to take it from if its holder is silent.
func (w *waiter) await(ctx context.Context, holder backend.LockInfo) (from string, err error) {
	for {
		silent, beats := w.silenceOf(ctx, holder)
		if beats && silent >= w.options.Silence {
			return holder.ID, nil
		}
		if !w.pause(ctx) {
			return "", w.lockedError(holder, beats)
		}
		now, err := w.state.Holder(ctx)
		if err != nil || now == nil {
			return "", nil
		}
		holder = *now
	}
}

// silenceOf tells how long a lock's holder has been silent, if it is one that has a heartbeat.
func (w *waiter) silenceOf(ctx context.Context, holder backend.LockInfo) (silent time.Duration, beats bool) {
	id, beats := strings.CutPrefix(holder.Info, infoWithChain)
	if !beats || w.room == nil {
		return 0, false
	}
	listing, err := w.room.List(ctx)
	if err != nil {
		return 0, true
	}
	var ages []time.Duration
	for _, object := range listing {
		if chain, _ := parseName(object.Name); chain == id {
			ages = append(ages, object.Age)
		}
	}
	// A holder removes its chain just before it unlocks. Only its own clock is left to go by.
	if len(ages) == 0 {
		return time.Since(holder.Created), true
	}
	return slices.Min(ages), true
}

// pause waits before the next look, and reports whether there is time for one.
func (w *waiter) pause(ctx context.Context) bool {
	left := time.Until(w.deadline)
	if left <= 0 {
		return false
	}
	w.pauses++
	// Two who found each other at work must not come back at the same moment.
	wait := jitter(min(time.Duration(w.pauses)*250*time.Millisecond, w.options.Silence/20))
	return sleep(ctx, min(wait, left))
}

const lockAdvice = "The lock keeps two commands from writing one state at once. Try again when the cause is gone, or wait with -lock-timeout. " +
	"Most commands also take -lock=false, which is not safe while another is at work."

func (h *Holder) lockedError(holder backend.LockInfo, beats bool) error {
	if h.options.Locked != nil {
		return h.options.Locked(holder, beats)
	}
	next := fmt.Sprintf("If you are sure that its holder has ended, free it with:\n  flotilla force-unlock %s", holder.ID)
	if beats {
		next = fmt.Sprintf("Its holder is a Flotilla command. If that has died, the lock is taken over once it has been silent for %s, and nothing is lost.", h.options.Silence)
	}
	created := ""
	if !holder.Created.IsZero() {
		created = holder.Created.UTC().String()
	}
	return diag.Errorf("Error acquiring the state lock",
		"Error message: the state in %s is locked\nLock Info:\n  ID:        %s\n  Path:      %s\n  Operation: %s\n  Who:       %s\n  Version:   %s\n  Created:   %s\n  Info:      %s\n\n%s\n\n%s",
		h.state.Address(), holder.ID, cmp.Or(holder.Path, h.state.Address()), holder.Operation, holder.Who, holder.Version, created, holder.Info, lockAdvice, next).Err()
}

func (h *Holder) atWorkError(err error) error {
	other, _ := errors.AsType[atWork](err)
	return diag.Errorf("Error acquiring the state lock",
		"Error message: %s has no lock, but its journal shows that another Flotilla command was writing it %s ago.\n\n"+
			"Wait for that command with -lock-timeout. If it has died, its work is taken over once it has been silent for %s; -lock=false stops it at once.",
		h.state.Address(), other.silent.Round(time.Second), h.options.Silence).Err()
}
