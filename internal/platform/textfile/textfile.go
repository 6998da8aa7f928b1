// Package textfile turns the bytes of a user's file into text.
package textfile

import (
	"bytes"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Source returns a file as UTF-8 without a byte order mark. It may be UTF-8, or UTF-16
// with a mark. Line endings are kept, and what is invalid stays invalid.
func Source(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders never fail
	if bytes.HasSuffix(data, text) {
		return text
	}
	// The decoder puts U+FFFD for damaged UTF-16, which would pass for a part of a value.
	return bytes.ReplaceAll(text, []byte("\ufffd"), []byte{0xFF})
}

// Decode is Source for a file that must be valid throughout.
func Decode(name string, data []byte) ([]byte, diag.List) {
	text := Source(data)
	if diags := Check(text); diags != nil {
		return nil, diags.At(Place(name, text, firstInvalid(text)))
	}
	return text, nil
}

// Check refuses text that is not valid UTF-8, or has a NUL. The caller adds the place.
func Check(text []byte) diag.List {
	const summary = "Invalid character encoding"
	switch i := firstInvalid(text); {
	case i == len(text):
		return nil
	case text[i] == 0:
		return diag.Errorf(summary, "There is a NUL byte. The file may be UTF-16 without a byte order mark, or UTF-32; save it as UTF-8.")
	default:
		return diag.Errorf(summary, "The byte 0x%02X is not valid UTF-8. "+
			"The text may be in an encoding such as Windows-1252, or be damaged UTF-16; save it as UTF-8.", text[i])
	}
}

// firstInvalid gives len(text) if there is none.
func firstInvalid(text []byte) int {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
	return len(text)
}

// Place gives the line and column of an offset.
func Place(name string, text []byte, offset int) hcl.Range {
	before := text[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	at := hcl.Pos{Line: bytes.Count(before, []byte("\n")) + 1, Column: utf8.RuneCount(line) + 1, Byte: offset}
	return hcl.Range{Filename: name, Start: at, End: at}
}
