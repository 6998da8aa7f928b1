package terminal

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

const (
	// snippetMargin and snippetLimit bound, in bytes, what is quoted on each side
	// of the fault and of the fault itself.
	snippetMargin = 300
	snippetLimit  = 2000
	// outlineLimit is the largest file that is scanned for its blocks' names.
	outlineLimit = 512 << 10
)

// Snippet is the source text that a diagnostic is about.
type Snippet struct {
	// Context is the header of the top-level block around the fault, if any.
	Context   string
	Code      string
	StartLine int
	// From and To are the byte offsets of the fault within Code.
	From, To int
}

// Snippets finds snippets, reading each file once.
type Snippets struct {
	source func(string) []byte
	files  map[string]sourceFile
}

type sourceFile struct {
	text   []byte
	blocks []block
}

type block struct {
	header     string
	start, end int
}

// NewSnippets returns a finder that reads files through source, which may be nil.
func NewSnippets(source func(file string) []byte) *Snippets {
	return &Snippets{source: source, files: map[string]sourceFile{}}
}

// Of returns nil if the diagnostic has no place, or its file cannot be read or
// no longer fits it.
func (s *Snippets) Of(d diag.Diagnostic) *Snippet {
	if d.File == "" || d.Start.Line == 0 || s.source == nil {
		return nil
	}
	file, ok := s.files[d.File]
	if !ok {
		file.text = s.source(d.File)
		file.blocks = outline(d.File, file.text)
		s.files[d.File] = file
	}
	text, from := file.text, d.Start.Byte
	if len(text) == 0 || from < 0 || from > len(text) || bytes.Count(text[:from], []byte("\n"))+1 != d.Start.Line {
		return nil
	}
	to := min(max(d.End.Byte, from), len(text), from+snippetLimit)
	for to > from && (text[to-1] == '\n' || text[to-1] == '\r') {
		to--
	}
	start := max(bytes.LastIndexByte(text[:from], '\n')+1, from-snippetMargin)
	rest, _, _ := bytes.Cut(text[to:min(len(text), to+snippetMargin)], []byte("\n"))
	end := to + len(bytes.TrimSuffix(rest, []byte("\r")))
	snippet := &Snippet{Code: string(text[start:end]), StartLine: d.Start.Line, From: from - start, To: to - start}
	for _, b := range file.blocks {
		if b.start <= from && from < b.end {
			snippet.Context = b.header
		}
	}
	return snippet
}

// outline lists a file's top-level blocks. It only scans, because the fault may
// be one that the parser cannot survive.
func outline(name string, text []byte) []block {
	if len(text) > outlineLimit || strings.HasSuffix(name, ".json") {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos)
	var blocks []block
	depth, lineStart, isBlock := 0, -1, true
	for _, t := range tokens {
		at := t.Range.Start.Byte
		switch {
		case t.Type == hclsyntax.TokenOBrace:
			if depth++; depth == 1 && isBlock && lineStart >= 0 {
				header := strings.Join(strings.Fields(string(text[lineStart:at])), " ")
				blocks = append(blocks, block{Shorten(header, snippetMargin), lineStart, len(text)})
			}
		case t.Type == hclsyntax.TokenCBrace:
			if depth--; depth == 0 && isBlock && len(blocks) > 0 {
				blocks[len(blocks)-1].end = min(blocks[len(blocks)-1].end, at+1)
			}
		case depth > 0:
		case t.Type == hclsyntax.TokenNewline || t.Type == hclsyntax.TokenComment:
			lineStart, isBlock = -1, true
		case t.Type == hclsyntax.TokenEqual:
			isBlock = false
		case lineStart < 0:
			lineStart = at
		}
	}
	return blocks
}

func (s *Snippet) format(style Style) string {
	fault := strings.Split(Clean(s.Code[s.From:s.To]), "\n")
	for i, line := range fault {
		fault[i] = style.Underline(line)
	}
	code := Clean(s.Code[:s.From]) + strings.Join(fault, "\n") + Clean(s.Code[s.To:])
	var b strings.Builder
	for i, line := range strings.Split(code, "\n") {
		fmt.Fprintf(&b, "%4d: %s\n", s.StartLine+i, line)
	}
	return b.String()
}
