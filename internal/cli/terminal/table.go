package terminal

import (
	"bytes"
	"strings"
	"text/tabwriter"
)

// Table writes rows in aligned columns under a header. Cells are cleaned.
func (u *UI) Table(header []string, rows [][]string) {
	var buf bytes.Buffer
	table := tabwriter.NewWriter(&buf, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = CleanLine(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = table.Write([]byte(strings.Join(cells, "\t") + "\n"))
	}
	_ = table.Flush() // Writing to a buffer cannot fail.
	u.write(u.out.w, buf.Bytes())
}
