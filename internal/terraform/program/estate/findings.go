package estate

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// noteDrift keeps what the latest pass that read all the stack's objects has found.
func (s *stack) noteDrift(summary engine.Summary) {
	for _, finding := range summary.Findings {
		if finding.Refreshed {
			s.finding = finding
		}
	}
}

// findings gives each stack's drift, and the stacks that go before it.
func (e *estate) findings() (all []engine.Finding) {
	if e.Operation == job.Validate {
		return nil
	}
	for _, s := range e.stacks {
		finding := s.finding
		finding.Folder = s.Folder
		for _, need := range s.needs {
			finding.Needs = append(finding.Needs, need.host.Run().Stack)
		}
		// With -changed, a stack may need one that is no part of the run.
		outside := slices.ContainsFunc(s.Needs, func(folder string) bool { return e.byFolder[folder] == nil })
		finding.AllNeeds = !outside && e.Mode == plan.Normal && (s.status == job.Planned || s.status == job.Applied)
		all = append(all, finding)
	}
	return all
}
