package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/report"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// listedRun is a run with what it waits for at present.
type listedRun struct {
	journal.Run
	Waits []messages.Wait `json:"waits,omitempty"`
}

var runsCommand = command.Command{
	Name: "runs", Summary: "List what runs and what ran", Fleetwide: true,
	Setup: func(f *command.Flags) command.Action {
		stack := f.String("stack", "", "List only the runs of the stack `NAME` and its workspaces.")
		header := []string{"RUN", "STACK", "COMMAND", "STATUS", "STARTED", "TOOK", "WAITS FOR"}
		return newListing(f, "No runs.", header, runRows).list(func(c *client.Client, ctx context.Context) ([]listedRun, error) {
			return listRuns(ctx, c, *stack)
		})
	},
}

func listRuns(ctx context.Context, c *client.Client, stack string) (list []listedRun, _ error) {
	runs, err := c.Runs(ctx)
	if err != nil {
		return nil, err
	}
	wanted := func(name string) bool {
		return stack == "" || name == stack || strings.HasPrefix(name, stack+command.WorkspaceSeparator)
	}
	runs = slices.DeleteFunc(runs, func(r journal.Run) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(r.Folders())), wanted)
	})
	activities, err := c.Activities(ctx, runs)
	for _, run := range runs {
		list = append(list, listedRun{run, activities[run.ID].Waits})
	}
	return list, err
}

func runRows(r listedRun) [][]string {
	took := time.Since(r.Started).Truncate(time.Second)
	if !r.Ended.IsZero() {
		took = r.Ended.Sub(r.Started).Round(100 * time.Millisecond)
	}
	return [][]string{{r.ID, r.Stack, r.Command, string(r.Status), moment(r.Started), took.String(), report.Waiting(r.Run, r.Waits)}}
}
