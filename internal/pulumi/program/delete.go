package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// deleter deletes objects.
//
// Invariants:
//   - An update deletes an object only if its preview condemned it.
//   - An object is deleted after all that need it among those that go with it.
//   - One that is deleted ahead of its replacement keeps a record, marked Missing.
type deleter struct {
	work      *work
	stack     *inventory
	providers *providers
	sessions  *sessions
	hooks     *hooks
	// approved has the origins of what may be deleted; nil allows all.
	approved map[string]bool
	// condemned has the origins of what this deployment deletes, or would.
	condemned map[string]bool
}

// condemn notes that an object is to be deleted, and returns an error if that was not approved.
func (d *deleter) condemn(o *object) diag.List {
	d.condemned[o.origin] = true
	if d.approved == nil || d.approved[o.origin] || !o.Managed() || o.Missing {
		return nil
	}
	return diag.Errorf("The preview did not show this delete",
		"The update has found that the resource must be deleted or replaced, which was not approved, so it is kept. "+
			"Run again to see and approve it.").About(o.URN)
}

func heldByPending(o *object) diag.List {
	return diag.Errorf("The resource is not deleted",
		"A pending create may depend on it or replace it. See `flotilla state pending`.").About(o.URN)
}

// deleteEarly deletes objects ahead of their replacements. cause, if given, is
// the object whose replacement has condemned them.
func (d *deleter) deleteEarly(objects []*object, cause *object, then func(ok bool)) {
	going := map[string]bool{}
	if cause != nil {
		going[cause.URN] = true
	}
	held := d.stack.heldByPending()
	var managed []*object
	for _, o := range objects {
		// What forbids it may come or go at any time.
		refusal := recorded(d.work, "may-delete-first/"+o.Key(), func() diag.List { return d.forbidsEarly(o, cause, held[o]) })
		if len(refusal) > 0 {
			d.work.fail(refusal)
		}
		o.cascaded = o.cascaded || cause != nil
		going[o.URN] = true
		// A provider outlasts its replacement in any case, since older objects may need it.
		if o.Managed() {
			managed = append(managed, o)
		}
	}
	if !d.work.halted {
		d.deleteAll(managed, going, true, then)
	}
}

func (d *deleter) forbidsEarly(o, cause *object, held bool) diag.List {
	if cause != nil && o.Protect && o.Replaced == "" {
		return diag.Errorf("A protected resource would be replaced",
			"It must be deleted before %s is. To allow that, remove its `protect` option in an update of its own.", cause.URN).About(o.URN)
	}
	switch unapproved := d.condemn(o); {
	case unapproved != nil:
		return unapproved
	case held:
		return heldByPending(o)
	case d.sessions.failing || d.sessions.broken:
		return diag.Errorf("The resource is not replaced", "It would have to be deleted first, and the program has reported an error.").About(o.URN)
	}
	return nil
}

// deleteAll deletes objects, each after all among them that need it. going has the
// URNs of all that is being deleted. early says that replacements are to follow.
// then is told whether all have gone, unless a failure has halted the deployment.
func (d *deleter) deleteAll(objects []*object, going map[string]bool, early bool, then func(ok bool)) {
	order := newDeleteOrder(objects, d.stack.stored.Live)
	running := 0
	allGone := true
	// starting keeps a delete that ends at once from beginning the loop anew.
	starting := false
	var start func()
	start = func() {
		if starting {
			return
		}
		starting = true
		for o := order.next(running == 0); o != nil && !d.work.halted; o = order.next(running == 0) {
			running++
			d.delete(o, going[o.DeletedWith], early, func(ok bool) {
				running--
				if !ok {
					allGone = false
					order.spare(o)
				}
				order.finish(o)
				start()
			})
		}
		starting = false
		if running == 0 && order.left == 0 && !d.work.halted {
			then(allGone)
		}
	}
	start()
}

// deletion is the delete of one object.
type deletion struct {
	*object
	key   string
	write engine.Write
	// recordOnly says that no provider is to be called.
	recordOnly bool
	// failures has the errors of its tries, the latest first.
	failures []string
}

// delete deletes an object, between its hooks.
func (d *deleter) delete(o *object, goesWithAnother, early bool, then func(ok bool)) {
	del := &deletion{object: o, key: "delete/" + o.Key(), write: o.Remove()}
	del.recordOnly = !o.Managed() || o.Missing || o.RetainOnDelete || goesWithAnother
	if early && o.Replaced == "" {
		missing := *o.Resource
		missing.Missing = true
		del.write = missing.Put()
		del.key = "delete-first/" + o.Key()
	}
	if o.Missing {
		// Its hooks ran when its object went.
		d.remove(del, func(diag.List) {
			if !early {
				d.work.events.pass(&task.Event{Op: task.OpRemovePending, Old: o.Resource})
			}
			d.deleted(o, early)
			then(true)
		})
		return
	}
	step := deleteStep(o, early)
	unlessFailed := func(next func()) func(diag.List) {
		return func(failure diag.List) {
			if failure == nil {
				next()
				return
			}
			d.work.events.fail(step, failure)
			d.work.failStep(failure)
			then(false)
		}
	}
	d.work.events.begin(step)
	d.hooks.run(del.occasion(record.BeforeDelete), unlessFailed(func() {
		d.remove(del, unlessFailed(func() {
			d.deleted(o, early)
			d.hooks.run(del.occasion(record.AfterDelete), func(failure diag.List) {
				d.work.failStep(failure)
				d.work.events.end(step)
				then(true)
			})
		}))
	}))
}

func (del *deletion) occasion(on record.Occasion) occasion {
	return occasion{on: on, key: del.key, old: del.Resource}
}

// remove deletes an object and its record, and tries again as long as an error hook asks for that.
func (d *deleter) remove(del *deletion, then func(failure diag.List)) {
	o := del.object
	switch {
	case d.work.halted:
		return
	case d.work.preview && o.Managed():
		d.providers.paths.of(d.providers.find(o.Provider), o.URN, o.Inputs, fromState)
		then(nil)
		return
	case del.recordOnly:
		d.work.commit(del.key, engine.Edit{Writes: []engine.Write{del.write}}, func() { then(nil) })
		return
	}
	d.providers.with(o.URN, o.Provider, func(p *provider) {
		c := engine.Call{Key: del.key, Effect: engine.Change, Records: []string{del.write.Key}, Address: o.URN, Type: o.Type(), Action: engine.ActionDelete,
			Scope: d.stack.scope(o.Resource, p), Paths: d.providers.paths.of(p, o.URN, o.Inputs, fromState)}
		d.work.call(p, c, task.Job{Delete: &task.DeleteJob{Old: o.Resource, Then: del.write}}, func(outcome engine.Outcome) {
			if outcome.Status == engine.Failed {
				d.removeFailed(del, outcome.Diags.About(o.URN), then)
				return
			}
			d.work.hear(outcome, o.URN)
			if outcome.Status == engine.OK {
				then(nil)
			}
		})
	})
}

func (d *deleter) removeFailed(del *deletion, why diag.List, then func(failure diag.List)) {
	del.failures = slices.Insert(del.failures, 0, failureText(why))
	d.hooks.afterFailure(del.occasion(record.OnError), engine.ActionDelete, del.failures, func(again bool) {
		if !again {
			then(why)
			return
		}
		del.key += "/again"
		d.remove(del, then)
	})
}

func (d *deleter) deleted(o *object, early bool) {
	if early && o.Replaced == "" {
		o.Missing = true
		return
	}
	o.gone = true
	// One that was replaced in this deployment has been told of as that.
	if o.origin == o.Key() {
		d.work.report.deleted(o)
	}
}
