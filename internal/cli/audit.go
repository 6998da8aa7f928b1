package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

var auditCommand = command.Command{
	Name: "audit", Summary: "List who did what on the fleet, and who was refused", Fleetwide: true,
	Help: "An admin sees all of it. Others see their own entries, and those about the stacks that they may read.",
	Setup: func(f *command.Flags) command.Action {
		asJSON := f.Bool("json", false, "Write one JSON object to a line.")
		stack := f.String("stack", "", "List only the entries about the stack `NAME`.")
		within := f.Duration("since", 0, "List only the last `TIME`, such as 24h.")
		return func(ctx context.Context, env *command.Env, _ []string) error {
			if !env.Fleet() {
				return command.Errorf("No fleet is named", "Only a fleet keeps an audit trail. Set FLOTILLA_NATS_URL.")
			}
			since := time.Unix(0, 0)
			if *within > 0 {
				since = time.Now().Add(-*within)
			}
			var rows [][]string
			show := func(e journal.Audit) error {
				switch {
				case *stack != "" && !slices.Contains(e.Stacks, *stack):
				case *asJSON:
					return printLine(env, e)
				default:
					rows = append(rows, []string{moment(e.Time), e.User, string(e.Action), wordStacks(e.Stacks), e.Run, e.Detail})
				}
				return nil
			}
			err := withFleet(ctx, env, func(c *client.Client) error { return c.Audit(ctx, since, show) })
			if err == nil && !*asJSON {
				env.UI.Table([]string{"TIME", "USER", "ACTION", "STACK", "RUN", "DETAIL"}, rows)
			}
			return err
		}
	},
}

func printLine(env *command.Env, e journal.Audit) error {
	line, err := json.Marshal(e)
	if err == nil {
		_, err = fmt.Fprintf(env.UI.Out(), "%s\n", terminal.CleanJSON(line))
	}
	return err
}

func wordStacks(stacks []string) string {
	if len(stacks) == 1 {
		return stacks[0]
	}
	if len(stacks) == 0 {
		return ""
	}
	return command.Count(len(stacks), "stack")
}
