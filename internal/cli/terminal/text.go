package terminal

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Clean makes text safe to show. Newlines and tabs stay, CRLF becomes LF and
// colour codes are dropped. Other control characters, those that reorder text,
// and bytes that are not UTF-8 are spelled out as escapes.
func Clean(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	text = colourCode.ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "")
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case size == 1 && (r == utf8.RuneError || isUnsafe(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case isUnsafe(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// CleanLine is Clean for text that must stay on one line.
func CleanLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Clean(text), "\n", `\n`), "\t", " ")
}

// CleanJSON escapes the unsafe characters that JSON lets a string hold as they
// are. The document's value does not change.
func CleanJSON(doc []byte) []byte {
	unescaped := func(r rune) bool { return r >= 0x7f && isUnsafe(r) }
	var out []byte
	for {
		i := bytes.IndexFunc(doc, unescaped)
		if i < 0 && out == nil {
			return doc
		}
		if i < 0 {
			return append(out, doc...)
		}
		r, size := utf8.DecodeRune(doc[i:])
		out = fmt.Appendf(append(out, doc[:i]...), `\u%04x`, r)
		doc = doc[i+size:]
	}
}

func isUnsafe(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// Shorten cuts text to at most limit characters, the last three being "...".
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	count, cut := 0, 0
	for i := range text {
		if count == max(limit-3, 0) {
			cut = i
		}
		if count++; count > limit {
			return text[:cut] + "..."
		}
	}
	return text
}

// Wrap breaks lines at spaces to fit width. Indented lines are left alone,
// since they are commands or code.
func Wrap(text string, width int) string {
	var b strings.Builder
	for i, line := range strings.Split(text, "\n") {
		if i > 0 {
			b.WriteByte('\n')
		}
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") {
			b.WriteString(line)
			continue
		}
		column := 0
		for j, word := range strings.Split(line, " ") {
			length := utf8.RuneCountInString(word)
			if j > 0 && word != "" && column+1+length > width {
				b.WriteByte('\n')
				column = 0
			} else if j > 0 {
				b.WriteByte(' ')
				column++
			}
			b.WriteString(word)
			column += length
		}
	}
	return b.String()
}
