package versions

import (
	"strings"
	"testing"
)

func TestConstraints(t *testing.T) {
	for _, c := range []struct{ text, normal, allowed, refused string }{
		{"", "", "0.1.0 9.0.0", "1.0.0-rc1"},
		{">=3, < 9.0, ~>3.1,!=3.2.1, >= 3.0.0", ">= 3.0.0, ~> 3.1, != 3.2.1, < 9.0.0", "3.1.0 3.10.0", "3.0.9 3.2.1 4.0.0 3.5.0-rc1"},
		{"~> 1", "~> 1.0", "1.0.0 1.9.0", "2.0.0 0.9.0"},
		{"~> 1.2.3", "~> 1.2.3", "1.2.3 1.2.10", "1.3.0 1.2.2"},
		{"= 1.2", "1.2.0", "1.2.0", "1.2.1"},
		{"1.0.0-rc.10, > 1.0.0-rc.9", "> 1.0.0-rc.9, 1.0.0-rc.10", "1.0.0-rc.10", "1.0.0"},
		{"<= 2, > 1", "> 1.0.0, <= 2.0.0", "2.0.0", "1.0.0 2.0.1"},
	} {
		constraints, err := ParseConstraints(c.text)
		if err != nil || constraints.String() != c.normal {
			t.Errorf("%q gives %q, %v; want %q", c.text, constraints, err, c.normal)
		}
		for want, list := range map[bool]string{true: c.allowed, false: c.refused} {
			for text := range strings.FieldsSeq(list) {
				if v, err := Parse(text); err != nil || constraints.Allows(v) != want {
					t.Errorf("%q allows %s: want %v (%v)", c.text, text, want, err)
				}
			}
		}
	}
	for _, text := range []string{"=> 1", "latest", "1,", "1.2.3.4", "99999999999999999999"} {
		if _, err := ParseConstraints(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
