package tfstate

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// pendingField is where a state file keeps its pending creates. OpenTofu passes
// over a field that it does not know, and leaves it out when it next writes.
const pendingField = "flotilla_pending_creates"

type filePending struct {
	engine.Pending
	Holds []string `json:"holds,omitempty"`
}

func pendingToFile(list []engine.Pending) []filePending {
	out := make([]filePending, len(list))
	for i, p := range list {
		p.Since = p.Since.UTC()
		out[i] = filePending{Pending: p, Holds: p.Holds}
	}
	return out
}

func pendingFromFile(list []filePending) (out []engine.Pending) {
	for _, p := range list {
		p.Pending.Holds = p.Holds
		out = append(out, p.Pending)
	}
	return out
}

// FromSnapshot decodes a stack's records, with its pending creates.
func FromSnapshot(stack engine.Snapshot) (*State, error) {
	s, err := FromRecords(stack.Records)
	if err == nil {
		s.Pending = stack.Pending
	}
	return s, err
}

// Replacing is the edit that gives a stack this state. The stack keeps its pending
// creates, since another tool may have dropped them from a file, unless the state
// brings their objects; and it gains the state's.
func (s *State) Replacing(stack engine.Snapshot) engine.Edit {
	records := s.Records()
	edit := engine.Edit{Writes: Diff(stack.Records, records)}
	inState, inStack := addressesOf(s.Pending), addressesOf(stack.Pending)
	for _, p := range stack.Pending {
		address, err := addrs.ParseInstance(p.Address)
		key := ObjectKey(address, "")
		brought := err == nil && records[key] != nil && stack.Records[key] == nil
		if brought && !inState[p.Address] {
			edit.Resolves = append(edit.Resolves, p.Address)
		}
	}
	for _, p := range s.Pending {
		if !inStack[p.Address] {
			edit.Pends = append(edit.Pends, p)
		}
	}
	return edit
}

func addressesOf(list []engine.Pending) map[string]bool {
	addresses := make(map[string]bool, len(list))
	for _, p := range list {
		addresses[p.Address] = true
	}
	return addresses
}
