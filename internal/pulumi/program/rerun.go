package program

import (
	"maps"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Under -run-program, a refresh or a destroy first runs the program, so that providers get
// their present configuration and hooks are registered. That run makes, changes and deletes
// no object. The refresh or destroy then goes on from the stack as the run has left it.

// onlyObserves reports whether a node of such a run is to stay as it is stored.
func (s *stepper) onlyObserves(n *node) bool {
	if !s.observing {
		return false
	}
	lacksNeed := s.stack.needed(n, func(other *node) bool { return other.skipped }) != nil
	return n.res.Managed() || n.old != nil && n.old.Managed() || lacksNeed
}

// observe gives a stored resource the options that say how it is to be deleted. It keeps
// its provider and its dependencies, which go with its inputs.
func (s *stepper) observe(n *node) {
	if n.old != nil && n.res.Managed() && !n.leftAlone {
		wanted := n.res
		stored := n.old.Resource
		stored.Protect = wanted.Protect
		stored.RetainOnDelete = wanted.RetainOnDelete
		stored.Timeouts = wanted.Timeouts
		stored.TakeHooks(wanted)
	}
	s.leave(n)
}

// refreshFirst reads a node's object just before its step, and so with the provider as the program has it.
func (s *stepper) refreshFirst(n *node, then func()) {
	o := n.old
	if s.refresh == nil || o == nil || !o.Managed() || o.Missing || n.leftAlone || s.work.halted {
		then()
		return
	}
	s.refresh.read(o, func() {
		n.refreshed = !o.gone
		if o.gone {
			n.old = nil
		}
		then()
	})
}

// afterRerun takes what the program has registered for stored, and goes on as if no program had run.
func (d *deployment) afterRerun(at closing) {
	stack := d.stack
	records := maps.Clone(stack.records)
	for _, o := range stack.objects {
		if o.gone {
			delete(records, o.Key())
		} else {
			records[o.Key()] = o.Put().Value
		}
	}
	for _, n := range stack.nodes {
		if !n.skipped {
			records[n.res.Key()] = n.res.Put().Value
		}
	}
	registered := stack.nodes
	stack.nodes = map[string]*node{}
	clear(d.components.byURN)
	stack.loadAndMend("mend-registered", records, func() {
		if d.in.Operation == task.Destroy {
			delete(d.report.counts, task.OpSame)
			d.sweep(at)
			return
		}
		covered := d.targets.covered()
		d.stepper.refresh.all(func(o *object) bool {
			return covered(o) && (registered[o.URN] == nil || o.Replaced != "")
		}, d.endRefresh)
	})
}
