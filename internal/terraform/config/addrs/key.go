// Package addrs names the things in a Terraform configuration and its state.
//
// Every address is a small comparable value, fit to be a map key, and its String
// method gives OpenTofu's spelling. The zero Module and ModuleInstance are the root.
package addrs

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
)

// KeyKind says how the instances of a resource or module call are told apart.
type KeyKind uint8

// The kinds of key, in the order in which they sort.
const (
	NoKeyKind KeyKind = iota
	IntKeyKind
	StringKeyKind
)

// Key tells one instance from another: an index under count, a string under for_each.
type Key struct {
	text  string
	index int
	kind  KeyKind
}

// NoKey is the zero Key, that of an object with neither count nor for_each.
var NoKey Key

// IntKey returns the key of an instance under count.
func IntKey(i int) Key { return Key{kind: IntKeyKind, index: i} }

// StringKey returns the key of an instance under for_each.
func StringKey(s string) Key { return Key{kind: StringKeyKind, text: s} }

// KeyFromValue converts a known, unmarked string or whole number.
func KeyFromValue(v cty.Value) (Key, error) {
	switch {
	case v.IsNull() || !v.IsKnown() || v.IsMarked():
		return NoKey, errors.New("a key must be known, and neither null nor sensitive")
	case v.Type() == cty.String:
		return StringKey(v.AsString()), nil
	case v.Type() == cty.Number:
		i, accuracy := v.AsBigFloat().Int64()
		if accuracy != big.Exact {
			return NoKey, errors.New("value must be a whole number")
		}
		return IntKey(int(i)), nil
	}
	return NoKey, errors.New("either a string or an integer is required")
}

// Kind says which sort of key this is.
func (k Key) Kind() KeyKind { return k.kind }

// Int is the index of an IntKey, and 0 for any other.
func (k Key) Int() int { return k.index }

// Text is the string of a StringKey, and empty for any other.
func (k Key) Text() string { return k.text }

// Value is the key as count.index or each.key; NoKey gives a null.
func (k Key) Value() cty.Value {
	switch k.kind {
	case IntKeyKind:
		return cty.NumberIntVal(int64(k.index))
	case StringKeyKind:
		return cty.StringVal(k.text)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// String gives the key with its brackets, or nothing for NoKey.
func (k Key) String() string {
	switch k.kind {
	case IntKeyKind:
		return "[" + strconv.Itoa(k.index) + "]"
	case StringKeyKind:
		return "[" + Quote(k.text) + "]"
	}
	return ""
}

// Compare orders keys as OpenTofu does: none, then numbers by value, then strings.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.kind, o.kind), cmp.Compare(k.index, o.index), strings.Compare(k.text, o.text))
}

// Quote writes s as an HCL string literal.
func Quote(s string) string {
	var b strings.Builder
	b.Grow(len(s) + 2)
	b.WriteByte('"')
	for i, r := range s {
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case r == '"' || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case (r == '$' || r == '%') && strings.HasPrefix(s[i+1:], "{"):
			b.WriteRune(r)
			b.WriteRune(r)
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// cutKey undoes Key.String at the start of s. It is what spares state records and
// module paths the cost of the HCL parser; ok is false for any other spelling.
func cutKey(s string) (k Key, rest string, ok bool) {
	if !strings.HasPrefix(s, "[") {
		return NoKey, s, true
	}
	if strings.HasPrefix(s, `["`) {
		text, after, closed := cutQuoted(s[2:])
		rest, ok = strings.CutPrefix(after, "]")
		return StringKey(text), rest, ok && closed
	}
	digits, rest, ok := strings.Cut(s[1:], "]")
	i, err := strconv.Atoi(digits)
	return IntKey(i), rest, ok && err == nil
}

// cutQuoted undoes Quote, given what follows the opening quotation mark.
func cutQuoted(s string) (text, rest string, ok bool) {
	if i := strings.IndexAny(s, `"\{`); i >= 0 && s[i] == '"' {
		return s[:i], s[i+1:], true
	}
	var b []byte
	for s != "" && s[0] != '"' {
		if strings.HasPrefix(s, "$${") || strings.HasPrefix(s, "%%{") {
			b, s = append(b, s[1:3]...), s[3:]
			continue
		}
		r, _, tail, err := strconv.UnquoteChar(s, '"')
		if err != nil {
			return "", "", false
		}
		b, s = utf8.AppendRune(b, r), tail
	}
	rest, ok = strings.CutPrefix(s, `"`)
	return string(b), rest, ok
}
