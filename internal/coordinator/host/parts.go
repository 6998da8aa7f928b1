package host

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/policy"
)

// addParts gives each stack of an estate a host of its own, on the same connection.
func (h *host) addParts() diag.List {
	parsed := map[string]*policy.Policy{}
	for _, part := range h.start.Parts {
		rules := parsed[string(part.Policy)]
		if rules == nil {
			var problems diag.List
			if rules, problems = policy.Parse(part.Policy); problems.HasErrors() {
				return problems.About(engine.Qualified(part.Folder, ""))
			}
			parsed[string(part.Policy)] = rules
		}
		own := &host{connection: h.connection, folder: part.Folder, start: h.start, rules: rules, accounts: map[string]diag.List{}}
		own.start.Run.Stack = part.Stack
		own.start.Shell = part.Shell
		own.start.Records = part.Records
		own.start.Pending = part.Pending
		h.parts[part.Folder] = own
	}
	return nil
}

func (h *host) Part(folder string) engine.Host {
	part := h.parts[folder]
	if part == nil {
		panic("the run has no stack in " + folder)
	}
	return part
}

// scoped sets a key apart from those of the run's other stacks.
func (h *host) scoped(key string) string {
	if h.folder == "" || key == "" {
		return key
	}
	return fmt.Sprintf("%q %s", h.folder, key)
}
