//go:build realtools

package inputs_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var update = flag.Bool("update", false, "record OpenTofu's verdict for each line that has none")

// TestVerdictsAreOpenTofus checks a share of the record, or with -all the whole of it.
func TestVerdictsAreOpenTofus(t *testing.T) {
	samples := readSamples(t)
	t.Run("line", func(t *testing.T) {
		for i, s := range samples {
			if s.verdict == "" || s.verdict != "?" && (*update || !s.chosen()) {
				continue
			}
			t.Run(strconv.Itoa(s.line), func(t *testing.T) {
				t.Parallel()
				verdict, result := firstRefusal(harness.NewProject(t, s.archive()).Tofu)
				if samples[i].verdict = verdict; verdict != s.verdict && !*update {
					t.Errorf("%s\nrecorded %s, but OpenTofu's is %s:\n%s", s.text, s.verdict, verdict, result)
				}
			})
		}
	})
	if !*update {
		return
	}
	var record strings.Builder
	for _, s := range samples {
		fmt.Fprintln(&record, strings.TrimSpace(fmt.Sprintf("%-8s %s", s.verdict, s.text)))
	}
	if err := os.WriteFile(verdictsFile, []byte(record.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}
