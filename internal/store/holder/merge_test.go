package holder

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// plain has an object for each key but "output". Its record is its id, then perhaps a space and more.
type plain struct{ Format }

func (plain) Object(key string, record []byte) (Object, bool) {
	id, _, _ := strings.Cut(string(record), " ")
	if key == "output" || len(record) == 0 {
		return Object{}, false
	}
	return Object{Name: key, Type: "thing", ID: id}, true
}

type records = map[string]string

func stackWith(r records) Stack {
	s := NewStack(nil, nil)
	for key, value := range r {
		s.put(key, []byte(value))
	}
	return s
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct {
		base, ours, theirs, want records
		conflicts                string
	}{
		"each made its own":          {nil, records{"a": "1"}, records{"b": "2"}, records{"a": "1", "b": "2"}, "[]"},
		"we deleted":                 {records{"a": "1"}, nil, records{"a": "1", "b": "2"}, records{"b": "2"}, "[]"},
		"we moved":                   {records{"a": "1"}, records{"b": "1"}, records{"a": "1"}, records{"b": "1"}, "[]"},
		"they imported ours":         {nil, records{"a": "1 made"}, records{"a": "1 read"}, records{"a": "1 read"}, "[]"},
		"they made again":            {records{"a": "1"}, nil, records{"a": "2"}, records{"a": "2"}, "[]"},
		"both set an output":         {nil, records{"output": "1"}, records{"output": "2"}, records{"output": "2"}, "[]"},
		"both made one":              {nil, records{"a": "1"}, records{"a": "2"}, records{"a": "2"}, "[{a id=1 id=2}]"},
		"they forgot our update":     {records{"a": "1"}, records{"a": "1 new"}, nil, nil, "[{a id=1 nothing}]"},
		"they imported it elsewhere": {nil, records{"a": "1"}, records{"b": "1"}, records{"b": "1"}, "[{a id=1 that object as b}]"},
	} {
		h := &Holder{stack: stackWith(c.base)}
		changes := changesOf([]edit{h.describe("", h.stack.EditTo(stackWith(c.ours)))})
		merged := stackWith(c.theirs)
		conflicts := fmt.Sprint(merge(plain{}, merged, changes))
		got := records{}
		for key, value := range merged.Records {
			got[key] = string(value)
		}
		if !maps.Equal(got, c.want) || conflicts != c.conflicts {
			t.Errorf("%s: %v with conflicts %s, want %v with %s", name, got, conflicts, c.want, c.conflicts)
		}
	}
}

func TestAnEntryThatCannotBeReadIsRefusedByName(t *testing.T) {
	good := entry{Closed: true}.encode()
	for data, want := range map[string]string{"\x03" + string(good[1:]): "has format 3", "\x02": "is encrypted", string(good[:len(good)-1]): "damaged", "": "damaged", "{}": "damaged"} {
		if _, err := decodeEntry(nil, "the-name", []byte(data)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "the-name") {
			t.Errorf("%q gives %v, want %q", data, err, want)
		}
	}
}
