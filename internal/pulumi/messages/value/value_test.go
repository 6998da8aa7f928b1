package value

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
)

func parse(t *testing.T, text string) (m Map) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]Path{
		"a": {"a"}, "a.b[2].*": {"a", "b", 2, "*"}, `["x.y"][*]`: {"x.y", "*"}, `a["say \"hi\""].b`: {"a", `say "hi"`, "b"},
		"a[": nil, "a..b": nil, "a[-1]": nil, `a["x]`: nil, "a.": nil,
	} {
		got, err := ParsePath(text)
		if !reflect.DeepEqual(got, want) || (err != nil) != (want == nil) {
			t.Errorf("ParsePath(%q) = %v, %v", text, got, err)
		}
		if again, _ := ParsePath(got.String()); !reflect.DeepEqual(again, want) {
			t.Errorf("%q reads back as %v", got, again)
		}
	}
}

func TestIgnoreChanges(t *testing.T) {
	const olds, news = `{"a": 1, "m": {"x": 1}, "l": [{"k": 1}]}`, `{"b": 2, "m": {"x": 2, "y": 2}, "l": [{"k": 2}, {"k": 2}]}`
	for path, want := range map[string]string{
		"a":       `{"a": 1, "b": 2, "m": {"x": 2, "y": 2}, "l": [{"k": 2}, {"k": 2}]}`,
		"b":       `{"m": {"x": 2, "y": 2}, "l": [{"k": 2}, {"k": 2}]}`,
		"m.*":     `{"b": 2, "m": {"x": 1}, "l": [{"k": 2}, {"k": 2}]}`,
		"l[*].k":  `{"b": 2, "m": {"x": 2, "y": 2}, "l": [{"k": 1}, {"k": 2}]}`,
		"no.such": news,
		"*":       olds,
	} {
		given := parse(t, news)
		if got := IgnoreChanges(given, parse(t, olds), []string{path}); !reflect.DeepEqual(got, parse(t, want)) {
			t.Errorf("ignoring %s gives %v, want %s", path, got, want)
		}
		if !reflect.DeepEqual(given, parse(t, news)) {
			t.Errorf("ignoring %s changed its argument", path)
		}
	}
	got := IgnoreChanges(Map{"m": Map{"x": "new"}}, Map{"m": Secret(Map{"x": "old"})}, []string{"m.x"})
	if want := (Map{"m": Map{"x": Secret("old")}}); !reflect.DeepEqual(got, want) {
		t.Errorf("a part of a secret came back as %v", got)
	}
}

func TestAdapt(t *testing.T) {
	reference := Map{SigKey: SigReference, "urn": "u", "id": "i"}
	all := Map{
		"secret": Secret("s"), "unknown": Unknown, "list": []any{Unknown}, "reference": reference,
		"output": Map{SigKey: SigOutput, "value": "o", "secret": true}, "pending": Map{SigKey: SigOutput},
	}
	for peer, want := range map[Peer]Map{
		{}: {"secret": "s", "list": []any{nil}, "reference": "i", "output": "o"},
		{Secrets: true, References: true, Unknowns: true}: {
			"secret": Secret("s"), "unknown": Unknown, "list": []any{Unknown}, "reference": reference, "output": Secret("o"), "pending": Unknown},
		{Secrets: true, References: true, Unknowns: true, Outputs: true}: all,
	} {
		if got := peer.Adapt(FromStruct(ToStruct(all))); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v gets %v, want %v", peer, got, want)
		}
	}
}

func TestChanges(t *testing.T) {
	asset := func(path, hash string) Map { return Map{SigKey: SigAsset, "path": path, "hash": hash} }
	olds := Map{"moved": asset("a", "1"), "edited": asset("a", "1"), "null": nil, "nan": math.NaN(), "s": Secret(Map{"k": "1"}), "l": []any{}, "t": Map{}}
	news := Map{"moved": asset("b", "1"), "edited": asset("a", "2"), "nan": math.NaN(), "s": Secret(Map{"k": "2"}), "l": []any{nil}, "t": "text"}
	var got []string
	for _, c := range Changes(olds, news) {
		got = append(got, c.Path.String()+" "+Format(c.New))
	}
	if want := []string{"edited asset(a 2)", "l [null]", "s [secret]", `t "text"`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRedactor(t *testing.T) {
	redact := Redactor(Map{"plain": "visible", "s": Secret([]any{"word", "password", "first line\nsecond line"})})
	if got, want := redact("visible password, second line"), "visible [secret], [secret]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
