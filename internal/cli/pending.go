package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// withStack calls work on the folder's stack as it is now.
func withStack(ctx context.Context, env *command.Env, language command.Language, name string, work func(client engine.Client, stack string, now engine.Snapshot) error) error {
	read := func(client engine.Client, stack string) error {
		now, err := client.State(ctx, stack, 0)
		if err != nil {
			return err
		}
		return work(client, stack, now)
	}
	if language.Within != nil {
		return language.Within(ctx, env, name, read)
	}
	return env.WithClient(ctx, func(client engine.Client) error {
		stack, err := language.Stack(ctx, env, client)
		if err != nil {
			return err
		}
		return read(client, stack)
	})
}

func resolveCommand(language command.Language) command.Command {
	return command.Command{
		Name: "state resolve", Args: "[ADDRESS]", MaxArgs: 1,
		Summary: "Settle a create whose outcome is unknown", Help: command.ResolveAdvice, Connects: true,
		Setup: func(f *command.Flags) command.Action {
			id := f.String("id", "", "Adopt the object that has the import id `ID`.")
			retry := f.Bool("retry", false, "Let the next apply try again. If the object does exist, it will be made twice.")
			all := f.Bool("all", false, "With -retry, settle every pending create of the stack.")
			force := f.Bool("force", false, "With -retry, take your word that a call which another fleet or store sent has ended.")
			adopt := language.Adopt(f)
			return func(ctx context.Context, env *command.Env, args []string) error {
				switch {
				case *retry == (*id != "") || *all == (len(args) > 0) || *all && !*retry:
					return command.Errorf("Invalid command line", "%s\n  flotilla state resolve -all -retry       none of them does", command.ResolveAdvice)
				case !*retry:
					return adopt(ctx, env, []string{args[0], *id})
				}
				return withStack(ctx, env, language, "state resolve", func(client engine.Client, stack string, now engine.Snapshot) error {
					return allowRetry(ctx, env, client, stack, now, args, *force)
				})
			}
		},
	}
}

// allowRetry ends the pending creates at the addresses, or all if there is none.
func allowRetry(ctx context.Context, env *command.Env, client engine.Client, stack string, now engine.Snapshot, addresses []string, force bool) error {
	var pending []string
	for _, p := range now.Pending {
		pending = append(pending, p.Address)
	}
	for _, address := range addresses {
		if !slices.Contains(pending, address) {
			return command.Errorf(fmt.Sprintf("%s is not pending", address), "To see what is, run:\n  flotilla state pending")
		}
	}
	if len(addresses) == 0 {
		addresses = pending
	}
	if len(addresses) == 0 {
		env.UI.Printf("Nothing is pending.\n")
		return nil
	}
	for _, p := range now.Pending {
		if !force && p.MayRun(time.Now()) && slices.Contains(addresses, p.Address) {
			return stillRunning(p)
		}
	}
	if _, err := client.Write(ctx, stack, engine.CommandResolve, now.Revision, engine.Edit{Resolves: addresses}); err != nil {
		return err
	}
	for _, address := range addresses {
		env.UI.Printf("%s is no longer pending; the next apply may try it again.\n", address)
	}
	return nil
}

// stillRunning refuses and does not wait, since what the user saw in the cloud may not hold by then.
func stillRunning(p engine.Pending) error {
	why := fmt.Sprintf("The cloud may be working on it until %s.", moment(p.Until))
	if p.Running || p.InFlight {
		why = "Its worker has not been heard to end it. If the run was on another fleet than this command, and you know that it has ended, add -force."
	}
	return command.Errorf(fmt.Sprintf("The call for %s may still be running", p.Address),
		"Run %s ended with no answer to it, so the object may yet appear, and a retry would make it twice. %s\n\nWhen the call has ended, look for the object again.", p.Run, why)
}
