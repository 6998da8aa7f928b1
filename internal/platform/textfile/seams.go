package textfile

// HCL joins the lines of a template in quadratic time: minutes for a 20 MB heredoc.
// An empty interpolation between two lines keeps them apart and leaves the value as it was.
const (
	seam = `${""}`
	// Seams move columns, so they go only where they matter: past this many lines
	// of a template, in a text of at least this size.
	seamAfterLines = 256
	seamAfterSize  = 256 << 10
)

// considerSeam notes a seam before a line, unless it would get in the way of the
// trimming that "~" and "<<-" ask for.
func (s *scanner) considerSeam(line []byte) {
	top := s.top()
	top.lines++
	if len(line) > 0 && (line[0] == '$' || line[0] == '%') {
		return
	}
	if len(line) > 0 && line[0] > ' ' && line[0] <= '~' {
		top.indented = false
	}
	if !top.indented && top.lines > seamAfterLines && len(s.text) >= seamAfterSize {
		s.seams = append(s.seams, s.at)
	}
}

func withSeams(text []byte, seams []int) []byte {
	if len(seams) == 0 {
		return text
	}
	out := make([]byte, 0, len(text)+len(seams)*len(seam))
	from := 0
	for _, at := range seams {
		out = append(append(out, text[from:at]...), seam...)
		from = at
	}
	return append(out, text[from:]...)
}
