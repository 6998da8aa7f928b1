package program

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// This file has the steps of objects that exist already: those that the program
// only reads, and those that the stack takes over.

// lookUp reads an object that must exist. Progress shows it only in an update.
func (s *stepper) lookUp(n *node, action engine.Action, known *record.Resource, then func(*task.Reading)) {
	c := n.call(action)
	c.Key = "look-up/" + n.res.URN
	c.Scope = s.stack.scope(n.res, n.provider)
	c.Paths = s.providers.paths.of(n.provider, c.Address, known.Inputs, n.source)
	if s.work.preview {
		c.Action = ""
	}
	failed := func(why diag.List, _ []byte) { s.fail(n, why) }
	try(s.work, n.provider, c, task.Job{Read: &task.ReadJob{Known: known}}, failed, func(reading *task.Reading) {
		if reading.Gone {
			s.fail(n, diag.Errorf("The resource does not exist", "Its provider knows no object with the id %q.", known.ID).About(n.res.URN))
		} else {
			then(reading)
		}
	})
}

// displace condemns what a node stood for, now that it stands for the object of an id.
func (s *stepper) displace(n *node, id string, then func()) {
	old := n.old
	if old == nil || !old.Managed() || old.ID == id {
		then()
		return
	}
	n.op = task.OpReplace
	if old.Protect && !old.Missing && n.pending == nil {
		s.work.failf(old.URN, "A protected resource would be replaced",
			"It would give way to the object %q. To allow that, remove its `protect` option in an update of its own.", id)
		return
	}
	unapproved := s.deleter.condemn(old)
	if unapproved != nil {
		s.work.fail(unapproved)
		return
	}
	s.work.report.add(task.Step{Op: task.OpDelete, URN: old.URN, ID: old.ID, Note: "another object takes its place"})
	if !s.work.halted {
		then()
	}
}

// read is the step of an object that the program looks up and does not manage.
func (s *stepper) read(n *node) {
	res := n.res
	n.op = task.OpRead
	unmadeNeed := s.stack.needed(n, func(other *node) bool {
		return other.skipped || s.work.preview && other.res.Managed() && (other.op == task.OpCreate || other.op == task.OpReplace)
	})
	if unmadeNeed != nil || res.ID == value.Unknown {
		s.readLater(n)
		return
	}
	s.work.events.open(n, task.OpRead, task.Diff{})
	known := *res
	known.Outputs = res.Inputs
	s.lookUp(n, engine.ActionRead, &known, func(reading *task.Reading) {
		// A provider may spell the id otherwise than the program does.
		id := reading.ID
		if n.old != nil && n.old.ID == res.ID {
			id = res.ID
		}
		s.displace(n, id, func() {
			res.ID = reading.ID
			res.SetOutputs(reading.Outputs)
			s.save(n, n.key, func() {
				n.op = task.OpRead
				s.complete(n)
			})
		})
	})
}

// readLater ends a read that needs something which is not made yet.
func (s *stepper) readLater(n *node) {
	if n.old != nil && !s.work.preview {
		s.leave(n)
		return
	}
	s.displace(n, n.res.ID, func() {
		n.op = task.OpRead
		n.res.ID = ""
		n.skipped = !s.work.preview
		s.work.events.open(n, n.op, task.Diff{})
		s.complete(n)
	})
}

// adopt records an existing object as the node's, and then plans what is left to change.
func (s *stepper) adopt(n *node, id string, as task.Op) {
	// A create that is adopted has begun already, unless an earlier run made it.
	if n.step == nil {
		s.work.events.open(n, as, task.Diff{})
	}
	s.inspect(n, id, as == task.OpImport, func(taken *record.Resource) {
		store := func() {
			s.takeOver(n, taken, func() {
				s.work.events.closeAs(n, taken)
				n.adopted = as
				n.old = &object{Resource: taken, origin: taken.Key()}
				s.plan(n)
			})
		}
		if as == task.OpImport {
			store()
		} else {
			s.unlessReplaced(n, taken, store)
		}
	})
}

// adoptMade adopts what a batch or a lost create has made in this update. It is pending
// until then, and may afterwards need an update.
func (s *stepper) adoptMade(n *node, id string) {
	n.key += "/rest"
	n.pending = &engine.Pending{Address: n.res.URN}
	s.adopt(n, id, task.OpCreate)
}

