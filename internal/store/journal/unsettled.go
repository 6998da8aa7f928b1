package journal

import (
	"time"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Unsettled is a create or change that a run has given up while it could still have
// its effect. No run may change the stack while it has one.
type Unsettled struct {
	Run       string    `msgpack:"run"`
	Attempt   uint64    `msgpack:"attempt"`
	Worker    string    `msgpack:"worker"`
	Peer      wire.Peer `msgpack:"peer"`
	Addresses []string  `msgpack:"addresses"`
	// Ticket is the permit that it holds, if any.
	Ticket string `msgpack:"ticket,omitempty"`
	// Until is the end of its quarantine, which begins when the call is known to have ended.
	Until time.Time `msgpack:"until,omitempty"`
}

// Running reports whether the call is not known to have ended.
func (u Unsettled) Running() bool { return u.Until.IsZero() }

// MayRun reports whether the call may yet have its effect.
func (u Unsettled) MayRun(now time.Time) bool { return u.Running() || now.Before(u.Until) }

// NoteUnsettled brings up to date what the stack's own pending creates say of their calls,
// given all its unsettled ones. Those that came with a state from elsewhere are left alone.
func (s Stack) NoteUnsettled(calls []Unsettled) {
	type attempt struct {
		run    string
		number uint64
	}
	open := map[attempt]Unsettled{}
	for _, c := range calls {
		open[attempt{c.Run, c.Attempt}] = c
	}
	for address, p := range s.Pending {
		if p.Attempt == 0 {
			continue
		}
		c, unsettled := open[attempt{p.Run, p.Attempt}]
		current := *p
		current.Running = unsettled && c.Running()
		current.Until = c.Until
		s.Pending[address] = &current
	}
}
