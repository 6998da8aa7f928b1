// Package program is the coordinator's side of Pulumi support. It turns the
// registrations that monitors relay into steps, and then deletes what was not
// registered.
//
// A run is a preview, an approval and an update; each of the two is one
// deployment, with a program and providers of its own. For a takeover, every key
// comes from a URN or from an ask's place in its session, and every random value
// from the run's id. All that may write one resource's record shares a key, so
// that a replay which decides otherwise still cannot write it twice.
package program

import (
	"maps"
	"slices"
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
	r.watchCancel()
	if saved := host.Saved(savedPreview); saved != nil {
		condemned, err := task.Decode[[]string](saved)
		if err != nil {
			r.finish(diag.Errorf("The approved preview cannot be read", "%v", err))
			return
		}
		r.approve(*condemned)
	} else if in.SkipPreview && !in.PreviewOnly {
		r.withoutPreview()
	} else {
		r.deploy(true, nil, r.previewed)
	}
}

const savedPreview = "preview"

type run struct {
	host    engine.Host
	in      *task.Input
	current *deployment
	outcome task.Outcome
}

// cancelCheck is how soon a cancel is noticed while only user code is at work.
const cancelCheck = 100 * time.Millisecond

func (r *run) watchCancel() {
	if d := r.current; d != nil && r.host.Cancelled() {
		d.fail(nil)
		d.advance()
	}
	r.host.After(cancelCheck, r.watchCancel)
}

func (r *run) deploy(preview bool, approved map[string]bool, done func(*deployment)) {
	r.current = newDeployment(r.host, r.in, preview, approved, func(d *deployment) {
		r.current = nil
		done(d)
	})
	r.current.start()
}

func (r *run) previewed(d *deployment) {
	if d.diags.HasErrors() {
		r.conclude(d)
		return
	}
	r.check(d, func(found diag.List) {
		d.diags = append(d.diags, found...)
		r.expectNoChanges(d)
		if r.in.PreviewOnly || d.diags.HasErrors() {
			r.conclude(d)
			return
		}
		report := d.report()
		report.Warnings = d.diags
		r.host.Show(d.phase, task.Encode(report))
		condemned := slices.Sorted(maps.Keys(d.condemned))
		d.close(func() {
			r.host.Save(savedPreview, func() []byte { return task.Encode(condemned) }, func() { r.approve(condemned) })
		})
	})
}

// check holds what a preview has met against the policy, and against the user's shell and files.
func (r *run) check(d *deployment, then func(diag.List)) {
	r.host.CheckPolicy(d.uses(), func(found diag.List) {
		d.paths.check(r.host, func(refusals diag.List) { then(append(found, refusals...)) })
	})
}

// rehearse is a preview that is not shown and binds nothing. Only by running the
// program can a fleet learn its providers and paths before any change. Other
// failures do not count, since they are why users skip a preview.
func (r *run) rehearse() {
	in := *r.in
	in.RefreshFirst = false
	r.current = newDeployment(r.host, &in, true, nil, func(d *deployment) {
		r.current = nil
		r.check(d, func(found diag.List) {
			for _, problem := range d.diags {
				if problem.Summary == task.AssetDiffers {
					found = append(found, problem)
				}
			}
			if found.HasErrors() {
				r.finish(found)
				return
			}
			proceed := func() {
				r.host.Save(savedPreview, func() []byte { return task.Encode([]string{}) }, func() { r.approve(nil) })
			}
			if d.halted {
				proceed()
			} else {
				d.close(proceed)
			}
		})
	})
	r.current.start()
}

// withoutPreview checks the policy as far as it can be before the program has named its types.
func (r *run) withoutPreview() {
	if r.host.Run().Fleet && (r.in.Operation == task.Up || r.in.Operation == task.Destroy) {
		r.rehearse()
		return
	}
	d := newDeployment(r.host, r.in, false, nil, nil)
	if err := d.load(r.host.Records()); err != nil {
		r.finish(diag.FromError(err))
		return
	}
	r.host.CheckPolicy(d.uses(), func(found diag.List) {
		if found.HasErrors() {
			r.finish(found)
		} else {
			r.approve(nil)
		}
	})
}

func (r *run) approve(condemned []string) {
	var approved map[string]bool
	if !r.in.SkipPreview {
		approved = make(map[string]bool, len(condemned))
		for _, key := range condemned {
			approved[key] = true
		}
	}
	r.host.Approve(r.needsUsersMachine(), func(yes bool) {
		if !yes {
			r.finish(diag.Errorf("The "+string(r.in.Operation)+" was not approved", "Nothing was changed."))
			return
		}
		r.deploy(false, approved, func(d *deployment) {
			r.expectNoChanges(d)
			r.conclude(d)
		})
	})
}

func (r *run) needsUsersMachine() bool {
	if r.in.Operation == task.Up {
		return true
	}
	stack, err := record.Load(r.host.Records())
	return err != nil || slices.ContainsFunc(stack.Resources, func(res *record.Resource) bool {
		return res.IsProvider() && r.in.Project.IsLocal(res)
	})
}

func (r *run) expectNoChanges(d *deployment) {
	if r.in.ExpectNoChanges && d.changes() {
		d.diags = append(d.diags, diag.Errorf("There are changes", "None were expected.")...)
	}
}

func (r *run) conclude(d *deployment) {
	r.outcome.Changes = d.changes()
	r.host.Show(d.phase, task.Encode(d.report()))
	r.finish(d.diags)
}

func (r *run) finish(diags diag.List) {
	r.host.Finish(engine.Summary{Diags: diags, Data: task.Encode(r.outcome)})
}
