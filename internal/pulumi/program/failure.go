package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Under -continue-on-error a failed step stops only its node, and the nodes that need it.
// The program is answered for all of them, with outputs that are unknown.

// fail ends a node whose step has failed.
func (s *stepper) fail(n *node, why diag.List) {
	if n.step != nil {
		s.work.events.fail(n.step, why)
		n.step = nil
	}
	// A node that no program has registered has nobody to go on for.
	if n.then == nil {
		s.work.fail(why)
		return
	}
	s.work.failStep(why)
	if !s.work.halted {
		n.failed = true
		s.stop(n)
	}
}

// skip ends a node that needs one which has stopped. The program gets the outputs that a preview would give.
func (s *stepper) skip(n *node) {
	res := n.res
	switch {
	case res.External && n.old != nil:
		res.Outputs = n.old.Outputs
	case res.External:
		res.ID = ""
	case res.Managed() && n.provider.hasPlugin():
		job := &task.ApplyJob{New: res}
		if n.old != nil && n.old.Managed() {
			job.Old = n.old.Resource
		}
		c := n.call("")
		c.Key = "expect/" + res.URN
		s.work.call(n.provider, c, task.Job{Expect: job}, func(o engine.Outcome) {
			// If the provider cannot tell, all the outputs are unknown.
			if plan, err := task.Decode[task.Plan](o.Data); err == nil {
				res.SetOutputs(plan.Outputs)
			}
			s.stop(n)
		})
		return
	}
	s.stop(n)
}

func (s *stepper) stop(n *node) {
	s.anyStopped = true
	n.stopped = true
	n.skipped = true
	s.complete(n)
}

// keepForStopped keeps what the nodes that have stopped need, as they are and as they were to be.
// If one of them exists, the program lacked its outputs, and so may have left out what it
// makes from them. Then only what has been replaced is deleted.
func (s *sweep) keepForStopped() {
	stopped := slices.DeleteFunc(s.stack.sortedNodes(), func(n *node) bool { return !n.stopped })
	for _, n := range stopped {
		s.stack.keepNamed(s.kept, n.res.Needs())
		if n.old != nil {
			s.stack.keepNamed(s.kept, []string{n.old.URN})
		}
	}
	if !slices.ContainsFunc(stopped, func(n *node) bool { return n.old != nil }) {
		return
	}
	for _, o := range s.doomed {
		if o.Replaced == "" {
			s.postpone(o, "The program did not register it, but lacked the outputs of a resource whose step has failed or was skipped.")
		}
	}
}
