package textfile

// HCL lexes a template in pieces, cut at each line, dollar and percent sign, and joins
// neighbouring pieces in quadratic time: minutes for a 20 MB heredoc. An empty
// interpolation between two pieces keeps them apart and leaves the value as it was.
const (
	seam = `${""}`
	// Seams shift byte offsets, so they go only where they matter: past this many
	// pieces, in a text of at least this size.
	seamAfterPieces = 256
	seamAfterSize   = 256 << 10
)

// piece notes a seam before the current byte, if one is needed and is safe there. It must
// not follow white space, which "~" and "<<-" trim, nor split an escape or a character.
func (s *scanner) piece() {
	if s.top().pieces++; s.top().pieces <= seamAfterPieces || len(s.text) < seamAfterSize {
		return
	}
	at := s.at
	if s.text[at] == '\n' && s.text[at-1] == '\r' {
		at--
	}
	if c := s.text[at-1]; c > ' ' && c <= '~' && c != '$' && c != '%' && c != '\\' && c != '}' {
		s.seams = append(s.seams, at)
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
