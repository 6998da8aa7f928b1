package program

// A restored fleet has forgotten what was made since its snapshot. A check is a preview
// that doubts each of its creates: it looks for the object, and goes on as if it had
// adopted what it finds, so that the inputs of the dependents become known too.

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// checker is the part of a check that a preview lacks.
type checker struct {
	stepper   *stepper
	forgotten []engine.Pending
}

// doubts reports whether a planned step may have made its object already. One that deletes
// first has not, since the old object is still there. It is false outside a check.
func (c *checker) doubts(n *node, plan *task.Plan) bool {
	if c == nil || !n.res.Managed() || !n.provider.hasPlugin() || n.provider.harmless() || n.adopted != "" {
		return false
	}
	return plan.Op == task.OpCreate || plan.Op == task.OpReplace && !n.deletesFirst(plan)
}

// checkCreate notes a create as forgotten, unless its object is certainly absent. It adopts
// an object that it finds, and else calls create. It looks by the program's own inputs: a
// name that the provider makes up differs from one run to the next.
func (c *checker) checkCreate(n *node, create func()) {
	s := c.stepper
	forgotten := engine.Forgotten(n.res.URN, n.res.Type(), n.res.Holds(), s.stack.scope(n.res, n.provider)(), s.work.host.Run().Started)
	note := func(finding string) { c.forgotten = append(c.forgotten, forgotten.Because(finding)) }
	l := s.finder.locate(n.res, n.provider)
	if l.IsZero() {
		note(engine.NoWayToLook)
		create()
		return
	}
	s.finder.claims.Add(n.res.URN, n.res.Type(), l)
	s.finder.search(n.res, n.provider, "check", l, func(seen sighting) {
		switch {
		case seen.doubt != "":
			note(seen.doubt)
			create()
		case !seen.Present:
			create()
		default:
			c.tryAdoption(n, l.ID, func(fits bool) {
				if !fits {
					note("the object " + l.ID + " exists, but cannot take the place of this one as it is")
					create()
					return
				}
				forgotten.Locator = l
				forgotten.ImportID = l.ID
				note("the object " + l.ID + " exists")
				s.adopt(n, l.ID, task.OpCreate)
			})
		}
	})
}

// tryAdoption finds out whether an object could be adopted and kept.
func (c *checker) tryAdoption(n *node, id string, then func(fits bool)) {
	if n.old != nil {
		then(false)
		return
	}
	c.stepper.inspect(n, id, false, func(taken *record.Resource) {
		c.stepper.planAgainst(n, taken, func(plan *task.Plan) { then(plan.Op != task.OpReplace) })
	})
}
