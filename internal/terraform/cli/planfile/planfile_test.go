package planfile

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyAWholeFileIsRead(t *testing.T) {
	want := &File{Input: []byte("input"), Plan: []byte("plan"), Stack: "net", StatePath: "a.tfstate", Backend: &Backend{Type: "s3", Settings: []byte("{}")}}
	data, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		for _, bad := range [][]byte{data[:i], flipped} {
			if _, err := Decode(bad); err == nil {
				t.Errorf("%q was read", bad)
			}
		}
	}
	for says, other := range map[string][]byte{
		"newer Flotilla": bytes.Replace(data, []byte("format 1"), []byte("format 2"), 1),
		"OpenTofu":       []byte("PK\x03\x04"),
	} {
		if _, err := Decode(other); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a word of %s", err, says)
		}
	}
}
