package report

import (
	_ "embed"
	"html/template"
	"io"
	"time"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed timeline.js
	timelineSource string
	//go:embed report.css
	styleSource string
)

// bar is a call as the timeline draws it. Times are milliseconds from the run's start.
type bar struct {
	Name     string   `json:"name"`
	Worker   string   `json:"worker"`
	Parents  []string `json:"parents,omitempty"`
	Ready    float64  `json:"ready"`
	Start    float64  `json:"start"`
	End      float64  `json:"end"`
	Permit   float64  `json:"permit,omitempty"`
	Rate     float64  `json:"rate,omitempty"`
	Critical bool     `json:"critical,omitempty"`
	Failed   bool     `json:"failed,omitempty"`
}

// Page is the report as a browser shows it: in the HTML report, and in the web page.
type Page struct {
	Summary string  `json:"summary"`
	Advice  string  `json:"advice"`
	Tables  []table `json:"tables"`
	Bars    []bar   `json:"bars"`
}

// Page gives the report for a browser.
func (r *Report) Page() Page {
	critical := map[*Call]bool{}
	for _, c := range r.Path {
		critical[c] = true
	}
	ms := func(d time.Duration) float64 { return float64(d.Microseconds()/100) / 10 }
	bars := []bar{}
	for _, c := range r.Calls {
		bars = append(bars, bar{
			Name: string(c.Action) + " " + c.Address, Worker: c.Worker, Parents: c.Limits,
			Ready: ms(c.Ready), Start: ms(c.start()), End: ms(c.end()), Permit: ms(c.Permit), Rate: ms(c.Rate), Critical: critical[c], Failed: c.Failed,
		})
	}
	return Page{Summary: r.summary(), Advice: r.Advice, Tables: r.tables(), Bars: bars}
}

// WriteHTML writes the report as one page that needs no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{"ID": r.Run.ID, "Page": r.Page(), "Style": template.CSS(styleSource), "Script": template.JS(timelineSource)})
}
