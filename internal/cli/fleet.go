package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// withFleet is Env.WithClient with all that the connector's client can do.
func withFleet(ctx context.Context, env *command.Env, work func(*client.Client) error) error {
	return env.WithClient(ctx, func(c engine.Client) error { return work(c.(*client.Client)) })
}

// list makes the action that shows what fetch gives. It starts no embedded fleet
// in a folder that has never had one.
func (l listing[T]) list(fetch func(*client.Client, context.Context) ([]T, error)) command.Action {
	return func(ctx context.Context, env *command.Env, _ []string) error {
		if neverRan(env) {
			env.UI.Noticef("No fleet is named, and nothing has run in this folder. To name one, set FLOTILLA_NATS_URL.")
			return l.show(env, nil)
		}
		return withFleet(ctx, env, func(c *client.Client) error {
			items, err := fetch(c, ctx)
			if err != nil {
				return err
			}
			return l.show(env, items)
		})
	}
}

func neverRan(env *command.Env) bool {
	if env.Fleet() {
		return false
	}
	store, err := env.Store()
	return err == nil && !store.Exists()
}

var workersCommand = command.Command{
	Name: "workers", Summary: "List the worker daemons that are alive", Fleetwide: true,
	Setup: func(f *command.Flags) command.Action {
		header := []string{"WORKER", "POOL", "HOST", "SLOTS", "STATUS", "VERSION", "SINCE"}
		return newListing(f, "No worker daemon is alive.", header, func(w messages.Worker) [][]string {
			status := "ready"
			if w.Draining {
				status = "draining"
			}
			return [][]string{{w.ID, w.Pool, w.Host, strconv.Itoa(w.Slots), status, w.Version, moment(w.Since)}}
		}).list((*client.Client).Workers)
	},
}

var locksCommand = command.Command{
	Name: "locks", Summary: "List who holds and who waits for each limit and rate", Fleetwide: true,
	Setup: func(f *command.Flags) command.Action {
		header := []string{"LIMIT", "KEY", "HELD", "STATUS", "ADDRESS", "RUN", "WORKER"}
		return newListing(f, "No permit is held or waited for.", header, lockRows).list((*client.Client).Locks)
	},
}

func lockRows(l messages.Lock) (rows [][]string) {
	held := fmt.Sprintf("%d/%d", len(l.Holders), l.Max)
	for i, t := range slices.Concat(l.Holders, l.Waiters) {
		status := "holding"
		switch {
		case l.Rate && i < len(l.Holders):
			status = "counted"
		case t.Quarantined:
			status = "quarantined"
		case i >= len(l.Holders):
			status = "waiting"
		}
		rows = append(rows, []string{l.Limit, l.Key, held, status, t.Address, t.Run, t.Worker})
	}
	return rows
}

func historyCommand(language command.Language) command.Command {
	return command.Command{
		Name: "state history", Summary: "List the stack's recent versions",
		Help: "To get one back:\n  flotilla state pull -version N", Connects: true,
		Setup: func(f *command.Flags) command.Action {
			versions := newListing(f, "The stack has no versions.", []string{"VERSION", "TIME", "COMMAND", "RUN"}, func(v journal.Version) [][]string {
				return [][]string{{strconv.FormatInt(v.Version, 10), moment(v.Time), v.Command, v.Run}}
			})
			return func(ctx context.Context, env *command.Env, args []string) error {
				return versions.list(func(c *client.Client, ctx context.Context) ([]journal.Version, error) {
					stack, err := language.Stack(ctx, env, c)
					if err != nil {
						return nil, err
					}
					return c.History(ctx, stack)
				})(ctx, env, args)
			}
		},
	}
}

var attachCommand = command.Command{
	Name: "attach", Args: "RUN", MinArgs: 1, MaxArgs: 1, Fleetwide: true,
	Summary: "Follow a run, and exit as it does",
	Help:    "Ctrl-C only stops following. To stop the run, use \"flotilla cancel\".",
	Setup: func(*command.Flags) command.Action {
		return withRun(func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error {
			return showRun(ctx, env, c, run)
		})
	},
}

var cancelCommand = command.Command{
	Name: "cancel", Args: "RUN", MinArgs: 1, MaxArgs: 1, Fleetwide: true,
	Summary: "Stop a run",
	Help:    "The run starts nothing new, asks its calls in flight to stop, and ends when they have answered. To wait for that, use \"flotilla attach\".",
	Setup: func(f *command.Flags) command.Action {
		abort := f.Bool("abort", false, "Cut off the calls in flight. A create without an answer becomes pending.")
		return withRun(func(ctx context.Context, env *command.Env, c *client.Client, run journal.Run) error {
			if !run.Ended.IsZero() {
				env.UI.Printf("Run %s has already ended: %s.\n", run.ID, run.Status)
				return nil
			}
			if err := c.Cancel(ctx, run.ID, *abort); err != nil {
				return err
			}
			env.UI.Printf("Run %[1]s is stopping. To see it end, run:\n  flotilla attach %[1]s\n", run.ID)
			return nil
		})
	},
}
