package program

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const savedPlan = "plan"

// applier carries a plan out. It evaluates only what the changes, the root
// outputs and the conditions need.
type applier struct {
	walk
	plan      *plan.Plan
	selection *graph.Selection
	outline   *graph.Outline
	tasks     *schedule.Schedule
	resources map[*graph.Node]*resourceTasks
	// labels names the tasks, for the report of a cycle.
	labels map[schedule.ID]label
	// held holds the addresses and blocks whose objects a pending create protects.
	held    map[string]bool
	deleted map[*tfstate.Object]bool
	// reached is what -target and -exclude leave of the outline.
	reached graph.Set
	// busy holds the providers that have changes to make. The others are not started.
	busy map[*graph.Node]bool
	// createFirst holds the makes whose records are to say create_before_destroy.
	createFirst map[schedule.ID]bool
	// spare holds the keys of stored instances that stay, whether or not they are declared.
	spare map[addrs.AbsResource][]addrs.Key
	// witnesses locates, for each type, an object that this run has made.
	witnesses map[witnessKey]engine.Locator
	// kept counts the objects that a lifecycle block keeps from being deleted.
	kept int
	// last is written when all else has ended.
	last []engine.Write
}

// apply goes on from a saved plan, or makes one.
func (r *run) apply() {
	if data := r.host.Saved(savedPlan); data != nil {
		r.resume(data)
		return
	}
	if r.input.SavedPlan != nil {
		r.resume(r.input.SavedPlan)
		return
	}
	r.plan(func(p *plan.Plan) {
		a, ok := r.newApplier(p)
		if !ok {
			r.finish(false)
			return
		}
		// sendPlan reports an encoding that fails, and then nothing is approved.
		r.host.Save(savedPlan, func() []byte { data, _ := p.Encode(); return data }, a.check)
	})
}

// resume takes up a plan that another process made.
func (r *run) resume(data []byte) {
	p, err := plan.Decode(data)
	switch {
	case err != nil:
		r.fail(diag.Errorf("Invalid plan", "%s.", err))
		return
	case p.Errored:
		r.fail(diag.Errorf("Cannot apply incomplete plan", "There was an error when this plan was made, so it cannot be applied."))
		return
	case r.input.SavedPlan != nil && !bytes.Equal(p.Basis, r.stack.basis(r.pending)):
		r.fail(diag.Errorf("Saved plan is stale", "The given plan file can no longer be applied because the state was changed by another operation after the plan was created."))
		return
	}
	if err := r.stack.replay(p.Edit.Writes); err != nil {
		r.fail(diag.Errorf("Invalid plan", "%s.", err))
		return
	}
	r.timestamp = p.Timestamp.UTC()
	r.summary.Mode = p.Mode
	r.prepare(func() {
		r.checkPolicy(func() {
			a, ok := r.newApplier(p)
			r.then(func() { a.check() })(ok)
		})
	})
}

// check refuses a plan that the workers could not carry out as the user's shell would.
func (a *applier) check() { a.checkPaths(a.then(a.propose)) }

// propose shows the plan and has it approved.
func (a *applier) propose() {
	a.seats.ReleaseAll()
	protected := a.host.Run().Protected
	if (a.input.SavedPlan == nil || protected) && !a.sendPlan(a.plan) {
		a.finish(false)
		return
	}
	if a.summary.HasChanges = a.plan.HasChanges(); !a.summary.HasChanges {
		// Nobody need approve a plan that does nothing, so not even what it has read is stored.
		if protected {
			a.summary.Applied = true
			a.finish(true)
		} else {
			a.begin()
		}
		return
	}
	if warnings := a.problems.take(); len(warnings) > 0 {
		a.host.Show("warnings", job.Message{Warnings: warnings}.Encode())
	}
	a.host.Approve(a.needsUserMachine(), func(approved bool) {
		if approved {
			a.begin()
			return
		}
		a.summary.Declined = true
		a.fail(diag.Errorf("Apply cancelled", "The plan was not approved, and nothing was changed."))
	})
}

func (a *applier) needsUserMachine() bool {
	for n, tasks := range a.resources {
		if tasks.changed && (len(n.Resource.Provisioners) > 0 || isRemoteState(n)) {
			return true
		}
	}
	for provider := range a.busy {
		if seats.Local(provider.Provider.Addr.Provider) {
			return true
		}
	}
	return false
}

