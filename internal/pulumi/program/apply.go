package program

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// This file has the second half of a step: carrying out its plan, and storing the result.

// apply carries out a plan, between the node's hooks.
func (s *stepper) apply(n *node, plan *task.Plan) {
	if plan.Op != task.OpSame || n.adopted == "" {
		s.work.events.open(n, plan.Op, plan.Diff())
	}
	s.hooks.run(n.before(), func(failure diag.List) {
		switch {
		case failure != nil:
			s.fail(n, failure)
		case !s.work.halted:
			s.carryOut(n, plan)
		}
	})
}

// applied follows a step whose result is stored. That of a component lasts until it has given its outputs.
func (s *stepper) applied(n *node) {
	if n.res.Custom {
		s.runAfterHooks(n, func() { s.complete(n) })
	} else {
		s.complete(n)
	}
}

// runAfterHooks fails the deployment if one of them fails, but not the step.
func (s *stepper) runAfterHooks(n *node, then func()) {
	s.hooks.run(n.after(), func(failure diag.List) {
		s.work.failStep(failure)
		then()
	})
}

// carryOut makes the change. In a preview it only takes the outputs to expect.
func (s *stepper) carryOut(n *node, plan *task.Plan) {
	res := n.res
	if res.Managed() && plan.Op != task.OpSame && !s.work.preview {
		s.change(n)
		return
	}
	if plan.Op == task.OpSame || plan.Op == task.OpUpdate && !res.Custom {
		res.SetOutputs(n.old.Outputs)
	} else {
		res.SetOutputs(plan.Outputs)
	}
	if n.serves != nil {
		res.ID = n.serves.config.ID
	}
	s.save(n, n.key, func() { s.applied(n) })
}

// save stores a node's record if it has changed.
func (s *stepper) save(n *node, key string, then func()) {
	writes, stored := s.supersede(n)
	if !s.work.preview {
		s.date(n)
		if n.stored == nil {
			n.stored = s.stack.records[n.res.Key()]
		}
		if put := n.res.Put(); len(writes) > 0 || !bytes.Equal(put.Value, n.stored) {
			writes = append(writes, put)
			n.stored = put.Value
		}
	}
	s.work.commit(key, engine.Edit{Writes: writes}, func() {
		stored()
		then()
	})
}

// date gives its times to a record that no worker has written. They are the run's start, which a takeover keeps.
func (s *stepper) date(n *node) {
	started := s.work.host.Run().Started.UTC().Format(time.RFC3339Nano)
	switch {
	case n.res.Created == "" && (n.old == nil || n.op == task.OpReplace):
		n.res.Created = started
		n.res.Modified = started
	case n.op == task.OpUpdate && !n.res.Managed():
		n.res.Modified = started
	}
}

// supersede returns the writes that must go with the first one of a node's
// record, and what to do once they are made.
func (s *stepper) supersede(n *node) (writes []engine.Write, stored func()) {
	old := n.old
	if old == nil || old.gone {
		return nil, func() {}
	}
	if old.Key() != n.res.Key() {
		writes = append(writes, old.Remove())
	}
	if n.op != task.OpReplace || !old.Custom || old.External || old.Missing {
		return writes, func() { old.gone = true }
	}
	replaced := *old.Resource
	replaced.Replaced = s.work.host.Run().ID
	replaced.Aliases = nil
	return append(writes, replaced.Put()), func() {
		old.gone = true
		old.replaced = &object{Resource: &replaced, origin: old.origin, order: old.order}
		s.stack.objects = append(s.stack.objects, old.replaced)
		if old.whenReplaced != nil {
			old.whenReplaced()
		}
	}
}

// change has the provider create or update the object.
func (s *stepper) change(n *node) {
	also, stored := s.supersede(n)
	job := &task.ApplyJob{New: n.res, Also: also}
	c := n.call(engine.ActionCreate)
	c.Key = n.key
	c.Scope = s.stack.scope(n.res, n.provider)
	c.Paths = s.providers.paths.of(n.provider, c.Address, n.res.Inputs, n.source)
	c.Records = []string{n.res.Key()}
	for _, w := range also {
		c.Records = append(c.Records, w.Key)
	}
	job.Old = n.updated()
	if job.Old != nil {
		c.Effect = engine.Change
		c.Action = engine.ActionUpdate
	} else {
		c.Effect = engine.Create
		c.Holds = n.res.Holds()
		c.Item = batchItem(s.work.host, n)
		s.finder.prepare(n, &c)
	}
	l := c.Locator
	s.work.call(n.provider, c, task.Job{Apply: job}, func(o engine.Outcome) { s.changed(n, l, o, stored) })
}

// updated returns what the node's next call updates, or nil if that is a create.
func (n *node) updated() *record.Resource {
	if n.op == task.OpUpdate {
		return n.old.Resource
	}
	return n.unfinished
}

func (s *stepper) changed(n *node, l engine.Locator, o engine.Outcome, stored func()) {
	u := n.res.URN
	if o.Status == engine.Unknown && o.WasVacant && !o.MayRun {
		s.recover(n, l, o)
		return
	}
	if o.Status == engine.Unknown && n.updated() == nil {
		s.work.report.note(o.Diags.About(u))
		s.hold(n)
		return
	}
	if o.Status == engine.Failed {
		s.changeFailed(n, o, stored)
		return
	}
	s.work.hear(o, u)
	if o.Status != engine.OK {
		return
	}
	if o.ImportID != "" {
		s.adoptMade(n, o.ImportID)
		return
	}
	res, data, err := n.recordIn(o.Writes)
	if err != nil {
		s.work.failf(u, "A worker's answer cannot be read", "%v", err)
		return
	}
	n.res = res
	n.stored = data
	s.finder.made(n.res, l)
	stored()
	s.applied(n)
}

// changeFailed has what a create has left unfinished updated, should there be another try.
func (s *stepper) changeFailed(n *node, o engine.Outcome, stored func()) {
	s.retryOrFail(n, o.Diags.About(n.res.URN), func() {
		if left, _, err := n.recordIn(o.Writes); err == nil && n.op != task.OpUpdate {
			stored()
			n.unfinished = left
			n.res.Created = left.Created
		}
		s.change(n)
	})
}

// retryOrFail follows a create or update that has failed. It is tried again if an error hook asks for that.
func (s *stepper) retryOrFail(n *node, why diag.List, retry func()) {
	action := engine.ActionCreate
	if n.op == task.OpUpdate {
		action = engine.ActionUpdate
	}
	n.failures = slices.Insert(n.failures, 0, failureText(why))
	s.hooks.afterFailure(n.before(), action, n.failures, func(again bool) {
		if !again {
			s.fail(n, why)
			return
		}
		n.key += "/again"
		retry()
	})
}

// failureText is the provider's own words for a failure.
func failureText(why diag.List) string {
	return cmp.Or(why[len(why)-1].Detail, why[len(why)-1].Summary)
}

func (n *node) recordIn(writes []engine.Write) (_ *record.Resource, stored []byte, _ error) {
	i := slices.IndexFunc(writes, func(w engine.Write) bool { return w.Key == n.res.Key() })
	if i < 0 {
		return nil, nil, errors.New("it has no record")
	}
	res, err := record.Decode[record.Resource](writes[i].Value)
	return res, writes[i].Value, err
}
