package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/events"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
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
	teller, err := f.startEvents(r)
	if err != nil {
		return performed{failed: true}, command.Errorf("The event log cannot be opened", "%s: %v", r.eventLog, err)
	}
	r.Events = teller != nil
	r.Project.Client = r.client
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

	follow := &follower{env: f.env, json: r.json, hideOutputs: r.hideOutputs, teller: teller, asks: !r.PreviewOnly}
	ending, err := f.env.Run(ctx, client, start, follow.view())
	did := performed{failed: err != nil}
	if last := follow.last; last != nil && !last.Preview {
		did.began = true
		did.changes = last.PulumiCounts
	}
	if teller != nil {
		f.endEvents(teller, follow.last, ending, err)
	}
	if strings.HasPrefix(r.execKind, "auto.") && !r.json {
		f.repeatErrors(ending.Summary.Diags)
	}
	return did, r.exit(ending, err)
}

// exit gives the error of a run the exit code that its kind has.
func (r *request) exit(ending engine.Ending, err error) error {
	// A run that could not be followed, or was left to the fleet, has no outcome.
	outcome, _ := task.Decode[task.Outcome](ending.Summary.Data)
	switch {
	case err != nil && ending.Cancelled:
		return withExit(exitCancelled, err)
	case err != nil && outcome.Unexpected:
		return withExit(exitChanges, err)
	case err == nil && r.detailedExit && outcome.Changes:
		return command.Exit(2)
	}
	return err
}

// repeatErrors writes a run's errors to standard output, where the Automation API looks for their kind.
func (f *folder) repeatErrors(diags diag.List) {
	for _, d := range diags {
		if !d.Warning {
			f.env.UI.Printf("error: %s\n", events.Words(d))
		}
	}
}

// startEvents returns nil if no events are wanted.
func (f *folder) startEvents(r *request) (*events.Teller, error) {
	o := events.Options{Log: r.eventLog, Config: map[string]string{}, Plain: r.plain, HideOutputs: r.hideOutputs,
		ShowSames: r.showSames, ShowReplacements: r.showReplacements, StreamPreview: isTrue(f.env.Getenv("PULUMI_ENABLE_STREAMING_JSON_PREVIEW"))}
	if r.json && f.env.AsPulumi() {
		o.JSON = f.env.UI.Out()
	}
	if o.Log == "" && o.JSON == nil {
		return nil, nil
	}
	if o.Log != "" && !events.IsAddress(o.Log) {
		o.Log = f.env.Path(o.Log)
	}
	maps.Copy(o.Config, r.Project.Config)
	for key, hidden := range value.HideAll(r.Project.Secrets) {
		// It has been flattened once already.
		o.Config[key], _ = project.Flatten(hidden)
	}
	return events.Start(o, r.PreviewOnly || !r.SkipPreview)
}

func (f *folder) endEvents(teller *events.Teller, last *task.Report, ending engine.Ending, err error) {
	diags := ending.Summary.Diags
	if err != nil && !diags.HasErrors() {
		diags = append(diags, diag.FromError(err)...)
	}
	// To Pulumi this is a failure of the command, and not of the deployment.
	diags = slices.DeleteFunc(slices.Clone(diags), func(d diag.Diagnostic) bool { return d.Summary == task.UnexpectedChanges })
	teller.End(events.Ending{Report: last, Diags: diags, Cancelled: ending.Cancelled})
	if err := teller.Err(); err != nil {
		f.env.UI.Warnf("The event log is not complete", "%v", err)
	}
}
