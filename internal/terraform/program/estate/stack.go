package estate

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
)

// unplanned is the status of a stack that has had no report in this round.
const unplanned job.Status = ""

type stack struct {
	job.Stack
	// number stands for the folder in the names of saved values.
	number int
	host   engine.Host
	// users are the stacks that need this one.
	needs, users []*stack

	status job.Status
	// planned is the report of its plan, while that may yet be applied.
	planned *job.Report
	// These describe that plan. unsettled also holds if it is a stack further up that changes.
	changes, deletes, changesOutputs, unsettled bool
	// outputs are the planned ones, and then the applied ones.
	outputs map[string]cty.Value
	finding engine.Finding
}

func (e *estate) link(s *stack, needs []string) {
	for _, folder := range needs {
		if need := e.byFolder[folder]; need != nil && !slices.Contains(s.needs, need) {
			s.needs = append(s.needs, need)
			need.users = append(need.users, s)
		}
	}
}

// before lists the stacks that must be applied first.
func (e *estate) before(s *stack) []*stack {
	if e.Mode == plan.Destroy {
		return s.users
	}
	return s.needs
}

// blocked gives the report for a stack that cannot go on because of those before it, or nil.
func (e *estate) blocked(s *stack) (report *job.Report) {
	for _, other := range e.before(s) {
		switch other.status {
		case job.Failed:
			return &job.Report{Status: job.Held, Because: called(other.Folder) + " has failed"}
		case job.Held:
			return &job.Report{Status: job.Held, Because: called(other.Folder) + " is held back"}
		case job.Waiting:
			report = &job.Report{Status: job.Waiting, Because: called(other.Folder) + " goes first, and waits"}
		}
	}
	return report
}

// unsettledNeeds lists the stacks that this one needs, and that have changes ahead of them.
func (s *stack) unsettledNeeds() []*stack {
	return slices.DeleteFunc(slices.Clone(s.needs), func(need *stack) bool { return need.status != job.Planned || !need.unsettled })
}

// provisional reports whether a plan that is made now may be outdated when its turn comes.
func (s *stack) provisional() bool {
	return slices.ContainsFunc(s.unsettledNeeds(), func(need *stack) bool { return need.changesOutputs || s.Looks })
}

// name is that of a step of a stack in this round, among saved values and messages.
func (e *estate) name(s *stack, step string) string {
	return fmt.Sprintf("%s-%d-%d", step, e.round, s.number)
}

// once gives done the report of a step: the one that an earlier owner saved, or else the one
// that work gives, when that is saved. A nil report is not saved.
func (e *estate) once(s *stack, step string, work func(func(*job.Report)), done func(*job.Report)) {
	name := e.name(s, step)
	if data := e.host.Saved(name); data != nil {
		news, err := job.DecodeNews(data)
		if err != nil {
			news.Report = failure(err)
		}
		done(news.Report)
		return
	}
	work(func(report *job.Report) {
		if report == nil {
			done(nil)
			return
		}
		report.Needs = folders(s.needs)
		e.host.Save(name, job.News{Report: report}.Encode, func() { done(report) })
	})
}

func failure(err error) *job.Report {
	return &job.Report{Status: job.Failed, Diags: diag.FromError(err)}
}

// publish makes a report the stack's, and tells the user.
func (e *estate) publish(s *stack, step string, report *job.Report) {
	e.link(s, report.Needs)
	if err := s.learn(report); err != nil {
		report = failure(err)
	}
	s.status = report.Status
	s.planned = nil
	if s.status == job.Planned && e.Operation == job.Apply {
		s.planned = report
	}
	report.Folder = s.Folder
	e.host.Show(e.name(s, step), job.News{Report: report}.Encode())
}

// learn takes from a report what the stacks further down go by.
func (s *stack) learn(report *job.Report) (err error) {
	if report.Status == job.Applied {
		s.outputs, err = remotestate.Outputs(report.Outputs)
	}
	if report.Plan == nil {
		return err
	}
	p, err := plan.Decode(report.Plan)
	if err != nil {
		return err
	}
	s.changes = p.HasChanges()
	s.deletes = p.Counts().Destroy > 0
	s.changesOutputs = slices.ContainsFunc(p.Outputs, func(o plan.Output) bool { return o.Action != plan.NoOp })
	s.unsettled = s.changes || len(s.unsettledNeeds()) > 0
	s.outputs = map[string]cty.Value{}
	for _, o := range p.Outputs {
		if o.Action == plan.Delete {
			continue
		}
		// As from a stored state, a sensitive output comes without its mark.
		value, err := o.After.DecodeUnmarked(cty.DynamicPseudoType)
		if err != nil {
			return err
		}
		if !value.IsNull() {
			s.outputs[o.Name] = value
		}
	}
	return nil
}
