// Package textfile is the one place that turns the bytes of a user's file into text
// and syntax. It accepts files as editors and shells save them, and refuses what
// would be misread or would overflow a parser's stack, naming the cause and the line.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

const (
	badEncoding   = "Invalid character encoding"
	badLineEnding = "Invalid line ending"
	saveWithLF    = "Save the file with LF or CRLF line endings."
)

// Decode returns a file as UTF-8 without a byte order mark. It may be UTF-8, or UTF-16
// with a mark. Line endings are kept, and the result may share memory with data.
func Decode(name string, data []byte) ([]byte, diag.List) {
	text, diags := transcode(name, data)
	if diags != nil {
		return nil, diags
	}
	if diags := CheckUTF8(name, text); diags != nil {
		return nil, diags
	}
	return text, nil
}

// CheckUTF8 refuses text, such as a flag's value, that is not valid UTF-8.
func CheckUTF8(name string, text []byte) diag.List {
	if i := firstInvalid(text); i >= 0 {
		return invalidByte(name, text, i)
	}
	return nil
}

// DecodeJSON is Decode for a file that is then given to a JSON decoder. It also
// refuses nesting beyond MaxJSONDepth.
func DecodeJSON(name string, data []byte) ([]byte, diag.List) {
	text, diags := Decode(name, data)
	if diags != nil {
		return nil, diags
	}
	if f := scanJSON(text, MaxJSONDepth, nil); f != nil {
		return nil, f.in(name, text)
	}
	return text, nil
}

func transcode(name string, data []byte) ([]byte, diag.List) {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return nil, errorAt(name, nil, 0, badEncoding, "The file is UTF-32. Save it as UTF-8.")
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return fromUTF16(name, data[2:], binary.LittleEndian)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return fromUTF16(name, data[2:], binary.BigEndian)
	case bytes.IndexByte(data[:min(len(data), 2)], 0) >= 0:
		return nil, errorAt(name, nil, 0, badEncoding,
			"The file starts with a NUL byte: it is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.")
	}
	return trimMarks(data), nil
}

// trimMarks takes off every leading mark, since a tool that converts a file may add a second.
func trimMarks(text []byte) []byte { return bytes.TrimLeft(text, "\ufeff") }

func fromUTF16(name string, data []byte, order binary.ByteOrder) ([]byte, diag.List) {
	text := make([]byte, 0, len(data)/2)
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			var low rune
			if len(data) >= 4 {
				data = data[2:]
				low = rune(order.Uint16(data))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, errorAt(name, text, len(text), badEncoding,
					"The file is marked as UTF-16, but has half of a surrogate pair here. Save it as UTF-8.")
			}
		}
		text = utf8.AppendRune(text, r)
	}
	if len(data) != 0 {
		return nil, errorAt(name, text, len(text), badEncoding,
			"The file is marked as UTF-16, but ends in the middle of a character. It may have been cut off.")
	}
	return trimMarks(text), nil
}

// firstInvalid gives the offset of the first byte that is not UTF-8, or -1.
func firstInvalid(text []byte) int {
	if utf8.Valid(text) {
		return -1
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

func invalidByte(name string, text []byte, offset int) diag.List {
	return errorAt(name, text, offset, badEncoding, fmt.Sprintf("The byte 0x%02X is not valid UTF-8. "+
		"The file may be in an encoding such as Windows-1252; save it as UTF-8.", text[offset]))
}

func errorAt(name string, text []byte, offset int, summary, detail string) diag.List {
	before := text[:offset]
	start := diag.Position{
		Line:   bytes.Count(before, []byte("\n")) + 1,
		Column: utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1,
		Byte:   offset,
	}
	return diag.List{{Summary: summary, Detail: detail, File: name, Start: start, End: start}}
}
