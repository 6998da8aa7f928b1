package jsonstream

import (
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Diagnostic is an error or warning in OpenTofu's JSON form.
type Diagnostic struct {
	Severity string       `json:"severity"`
	Summary  string       `json:"summary"`
	Detail   string       `json:"detail"`
	Address  string       `json:"address,omitempty"`
	Range    *sourceRange `json:"range,omitempty"`
	Snippet  *snippet     `json:"snippet,omitempty"`
}

type sourceRange struct {
	Filename string   `json:"filename"`
	Start    position `json:"start"`
	End      position `json:"end"`
}

type position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

type snippet struct {
	Context   *string    `json:"context"`
	Code      string     `json:"code"`
	StartLine int        `json:"start_line"`
	From      int        `json:"highlight_start_offset"`
	To        int        `json:"highlight_end_offset"`
	Values    []struct{} `json:"values"`
}

// Diagnostics converts a list, quoting the files that source gives.
func Diagnostics(list diag.List, source func(file string) []byte) []Diagnostic {
	snippets := terminal.NewSnippets(source)
	out := make([]Diagnostic, len(list))
	for i, d := range list {
		j := Diagnostic{Severity: "error", Summary: d.Summary, Detail: d.Detail, Address: d.Address}
		if d.Warning {
			j.Severity = "warning"
		}
		if d.File != "" {
			j.Range = &sourceRange{d.File, position(d.Start), position(d.End)}
		}
		if s := snippets.Of(d); s != nil {
			j.Snippet = &snippet{Code: s.Code, StartLine: s.StartLine, From: s.From, To: s.To, Values: []struct{}{}}
			if s.Context != "" {
				j.Snippet.Context = &s.Context
			}
		}
		out[i] = j
	}
	return out
}
