package syntax_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
)

func inUTF16(s string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func valueOfA(t testing.TB, file *hcl.File) string {
	t.Helper()
	attrs, diags := file.Body.JustAttributes()
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	v, diags := attrs["a"].Expr.Value(nil)
	if diags.HasErrors() || v.Type() != cty.String {
		t.Fatal(v, diags)
	}
	return v.AsString()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, clean := range map[string]string{"a.tf": "# é\na = \"é😀\"\n", "a.json": "{\n\"a\": \"é😀\"\n}\n"} {
		for _, data := range []string{
			clean, "\ufeff" + clean, strings.TrimSpace(clean), strings.ReplaceAll(clean, "\n", "\r\n"),
			inUTF16(clean, binary.LittleEndian), inUTF16(clean, binary.BigEndian),
		} {
			file, diags := syntax.Parse(name, []byte(data))
			if diags != nil || valueOfA(t, file) != "é😀" {
				t.Errorf("%q: %v", data, diags)
			}
		}
	}
}

func TestAccepted(t *testing.T) {
	brackets := strings.Repeat("[({", 1000)
	for text, want := range map[string]string{
		"a = <<E\r\nx\r\nE\r\n":                                                 "x\r\n",
		"a = \"x\"\nb = [1e0009999, a1e999999]":                                 "x",
		"a = \"\ufffd\"":                                                        "\ufffd",
		"a = \"x\" /* " + strings.Repeat(brackets, 100) + " */":                 "x",
		"a = \"x\"\nb = " + strings.Repeat("[", 256) + strings.Repeat("]", 256): "x",
		"a = <<E\nx\nE":                                                         "x\n",
		"# caf\xe9\n/* \xff */ a = \"x\" // \xe9\n":                             "x",
		"a = \"" + brackets + "\" # " + brackets:                                brackets,
		"a = <<-E\n  \"" + brackets + "\n  E\n":                                 `"` + brackets + "\n",
		"a = \"\\\"" + strings.Repeat("$${", 1000) + "\"":                       `"` + strings.Repeat("${", 1000),
		`a = "` + strings.Repeat("%{if true}x%{endif}", 300) + `"`:              strings.Repeat("x", 300),
		"a = \"x\"\nb = [" + strings.Repeat("-1,", 20_000) + "]":                "x",
		"a = \"x\"\nb = {" + strings.Repeat("a:-1\n", 20_000) + "}":             "x",
	} {
		file, diags := syntax.ParseHCL("a.tf", []byte(text))
		if diags != nil || valueOfA(t, file) != want {
			t.Errorf("%.60q: %v", text, diags)
		}
	}
}

func TestRefused(t *testing.T) {
	many := func(s string) string { return strings.Repeat(s, 1_000_000) }
	for _, c := range []struct{ name, text, want string }{
		{"a.tf", "\n\na = \"caf\xe9\"", "a.tf:3: Invalid character encoding: The byte 0xE9"},
		{"a.tf", "a = <<E\n\xff\nE\n", "a.tf:2: Invalid character encoding"},
		{"a.json", "{\n\"a\": \"\xe9\"}", "a.json:2: Invalid character encoding"},
		{"a.tf", inUTF16("a = 1", binary.LittleEndian)[2:], "UTF-16 without a byte order mark"},
		{"a.tf", inUTF16("a = 1", binary.LittleEndian)[:7], "damaged UTF-16"},
		{"a.tf", "\xff\xfe\n\x00\x00\xd8a\x00", "a.tf:2: Invalid character encoding"},
		{"a.tf", strings.Replace(inUTF16(`a = "😀"`, binary.BigEndian), "\xde\x00", "", 1), "damaged UTF-16"},
		{"a.json", strings.Replace(inUTF16(`{"a": "😀"}`, binary.BigEndian), "\xde\x00", "", 1), "damaged UTF-16"},
		{"a.tf", "\ufeffa = \"\xc0\xa9\"", "The byte 0xC0"},
		{"a.tf", "\xff\xfe\x00\x00a\x00\x00\x00", "UTF-32"},
		{"a.tf", "# note\ra = 1\r", "a.tf:1: Invalid line ending"},
		{"a.tf", "a = 1\rb = 2\r", "a.tf:1: Invalid line ending"},
		{"a.json", "{\n\"a\": 1,\n}", "a.json:2: Trailing comma"},
		{"a.tf", "a = 1\n/* note", "a.tf:2: Unterminated comment"},
		{"a.tf", "\na = " + many("["), "a.tf:2: Nesting is too deep"},
		{"a.tf", "a = " + many("f("), "too deep"},
		{"a.tf", many("b {\n"), "too deep"},
		{"a.tf", "a = " + many(`"${`), "too deep"},
		{"a.tf", "a = " + many("<<E\n${"), "too deep"},
		{"a.tf", "a = " + many("(]"), "too deep"},
		{"a.tf", `a = "` + many("%{~ if x}"), "too deep"},
		{"a.tf", "a = <<E\n\"\nE\nb = " + many("["), "too deep"},
		{"a.tf", "a = " + strings.Repeat("]", 20_000), "Invalid expression"},
		{"a.tf", "a = " + strings.Repeat("[", 257) + strings.Repeat("]", 257), "too deep"},
		{"a.tf", "\na = <<E\n" + strings.Repeat("x\n", 5000), "a.tf:2: Unterminated template string"},
		{"a.tf", "a = f <<E\n" + strings.Repeat("x\n", 5000) + "E\n", "a.tf:1: Unexpected heredoc"},
		{"a.tf", "a = <<E\n" + strings.Repeat("x\n", 5000) + "${1 +}\nE\n", "a.tf:5002: Invalid expression"},
		{"a.tf", "a = <<E\n" + strings.Repeat("x\n", 5000) + "E\nb = ]", "a.tf:5003: Invalid expression"},
		{"a.tf", "a = 1.5e-999999999", "out of range"},
		{"a.json", `{"a": 1E+999999999}`, "out of range"},
		{"a.tf", "a = " + many("!"), "too long"},
		{"a.tf", "a = " + many("1-"), "too long"},
		{"a.tf", "a = " + many("a?b:"), "too long"},
		{"a.tf", "a = b" + many("[*]"), "too long"},
		{"a.tf", "a = {for k in x : k => " + many("-\n"), "too long"},
		{"a.json", many(`{"a":`), "too deep"},
		{"a.json", `{"a": "${` + many(`\u005b`) + `"}`, "too deep"},
	} {
		file, diags := syntax.Parse(c.name, []byte(c.text))
		if file != nil || !diags.HasErrors() || !strings.Contains(diags[0].String(), c.want) {
			t.Errorf("%.40q: %.200v, want %q", c.text, diags, c.want)
		}
	}
	if _, diags := syntax.DecodeJSON("state", []byte(many("["))); !diags.HasErrors() {
		t.Error("DecodeJSON accepted a million brackets")
	}
}
