package program

// A restored fleet has forgotten what was made since its snapshot. A check is a plan
// that doubts each of its creates: it looks for the object, and plans on as if it had
// imported what it finds, so that the names of the dependents become known too.

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
)

func (r *run) checking() bool { return r.input.Operation == job.Check }

func (r *run) check() {
	r.plan(func(*plan.Plan) {
		slices.SortFunc(r.summary.Forgotten, func(a, b engine.Pending) int { return strings.Compare(a.Address, b.Address) })
		r.finish(true)
	})
}

// doubts reports whether a planned change may have made its object already. One that deletes
// first has not, since the old object is still there.
func (p *planner) doubts(in *instance, c *plan.Change) bool {
	if !p.checking() {
		return false
	}
	creates := c.Action == plan.Create || c.Action == plan.CreateThenDelete || c.Action == plan.ForgetThenCreate
	repeatable := seats.Harmless(in.provider()) && len(provisioners(in.node, false)) == 0
	return creates && !repeatable && !p.isOpen(in.addr)
}

// checkCreate notes a create as forgotten, unless its object is certainly absent.
// If done is told that the object was found, the instance is to be planned again.
func (p *planner) checkCreate(in *instance, c *plan.Change, request step.Plan, done func(found bool)) {
	address := in.addr.String()
	scope := p.scope(in, planned(in, &step.Apply{Planned: c.After, Config: request.Config})())
	forgotten := engine.Forgotten(address, in.addr.Resource.Type, in.node.Resource.Declared, scope, p.timestamp)
	l := p.locate(in.node, func() engine.Scope { return scope })
	note := func(doubt string, found bool) {
		p.summary.Forgotten = append(p.summary.Forgotten, forgotten.Because(doubt))
		done(found)
	}
	if l.IsZero() {
		note(engine.NoWayToLook, false)
		return
	}
	p.claims.Add(address, in.addr.Resource.Type, l)
	p.search(in, "", l, p.storedWitness(in), func(seen sighting) {
		if seen.Present {
			seen.doubt = p.contest(in, l, seen.ID)
		}
		switch {
		case seen.doubt != "":
			note(seen.doubt, false)
		case !seen.Present:
			done(false)
		default:
			p.tryAdoption(in, l, request, func(fits bool) {
				if !fits {
					note("the object "+l.String()+" exists, but cannot take the place of this one as it is", false)
					return
				}
				p.found[address] = l
				if len(provisioners(in.node, false)) > 0 {
					note("the object "+l.String()+" exists, but its provisioners may not have run", true)
					return
				}
				forgotten.Locator = l
				note("the object "+l.String()+" exists", true)
			})
		}
	})
}

// tryAdoption finds out whether an object could be imported and kept. Nothing that it meets fails the plan.
func (p *planner) tryAdoption(in *instance, l engine.Locator, request step.Plan, done func(fits bool)) {
	if p.stack.objects[in.objectID] != nil {
		done(false)
		return
	}
	request.Prior = nil
	request.Import = l
	request.Made = true
	request.ForceReplace = false
	p.quietCall(in, engine.Call{}, step.Request{Plan: &request}, func(r seats.Reply) { done(r.OK()) })
}
