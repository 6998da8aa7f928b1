package differential

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// Engine is a program that can play scenarios.
type Engine struct {
	// Keep leaves the folder behind, and logs where it is.
	Keep bool

	path string
	// judge marks OpenTofu, which gives the order of calls and must meet the
	// scenario's expectations.
	judge bool
	fleet *harness.Fleet
}

// Tofu is OpenTofu.
func Tofu(t testing.TB) Engine { return Engine{path: harness.Tofu(t), judge: true} }

// Terraform is the judge of the forms that are newer than OpenTofu.
func Terraform(t testing.TB) Engine {
	return Engine{path: harness.Tool(t, "terraform/bin/terraform"), judge: true}
}

// Embedded is Flotilla with its one worker inside the CLI.
func Embedded(t testing.TB) Engine { return Engine{path: harness.Binary(t, harness.Flotilla)} }

// OnFleet is Flotilla with each provider spread over three new worker daemons.
func OnFleet(t testing.TB) Engine {
	e := Embedded(t)
	e.fleet = harness.StartFleet(t, harness.FleetOptions{Workers: 3})
	return e
}

var stacks atomic.Int64

// fleetPolicy names a new stack.
func fleetPolicy() string {
	return fmt.Sprintf(`stack = "scenario-%d"
provider "sim" { processes = 3 }
provider "simsdk" { processes = 3 }
`, stacks.Add(1))
}
