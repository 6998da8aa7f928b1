package program

// A create whose answer is lost is pending from then on. If nothing was there before its
// intent, the apply looks again: it adopts what it finds, and makes what is absent.

import (
	"strconv"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
)

// creation is the making of one object, over all its tries.
type creation struct {
	*instance
	request *step.Apply
	// item, if set, lets a batch make it.
	item  *engine.Item
	scope func() engine.Scope
	tries int
	done  func(ok bool)
}

// key names a step of the present try.
func (c *creation) key(what string) string {
	return what + " " + strconv.Itoa(c.tries) + " " + c.addr.String()
}

// create makes an object. With an item a batch may make it instead, and it is then adopted.
func (a *applier) create(in *instance, request *step.Apply, item *engine.Item, done func(ok bool)) {
	scope := sync.OnceValue(func() engine.Scope { return a.scope(in, planned(in, request)()) })
	a.tryCreate(&creation{instance: in, request: request, item: item, scope: scope, done: done})
}

func (a *applier) tryCreate(c *creation) {
	call := engine.Call{Effect: engine.Create, Action: engine.ActionCreate, Holds: c.node.Resource.Declared, Item: c.item, Scope: c.scope}
	if c.tries > 0 {
		call.Key = c.key("create again")
	}
	c.tries++
	if !seats.Harmless(c.provider()) && c.request.Target.Mock.IsZero() {
		call.Locator = a.locate(c.node, c.scope)
	}
	l := call.Locator
	if l.IsZero() && c.item == nil {
		// Nothing can follow that needs the request, so a queued call need not keep it in memory.
		in, done := c.instance, c.done
		a.call(in, keyed(call, c.request), step.Request{Apply: c.request}, func(r seats.Reply) { a.created(in, r, done) })
		return
	}
	if !l.IsZero() {
		a.claims.Add(c.addr.String(), c.addr.Resource.Type, l)
		call.Look = step.Request{Look: &step.Look{Target: c.request.Target, Locator: l, First: true}}.Encode()
	}
	a.quietCall(c.instance, keyed(call, c.request), step.Request{Apply: c.request}, func(r seats.Reply) {
		if r.Status == engine.Unknown && r.WasVacant && !r.MayRun {
			a.recover(c, l, r)
			return
		}
		a.about(c.instance, r.Placed(c.node.Body))
		if r.ImportID != "" {
			a.adopt(c, engine.Locator{ID: r.ImportID})
			return
		}
		if r.OK() && !l.IsZero() {
			a.witnesses[c.witnessKey()] = l
		}
		a.created(c.instance, r, c.done)
	})
}

// recover settles a lost create, whose call has ended.
func (a *applier) recover(c *creation, l engine.Locator, lost seats.Reply) {
	// Which other creates have been made depends on the order of their ends, so it is recorded.
	made := engine.Recorded(a.host, c.key("witness"), func() engine.Locator { return a.witnesses[c.witnessKey()] })
	known := witness{locator: made}
	if made.IsZero() {
		known = a.storedWitness(c.instance)
	}
	a.search(c.instance, c.key("look"), l, known, func(found sighting) {
		if found.Present {
			found.doubt = engine.Recorded(a.host, c.key("rival"), func() string { return a.contest(c.instance, l, found.ID) })
		}
		switch {
		case found.doubt != "":
			a.about(c.instance, lost.Placed(c.node.Body))
			if !a.host.Cancelled() {
				a.report(staysPending(c.addr.String(), found.doubt))
			}
			a.created(c.instance, lost, c.done)
		case found.Present:
			a.adopt(c, l)
		default:
			a.host.Commit(c.key("absent"), engine.Edit{Resolves: []string{c.addr.String()}}, func() { a.createAgain(c, lost) })
		}
	})
}

// contest says why an object that was found may be another instance's, or gives "". It is
// asked after the look: whatever that saw, its create had made its claim by then.
func (a *applier) contest(in *instance, l engine.Locator, id string) string {
	if rival := a.claims.Rival(in.addr.String(), in.addr.Resource.Type, l); rival != "" {
		return rivalDoubt(l, rival)
	}
	for _, o := range a.owners(in.addr.Resource.Type, id) {
		if id != "" && !a.deleted[o] && o != a.stack.current(in.addr) {
			return rivalDoubt(l, "another object of the state")
		}
	}
	return ""
}

// createAgain follows a lost create that has left nothing.
func (a *applier) createAgain(c *creation, lost seats.Reply) {
	if c.tries < engine.MaxCreates {
		a.tryCreate(c)
		return
	}
	a.about(c.instance, lost.Placed(c.node.Body))
	lost.Status = engine.Failed
	a.created(c.instance, lost, c.done)
}

// adopt takes an object that is pending into the state, and goes on as after its create.
func (a *applier) adopt(c *creation, l engine.Locator) {
	c.request.Adopt = l
	call := engine.Call{Effect: engine.Change, Action: engine.ActionImport, Resolves: true, Scope: c.scope}
	a.call(c.instance, keyed(call, c.request), step.Request{Apply: c.request}, func(r seats.Reply) {
		// Until it is stored it is pending, and keeps what it depends on.
		if len(r.Writes) == 0 {
			a.hold(c.addr.String(), c.node.Resource.Declared)
		}
		a.created(c.instance, r, c.done)
	})
}
