package holder

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// The reasons why a holder may do no more.
var (
	// ErrFenced says that another Flotilla command has taken the state over.
	ErrFenced    = errors.New("another Flotilla command has taken the state over, since this one was silent for too long or its lock was broken")
	errLockLost  = errors.New("the state's lock has been broken, as by force-unlock")
	errOvertaken = errors.New("something else has written the state during this command")
)

// stake is what is lost when a request is given up.
type stake bool

const (
	reading stake = false
	saving  stake = true
)

const (
	// grace is the patience when nothing is at stake, or when the user has given up.
	grace = 8 * time.Second
	// lastChance is the patience after a write has been given up.
	lastChance = 2 * time.Second
	// tellAfter is how long a write may take before the user hears of it.
	tellAfter = 5 * time.Second
	// firstLimit is how long the first try may take. It doubles after each that used it up.
	firstLimit = 30 * time.Second
)

// persist repeats a request until it succeeds, can never succeed, or is given up.
func (h *Holder) persist(ctx context.Context, stake stake, try func(context.Context) error) error {
	began := time.Now()
	patience := h.options.Patience
	if h.gaveUp.Load() {
		patience = min(patience, lastChance)
	} else if stake == reading {
		patience = min(patience, grace)
	}
	ctx, stop := h.untilGivenUp(ctx)
	defer stop()
	limit := firstLimit
	told := false
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, h.options.Silence/12) {
		tryCtx, cancel := context.WithTimeout(ctx, limit)
		err := try(tryCtx)
		cutShort := tryCtx.Err() != nil
		cancel()
		if err == nil && told {
			h.options.Warn("The backend answers again", "%s has been brought up to date.", h.state.Address())
		}
		if err == nil && stake == saving {
			h.gaveUp.Store(false)
		}
		if err == nil || h.isFinal(err, stake) {
			return err
		}
		if cutShort {
			limit *= 2
		}
		// A large document on a slow line gets a longer try even after the patience is used up.
		if time.Since(began) >= patience && (!cutShort || limit > 2*firstLimit || h.gaveUp.Load()) {
			h.gaveUp.Store(h.gaveUp.Load() || stake == saving)
			return err
		}
		if stake == saving && !told && ctx.Err() == nil && time.Since(began) >= min(tellAfter, patience/4) {
			told = true
			h.options.Warn("The backend cannot be written",
				"%s: %v\n\nNothing new is started that depends on this write, and results are kept. It is tried again for up to %s; interrupt the command to give up sooner.",
				h.state.Address(), err, patience)
		}
		if !sleep(ctx, jitter(pause)) {
			return err
		}
	}
}

// untilGivenUp returns a context that also ends a little after the user has given up.
func (h *Holder) untilGivenUp(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(h.life, func() {
		wait := grace
		if h.gaveUp.Load() {
			wait = lastChance
		}
		if sleep(ctx, wait) {
			h.gaveUp.Store(true)
			cancel()
		}
	})
	return ctx, func() {
		forget()
		cancel()
	}
}

func (h *Holder) isFinal(err error, stake stake) bool {
	// A refusal after writes that were allowed may come from credentials that are being renewed.
	if errors.Is(err, backend.ErrDenied) {
		return stake == reading || !h.accepted.Load()
	}
	for _, final := range []error{ErrFenced, errLockLost, errOvertaken, errSealed, backend.ErrNoLocks} {
		if errors.Is(err, final) {
			return true
		}
	}
	_, locked := errors.AsType[*backend.Locked](err)
	return locked || errors.As(err, &atWork{}) || errors.As(err, &unreadable{})
}

// jitter gives between half of d and all of it. Its source is the one that a test can seed.
func jitter(d time.Duration) time.Duration {
	var random [1]byte
	_, _ = rand.Read(random[:]) // it never fails
	return d/2 + d/512*time.Duration(random[0])
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// since is time.Since that also counts the time for which the machine was asleep.
func since(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }
