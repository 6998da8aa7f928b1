package record

import (
	"reflect"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func name(s string) string { return "urn:pulumi:dev::demo::toy:index:Thing::" + s }

func TestLoadMendsWhatAnInterruptedRunLeft(t *testing.T) {
	records := map[string][]byte{}
	for _, r := range []*Resource{
		{URN: name("a"), Dependencies: []string{name("old"), name("gone")}, Provider: name("p") + "::1"},
		{URN: name("new"), Aliases: []string{name("old")}},
		{URN: name("q"), ID: "1", Aliases: []string{name("p")}},
	} {
		records[r.Key()] = Encode(r)
	}
	s, err := Load(records)
	if err != nil {
		t.Fatal(err)
	}
	want := &Resource{URN: name("a"), Dependencies: []string{name("new")}, Provider: name("q") + "::1"}
	if last := s.Resources[2]; !reflect.DeepEqual(last, want) {
		t.Errorf("the last resource is %+v, want %+v", last, want)
	}
	if !reflect.DeepEqual(s.Repairs, []engine.Write{want.Put()}) {
		t.Errorf("the repairs are %q", s.Repairs)
	}
}

func TestLoadRefusesWhatItCannotRead(t *testing.T) {
	newer, err := wire.Marshal(map[string]any{"version": Version + 1, "content": "another shape"})
	if err != nil {
		t.Fatal(err)
	}
	for want, records := range map[string]map[string][]byte{
		"newer Flotilla":                {livePrefix + "a": newer},
		"malformed":                     {livePrefix + "a": {0xc1}},
		"no record of a Pulumi program": {"aws_instance.a": {1}},
	} {
		if _, err := Load(records); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
