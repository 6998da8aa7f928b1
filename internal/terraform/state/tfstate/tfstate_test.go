package tfstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sample is opentofu, written by OpenTofu 1.11.5, or terraform, which has the
// fields that the other lacks.
func sample(name string) []byte { return must(os.ReadFile("testdata/" + name + ".json")) }

// throughRecords takes a state the way that a stack does.
func throughRecords(t *testing.T, s *State) []byte {
	t.Helper()
	back, err := FromRecords(s.Records())
	if err != nil {
		t.Fatal(err)
	}
	if !SameContent(s, back) || s.Meta != back.Meta {
		t.Fatalf("the records changed the state:\n%s\n%s", must(s.Marshal()), must(back.Marshal()))
	}
	return must(back.Marshal())
}

func TestFilesComeBackByteForByte(t *testing.T) {
	for _, name := range []string{"opentofu", "terraform"} {
		var want bytes.Buffer
		if err := json.Compact(&want, sample(name)); err != nil {
			t.Fatal(err)
		}
		if got := throughRecords(t, must(Parse(name, sample(name)))); string(got) != want.String()+"\n" {
			t.Errorf("%s:\n got %s\nwant %s", name, got, &want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample("opentofu")
	var indented bytes.Buffer
	if err := json.Indent(&indented, clean, "", "  "); err != nil {
		t.Fatal(err)
	}
	utf16 := func(order unicode.Endianness) []byte {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(clean))
	}
	want := must(Parse("clean", clean)).Records()
	for name, data := range map[string][]byte{
		"CRLF":             bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n")),
		"no final newline": bytes.TrimSpace(clean),
		"UTF-8 mark":       append([]byte("\xef\xbb\xbf"), clean...),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
	} {
		if writes := Diff(want, must(Parse(name, data)).Records()); len(writes) > 0 {
			t.Errorf("%s: %s differs", name, writes[0].Key)
		}
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	whole := bytes.TrimSpace(sample("terraform"))
	if _, err := Parse("f", []byte(" \r\n")); !errors.Is(err, ErrEmpty) {
		t.Errorf("an empty file gave %v", err)
	}
	for n := 1; n < len(whole); n++ {
		if _, err := Parse("f", whole[:n]); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("the first %d bytes gave %v", n, err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	instances := func(list string) string {
		return `{"version":4,"resources":[{"mode":"managed","type":"a_b","name":"c","provider":"provider[\"x/a\"]","instances":[` + list + `]}]}`
	}
	for _, c := range []struct{ file, want string }{
		{`{"version":5,"resources":{}}`, "newer"},
		{`{"version":2,"modules":[]}`, "Terraform 0.6"},
		{`{"version":3,"backend":{"type":"s3"},"modules":[{"path":["root"]}]}`, "names the backend"},
		{`{"version":3,"modules":[{"path":[]}]}`, "module path"},
		{`{"version":3,"modules":[{"path":["root"],"resources":{"a_b":{}}}]}`, "TYPE.NAME"},
		{`{"version":3,"modules":[{"path":["root"],"resources":{"a_b.c.x":{"primary":{}}}}]}`, "index_key"},
		{`{"version":3,"modules":[{"path":["root"],"resources":{"a_b.c":{"primary":{"meta":{"schema_version":"x"}}}}}]}`, "schema_version"},
		{"{\"version\":3,\n\"modules\":{}}", "line 2"},
		{`{"serial":1,"lineage":"x","encrypted_data":"AA==","encryption_version":"v0"}`, "encrypted"},
		{`{"format_version":"1.0"}`, "not a state file"},
		{`[]`, "not a state file"},
		{"{\"version\":4,\n<<<<<<< HEAD", "line 2 is not valid JSON"},
		{"{\"version\":4,\n\"serial\":\"x\"}", "line 2"},
		{"{\"version\":4,\"lineage\":\"\xff\"}", "encoding"},
		{`{"version":4,"outputs":{"o":{"value":[],"type":"number"}}}`, `output "o"`},
		{`{"version":4,"x":` + strings.Repeat("[", 1e6), "deep"},
		{instances(`{},{}`), "a_b.c is in it twice"},
		{instances(`{"status":"odd"}`), `unknown status "odd"`},
		{instances(`{"index_key":1.5}`), "index_key 1.5"},
		{instances(`{"deposed":"1"}`), "deposed key"},
		{instances(`{"provider":"provider[\"x/a\"].z.k"}`), "invalid provider configuration address"},
		{strings.Replace(instances(`{}`), "managed", "other", 1), "unknown mode"},
		{strings.Replace(instances(`{}`), `"c"`, `"c.d"`, 1), "invalid address"},
	} {
		_, err := Parse("old.tfstate", []byte(c.file))
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "old.tfstate") {
			t.Errorf("%.80s: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestRecordsOfAnotherKindAreRefused(t *testing.T) {
	newer := NewMeta().Put().Value
	newer[0]++
	for want, records := range map[string]map[string][]byte{
		"format 2":               {MetaKey: newer},
		"damaged":                {objectPrefix + "a.b": {format, 0xc1}},
		"not a record of a Terr": {"urn:pulumi:x": {format}},
	} {
		if _, err := FromRecords(records); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValuesKeepTheirMarksAndLoseTheirUnknowns(t *testing.T) {
	r := &schema.Resource{Version: 2, Block: &schema.Block{Attributes: map[string]*schema.Attribute{
		"id": {Type: cty.String}, "key": {Type: cty.String, Sensitive: true}, "note": {Type: cty.String},
	}}}
	value := func(id, key cty.Value) cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"id": id, "key": key, "note": cty.StringVal("n").Mark(schema.Sensitive)})
	}
	o := &Object{}
	if err := o.SetValue(value(cty.UnknownVal(cty.String), cty.StringVal("k")), r); err != nil {
		t.Fatal(err)
	}
	got := must(must(DecodeObject(o.Put().Value)).Value(r.Block.ImpliedType()))
	if want := value(cty.NullVal(cty.String), cty.StringVal("k").Mark(schema.Sensitive)); !got.RawEquals(want) || o.SchemaVersion != 2 {
		t.Errorf("got %#v at version %d", got, o.SchemaVersion)
	}
}

func TestTerraformsRegistryIsAdoptedUnlessAskedFor(t *testing.T) {
	stored := must(addrs.ParseProvider("registry.terraform.io/hashicorp/aws"))
	for required, want := range map[bool]string{true: addrs.TerraformHost, false: addrs.DefaultHost} {
		if got := AdoptProvider(stored, func(addrs.Provider) bool { return required }); got.Host != want {
			t.Errorf("required %v: got %s", required, got)
		}
	}
}

func TestFlatAttributes(t *testing.T) {
	rule := cty.Object(map[string]cty.Type{"port": cty.Number, "open": cty.Bool})
	ty := cty.Object(map[string]cty.Type{
		"id": cty.String, "size": cty.Number, "absent": cty.List(cty.String), "empty": cty.List(cty.String),
		"tags": cty.Map(cty.String), "items": cty.List(cty.String), "rule": cty.Set(rule),
	})
	o := &Object{AttributesFlat: map[string]string{
		"id": "", "size": "", "empty.#": "0", "dropped": "x", "tags.%": "1", "tags.a.b": "c",
		"items.#": "2", "items.10": "last", "items.9": "first", "rule.#": "1", "rule.3617.port": "80", "rule.3617.open": "true",
	}}
	got := string(must(schema.PlainJSON(must(o.Value(ty)))))
	want := `{"absent":null,"empty":[],"id":"","items":["first","last"],"rule":[{"open":true,"port":80}],"size":null,"tags":{"a.b":"c"}}`
	if got != want {
		t.Errorf("got %s", got)
	}
	o.AttributesFlat["size"] = "large"
	if _, err := o.Value(ty); err == nil || !strings.HasPrefix(err.Error(), "size: ") {
		t.Errorf("a word for a number gives %v", err)
	}
}

func large(n int) []byte {
	s := &State{}
	for i := range n {
		address := must(addrs.ParseInstance(fmt.Sprintf("module.m[%d].a_b.c[%d]", i/10, i%10)))
		s.Objects = append(s.Objects, &Object{Address: address, Provider: `provider["x/a"]`, Attributes: []byte(`{"id":"1234567890"}`)})
	}
	return must(s.Marshal())
}

func roundTrip(file []byte) { must(must(FromRecords(must(Parse("f", file)).Records())).Marshal()) }

func TestConversionAllocatesLinearly(t *testing.T) {
	allocations := func(n int) float64 {
		file := large(n)
		return testing.AllocsPerRun(1, func() { roundTrip(file) })
	}
	if small, big := allocations(300), allocations(3000); big > 14*small {
		t.Errorf("%.0f allocations for 300 objects, but %.0f for 3,000", small, big)
	}
}

func BenchmarkConvert100000(b *testing.B) {
	file := large(100_000)
	for b.Loop() {
		roundTrip(file)
	}
}

// FuzzParse wants whatever is accepted to be stored, written and read again unchanged.
func FuzzParse(f *testing.F) {
	f.Add(sample("opentofu"))
	f.Add(sample("terraform"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse("f", data)
		if err != nil {
			return
		}
		written := throughRecords(t, s)
		again, err := Parse("f", written)
		if err != nil || !SameContent(s, again) {
			t.Fatalf("%v after writing %s", err, written)
		}
	})
}
