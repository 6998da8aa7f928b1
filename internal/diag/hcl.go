package diag

import "github.com/hashicorp/hcl/v2"

// FromHCL converts HCL's diagnostics, keeping their places.
func FromHCL(diags hcl.Diagnostics) List {
	var out List
	for _, h := range diags {
		d := Diagnostic{Warning: h.Severity == hcl.DiagWarning, Summary: h.Summary, Detail: h.Detail}
		if h.Subject != nil {
			d = d.At(*h.Subject)
		}
		out = append(out, d)
	}
	return out
}

// At returns the diagnostic placed at a range of source text.
func (d Diagnostic) At(r hcl.Range) Diagnostic {
	d.File, d.Start, d.End = r.Filename, Position(r.Start), Position(r.End)
	return d
}

// At returns a copy in which every diagnostic without a place has this one.
func (l List) At(r hcl.Range) List {
	out := make(List, len(l))
	for i, d := range l {
		if d.File == "" {
			d = d.At(r)
		}
		out[i] = d
	}
	return out
}
