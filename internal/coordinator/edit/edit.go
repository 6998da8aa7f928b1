// Package edit is the program of a run that only edits a stack. Where a second person
// must approve each change, it stands in for a plain write.
package edit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Language is the engine.Request.Language of such a run. Its Input is an engine.Edit,
// and its one message is plain text that holds no value.
const Language = "edit"

// Program shows the edit, and makes it once it is approved.
func Program(host engine.Host) {
	var e engine.Edit
	if err := wire.Unmarshal(host.Run().Input, &e); err != nil {
		host.Finish(engine.Summary{Diags: diag.Errorf("The edit cannot be read", "%v", err)})
		return
	}
	host.Show("edit", []byte(describe(e, host.Records())))
	host.Approve(false, func(approved bool) {
		if !approved {
			host.Finish(engine.Summary{Diags: diag.Errorf("The edit was not approved", "Nothing was changed.")})
			return
		}
		host.Commit("edit", e, func() { host.Finish(engine.Summary{}) })
	})
}

func describe(e engine.Edit, records map[string][]byte) string {
	var lines []string
	note := func(action, name string) { lines = append(lines, fmt.Sprintf("  %-8s %s\n", action, name)) }
	for _, w := range e.Writes {
		switch before, has := records[w.Key]; {
		case bytes.Equal(before, w.Value):
		case len(w.Value) == 0:
			note("remove", w.Key)
		case has:
			note("rewrite", w.Key)
		default:
			note("add", w.Key)
		}
	}
	for _, address := range e.Resolves {
		note("resolve", address)
	}
	for _, p := range e.Pends {
		note("pend", p.Address)
	}
	slices.Sort(lines)
	return "This edits the records of the state, and changes no object:\n\n" + strings.Join(lines, "")
}
