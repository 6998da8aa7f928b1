package program

import "github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"

// note takes what a deployment has found out about the stack.
func (r *run) note(d *deployment) {
	in := d.in
	if d.report.failed() || len(in.Targets)+len(in.Excludes) > 0 {
		return
	}
	r.finding.AllNeeds = in.Operation == task.Up
	r.finding.Refreshed = in.Operation == task.Refresh || in.RefreshFirst
	r.finding.Drifted = 0
	if d.report.preview {
		r.finding.Drifted = d.report.counts[task.OpDrift] + d.report.counts[task.OpVanish]
	}
}
