//go:build realtools && unix

package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// table gathers the runs of one piece of work.
type table struct {
	title string
	rows  []*row
}

type row struct {
	step, engine string
	runs         []cost
}

func (t *table) add(step, engine string, c cost) {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.step == step && r.engine == engine })
	if i < 0 {
		// Keep the rows of one step together.
		i = len(t.rows)
		for j, r := range t.rows {
			if r.step == step {
				i = j + 1
			}
		}
		t.rows = slices.Insert(t.rows, i, &row{step: step, engine: engine})
	}
	t.rows[i].runs = append(t.rows[i].runs, c)
}

func (r *row) median(of func(cost) float64) float64 {
	var values []float64
	for _, c := range r.runs {
		values = append(values, of(c))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func wall(c cost) float64    { return c.Wall.Seconds() }
func cpu(c cost) float64     { return c.CPU.Seconds() }
func memory(c cost) float64  { return float64(c.Memory) / 1e6 }
func written(c cost) float64 { return float64(c.Written) / 1e6 }

// print gives each row's medians, and their ratios to those of the step's first row.
func (t *table) print() {
	var b strings.Builder
	fmt.Fprintf(&b, "\n### %s (median of %d)\n\n", t.title, *repeats)
	b.WriteString("| Step | Engine | Time, s | Range, s | Ratio | CPU, s | Memory, MB | Ratio | Written, MB |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	var first *row
	for _, r := range t.rows {
		if first == nil || first.step != r.step {
			first = r
		}
		cell := func(format string, value float64) string {
			if value > 0 && !math.IsInf(value, 0) {
				return fmt.Sprintf(format, value)
			}
			return ""
		}
		least, most := time.Duration(1<<62), time.Duration(0)
		for _, c := range r.runs {
			least, most = min(least, c.Wall), max(most, c.Wall)
		}
		fmt.Fprintf(&b, "| %s | %s | %.2f | %.2f–%.2f | %.2f | %s | %s | %s | %s |\n", r.step, r.engine,
			r.median(wall), least.Seconds(), most.Seconds(), r.median(wall)/first.median(wall), cell("%.2f", r.median(cpu)),
			cell("%.0f", r.median(memory)), cell("%.2f", r.median(memory)/first.median(memory)), cell("%.1f", r.median(written)))
	}
	fmt.Println(b.String())
}
