package executor

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// keepVariable, set to 1, turns renewal off.
const keepVariable = "FLOTILLA_KEEP_PROVIDERS"

// renewal says when a process is replaced.
type renewal struct {
	// calls is the fewest that it must have served. A provider that holds
	// something open for others, such as a tunnel, serves few.
	calls int64
	// growth is by how much it must exceed twice its first size.
	growth int64
	// pause is the least that new calls may be held back for those in flight.
	pause time.Duration
}

var defaultRenewal = renewal{calls: 500, growth: 128 << 20, pause: 250 * time.Millisecond}

const (
	// weighEvery is the number of calls between two looks at a process's size.
	weighEvery = 50
	// lossRatio bounds the share of a seat's time that starts and pauses may take.
	lossRatio = 20
	allCalls  = math.MaxInt32
)

// renewingSeat replaces a configured process that has grown. The plugin libraries
// keep tens of kilobytes for every call until the process ends, which for a large
// stack is gigabytes. Two processes never have calls at the same time, so a
// provider's own locks still hold.
type renewingSeat struct {
	rule renewal
	open func(context.Context) (*providerSeat, error)

	// gate is held in part by each call, and whole to change current.
	gate    *semaphore.Weighted
	current atomic.Pointer[providerSeat]
	calls   atomic.Int64
	weigh   chan struct{}

	stop    context.CancelFunc
	tending sync.WaitGroup
}

func newRenewingSeat(first *providerSeat, rule renewal, open func(context.Context) (*providerSeat, error)) *renewingSeat {
	s := &renewingSeat{rule: rule, open: open, gate: semaphore.NewWeighted(allCalls), weigh: make(chan struct{}, 1)}
	s.current.Store(first)
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.tending.Go(func() {
		for s.renew(ctx) {
		}
	})
	return s
}

func (s *renewingSeat) Run(ctx context.Context, job engine.Job) engine.Result {
	// A call that is aborted at the gate is refused by the process, as not sent.
	if s.gate.Acquire(ctx, 1) == nil {
		defer s.gate.Release(1)
	}
	if s.calls.Add(1)%weighEvery == 0 {
		select {
		case s.weigh <- struct{}{}:
		default:
		}
	}
	return s.current.Load().Run(ctx, job)
}

func (s *renewingSeat) Alive() bool {
	for {
		if seat := s.current.Load(); seat.Alive() {
			return true
		} else if seat == s.current.Load() {
			return false
		}
	}
}

func (s *renewingSeat) Close() {
	s.stop()
	s.tending.Wait()
	s.current.Load().Close()
}

// renew replaces the current process once it has grown. If its successor cannot be
// configured, as when a credential was good only once, the process stays for good.
func (s *renewingSeat) renew(ctx context.Context) (renewed bool) {
	old, since, served := s.current.Load(), time.Now(), s.calls.Load()
	await := func(notBefore time.Time, ready func() bool) bool {
		for {
			select {
			case <-ctx.Done():
				return false
			case <-s.weigh:
				if !time.Now().Before(notBefore) && ready() {
					return true
				}
			}
		}
	}
	var limit int64
	grown := func() bool {
		if limit == 0 {
			limit = 2*old.process.Resident() + s.rule.growth
		}
		return !old.provider.HoldsOpen() && s.calls.Load()-served >= s.rule.calls && time.Since(since) >= old.took*lossRatio/2 && old.process.Resident() >= limit
	}
	if !await(since, grown) {
		return false
	}
	next, err := s.open(ctx)
	if err != nil {
		return false
	}
	for next.configured.Status == engine.OK {
		patience := max(s.rule.pause, time.Since(since)/lossRatio)
		if s.drain(ctx, patience) {
			if renewed = next.Alive() && old.Alive() && !old.provider.HoldsOpen(); renewed {
				s.current.Store(next)
				next = old
			}
			s.gate.Release(allCalls)
			break
		}
		if !await(time.Now().Add(lossRatio*patience), old.Alive) {
			break
		}
	}
	next.Close()
	return renewed
}

// drain takes the whole gate, unless the calls in flight outlast its patience.
func (s *renewingSeat) drain(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.gate.Acquire(ctx, allCalls) == nil
}
