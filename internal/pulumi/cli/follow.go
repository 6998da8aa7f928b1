package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/events"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/render"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// follower shows a run's reports.
type follower struct {
	env               *command.Env
	json, hideOutputs bool
	// teller is nil if no events are wanted.
	teller *events.Teller
	// asks says that a preview which goes well is followed by a question, or by the update.
	asks bool

	// last is the latest report.
	last *task.Report
}

func (w *follower) view() command.View {
	view := command.View{Message: w.show, Approve: w.approve, Quiet: w.json}
	if w.teller != nil {
		view.Listen = w.teller.Output
	}
	return view
}

func (w *follower) show(message []byte) {
	report, err := task.Decode[task.Report](message)
	if err != nil {
		w.env.UI.Diagnostics(diag.Errorf("A report of the run cannot be read", "%v", err))
		return
	}
	if len(report.Events) > 0 {
		if w.teller != nil {
			w.teller.Steps(report.Events)
		}
		return
	}
	w.last = report
	if w.teller != nil && w.asks && report.Preview && !report.Failed {
		w.teller.End(events.Ending{Report: report, Diags: report.Warnings})
	}
	if w.hideOutputs {
		report.Outputs = nil
	}
	switch {
	case !w.json:
		fmt.Fprint(w.env.UI.Out(), render.Report(report, w.env.UI.Style()))
		w.env.UI.Diagnostics(report.Warnings)
	case !w.env.AsPulumi():
		data, _ := json.Marshal(report)
		fmt.Fprintf(w.env.UI.Out(), "%s\n", terminal.CleanJSON(data))
	}
}

func (w *follower) approve(ctx context.Context) bool {
	if w.last == nil {
		return false // No preview has been shown.
	}
	yes, err := w.env.UI.Confirm(ctx, "Do you want to perform this "+string(w.last.Operation)+"?", "Only 'yes' will be accepted to approve.")
	if errors.Is(err, terminal.ErrNoAnswer) {
		w.env.UI.Noticef("\nStandard input gave no answer. To approve in advance, use -yes.")
	}
	return yes
}
