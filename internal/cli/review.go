package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/coordinator/edit"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	terraformcli "github.com/flotilla-iac/flotilla/internal/terraform/cli"
)

// showRun shows a run as the command that started it did, through c.Attach.
func showRun(ctx context.Context, env *command.Env, c engine.Client, run journal.Run) error {
	for _, language := range []command.Language{terraform(), terraformcli.EstateLanguage(), pulumi()} {
		if language.Name == run.Language {
			return language.Attach(ctx, env, c, run.ID)
		}
	}
	if run.Language == edit.Language {
		_, err := env.Attach(ctx, c, run.ID, command.View{Message: func(text []byte) { env.UI.Printf("%s\n", text) }})
		return err
	}
	env.UI.Printf("Run %s (%s) called no provider, so there is nothing to follow. Its status is: %s.\n", run.ID, run.Command, run.Status)
	return nil
}

// replayer attaches to what is kept of a run, in place of its feed.
type replayer struct {
	*client.Client
	wait func(inReview *messages.Event) bool
}

func (r replayer) Attach(ctx context.Context, run string, o engine.Observer) (engine.Ending, error) {
	return r.Replay(ctx, run, o, r.wait)
}

// withRun is the action of a command whose argument names a run.
func withRun(work func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error) command.Action {
	return func(ctx context.Context, env *command.Env, args []string) error {
		return withFleet(ctx, env, func(c *client.Client) error {
			run, err := c.Describe(ctx, args[0])
			if err != nil {
				return err
			}
			return work(ctx, env, c, run)
		})
	}
}

var logsCommand = command.Command{
	Name: "logs", Args: "RUN", MinArgs: 1, MaxArgs: 1, Fleetwide: true,
	Summary: "Show a run's plan and output",
	Help:    "It shows what there is so far, and exits with 0 however the run went.",
	Setup: func(f *command.Flags) command.Action {
		follow := f.Bool("follow", false, "Go on until the run ends.")
		return withRun(func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error {
			err := showRun(ctx, env, replayer{c, func(inReview *messages.Event) bool { return *follow || lacksPlan(run, inReview) }}, run)
			switch {
			case errors.Is(err, client.ErrStillGoing):
				env.UI.Noticef("\nRun %s is %s.", run.ID, run.Status)
			case errors.Is(err, command.ErrShown) && ctx.Err() == nil:
			default:
				return err
			}
			return nil
		})
	},
}

// lacksPlan reports whether what has been shown ends before the plan that a run waits with.
func lacksPlan(run journal.Run, inReview *messages.Event) bool {
	return run.InReview() && (inReview == nil || inReview.Round < run.Review.Round)
}

var approveCommand = command.Command{
	Name: "approve", Args: "RUN", MinArgs: 1, MaxArgs: 1, Fleetwide: true,
	Summary: "Approve another user's plan",
	Help:    "The run then carries out that plan and no other. Read it first, with \"flotilla logs RUN\".",
	Setup: func(f *command.Flags) command.Action {
		number := f.Int("plan", 1, "Approve the run's plan number `N`. A run on many stacks may have several, one after another.")
		return withRun(func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error {
			lacking, err := c.Approve(ctx, run.ID, *number-1)
			if err != nil {
				return err
			}
			next := fmt.Sprintf("To see it carried out, run:\n  flotilla attach %s", run.ID)
			if len(lacking) > 0 {
				next = "It still waits for an approver under the rules: " + strings.Join(lacking, ", ")
			}
			env.UI.Printf("You have approved run %s of %s (%s on %s). %s\n", run.ID, run.User, run.Command, run.Stack, next)
			return nil
		})
	},
}

var rejectCommand = command.Command{
	Name: "reject", Args: "RUN", MinArgs: 1, MaxArgs: 1, Fleetwide: true,
	Summary: "Reject another user's plan",
	Help:    "The run ends without carrying it out.",
	Setup: func(*command.Flags) command.Action {
		return withRun(func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error {
			round := 0
			if run.Review != nil {
				round = run.Review.Round
			}
			if err := c.Reject(ctx, run.ID, round); err != nil {
				return err
			}
			env.UI.Printf("You have rejected run %s of %s.\n", run.ID, run.User)
			return nil
		})
	},
}
