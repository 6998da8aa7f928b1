package wire

import (
	"fmt"
	"strings"
)

// Role is what a peer is to the fleet.
type Role string

// The roles. A Client is the CLI, together with the worker inside it.
const (
	Client      Role = "client"
	Worker      Role = "worker"
	Coordinator Role = "coordinator"
)

// AnyCoordinator stands for a coordinator's ID where any one of them will do.
// A message to it must fit in one frame.
const AnyCoordinator = "any"

// Peer is one process on NATS. Its subjects hold its role and its NATS user, so
// that the server's permissions can keep it from reading or forging another
// user's messages. They hold nothing about any stack.
type Peer struct {
	Role Role   `msgpack:"role"`
	User string `msgpack:"user"`
	ID   string `msgpack:"id"`
}

// Inbox is the subject on which coordinators write to p:
// flotilla.to.<role>.<user>.<id>.
func (p Peer) Inbox() string {
	return "flotilla.to." + p.tokens()
}

// Outbox is the subject on which p writes to a coordinator:
// flotilla.from.<role>.<user>.<id>.<coordinator>.
func (p Peer) Outbox(coordinator string) string {
	return "flotilla.from." + p.tokens() + "." + Token(coordinator)
}

// Outboxes matches every peer's Outbox for one coordinator.
func Outboxes(coordinator string) string {
	return "flotilla.from.*.*.*." + Token(coordinator)
}

// Sender returns the peer whose Outbox a subject is. Its fields are as the
// subject spells them, which gives the same subjects again.
func Sender(subject string) (Peer, error) {
	t := strings.Split(subject, ".")
	if len(t) != 6 || t[0] != "flotilla" || t[1] != "from" {
		return Peer{}, fmt.Errorf("%q is not a peer's outbox", subject)
	}
	return Peer{Role: Role(t[2]), User: t[3], ID: t[4]}, nil
}

func (p Peer) tokens() string {
	return Token(string(p.Role)) + "." + Token(p.User) + "." + Token(p.ID)
}

// Token replaces what a subject's token cannot hold with "_".
func Token(s string) string {
	if s == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == '.' || r == '*' || r == '>' || r == 0x7f {
			return '_'
		}
		return r
	}, s)
}
