// Package commands tests what the user types and sees.
package commands

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestScripts(t *testing.T) { harness.RunScripts(t, "testdata") }
