// Package estate is the engine.Program that plans and applies several Terraform stacks as one
// run. It runs package program for each stack, on a host of that stack's own.
//
// A run goes in rounds. Each plans what can be planned, on the planned outputs of the stacks
// that go first; has that approved; and applies it. Stacks that had to wait get the next round.
//
// It keeps these invariants:
//   - A stack is applied only after those that it needs; a destroy, after those that need it.
//   - A plan that rests on what other stacks were yet to do is never applied. It is made again
//     when they are done, and that one is applied only if it lies within the approved one.
//   - A stack's status changes only by a report that is saved, or that follows from saved ones.
//     So each approval covers the same plans under every owner.
package estate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
)

// namedStacks is how many stacks an error names.
const namedStacks = 20

type estate struct {
	*job.Estate
	host engine.Host
	// stacks is in the order in which they get their turns.
	stacks   []*stack
	byFolder map[string]*stack
	round    int
	// answers holds the outcomes of the calls that are the same for many stacks.
	answers map[string]engine.Outcome
}

// Run is the engine.Program for job.EstateLanguage.
func Run(host engine.Host) {
	e := &estate{host: host, byFolder: map[string]*stack{}, answers: map[string]engine.Outcome{}}
	if diags := e.load(); diags.HasErrors() {
		host.Finish(engine.Summary{Diags: diags})
		return
	}
	e.planAll()
}

func (e *estate) load() diag.List {
	var err error
	if e.Estate, err = job.DecodeEstate(e.host.Run().Input); err == nil {
		err = e.SetEphemeral(e.host.Run().Ephemeral)
	}
	if err != nil {
		return diag.FromError(err)
	}
	for i, given := range e.Stacks {
		s := &stack{Stack: given, number: i, host: e.host.Part(given.Folder)}
		e.stacks = append(e.stacks, s)
		e.byFolder[s.Folder] = s
	}
	for _, s := range e.stacks {
		e.link(s, s.Needs)
	}
	e.rank()
	return e.checkSaved()
}

// rank puts first the stacks that have the longest chain of others behind them.
func (e *estate) rank() {
	chains := map[*stack]int{}
	var chain func(s *stack) int
	chain = func(s *stack) int {
		if chains[s] == 0 {
			chains[s] = 1
			for _, user := range s.users {
				chains[s] = max(chains[s], chain(user)+1)
			}
		}
		return chains[s]
	}
	slices.SortStableFunc(e.stacks, func(a, b *stack) int { return cmp.Compare(chain(b), chain(a)) })
}

// checkSaved refuses saved plans as a whole if any stack has changed since.
func (e *estate) checkSaved() diag.List {
	var stale []string
	for _, s := range e.stacks {
		if s.Saved == nil {
			continue
		}
		p, err := plan.Decode(s.Saved.Plan)
		if err != nil {
			return diag.Errorf("Invalid plan", "%s: %s.", s.Folder, err)
		}
		if !bytes.Equal(p.Basis, program.Basis(s.host)) {
			stale = append(stale, s.Folder)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return diag.Errorf("Saved plan is stale", "The given plan file can no longer be applied because another operation has since changed the state of %s.", list(stale))
}

func (e *estate) planAll() {
	waitsFor := e.before
	if e.Mode == plan.Destroy {
		// Each reads the others' outputs as they are.
		waitsFor = func(*stack) []*stack { return nil }
	}
	e.sweep(e.having(unplanned), waitsFor, e.planTurn, e.review)
}

// review has a round's plans shown and approved.
func (e *estate) review() {
	if e.Operation == job.Apply {
		e.holdBack()
	}
	e.host.Show(fmt.Sprint("review ", e.round), job.News{Review: true}.Encode())
	planned := e.having(job.Planned)
	switch {
	case e.Operation != job.Apply || len(planned) == 0 || e.host.Cancelled():
		e.finish(nil)
	case !slices.ContainsFunc(planned, func(s *stack) bool { return s.changes }):
		e.applyAll()
	default:
		e.host.Approve(true, func(approved bool) {
			if approved {
				e.applyAll()
			} else {
				e.finish(diag.Errorf("Apply cancelled", "The plan was not approved, and none of it was carried out."))
			}
		})
	}
}

// holdBack takes out of a round what its failed plans stand in the way of. A stack that
// would delete something is among that if one that needs it has failed, since the
// deletion may be the cause.
func (e *estate) holdBack() {
	for _, s := range e.having(job.Failed) {
		for _, need := range s.needs {
			if need.status == job.Planned && need.deletes {
				e.publish(need, "hold", &job.Report{Status: job.Held, Because: fmt.Sprintf("it would destroy objects, and %s, which needs it, cannot be planned", called(s.Folder))})
			}
		}
	}
	for more := true; more; {
		more = false
		for _, s := range slices.Concat(e.having(job.Planned), e.having(job.Waiting)) {
			if report := e.blocked(s); report != nil && report.Status == job.Held {
				e.publish(s, "hold", report)
				more = true
			}
		}
	}
}

func (e *estate) applyAll() {
	e.sweep(e.having(job.Planned), e.before, e.applyTurn, func() {
		waiting := e.having(job.Waiting)
		if len(waiting) == 0 || e.Saved || e.host.Cancelled() {
			e.finish(nil)
			return
		}
		// The first of them waits for nothing now, so the rounds come to an end.
		for _, s := range waiting {
			s.status = unplanned
		}
		e.round++
		e.planAll()
	})
}

func (e *estate) having(status job.Status) []*stack {
	return slices.DeleteFunc(slices.Clone(e.stacks), func(s *stack) bool { return s.status != status })
}

// finish ends the run. Each stack's own diagnostics have gone with its report.
func (e *estate) finish(diags diag.List) {
	if failed := folders(e.having(job.Failed)); len(failed) > 0 {
		detail := "See the errors of " + list(failed) + "."
		if held := folders(e.having(job.Held)); len(held) > 0 {
			detail += " Held back: " + list(held) + "."
		}
		diags = append(diags, diag.Errorf("Not all stacks succeeded", "%s", detail)...)
	}
	if e.host.Cancelled() && !diags.HasErrors() {
		diags = diag.Errorf("Run interrupted", "The run was stopped before it had finished.")
	}
	e.host.Finish(engine.Summary{Diags: diags, Findings: e.findings()})
}

func folders(stacks []*stack) (names []string) {
	for _, s := range stacks {
		names = append(names, s.Folder)
	}
	slices.Sort(names)
	return names
}

// called gives the name of a stack within a sentence.
func called(folder string) string {
	if folder == "." {
		return "the top folder's stack"
	}
	return folder
}

func list(folders []string) string {
	names := make([]string, len(folders))
	for i, folder := range folders {
		names[i] = called(folder)
	}
	if more := len(names) - namedStacks; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedStacks], ", "), more)
	}
	return strings.Join(names, ", ")
}
