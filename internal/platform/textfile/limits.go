package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Parsers and evaluators recurse, and Go cannot recover from a full stack, so depth is
// measured before a parser sees the text.
const (
	// MaxDepth bounds the nesting of blocks, brackets and templates that a user writes.
	MaxDepth = 256
	// MaxJSONDepth bounds data that programs write. It leaves room for a state file
	// to hold a value of MaxDepth together with its type.
	MaxJSONDepth = 1024
	// MaxOperators bounds the operators and indexes chained in one expression.
	MaxOperators = 10_000
	// MaxExponentDigits bounds a number such as 1e9999, which is stored with all its zeros.
	MaxExponentDigits = 4
)

// fault is a reason to refuse a text.
type fault struct {
	offset          int
	summary, detail string
}

func (f *fault) in(name string, text []byte) diag.List {
	if f.summary == badEncoding {
		return invalidByte(name, text, f.offset)
	}
	return errorAt(name, text, f.offset, f.summary, f.detail)
}

func tooDeep(offset, limit int) *fault {
	return &fault{offset, "Nesting is too deep", fmt.Sprintf("The limit is %d levels of blocks, brackets and templates.", limit)}
}

// checkExponent looks at what follows a digit.
func checkExponent(text []byte, at int) *fault {
	if at == len(text) || text[at]|0x20 != 'e' {
		return nil
	}
	digits := bytes.TrimLeft(text[at+1:], "+-0")
	if len(digits)-len(bytes.TrimLeft(digits, "0123456789")) <= MaxExponentDigits {
		return nil
	}
	return &fault{at, "Number is out of range", fmt.Sprintf("The limit is %d digits in an exponent.", MaxExponentDigits)}
}

// CheckJSON refuses JSON that is beyond MaxDepth or MaxExponentDigits. It does not check the syntax.
func CheckJSON(text []byte) error {
	if f := scanJSON(text, MaxDepth, nil); f != nil {
		return errors.New(strings.ToLower(f.summary + ": " + strings.TrimSuffix(f.detail, ".")))
	}
	return nil
}

// scanJSON measures nesting, and gives each string with its quotation marks to onString.
func scanJSON(text []byte, limit int, onString func([]byte) *fault) *fault {
	var open []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '[', '{':
			if open = append(open, c+2); len(open) > limit { // each closer is two above its opener
				return tooDeep(i, limit)
			}
		case ']', '}':
			if n := len(open) - 1; n >= 0 && open[n] == c {
				open = open[:n]
			}
		case '"':
			end := endOfJSONString(text, i)
			if onString != nil {
				if f := onString(text[i:end]); f != nil {
					f.offset = i
					return f
				}
			}
			i = end - 1
		case 'e', 'E':
			if f := checkExponent(text, i); f != nil {
				return f
			}
		}
	}
	return nil
}

// endOfJSONString stops at a control character too, as HCL's JSON scanner does.
func endOfJSONString(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch c := text[i]; {
		case c < ' ':
			return i
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(text) && text[i+1] >= ' ':
			i++
		}
	}
	return len(text)
}

// scanJSONString checks a string that HCL may later parse as a template.
func scanJSONString(quoted []byte) *fault {
	if len(quoted) < MaxDepth || !bytes.ContainsAny(quoted, `{\`) {
		return nil
	}
	var s string
	if json.Unmarshal(quoted, &s) != nil {
		return nil // the parser reports it
	}
	_, f := scanHCL([]byte(s), inBareTemplate)
	return f
}
