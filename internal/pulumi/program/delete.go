package program

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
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
func (d *deleter) deleteEarly(objects []*object, cause *object, then func()) {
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
func (d *deleter) deleteAll(objects []*object, going map[string]bool, early bool, then func()) {
	if d.work.preview {
		for _, o := range objects {
			if o.Managed() {
				d.providers.paths.of(d.providers.find(o.Provider), o.URN, o.Inputs, fromState)
			}
			d.deleted(o, early)
		}
		then()
		return
	}
	order := newDeleteOrder(objects, d.stack.stored.Live)
	running := 0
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

func (d *deleter) delete(o *object, goesWithAnother, early bool, then func()) {
	write := o.Remove()
	key := "delete/" + o.Key()
	if early && o.Replaced == "" {
		missing := *o.Resource
		missing.Missing = true
		write = missing.Put()
		key = "delete-first/" + o.Key()
	}
	done := func() {
		d.deleted(o, early)
		then()
	}
	if !o.Managed() || o.Missing || o.RetainOnDelete || goesWithAnother {
		d.work.commit(key, engine.Edit{Writes: []engine.Write{write}}, done)
		return
	}
	d.providers.with(o.URN, o.Provider, func(p *provider) {
		c := engine.Call{Key: key, Effect: engine.Change, Records: []string{write.Key}, Address: o.URN, Type: o.Type(), Action: engine.ActionDelete,
			Scope: d.stack.scope(o.Resource, p), Paths: d.providers.paths.of(p, o.URN, o.Inputs, fromState)}
		d.work.call(p, c, task.Job{Delete: &task.DeleteJob{Old: o.Resource, Then: write}}, func(outcome engine.Outcome) {
			d.work.hear(outcome, o.URN)
			if outcome.Status == engine.OK {
				done()
			}
		})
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
