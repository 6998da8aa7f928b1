// Package inputs_test gives flotilla files as people save them, files beyond its
// limits, and invalid configurations.
package inputs_test

import (
	"flag"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/test/harness"
)

const verdictsFile = "testdata/verdicts.txt"

// sample is one line of the verdicts file. A comment or blank line has only its text.
type sample struct {
	line          int
	verdict, text string
}

func readSamples(t *testing.T) []sample {
	data, err := os.ReadFile(verdictsFile)
	if err != nil {
		t.Fatal(err)
	}
	var samples []sample
	for line := range strings.Lines(string(data)) {
		s := sample{line: len(samples) + 1, text: strings.TrimSpace(line)}
		if s.text != "" && s.text[0] != '#' {
			s.verdict, s.text, _ = strings.Cut(s.text, " ")
			s.text = strings.TrimSpace(s.text)
		}
		samples = append(samples, s)
	}
	return samples
}

var fileMarker = regexp.MustCompile(`(?:^| )@(\S+) `)

// archive gives the sample's files as txtar.
func (s sample) archive() string {
	return fileMarker.ReplaceAllString(strings.ReplaceAll(s.text, "; ", "\n"), "\n-- $1 --\n") + "\n"
}

var all = flag.Bool("all", false, "run commands for every line of "+verdictsFile+", not one in eight")

func (s sample) chosen() bool { return *all || s.line%8 == 0 }

// firstRefusal runs the commands in order, up to the first that fails.
func firstRefusal(run func(...string) harness.Result) (verdict string, result harness.Result) {
	for _, args := range [][]string{{"init", "-input=false"}, {"validate"}, {"plan", "-input=false"}} {
		if result = run(append(args, "-no-color")...); result.Code != 0 {
			return args[0], result
		}
	}
	return "none", result
}

// TestVerdicts asks that what OpenTofu can plan is planned, and that the rest is refused in good order.
func TestVerdicts(t *testing.T) {
	for _, s := range readSamples(t) {
		if s.verdict == "" || !s.chosen() {
			continue
		}
		t.Run(strconv.Itoa(s.line), func(t *testing.T) {
			t.Parallel()
			verdict, result := firstRefusal(harness.NewProject(t, s.archive()).Flotilla)
			want := s.verdict
			if _, ours, differs := strings.Cut(s.text, " # ours: "); differs {
				want = ours
			}
			if strings.Replace(verdict, "init", "validate", 1) != strings.Replace(want, "init", "validate", 1) {
				t.Errorf("%s\nours is %s, OpenTofu's %s:\n%s", s.text, verdict, s.verdict, result)
			}
			result.Omits("panic", "goroutine")
		})
	}
}

// TestLoadingRefusesNothingValid covers every line, since it starts no process.
func TestLoadingRefusesNothingValid(t *testing.T) {
	for _, s := range readSamples(t) {
		if s.verdict != "none" && s.verdict != "plan" {
			continue
		}
		_, _, diags := config.Collect(harness.NewProject(t, s.archive()).Dir, config.Options{})
		if diags.HasErrors() {
			t.Errorf("line %d: %s\nOpenTofu's verdict is %s, but: %v", s.line, s.text, s.verdict, diags.Err())
		}
	}
}
