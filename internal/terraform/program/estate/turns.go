package estate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
)

// The steps of a stack in a round.
const (
	planning = "plan"
	// checking makes a provisional plan again.
	checking = "check"
	applying = "apply"
)

func (e *estate) planTurn(s *stack, end func(again bool)) {
	conclude := e.concluding(s, planning, end)
	if s.Saved != nil {
		conclude(s.Saved)
		return
	}
	e.once(s, planning, func(done func(*job.Report)) {
		if report := e.blocked(s); report != nil && e.Mode != plan.Destroy {
			done(report)
			return
		}
		e.plan(e.newPass(s, planning), done)
	}, func(report *job.Report) {
		// An earlier owner may have found that it needs a stack whose turn is yet to come.
		if report != nil && report.Status == job.Planned && e.Mode != plan.Destroy {
			e.link(s, report.Needs)
			if slices.ContainsFunc(s.needs, func(need *stack) bool { return need.status == unplanned }) {
				report = nil
			}
		}
		conclude(report)
	})
}

// concluding returns the function that ends a turn with its report, or with none has it go again.
func (e *estate) concluding(s *stack, step string, end func(again bool)) func(*job.Report) {
	return func(report *job.Report) {
		if report != nil {
			e.publish(s, step, report)
		}
		end(report == nil)
	}
}

// plan gives no report if the stack has turned out to need one that is not ready.
func (e *estate) plan(p *pass, done func(*job.Report)) {
	operation := e.Operation
	if operation == job.Apply {
		operation = job.Propose
	}
	p.start(operation, func(summary engine.Summary) {
		switch because := p.reasonToWait(summary.Diags); {
		case p.early:
			done(nil)
		case because != "":
			done(&job.Report{Status: job.Waiting, Because: because})
		case summary.Diags.HasErrors():
			done(&job.Report{Status: job.Failed, Diags: summary.Diags})
		default:
			done(&job.Report{Status: job.Planned, Diags: summary.Diags, Plan: p.plan, Provisional: e.Mode != plan.Destroy && p.stack.provisional()})
		}
	})
}

// reasonToWait explains a plan's errors if they may all be mended by applying the stacks
// before it. Otherwise it is empty.
func (p *pass) reasonToWait(diags diag.List) (because string) {
	first := list(folders(p.stack.unsettledNeeds()))
	if first == "" || p.estate.Mode == plan.Destroy || p.Cancelled() {
		return ""
	}
	for _, d := range diags {
		place := d.Address
		if place == "" {
			place = fmt.Sprintf("%s line %d", d.File, d.Start.Line)
		}
		switch {
		case d.Warning:
		case p.sawUnknown && strings.Contains(d.Detail, program.UntilApply):
			because = fmt.Sprintf("%s needs a value that is known only after the apply of %s", place, first)
		case p.lookedInVain[d.Summary], p.stack.After && strings.Contains(d.Detail, "no file exists"):
			because = fmt.Sprintf("%s fails before the apply of %s (%s)", place, first, d.Summary)
		default:
			return ""
		}
	}
	return because
}

func (e *estate) applyTurn(s *stack, end func(again bool)) {
	e.once(s, applying, func(done func(*job.Report)) {
		if report := e.blocked(s); report != nil {
			done(report)
			return
		}
		if !s.planned.Provisional {
			e.apply(s, s.planned.Plan, done)
			return
		}
		e.once(s, checking, func(done func(*job.Report)) { e.check(s, done) }, func(report *job.Report) {
			if report == nil || report.Status != job.Planned {
				done(report)
				return
			}
			e.link(s, report.Needs)
			e.apply(s, report.Plan, done)
		})
	}, e.concluding(s, applying, end))
}

// check plans a stack again, now that those before it are applied.
func (e *estate) check(s *stack, done func(*job.Report)) {
	approved, err := plan.Decode(s.planned.Plan)
	if err != nil {
		done(failure(err))
		return
	}
	p := e.newPass(s, checking)
	p.run.Started = approved.Timestamp
	e.plan(p, func(report *job.Report) {
		if report == nil || report.Status != job.Planned {
			done(report)
			return
		}
		now, err := plan.Decode(report.Plan)
		if err != nil {
			done(failure(err))
			return
		}
		if subject := beyond(approved, now); subject != "" {
			report = &job.Report{Status: job.Waiting, Because: "now that the stacks before it are applied, " + subject + " would not change as was approved"}
		}
		done(report)
	})
}

func (e *estate) apply(s *stack, approved []byte, done func(*job.Report)) {
	p := e.newPass(s, applying)
	p.plan = approved
	p.start(job.Apply, func(summary engine.Summary) {
		result, err := job.DecodeSummary(summary.Data)
		report := &job.Report{Status: job.Failed, Diags: append(summary.Diags, diag.FromError(err)...), Done: result.Done}
		if report.Diags.HasErrors() {
			done(report)
			return
		}
		report.Status = job.Applied
		report.Outputs = p.outputs
		if !s.changes || len(s.users) == 0 || e.Mode == plan.Destroy {
			done(report)
			return
		}
		s.host.Commit("publish", engine.Edit{Publish: true}, func() { done(report) })
	})
}
