package holder

// A lock can be free the moment that its holder dies: on pg, or after a force-unlock. The
// cloud may then still be working on that holder's creates, and a look would find nothing.

import (
	"context"
	"time"
)

// lastHeard is now, unless a journal shows since when its holders have been silent.
func lastHeard(chains []*chain) time.Time {
	var silent time.Duration
	for _, c := range chains {
		if len(c.marks()) > 0 && !c.folded && (silent == 0 || c.silent < silent) {
			silent = max(c.silent, 1)
		}
	}
	return time.Now().Add(-silent)
}

// Outwait returns when an earlier holder that left creates in flight has been silent for as
// long as a takeover would have needed. It notes in the stack that they are in flight no longer.
func (h *Holder) Outwait(ctx context.Context, s Stack) error {
	creates := 0
	for _, p := range s.Pending {
		if p.InFlight && p.Action.Provisioner() == "" {
			creates++
		}
	}
	if left := h.options.Silence - time.Since(h.lastHeard); creates > 0 && left > 0 {
		h.options.Warn("Waiting for the creates of a command that has stopped",
			"It had %d in flight, and the cloud may still be working on them. This takes %s.", creates, left.Round(time.Second))
		if !sleep(ctx, left) {
			return context.Cause(ctx)
		}
	}
	for address, p := range s.Pending {
		p.InFlight = false
		s.Pending[address] = p
	}
	return nil
}