// unlessReplaced goes on if an update is enough for an object that was made for the node.
// Any other stays pending: stored, it would be deleted by the next update.
func (s *stepper) unlessReplaced(n *node, made *record.Resource, then func()) {
	s.planAgainst(n, made, func(plan *task.Plan) {
		if plan.Op != task.OpReplace {
			then()
			return
		}
		s.work.failf(n.res.URN, "The adopted object differs from its inputs",
			"The object %s differs in what an update cannot mend: %s. It stays pending, and is neither deleted nor made again. "+
				"To keep it, make the inputs match or name those in ignoreChanges. To have the next update replace it, "+
				"run `flotilla state resolve '%s' -id '%[1]s'`.", made.ID, strings.Join(plan.Replaces, ", "), n.res.URN)
	})
}

// planAgainst plans a node as if an object were its own.
func (s *stepper) planAgainst(n *node, made *record.Resource, then func(*task.Plan)) {
	c := n.call("")
	c.Key = "plan-batched/" + n.res.URN
	c.Paths = s.providers.paths.of(n.provider, c.Address, n.res.Inputs, n.source)
	job := &task.PlanJob{New: n.res, Old: made, Seed: s.work.seed("check", n.res.URN)}
	query(s.work, n.provider, c, task.Job{Plan: job}, then)
}

// inspect gives the record that an existing object would have as the node's.
func (s *stepper) inspect(n *node, id string, needsInputs bool, then func(*record.Resource)) {
	s.lookUp(n, engine.ActionImport, &record.Resource{URN: n.res.URN, ID: id, Timeouts: n.res.Timeouts}, func(reading *task.Reading) {
		if reading.Inputs == nil && needsInputs {
			s.fail(n, diag.Errorf("The resource cannot be imported", "Its provider does not tell an object's inputs.").About(n.res.URN))
			return
		}
		reading.Inputs = value.MarkLike(reading.Inputs, n.res.Inputs)
		taken := reading.Over(n.res)
		s.displace(n, reading.ID, func() { then(taken) })
	})
}

// takeOver stores what inspect gave, which ends the node's pending create.
func (s *stepper) takeOver(n *node, taken *record.Resource, then func()) {
	writes, stored := s.supersede(n)
	put := taken.Put()
	edit := engine.Edit{Writes: append(writes, put)}
	if n.pending != nil {
		edit.Resolves = []string{n.pending.Address}
	}
	s.work.commit("adopt/"+taken.URN, edit, func() {
		stored()
		n.stored = put.Value
		if n.pending != nil {
			delete(s.stack.pending, n.pending.Address)
		}
		then()
	})
}

// resolve adopts the object that the user has found for a pending create.
func (s *stepper) resolve(a task.Adoption, then func()) {
	pending, ok := s.stack.pending[a.URN]
	if !ok {
		s.work.failf(a.URN, "No create is pending for this resource", "`flotilla state pending` lists those that are.")
		return
	}
	s.takePending(pending, a.ID, func(*record.Resource) {
		s.work.report.count(a.URN, task.OpImport)
		then()
	})
}

// settlePending adopts the objects that the user names for pending creates, and forgets the others if asked to.
func (s *stepper) settlePending(in *task.Input, then func()) {
	all := join(func() {
		var cleared []string
		for _, u := range slices.Sorted(maps.Keys(s.stack.pending)) {
			switch {
			case !in.ClearPending:
			case recorded(s.work, "may-run/"+u, func() bool { return s.stack.pending[u].MayRun(s.work.host.Now()) }):
				s.work.failf(u, "The pending create is not cleared", "Its call may still be running. `flotilla state resolve` settles it when that has ended.")
				return
			default:
				cleared = append(cleared, u)
			}
		}
		s.work.commit("clear-pending", engine.Edit{Resolves: cleared}, then)
	})
	for _, a := range in.Adoptions {
		s.resolve(a, all.add())
	}
	all.close()
}

// takePending stores an object as that of a pending create, without the program.
func (s *stepper) takePending(pending engine.Pending, id string, then func(taken *record.Resource)) {
	n := &node{res: record.FromPending(pending), pending: &pending, old: s.stack.live(pending.Address)}
	s.stack.stored.Mend(n.res)
	// A provider that was forgotten too has since been stored under another id.
	providerURN, _ := urn.SplitReference(n.res.Provider)
	if stored := s.stack.live(providerURN); pending.Forgotten && stored != nil {
		n.res.Provider = urn.Reference(stored.URN, stored.ID)
	}
	s.providers.with(pending.Address, n.res.Provider, func(p *provider) {
		n.provider = p
		s.inspect(n, id, false, func(taken *record.Resource) {
			s.takeOver(n, taken, func() { then(taken) })
		})
	})
}
