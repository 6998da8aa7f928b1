package program

import (
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// maxProblems bounds the errors of a run, and apart from them its warnings, since
// a summary is stored and must not grow with the stack.
const maxProblems = 200

// problems collects diagnostics. The same one often comes from several walks, and
// a warning from every instance of a block; each is kept once.
type problems struct {
	list             diag.List
	seen             map[diag.Diagnostic]bool
	errors, warnings int
	// ephemeral holds the texts that no diagnostic may quote.
	ephemeral []string
}

func (p *problems) add(diags diag.List) {
	for _, d := range diags {
		key, count := d, &p.errors
		if d.Warning {
			count = &p.warnings
			if d.File != "" {
				key.Address = ""
			}
		}
		if p.seen[key] {
			continue
		}
		if *count++; *count > maxProblems {
			continue
		}
		if p.seen == nil {
			p.seen = map[diag.Diagnostic]bool{}
		}
		p.seen[key], p.list = true, append(p.list, d)
	}
}

func (p *problems) clone() problems {
	c := *p
	c.list, c.seen = slices.Clone(p.list), maps.Clone(p.seen)
	return c
}

// take returns what has come since it was last called.
func (p *problems) take() diag.List {
	list := schema.Redact(p.list, p.ephemeral)
	if p.errors > maxProblems {
		list = append(list, diag.Errorf("Too many errors", "%d more errors are not shown.", p.errors-maxProblems)...)
	}
	p.list, p.errors, p.warnings = nil, 0, 0
	return list
}

// asWarnings is for the data source of a check block, whose failure stops nothing.
func asWarnings(diags diag.List) diag.List {
	out := make(diag.List, len(diags))
	for i, d := range diags {
		d.Warning = true
		out[i] = d
	}
	return out
}
