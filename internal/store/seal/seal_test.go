package seal

import (
	"bytes"
	"strings"
	"testing"
)

func TestAValueOpensOnlyWholeAndInItsPlace(t *testing.T) {
	ring, err := ParseRing(NewKey() + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, plain := range [][]byte{[]byte("short"), bytes.Repeat([]byte("compressible "), 1000)} {
		sealed := ring.Seal("here", plain)
		if got, err := ring.Open("here", sealed); err != nil || !bytes.Equal(got, plain) {
			t.Fatalf("got %d bytes of %d; error %v", len(got), len(plain), err)
		}
		if _, err := ring.Open("there", sealed); err == nil {
			t.Error("it opens in another place")
		}
		for i := range sealed {
			changed := bytes.Clone(sealed)
			changed[i] ^= 1
			_, flipped := ring.Open("here", changed)
			if _, cut := ring.Open("here", sealed[:i]); flipped == nil || cut == nil {
				t.Fatalf("damage at byte %d goes unnoticed", i)
			}
		}
	}
}

func TestABadKeyIsNamedAndNotShown(t *testing.T) {
	_, err := ParseRing(NewKey() + ",c2hvcnQ=")
	if err == nil || !strings.Contains(err.Error(), "state key 2") || strings.Contains(err.Error(), "c2hvcnQ") {
		t.Errorf("got %v", err)
	}
}
