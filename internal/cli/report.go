package cli

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/report"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

func reportCommand(language command.Language) command.Command {
	return command.Command{
		Name: "report", Args: "[RUN]", MaxArgs: 1, Connects: true,
		Summary: "Show where a run's time went",
		Help:    "Without RUN, the stack's last run that made changes, or else its last run.",
		Setup: func(f *command.Flags) command.Action {
			file := f.String("html", "", "Also write the report to `FILE`, as one page with a timeline.")
			return func(ctx context.Context, env *command.Env, args []string) error {
				return withFleet(ctx, env, func(c *client.Client) error {
					run, err := runToReport(ctx, env, c, language, args)
					if err != nil {
						return err
					}
					entries, err := c.Journal(ctx, run.ID)
					if err != nil {
						return err
					}
					return showReport(env, report.New(run, entries, time.Now()), *file)
				})
			}
		},
	}
}

func runToReport(ctx context.Context, env *command.Env, c *client.Client, language command.Language, args []string) (journal.Run, error) {
	if len(args) > 0 {
		return c.Describe(ctx, args[0])
	}
	stack, err := language.Stack(ctx, env, c)
	if err != nil {
		return journal.Run{}, err
	}
	runs, err := c.Runs(ctx)
	if err != nil {
		return journal.Run{}, err
	}
	runs = slices.DeleteFunc(runs, func(r journal.Run) bool {
		_, has := r.FolderOf(stack)
		// An estate's store is that of its folder.
		ownEstate := c.Embedded() && len(r.Stacks) > 0
		return !has && !ownEstate || r.Language == ""
	})
	if len(runs) == 0 {
		return journal.Run{}, command.Errorf("Nothing to report", "No run of stack %q is kept.", stack)
	}
	slices.Reverse(runs)
	return runs[max(slices.IndexFunc(runs, func(r journal.Run) bool { return !r.Approved.IsZero() }), 0)], nil
}

func showReport(env *command.Env, r *report.Report, file string) error {
	r.Print(env.UI)
	if file == "" {
		return nil
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	if err := atomicfile.Write(env.Path(file), page.Bytes(), 0o644); err != nil {
		return command.Errorf("Failed to write the report", "%v", err)
	}
	env.UI.Printf("\nWrote %s.\n", file)
	return nil
}
