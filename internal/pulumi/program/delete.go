package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// deleteUnregistered ends a deployment whose program has run to its end.
func (d *deployment) deleteUnregistered() {
	if d.incomplete {
		d.end()
		return
	}
	d.checkPatterns()
	d.noteWorking()
	targeted := d.targeted()
	var doomed, staying []*object
	for _, o := range d.objects {
		switch {
		case o.gone:
		case o.claimedBy == "" && targeted(o.Resource):
			doomed = append(doomed, o)
		default:
			staying = append(staying, o)
		}
	}
	kept := d.keep(doomed, staying)
	doomed = slices.DeleteFunc(doomed, func(o *object) bool { return kept[o] })
	going := make(map[string]bool, len(doomed))
	for _, o := range doomed {
		going[o.URN] = true
		d.checkDelete(o)
	}
	if !d.halted {
		d.deleteAll(doomed, going, false, d.end)
	}
}

func (d *deployment) checkDelete(o *object) {
	hooks, _ := o.Foreign["resourceHooks"].(map[string]any)
	switch {
	case o.Protect && o.Replaced == "":
		d.failf(o.URN, "A protected resource would be deleted",
			"To allow that, remove its `protect` option in an update of its own, or run `flotilla state unprotect`.")
	case d.broken && o.Managed():
		d.failf(o.URN, "The resource is not deleted", "A component has reported an error, and so may not have registered all its children.")
	case hooks["BeforeDelete"] != nil || hooks["AfterDelete"] != nil:
		d.failf(o.URN, "The resource is not deleted", "Pulumi recorded delete `hooks` for it, and these are not supported.")
	}
}

// keep returns those of the doomed that must stay after all, and says why where the user has to act.
func (d *deployment) keep(doomed, staying []*object) map[*object]bool {
	kept, isDoomed := d.heldByPending(), map[*object]bool{}
	for _, o := range doomed {
		isDoomed[o] = true
		if kept[o] && o.Managed() {
			found := heldDiag(o)
			found[0].Warning = d.preview
			d.note(found)
		}
	}
	d.keepLateChildren(kept, doomed)
	stays := func(r *record.Resource) {
		if p := d.byValue[d.stack.Provider(r.Provider)]; p != nil && d.providers[d.currentRef(r.Provider)] == nil {
			d.keepWithNeeds(kept, p)
		}
		for _, u := range r.Needs() {
			if o := d.byValue[d.stack.Live(u)]; isDoomed[o] && !kept[o] && len(d.in.Targets) > 0 {
				d.failf(u, "A target is needed by a resource that is not one", "%s depends on it. Add that to -target, or use -target-dependents.", r.URN)
			}
		}
	}
	for _, o := range staying {
		stays(o.Resource)
	}
	for _, n := range d.nodes {
		if !n.skipped {
			stays(n.res)
		}
	}
	for _, o := range doomed {
		if !kept[o] && !d.condemn(o) {
			d.note(unplanned(o))
			d.keepWithNeeds(kept, o)
		}
	}
	// An object that this deployment has replaced is a copy of the one that was kept.
	origins := map[string]bool{}
	for o := range kept {
		origins[o.origin] = true
	}
	for _, o := range doomed {
		if origins[o.origin] {
			kept[o] = true
		}
	}
	return kept
}

func (d *deployment) keepWithNeeds(kept map[*object]bool, o *object) {
	if !kept[o] {
		kept[o] = true
		d.keepNamed(kept, o.Needs())
	}
}

func (d *deployment) keepNamed(kept map[*object]bool, urns []string) {
	for _, u := range urns {
		for _, r := range d.stack.Named(u) {
			d.keepWithNeeds(kept, d.byValue[r])
		}
	}
}

// heldByPending returns what the pending creates may depend on or replace.
func (d *deployment) heldByPending() map[*object]bool {
	held := map[*object]bool{}
	for address, p := range d.pending {
		r := record.FromPending(p)
		d.stack.Mend(r)
		d.keepNamed(held, append(r.Needs(), address))
	}
	return held
}

func heldDiag(o *object) diag.List {
	return diag.Errorf("The resource is not deleted",
		"A pending create may depend on it or replace it. See `flotilla state pending`.").About(o.URN)
}

// deleteAll deletes objects, each after all among them that need it. going has
// the URNs of all that is being deleted. An early delete leaves a record of what is missing.
func (d *deployment) deleteAll(objects []*object, going map[string]bool, early bool, then func()) {
	if d.preview {
		for _, o := range objects {
			if p := d.findProvider(o.Provider); p != nil && o.Managed() {
				d.paths.of(p, o.URN, o.Inputs, fromState)
			}
			d.deleted(o, early)
		}
		then()
		return
	}
	order := newDeleteOrder(objects, d.stack.Live)
	running, starting := 0, false
	var start func()
	start = func() {
		if starting {
			return
		}
		starting = true
		for o := order.next(running == 0); o != nil && !d.halted; o = order.next(running == 0) {
			running++
			d.delete(o, going[o.DeletedWith], early, func() {
				running--
				order.finish(o)
				start()
			})
		}
		starting = false
		if running == 0 && order.left == 0 {
			then()
		}
	}
	start()
}

func (d *deployment) delete(o *object, goesWithAnother, early bool, then func()) {
	write, key := o.Remove(), "delete/"+o.Key()
	if early && o.Replaced == "" {
		missing := *o.Resource
		missing.Missing = true
		write, key = missing.Put(), "delete-first/"+o.Key()
	}
	done := func() {
		d.deleted(o, early)
		then()
	}
	if !o.Managed() || o.Missing || o.RetainOnDelete || goesWithAnother {
		d.commit(key, engine.Edit{Writes: []engine.Write{write}}, done)
		return
	}
	p := d.providerOf(o.Resource)
	if p == nil {
		return
	}
	c := engine.Call{Key: key, Effect: engine.Change, Records: []string{write.Key}, Address: o.URN, Type: o.Type(),
		Action: engine.ActionDelete, Scope: d.scope(o.Resource, p), Paths: d.paths.of(p, o.URN, o.Inputs, fromState)}
	d.call(p, c, task.Job{Delete: &task.DeleteJob{Old: o.Resource, Then: write}}, func(outcome engine.Outcome) {
		if d.succeeded(outcome, o.URN) {
			done()
		}
	})
}

func (d *deployment) deleted(o *object, early bool) {
	if early && o.Replaced == "" {
		o.Missing = true
		return
	}
	o.gone = true
	// One that was replaced in this deployment has been told of as that.
	if o.origin == o.Key() {
		d.describeDelete(o)
	}
}
