package program

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Program runs a task.Input.
func Program(host engine.Host) {
	in, err := task.Decode[task.Input](host.Run().Input)
	if err != nil {
		host.Finish(engine.Summary{Diags: diag.Errorf("The request cannot be read", "%v", err)})
		return
	}
	r := &run{host: host, in: in}
	if host.Run().Protected {
		// A second person needs a preview to judge.
		in.SkipPreview = false
		r.reviewed = &reviewed{Steps: map[string]reviewedStep{}}
	}
	r.watchCancel()
	switch {
	case host.Saved(savedPreview) != nil:
		r.resume()
	case in.SkipPreview && !in.PreviewOnly:
		r.withoutPreview()
	default:
		r.deploy(r.in, true, nil, r.previewed)
	}
}

// What a preview leaves for a later owner: the origins of what it would delete, its report, and its reviewed steps.
const (
	savedPreview = "preview"
	savedReport  = "report"
	savedSteps   = "steps"
)

// run leads from the preview through the approval to the update.
type run struct {
	host    engine.Host
	in      *task.Input
	current *deployment
	outcome task.Outcome
	finding engine.Finding
	// reviewed is nil unless the stack is protected.
	reviewed *reviewed
}

// cancelCheck is how soon a cancel is noticed while only user code is at work.
const cancelCheck = 100 * time.Millisecond

func (r *run) watchCancel() {
	if d := r.current; d != nil && r.host.Cancelled() {
		d.work.fail(nil)
		d.advance()
	}
	r.host.After(cancelCheck, r.watchCancel)
}

func (r *run) deploy(in *task.Input, preview bool, approved map[string]bool, done func(*deployment)) {
	r.current = newDeployment(r.host, in, preview, approved, func(d *deployment) {
		r.current = nil
		r.note(d)
		done(d)
	})
	r.current.stepper.reviewed = r.reviewed
	r.current.start()
}

func (r *run) previewed(d *deployment) {
	if d.report.failed() {
		r.conclude(d)
		return
	}
	r.check(d, func(found diag.List) {
		d.report.diags = append(d.report.diags, found...)
		r.expectNoChanges(d)
		if r.in.PreviewOnly || d.report.failed() {
			r.conclude(d)
			return
		}
		message := d.report.message()
		message.Warnings = d.report.diags
		d.close(func() { r.propose(task.Encode(message), slices.Sorted(maps.Keys(d.deleter.condemned))) })
	})
}

// check holds what a deployment has met against the policy, and against the user's shell and files.
func (r *run) check(d *deployment, then func(diag.List)) {
	r.host.CheckPolicy(d.uses(), func(found diag.List) {
		d.paths.check(r.host, func(refusals diag.List) { then(append(found, refusals...)) })
	})
}

// propose saves a preview before it is shown. Otherwise a later owner might preview
// again, and delete what its own preview had and the user's had not.
func (r *run) propose(report []byte, condemned []string) {
	save := func() {
		r.host.Save(savedReport, func() []byte { return report }, func() {
			r.host.Save(savedPreview, func() []byte { return task.Encode(condemned) }, func() { r.approve(report, condemned) })
		})
	}
	if r.reviewed == nil {
		save()
	} else {
		r.host.Save(savedSteps, func() []byte { return task.Encode(r.reviewed) }, save)
	}
}

func (r *run) resume() {
	condemned, err := task.Decode[[]string](r.host.Saved(savedPreview))
	if err == nil && r.reviewed != nil {
		r.reviewed, err = task.Decode[reviewed](r.host.Saved(savedSteps))
	}
	if err != nil {
		r.finish(diag.Errorf("The approved preview cannot be read", "%v", err))
		return
	}
	r.approve(r.host.Saved(savedReport), *condemned)
}

// withoutPreview checks as much as can be known before the update.
func (r *run) withoutPreview() {
	if r.host.Run().Fleet && (r.in.Operation == task.Up || r.in.Operation == task.Destroy) {
		r.rehearse()
		return
	}
	d := newDeployment(r.host, r.in, false, nil, nil)
	if err := d.stack.load(r.host.Records()); err != nil {
		r.finish(diag.FromError(err))
		return
	}
	r.check(d, func(found diag.List) {
		if found.HasErrors() {
			r.finish(found)
		} else {
			r.approve(nil, nil)
		}
	})
}

// rehearse makes a preview that is not shown and binds nothing. Only by running the
// program can a fleet learn its providers and paths before any change. Other
// failures do not count, since they are why users skip a preview.
func (r *run) rehearse() {
	in := *r.in
	in.RefreshFirst = false
	r.deploy(&in, true, nil, func(d *deployment) {
		r.check(d, func(found diag.List) {
			for _, problem := range d.report.diags {
				if problem.Summary == task.AssetDiffers {
					found = append(found, problem)
				}
			}
			switch {
			case found.HasErrors():
				r.finish(found)
			case d.work.halted:
				r.propose(nil, nil)
			default:
				d.close(func() { r.propose(nil, nil) })
			}
		})
	})
}

// approve shows the preview's report, if there is one, and makes the update if the user agrees.
func (r *run) approve(report []byte, condemned []string) {
	if len(report) > 0 {
		r.host.Show(previewPhase, report)
	}
	var approved map[string]bool
	if !r.in.SkipPreview {
		approved = make(map[string]bool, len(condemned))
		for _, origin := range condemned {
			approved[origin] = true
		}
	}
	r.host.Approve(r.needsUsersMachine(), func(yes bool) {
		if !yes {
			r.finish(diag.Errorf("The "+string(r.in.Operation)+" was not approved", "Nothing was changed."))
			return
		}
		r.deploy(r.in, false, approved, func(d *deployment) {
			r.expectNoChanges(d)
			r.conclude(d)
		})
	})
}

func (r *run) needsUsersMachine() bool {
	if r.in.Operation == task.Up || r.in.RunProgram {
		return true
	}
	stack, err := record.Load(r.host.Records())
	return err != nil || slices.ContainsFunc(stack.Resources, func(res *record.Resource) bool {
		return res.IsProvider() && r.in.Project.IsLocal(res)
	})
}

func (r *run) expectNoChanges(d *deployment) {
	if r.in.ExpectNoChanges && d.report.changes() {
		d.report.diags = append(d.report.diags, diag.Errorf(task.UnexpectedChanges, "None were expected.")...)
		r.outcome.Unexpected = true
	}
}

func (r *run) conclude(d *deployment) {
	r.outcome.Changes = d.report.changes()
	if c := d.stepper.checker; c != nil {
		r.outcome.Forgotten = slices.SortedFunc(slices.Values(c.forgotten), func(a, b engine.Pending) int { return strings.Compare(a.Address, b.Address) })
	}
	r.host.Show(d.work.phase, task.Encode(d.report.message()))
	r.finish(d.report.diags)
}

func (r *run) finish(diags diag.List) {
	r.host.Finish(engine.Summary{Diags: diags, Data: task.Encode(r.outcome), Findings: []engine.Finding{r.finding}})
}