// nextSerial gives the write that marks a new version of the state, the first time.
func (r *run) nextSerial() []engine.Write {
	if r.stack.counted {
		return nil
	}
	r.stack.counted = true
	meta := r.stack.meta
	if meta.Lineage == "" {
		// It follows from the run, so that it is the same under every owner.
		info := r.host.Run()
		meta = tfstate.Meta{Lineage: uuid.NewSHA1(uuid.Nil, fmt.Appendln(nil, info.ID, info.Started.UnixNano())).String()}
	}
	meta.Serial++
	return []engine.Write{meta.Put()}
}

// commit makes an edit, unless it is empty.
func (a *applier) commit(key string, e engine.Edit, done func()) {
	if len(e.Writes)+len(e.Resolves) == 0 {
		done()
		return
	}
	e.Writes = append(slices.Clip(e.Writes), a.nextSerial()...)
	a.host.Commit(key, e, done)
}

// begin stores the prior state and starts the changes.
func (a *applier) begin() {
	if a.host.Cancelled() {
		a.finish(false)
		return
	}
	edit, counts := a.plan.Edit, a.plan.Counts()
	edit.Writes, a.deleted = slices.Clone(edit.Writes), map[*tfstate.Object]bool{}
	if a.summary.HasChanges {
		edit.Writes = append(edit.Writes, a.nextSerial()...)
	}
	for _, c := range a.plan.Changes {
		if c.Reason == plan.ForgetBecauseOfConfig || c.Reason == plan.ForgetBecauseOfState {
			a.kept++
		}
	}
	// The tasks hold what they need, and let go of it one by one.
	a.plan.Changes, a.plan.Drift, a.plan.Prior, a.labels = nil, nil, nil, nil
	a.commit("prior", edit, func() {
		a.summary.Applied, a.summary.Done.Import = true, counts.Import
		a.tasks.Run(a.closing(a.end))
	})
}

// end stores the outputs and the results of conditions.
func (a *applier) end(ok bool) {
	for _, o := range a.plan.Outputs {
		if o.Action == plan.Delete {
			a.last = append(a.last, engine.Write{Key: tfstate.OutputKey(o.Name)})
		}
	}
	if a.plan.Mode != plan.RefreshOnly {
		a.last = append(a.last, checksRecord(a.checks()))
	}
	if a.plan.Mode == plan.Destroy {
		a.dropDataSources()
	}
	if a.plan.Mode != plan.RefreshOnly && (!ok || !a.partial()) {
		for _, p := range a.unresolved(a.plan) {
			ok = a.report(pendingError(p))
		}
	}
	if ok && a.partial() {
		a.report(diag.Warningf("Applied changes may be incomplete", "The plan was limited by -target or -exclude, so some changes may have been left out "+
			"and the outputs may not be up to date. Run \"flotilla plan\" to see what is left."))
	}
	if ok && a.plan.Mode == plan.Destroy && a.kept > 0 && !a.input.MayForget {
		ok = a.report(diag.Errorf("Destroy was successful but left behind forgotten instances",
			"%d object(s) with lifecycle.destroy = false were removed from the state, and still exist. To exit with 0 all the same, use -suppress-forget-errors.", a.kept))
	}
	writes := slices.DeleteFunc(a.last, func(w engine.Write) bool { return !a.stack.differs(w) })
	a.commit("last", engine.Edit{Writes: writes}, func() { a.finish(ok) })
}

// checks gives the results of conditions. A destroy has none, but has met the root outputs.
func (a *applier) checks() []plan.Check {
	checks := a.values.Checks()
	for i, c := range checks {
		if a.plan.Mode != plan.Destroy {
			break
		}
		checks[i].Status, checks[i].Objects = plan.Unknown, nil
		if !a.partial() && strings.HasPrefix(c.Address, "output.") {
			checks[i].Objects = []plan.CheckedObject{{Address: c.Address, Status: plan.Unknown}}
		}
	}
	return checks
}

// dropDataSources ends a destroy. Until then providers may need their values, as
// they may again for what could not be deleted.
func (a *applier) dropDataSources() {
	doomed, needed := a.doomedObjects(), map[string]bool{}
	for id, o := range a.stack.objects {
		if !a.deleted[o] && (doomed == nil || doomed[id]) {
			for _, name := range o.Dependencies {
				needed[name] = true
			}
		}
	}
	for id, o := range a.stack.objects {
		if id.addr.Resource.Mode == addrs.Data && (doomed == nil || doomed[id]) && !needed[id.addr.Config().String()] {
			a.last = append(a.last, o.Delete())
		}
	}
}
