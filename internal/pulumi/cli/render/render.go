// Package render words previews, updates and stored resources for the user.
package render

import (
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// wording is how one op is shown. future and past follow a number; fate follows a resource.
type wording struct {
	op                       task.Op
	sign, fate, future, past string
	colour                   func(terminal.Style, string) string
}

var wordings = []wording{
	{task.OpDrift, "~", "has changed outside Flotilla", "changed outside", "refreshed", terminal.Style.Yellow},
	{task.OpVanish, "-", "no longer exists", "gone", "forgotten", terminal.Style.Red},
	{task.OpImport, "=", "will be imported", "to import", "imported", terminal.Style.Cyan},
	{task.OpCreate, "+", "will be created", "to create", "created", terminal.Style.Green},
	{task.OpUpdate, "~", "will be updated", "to update", "updated", terminal.Style.Yellow},
	{task.OpReplace, "+-", "will be replaced", "to replace", "replaced", terminal.Style.Red},
	{task.OpDelete, "-", "will be deleted", "to delete", "deleted", terminal.Style.Red},
	{task.OpDiscard, "<", "will be forgotten", "to forget", "forgotten", terminal.Style.Cyan},
}

// longestValue keeps a large property from burying the rest.
const longestValue = 400

type page struct {
	strings.Builder
	style terminal.Style
}

// line adds a line. Its arguments are cleaned, and must not be styled.
func (p *page) line(colour func(terminal.Style, string) string, format string, args ...any) {
	text := terminal.CleanLine(fmt.Sprintf(format, args...))
	if colour != nil {
		text = colour(p.style, text)
	}
	p.WriteString(text + "\n")
}

// Report words a preview or the end of an update.
func Report(r *task.Report, style terminal.Style) string {
	p := &page{style: style}
	for _, step := range r.Steps {
		p.step(step)
	}
	if len(r.Outputs) > 0 {
		p.line(nil, "")
		p.line(terminal.Style.Bold, "Outputs:")
	}
	for _, c := range r.Outputs {
		if r.Preview {
			p.change("    ", c)
		} else {
			p.line(nil, "    %s: %s", c.Path, terminal.Shorten(c.New, longestValue))
		}
	}
	p.line(nil, "")
	p.counts(r)
	return p.String()
}

func (p *page) step(step task.Step) {
	for _, w := range wordings {
		if w.op != step.Op {
			continue
		}
		fate := w.fate
		if step.Note != "" {
			fate += " (" + step.Note + ")"
		}
		p.line(nil, "")
		p.line(w.colour, "%3s %s %s %s", w.sign, urn.Type(step.URN), urn.Name(step.URN), fate)
		p.line(terminal.Style.Faint, "      %s", step.URN)
		if step.ID != "" {
			p.line(terminal.Style.Faint, "      id: %s", step.ID)
		}
	}
	for _, c := range step.Changes {
		p.change("      ", c)
	}
}

func (p *page) change(indent string, c task.Change) {
	old, new, remark := terminal.Shorten(c.Old, longestValue), terminal.Shorten(c.New, longestValue), ""
	if c.Replace {
		remark = "  # forces replacement"
	}
	switch {
	case old == "":
		p.line(terminal.Style.Green, "%s+ %s: %s%s", indent, c.Path, new, remark)
	case new == "":
		p.line(terminal.Style.Red, "%s- %s: %s%s", indent, c.Path, old, remark)
	default:
		p.line(terminal.Style.Yellow, "%s~ %s: %s => %s%s", indent, c.Path, old, new, remark)
	}
}

func (p *page) counts(r *task.Report) {
	if r.Failed && !r.Changed() {
		return
	}
	heading := "Resources:"
	if r.Failed {
		heading = "Resources, as far as it got:"
	}
	p.line(terminal.Style.Bold, "%s", heading)
	for _, w := range wordings {
		if n := r.Counts[w.op]; n > 0 && r.Preview {
			p.line(w.colour, "    %s %d %s", w.sign, n, w.future)
		} else if n > 0 {
			p.line(w.colour, "    %s %d %s", w.sign, n, w.past)
		}
	}
	if n := r.Counts[task.OpSame]; n > 0 {
		p.line(nil, "    %d unchanged", n)
	}
	if !r.Changed() && (!r.Preview || len(r.Outputs) == 0) {
		p.line(nil, "")
		p.line(terminal.Style.Green, "No changes.")
	}
}

// Resource words a stored resource, with its secrets hidden.
func Resource(r *record.Resource, style terminal.Style) string {
	p := &page{style: style}
	p.line(terminal.Style.Bold, "%s", r.URN)
	for _, field := range [][2]string{{"id", r.ID}, {"parent", r.Parent}, {"provider", r.Provider}} {
		if field[1] != "" {
			p.line(nil, "    %s: %s", field[0], field[1])
		}
	}
	for _, flag := range []struct {
		set  bool
		text string
	}{
		{r.Protect, "protected"}, {r.External, "read, not managed"}, {r.Replaced != "", "replaced, and waiting to be deleted"},
		{r.Missing, "deleted, and waiting for its replacement"}, {len(r.InitErrors) > 0, "failed to start"},
	} {
		if flag.set {
			p.line(terminal.Style.Yellow, "    (%s)", flag.text)
		}
	}
	p.properties("inputs", r.Inputs)
	p.properties("outputs", r.Outputs)
	return p.String()
}

func (p *page) properties(heading string, m value.Map) {
	if len(m) > 0 {
		p.line(nil, "    %s:", heading)
	}
	for _, k := range value.Keys(m) {
		p.line(nil, "        %s: %s", k, value.Format(m[k]))
	}
}
