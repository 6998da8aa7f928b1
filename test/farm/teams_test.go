//go:build realtools && linux

package farm

import (
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// approve goes through the teams and the approval rule that a new farm has.
func (f *farm) approve(t *testing.T, keys credentials.Dir) {
	ci := f.project(t, "-- main.tf --\nresource \"terraform_data\" \"vpc\" {}\n")
	onCall, apps := *ci, *ci
	onCall.Env = slices.Concat(ci.Env, keys.Settings(wire.Client, "net-oncall"))
	apps.Env = slices.Concat(ci.Env, keys.Settings(wire.Client, "app-ci"))
	ci.Env = slices.Concat(ci.Env, keys.Settings(wire.Client, "net-ci"))

	ci.Flotilla("apply", "-auto-approve", "-detach", "-stack=network-prod").OK().Says("Waiting for a second person")
	var runs []journal.Run
	onCall.Flotilla("runs", "-json").OK().JSON(&runs)
	if len(runs) != 1 {
		t.Fatalf("the team sees the runs %v", runs)
	}
	apps.Flotilla("approve", runs[0].ID).Exits(1).Says("access refused")
	onCall.Flotilla("approve", runs[0].ID).OK()
	ci.Flotilla("attach", runs[0].ID).OK().Says("1 added")
	apps.Flotilla("destroy", "-auto-approve", "-stack=network-prod").Exits(1).Says("access refused")
}
