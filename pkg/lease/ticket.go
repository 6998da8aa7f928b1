package lease

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Under the prefix of the permits, etcd holds:
//
//	t/<digest of the ID>    a ticket: on its session's lease while it waits, on none once held
//	t/<digest of the ID>x   the mark that Expire leaves
//	s/<lease>               which of a session's Enqueue transactions was the last
const (
	ticketsDir  = "t/"
	expiredMark = "x"
	batchesDir  = "s/"

	ticketVersion = 1
)

// ticket is the stored form of a request.
type ticket struct {
	Version int    `json:"v"`
	ID      string `json:"id"`
	Label   string `json:"label,omitempty"`
	// Index orders the tickets that one transaction made.
	Index      int           `json:"index,omitempty"`
	Claims     []storedClaim `json:"claims"`
	Holder     string        `json:"holder,omitempty"`
	Quarantine time.Duration `json:"quarantine,omitempty"`

	created, modified int64
	// orphaned is when a held ticket's quarantine began, as seen by this process.
	orphaned time.Time
}

type storedClaim struct {
	Key   string `json:"key"`
	Max   int    `json:"max"`
	Label string `json:"label,omitempty"`
}

func newTicket(r Request, index int) ticket {
	t := ticket{Version: ticketVersion, ID: r.ID, Label: r.Label, Index: index}
	for _, c := range r.Claims {
		t.Claims = append(t.Claims, storedClaim(c))
	}
	return t
}

func (t ticket) check() error {
	if t.Version != ticketVersion {
		return fmt.Errorf("it has format version %d, and this release reads version %d", t.Version, ticketVersion)
	}
	for _, c := range t.Claims {
		if c.Max < 1 {
			return fmt.Errorf("its claim %q has a Max of %d; the least is 1", c.Label, c.Max)
		}
	}
	return nil
}

func (t ticket) encode() string {
	data, _ := json.Marshal(t) // Strings and integers always encode.
	return string(data)
}

func decodeTicket(data []byte) (*ticket, error) {
	var t ticket
	if err := json.Unmarshal(data, &t); err != nil {
		return nil, err
	}
	return &t, t.check()
}

// cutMark gives the ticket's key for the key of a ticket or of its mark.
func cutMark(key string) (ticketKey string, isMark bool) {
	return strings.CutSuffix(key, expiredMark)
}
