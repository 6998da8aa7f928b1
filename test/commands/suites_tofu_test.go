//go:build realtools

package commands

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestSuitesUnderOpenTofu(t *testing.T) { runSuites(t, (*harness.Project).Tofu) }

func TestConsoleUnderOpenTofu(t *testing.T) { runConsole(t, harness.Tofu(t)) }
