//go:build realtools

package pulumi

import (
	"flag"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var wholeFlag = flag.Bool("whole", false, "run all of the long suites, and not a fixed share of each")

func whole() bool { return *wholeFlag || harness.Long() }

// onlyInTheWhole skips a test that is not part of the share.
func onlyInTheWhole(t *testing.T) {
	t.Helper()
	if !whole() {
		t.Skip("`make test-pulumi` runs it")
	}
}

// share is how many of the scenarios, and of the conformance programs, there are for each one that is run.
func share() int {
	if whole() {
		return 1
	}
	return 4
}
