package program

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// readsAll reports whether the run's plan reads every object, and so finds all drift.
func (r *run) readsAll() bool { return !r.input.SkipRefresh && !r.input.MinimalRefresh && !r.partial() }

// noting returns next, with a note first of what the plan has found.
func (r *run) noting(next func(*plan.Plan)) func(*plan.Plan) {
	return func(p *plan.Plan) {
		r.finding.Refreshed = r.readsAll()
		r.finding.AllNeeds = !r.partial() && p.Mode == plan.Normal
		for _, c := range p.Drift {
			if c.Action != plan.NoOp {
				r.finding.Drifted++
			}
		}
		next(p)
	}
}

// findings gives those of a run that has ended, well or not.
func (r *run) findings(ok bool) []engine.Finding {
	if ok && r.summary.Applied && r.input.Operation == job.Apply {
		// The plan may have been made by another run, but with this one's options.
		r.finding.Refreshed = r.readsAll()
		r.finding.Drifted = 0
	}
	return []engine.Finding{r.finding}
}
