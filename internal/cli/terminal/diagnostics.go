package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// detailLimit keeps a provider that quotes a huge value from flooding the screen.
const detailLimit = 64 << 10

// Folding says how diagnostics that share a summary are shown. By default the
// first such warning stands for all, and every error is shown.
type Folding struct {
	// AllWarnings shows every warning.
	AllWarnings bool
	// Errors folds errors as well.
	Errors bool
	// Compact shows only the summaries, if there is no error.
	Compact bool
}

// Diagnostics shows errors on standard error and warnings on standard output,
// each with the source text that it is about.
func (u *UI) Diagnostics(list diag.List) {
	if u.Omit != nil {
		list = slices.DeleteFunc(slices.Clone(list), u.Omit)
	}
	if len(list) == 0 {
		return
	}
	if u.copied != nil {
		u.copied.Diagnostics(list)
	}
	if u.sink != nil {
		u.sink.Diagnostics(list)
		return
	}
	u.ShowDiagnostics(list)
}

// ShowDiagnostics is the part of Diagnostics that is for people. No Sink hears of it.
func (u *UI) ShowDiagnostics(list diag.List) {
	groups := u.Folding.fold(list)
	if u.Folding.Compact && !list.HasErrors() {
		u.compact(groups)
		return
	}
	if u.Terse {
		u.terse(groups)
		return
	}
	snippets := NewSnippets(u.Source)
	for _, g := range groups {
		to := u.err
		if g.Warning {
			to = u.out
		}
		width, _ := to.size()
		u.write(to.w, []byte(g.format(snippets.Of(g.Diagnostic), to.style, width)))
	}
}

// Warnf shows a warning on standard error, where it cannot spoil output that
// another program reads.
func (u *UI) Warnf(summary, detail string, args ...any) {
	list := diag.Warningf(summary, detail, args...)
	if u.sink != nil || u.Terse {
		u.Diagnostics(list)
		return
	}
	if u.copied != nil {
		u.copied.Diagnostics(list)
	}
	width, _ := u.err.size()
	u.write(u.err.w, []byte(group{Diagnostic: list[0]}.format(nil, u.err.style, width)))
}

// group is a diagnostic and the number of others that it stands for.
type group struct {
	diag.Diagnostic
	similar int
}

// fold puts warnings first, so that errors are what stays on the screen.
func (f Folding) fold(list diag.List) []group {
	var groups []group
	for _, warnings := range []bool{true, false} {
		folds := warnings && !f.AllWarnings || !warnings && f.Errors
		first, seen := map[string]int{}, map[diag.Diagnostic]bool{}
		for _, d := range list {
			if d.Warning != warnings || seen[d] {
				continue
			}
			seen[d] = true
			if folds && d.File != "" {
				if i, ok := first[d.Summary]; ok {
					groups[i].similar++
					continue
				}
				first[d.Summary] = len(groups)
			}
			groups = append(groups, group{Diagnostic: d})
		}
	}
	return groups
}

func (u *UI) terse(groups []group) {
	for _, g := range groups {
		label := u.err.style.Red("error: ")
		if g.Warning {
			label = u.err.style.Yellow("warning: ")
		}
		detail := g.Detail
		g.Detail = ""
		text := strings.TrimSpace(g.String() + "\n" + detail)
		u.write(u.err.w, []byte(label+Clean(Shorten(text, detailLimit))+"\n"))
	}
}

func (u *UI) compact(groups []group) {
	u.Printf("\n" + u.Style().Bold(u.Style().Yellow("Warnings:")) + "\n\n")
	for _, g := range groups {
		u.Printf("- %s\n", g.Summary)
		switch {
		case g.similar > 0:
			u.Printf("  on %s line %d (and %d more)\n", g.File, g.Start.Line, g.similar)
		case g.File != "":
			u.Printf("  on %s line %d\n", g.File, g.Start.Line)
		}
	}
	u.Printf("\nTo see the full warning notes, run Flotilla without -compact-warnings.\n")
}

func (g group) format(snippet *Snippet, style Style, width int) string {
	label, colour := "Error", style.Red
	if g.Warning {
		label, colour = "Warning", style.Yellow
	}
	var b strings.Builder
	b.WriteString(style.Bold(colour(label + ": ")))
	b.WriteString(style.Bold(Clean(Shorten(g.Summary, detailLimit))) + "\n\n")
	if place := g.place(snippet, style); place != "" {
		b.WriteString(place + "\n")
	}
	if g.Detail != "" {
		if style {
			width -= 2
		}
		b.WriteString(Wrap(Clean(Shorten(g.Detail, detailLimit)), width-1) + "\n")
	}
	switch noun := strings.ToLower(label); {
	case g.similar == 1:
		fmt.Fprintf(&b, "\n(and one more similar %s elsewhere)\n", noun)
	case g.similar > 1:
		fmt.Fprintf(&b, "\n(and %d more similar %ss elsewhere)\n", g.similar, noun)
	}
	if !style {
		return "\n" + b.String()
	}
	rule := colour("│") + " "
	body := strings.ReplaceAll(strings.TrimRight(b.String(), "\n"), "\n", "\n"+rule)
	return colour("╷") + "\n" + rule + body + "\n" + colour("╵") + "\n"
}

func (g group) place(snippet *Snippet, style Style) string {
	var b strings.Builder
	switch {
	case g.Address != "" && g.File != "":
		fmt.Fprintf(&b, "  with %s,\n", CleanLine(g.Address))
	case g.Address != "":
		fmt.Fprintf(&b, "  with %s\n", CleanLine(g.Address))
	}
	if g.File == "" {
		return b.String()
	}
	b.WriteString("  on " + CleanLine(g.File))
	if g.Start.Line > 0 {
		fmt.Fprintf(&b, " line %d", g.Start.Line)
	}
	if snippet == nil {
		return b.String() + "\n"
	}
	if snippet.Context != "" {
		b.WriteString(", in " + CleanLine(snippet.Context))
	}
	b.WriteString(":\n")
	return b.String() + snippet.format(style)
}
