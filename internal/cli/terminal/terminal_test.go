package terminal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

func piped(input io.Reader) (u *UI, out, errOut *bytes.Buffer) {
	out, errOut = new(bytes.Buffer), new(bytes.Buffer)
	return New(input, out, errOut, func(string) string { return "" }), out, errOut
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext é\n":        "plain\ttext é\n",
		"\x1b[1;31mred\x1b[0m":   "red",
		"\x1b]0;title\a":         `\x1b]0;title\x07`,
		"a\r\nb\rc":              "a\nb" + `\x0dc`,
		"\x1b\x1b[0m[2J":         `\x1b[2J`,
		"\u009b2J \u202e \xff 語": `\u009b2J \u202e \xff 語`,
	} {
		same(t, Clean(text), want)
	}
}

func TestCleanedTextIsSafeAndJSONKeepsItsValue(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b", "[", "0m", "\r", "\n", "\x9b", "\u009b", "\xc2", "\u202e", "\x7f", "é", "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if got := Clean(text); !utf8.ValidString(got) || strings.ContainsFunc(got, isUnsafe) {
			t.Fatalf("Clean gave %q", got)
		}
		text = strings.ToValidUTF8(text, "")
		encoded, _ := json.Marshal(text)
		var back string
		if encoded = CleanJSON(encoded); json.Unmarshal(encoded, &back) != nil || back != text || bytes.ContainsFunc(encoded, isUnsafe) {
			t.Fatalf("CleanJSON gave %q", encoded)
		}
	})
}

func TestPrintfCleansEveryKindOfText(t *testing.T) {
	type name string
	u, out, _ := piped(nil)
	u.Printf("%s %s %v %d", "\a", name("\a"), errors.New("\a"), 7)
	same(t, out.String(), `\x07 \x07 \x07 7`)
}

func TestShortenAndWrap(t *testing.T) {
	same(t, Shorten("ééééé", 5), "ééééé")
	same(t, Shorten("éééééé", 5), "éé...")
	same(t, Wrap("one two three\n  a command stays whole", 8), "one two\nthree\n  a command stays whole")
}

const source = "# note\nresource \"a\" \"b\" {\r\n  x = { y = nope }\r\n}\n"

func fault(warning bool, summary string) diag.Diagnostic {
	at := strings.Index(source, "nope")
	return diag.Diagnostic{
		Warning: warning, Summary: summary, Detail: "Why.", File: "main.tf",
		Start: diag.Position{Line: 3, Byte: at}, End: diag.Position{Line: 3, Byte: at + 4},
	}
}

func TestDiagnosticsQuoteTheSource(t *testing.T) {
	u, out, errOut := piped(nil)
	u.Source = func(string) []byte { return []byte(source) }
	failure, first, second := fault(false, "Bad"), fault(true, "Odd"), fault(true, "Odd")
	failure.Address, second.Detail = "a.b[0]", "Another."
	u.Diagnostics(diag.List{failure, first, second, failure})
	const place = "  on main.tf line 3, in resource \"a\" \"b\":\n   3:   x = { y = nope }\n\nWhy.\n"
	same(t, errOut.String(), "\nError: Bad\n\n  with a.b[0],\n"+place)
	same(t, out.String(), "\nWarning: Odd\n\n"+place+"\n(and one more similar warning elsewhere)\n")
}

func TestSnippetOfAnEditedOrHugeFile(t *testing.T) {
	edited := NewSnippets(func(string) []byte { return []byte("\n\n\n" + source) })
	if s := edited.Of(fault(false, "Bad")); s != nil {
		t.Errorf("quoted %q, which is not where the fault was", s.Code)
	}
	huge := NewSnippets(func(string) []byte { return bytes.Repeat([]byte("["), 1<<20) })
	s := huge.Of(diag.Diagnostic{File: "f", Start: diag.Position{Line: 1, Byte: 5000}, End: diag.Position{Line: 1, Byte: 1 << 20}})
	same(t, len(s.Code), snippetLimit+2*snippetMargin)
}

func TestAsk(t *testing.T) {
	u, out, _ := piped(strings.NewReader("first\r\nyes"))
	answer, err := u.Ask(t.Context(), Question{Title: "var.a", Detail: "One\nTwo"})
	same(t, fmt.Sprint(answer, err), "first<nil>")
	same(t, out.String(), "var.a\n  One\n  Two\n\n  Enter a value: \n")
	if yes, err := u.Confirm(t.Context(), "Sure?", ""); !yes || err != nil {
		t.Errorf("an unterminated yes gave %v, %v", yes, err)
	}
	if yes, err := u.Confirm(t.Context(), "Sure?", ""); yes || !errors.Is(err, ErrNoAnswer) {
		t.Errorf("no input gave %v, %v", yes, err)
	}
}

func TestAskEndsWithItsContext(t *testing.T) {
	silent, w := io.Pipe()
	defer w.Close()
	u, _, _ := piped(silent)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := u.Ask(ctx, Question{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWritingErasesTheLiveView(t *testing.T) {
	u, out, _ := piped(nil)
	u.paint([]byte("kept\n"), []string{"a", "b"})
	u.Printf("next\n")
	u.Printf("last\n")
	same(t, out.String(), "kept\na\nb\n\r\x1b[2A\x1b[Jnext\nlast\n")
}
