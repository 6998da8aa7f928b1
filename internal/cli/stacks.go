package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/coordinator/edit"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	pulumipage "github.com/flotilla-iac/flotilla/internal/pulumi/cli/page"
	terraformpage "github.com/flotilla-iac/flotilla/internal/terraform/cli/page"
)

// contents reads the stacks and runs of both languages, and the runs that only edit a state.
func contents() content.Languages {
	return content.Languages{terraformpage.Language(), pulumipage.Language(), {Readers: map[string]content.Reader{edit.Language: content.ReadEdit}}}
}

var stacksCommand = command.Command{
	Name: "stacks", Summary: "List the stacks that you may see", Fleetwide: true,
	Help: "DRIFT counts the objects that had changed outside when a run last read all of them.\nPENDING counts the creates whose outcome is unknown.",
	Setup: func(f *command.Flags) command.Action {
		header := []string{"STACK", "OWNER", "RESOURCES", "LAST RUN", "STARTED", "DRIFT", "PENDING"}
		return newListing(f, "No stacks.", header, stackRows).list(func(c *client.Client, ctx context.Context) ([]messages.StackInfo, error) {
			return c.Overview(ctx, contents().ResourceKeys())
		})
	},
}

func stackRows(s messages.StackInfo) [][]string {
	if s.Limited {
		return [][]string{{s.Name, s.Owner, "", "(only its outputs are yours to read)", "", "", ""}}
	}
	run, started, drift := "", "", "unknown"
	if r := s.LastRun; r != nil {
		run = fmt.Sprintf("%s, %s", r.Command, r.Status)
		started = moment(r.Started)
	}
	if s.Drift != nil {
		drift = strconv.Itoa(s.Drift.Objects)
	}
	return [][]string{{s.Name, s.Owner, strconv.Itoa(s.Resources), run, started, drift, strconv.Itoa(s.Pending)}}
}
