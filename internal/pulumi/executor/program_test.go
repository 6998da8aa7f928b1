package executor

import (
	"strings"
	"testing"
)

func TestSilenceAloneIsNotCalledACycle(t *testing.T) {
	const root, thing = `pulumi:pulumi:Stack "demo-dev"`, `toy:index:Thing "a"`
	for _, c := range []struct {
		what, last string
		grown      int64
		cycle      bool
	}{
		{"a language host builds it", "", 1 << 30, false},
		{"TypeScript is compiled", root, 1 << 30, false},
		{"it waits for something", thing, 20 << 20, false},
		{"it swells", thing, 1 << 30, true},
	} {
		notice := stallNotice(c.last, 100<<20+c.grown, c.grown)
		if strings.Contains(notice, "cycl") != c.cycle {
			t.Errorf("when %s, the notice is: %s", c.what, notice)
		}
	}
}
