package cli

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// performed is what an operation has done, in the terms of Pulumi's history.
type performed struct {
	// began says that it got past its preview and approval.
	began  bool
	failed bool
	// changes counts the resources by Pulumi's names for the steps.
	changes map[string]int
}

// perform starts an operation and follows it to its end. start has the stack, and its
// mirror if it has one. What was performed holds whether or not there is an error.
func (f *folder) perform(ctx context.Context, client engine.Client, start engine.Request, r *request) (performed, error) {
	if !r.json {
		f.env.UI.Printf(f.env.UI.Style().Bold("Stack %s of the project %s")+"\n", f.name, f.file.Name)
	}
	start.Language = task.Language
	start.Command = r.command
	start.Input = task.Encode(r.Input)
	start.Policy = f.policy.Source
	start.Changes = !r.PreviewOnly
	start.Approved = r.yes || r.SkipPreview
	start.Parallelism = r.parallelism
	start.Detach = r.detach

	follow := &follower{env: f.env, json: r.json, hideOutputs: r.hideOutputs}
	ending, err := f.env.Run(ctx, client, start, follow.view())
	did := performed{failed: err != nil}
	if last := follow.last; last != nil && !last.Preview {
		did.began = true
		did.changes = last.PulumiCounts()
	}
	if err != nil || ending.Detached {
		return did, err
	}
	outcome, err := task.Decode[task.Outcome](ending.Summary.Data)
	if err == nil && r.detailedExit && outcome.Changes {
		return did, command.Exit(2)
	}
	return did, err
}
