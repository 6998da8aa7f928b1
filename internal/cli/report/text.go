package report

import (
	"fmt"
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
)

// shown is how many rows of a table a reader can take in.
const shown = 12

func round(d time.Duration) time.Duration {
	switch {
	case d >= time.Minute:
		return d.Round(time.Second)
	case d >= time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}

// table is a part of the report, the same in text and in HTML.
type table struct {
	Title  string     `json:"title"`
	Header []string   `json:"header"`
	Rows   [][]string `json:"rows"`
}

// cells has one for rates only in a run that has waited for some.
func (r *Report) cells(t Times) []string {
	cells := []string{round(t.Work).String(), round(t.Permit).String(), round(t.Slot).String()}
	if r.paced() {
		cells = append(cells, round(t.Rate).String())
	}
	return cells
}

func (r *Report) paced() bool { return r.Spent.Rate+r.Run.ReadsPaced > 0 }

func (r *Report) summary() string {
	return fmt.Sprintf("%s of stack %s, %s. It took %s: %s planning, %s waiting for approval, %s changing.",
		r.Run.Command, r.Run.Stack, r.Run.Status, round(r.Total), round(r.Planning), round(r.Asking), round(max(r.Total-r.Planning-r.Asking, 0)))
}

func (r *Report) tables() []table {
	times := []string{"WORKING", "WAITING FOR A PERMIT", "WAITING FOR A SLOT"}
	reads := []string{"Plans and reads", strconv.Itoa(r.Run.Reads), round(r.Run.ReadTime).String(), "", ""}
	if r.paced() {
		times = append(times, "WAITING FOR A RATE")
		reads = append(reads, round(r.Run.ReadsPaced).String())
	}
	row := func(t Times, first ...string) []string { return append(first, r.cells(t)...) }
	tables := []table{{Title: "Time waiting against time working", Header: append([]string{"", "CALLS"}, times...), Rows: [][]string{
		row(r.Spent, "All changes", strconv.Itoa(len(r.Calls))),
		row(r.OnPath, "Critical path", strconv.Itoa(len(r.Path))),
		reads,
	}}}
	path := table{Title: "Critical path", Header: append([]string{"RESOURCE", "ACTION"}, times...)}
	for i, c := range r.Path {
		if left := len(r.Path) - i; i < shown || left <= shown {
			path.Rows = append(path.Rows, row(c.Times, c.Address, string(c.Action)))
		} else if i == shown {
			gap := make([]string, len(path.Header))
			gap[0] = fmt.Sprintf("(%d more)", left-shown)
			path.Rows = append(path.Rows, gap)
		}
	}
	parents := table{Title: "Most contended parents", Header: append([]string{"PARENT", "CALLS", "AT ONCE"}, times...)}
	for _, p := range r.Parents[:min(len(r.Parents), shown)] {
		parents.Rows = append(parents.Rows, row(p.Times, p.Name, strconv.Itoa(p.Calls), strconv.Itoa(p.Peak)))
	}
	for _, t := range []table{path, parents} {
		if len(t.Rows) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

// Print shows the report on a terminal.
func (r *Report) Print(out *terminal.UI) {
	out.Printf("Run %s: %s\n", r.Run.ID, r.summary())
	for _, t := range r.tables() {
		out.Printf("\n%s\n\n", t.Title)
		out.Table(t.Header, t.Rows)
	}
	out.Printf("\nWhat would shorten it\n\n%s\n", terminal.Wrap(r.Advice, 80))
}
