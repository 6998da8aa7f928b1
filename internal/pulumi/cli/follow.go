package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/render"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// follower shows a run's reports.
type follower struct {
	env               *command.Env
	json, hideOutputs bool
	// last is the latest report.
	last *task.Report
}

func (w *follower) view() command.View {
	return command.View{Message: w.show, Approve: w.approve, Quiet: w.json}
}

func (w *follower) show(message []byte) {
	report, err := task.Decode[task.Report](message)
	if err != nil {
		w.env.UI.Diagnostics(diag.Errorf("A report of the run cannot be read", "%v", err))
		return
	}
	w.last = report
	if w.hideOutputs {
		report.Outputs = nil
	}
	if w.json {
		data, _ := json.Marshal(report)
		fmt.Fprintf(w.env.UI.Out(), "%s\n", terminal.CleanJSON(data))
		return
	}
	fmt.Fprint(w.env.UI.Out(), render.Report(report, w.env.UI.Style()))
	w.env.UI.Diagnostics(report.Warnings)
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
