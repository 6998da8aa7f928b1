package program

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// stepper brings one resource to its goal: start, plan, apply, complete.
//
// Invariants:
//   - A node is complete, and its registration answered, only after its record is committed.
//   - An object that is replaced keeps a record until it is deleted. That record is
//     written together with its successor's.
//   - A create is not made again while it is pending. It and all that needs it are held back.
type stepper struct {
	work      *work
	stack     *inventory
	targets   *targets
	providers *providers
	deleter   *deleter
	cascades  *cascades
	finder    *finder
	// checker is nil outside a check.
	checker *checker
	// heldBack says that a pending create has held part of the program back.
	heldBack bool
}

// start enters a node, and takes it through its step.
func (s *stepper) start(n *node, aliases []*pulumirpc.Alias) {
	clash := s.stack.claim(n, aliases)
	if clash != nil {
		s.work.fail(clash)
		return
	}
	s.cascades.afterTurns(n.old, func() { s.begin(n) })
}

func (s *stepper) begin(n *node) {
	s.targets.mark(n)
	skippedNeed := s.targets.skippedNeed(n)
	switch {
	case s.work.halted:
	case n.pending != nil && n.pending.ImportID == "":
		s.holdPending(n)
	case s.stack.needed(n, func(other *node) bool { return other.held }) != nil:
		s.hold(n)
	case n.res.External:
		s.read(n)
	case n.leftAlone:
		s.leave(n)
	case skippedNeed != nil:
		s.work.failf(n.res.URN, "A target needs a resource that is not one",
			"It depends on %s, which does not exist yet. Add that to -target.", skippedNeed.res.URN)
	case n.pending != nil:
		s.adopt(n, n.pending.ImportID, task.OpCreate)
	case n.awaitsImport():
		s.adopt(n, n.res.ImportID, task.OpImport)
	default:
		s.plan(n)
	}
}

// awaitsImport reports whether the node's `import` option names an object that the stack does not manage yet.
func (n *node) awaitsImport() bool {
	if !n.res.Managed() || n.res.ImportID == "" {
		return false
	}
	return n.old == nil || n.old.External || cmp.Or(n.old.ImportID, n.old.ID) != n.res.ImportID
}

// holdPending ends a node whose create has an unknown outcome. A preview goes on
// as if the object were about to be made.
func (s *stepper) holdPending(n *node) {
	s.work.report.note(diag.List{{Warning: s.work.preview, Address: n.pending.Address, Summary: "A create is pending",
		Detail: "An earlier run may or may not have made this resource. It and what depends on it are held back, " +
			"and nothing is deleted, until `flotilla state resolve` settles it."}})
	if !s.work.preview {
		s.hold(n)
		return
	}
	n.op = task.OpCreate
	n.res.ID = ""
	s.complete(n)
}

func (s *stepper) hold(n *node) {
	s.heldBack = true
	n.held = true
	n.skipped = true
	s.complete(n)
}

// leave answers with a resource as it is stored, or as unknown if it is not.
func (s *stepper) leave(n *node) {
	n.op = task.OpSame
	if n.old == nil {
		n.skipped = true
		s.complete(n)
		return
	}
	kept := *n.old.Resource
	if n.former != "" {
		kept.URN = n.res.URN
		kept.Parent = n.res.Parent
		kept.Aliases = n.res.Aliases
	}
	n.res = &kept
	s.save(n, n.key, func() { s.complete(n) })
}

func (s *stepper) plan(n *node) {
	job := s.planJob(n)
	if !n.res.Custom {
		s.planned(n, planComponent(job))
		return
	}
	p := n.provider
	c := n.call("")
	// An adopted object is planned a second time.
	c.Key = "plan/" + string(n.adopted) + "/" + n.res.URN
	c.Candidate = !s.work.preview && n.old == nil && s.work.host.Batched(c.Type)
	if n.res.IsProvider() {
		fresh := *n.res
		fresh.ID = s.work.newID(fresh.URN)
		n.serves = s.providers.newProvider("provider", &fresh, job)
		p = n.serves
	} else {
		c.Paths = s.providers.paths.of(p, c.Address, n.res.Inputs, n.source)
	}
	query(s.work, p, c, task.Job{Plan: job}, func(plan *task.Plan) {
		if n.serves != nil {
			p.config.ID, p.config.Inputs = job.Configuration(plan, p.config.ID)
			plan.Outputs = task.Config(plan.Inputs)
		}
		if s.checker.doubts(n, plan) {
			s.checker.checkCreate(n, func() { s.planned(n, plan) })
		} else {
			s.planned(n, plan)
		}
	})
}

func (s *stepper) planJob(n *node) *task.PlanJob {
	job := &task.PlanJob{New: n.res, Seed: s.work.seed("check", n.res.URN)}
	old := n.old
	if old == nil || old.External || old.cascaded || old.Custom != n.res.Custom || old.IsProvider() != n.res.IsProvider() {
		return job
	}
	job.Old = old.Resource
	switch with := s.stack.nodes[n.res.DeletedWith]; {
	case n.adopted != "":
	case s.targets.replaces(n.res.URN):
		job.Force = "-replace names it"
		job.Requested = true
	case old.Taint:
		job.Force = "it is tainted"
		job.Requested = true
	case with != nil && with.op == task.OpReplace:
		job.Force = "it is deleted with a resource that is replaced"
	case old.Managed() && s.stack.currentRef(old.Provider) != n.res.Provider:
		job.OldProvider = s.stack.stored.Provider(old.Provider)
	}
	return job
}

// planComponent plans a resource that has no provider to ask.
func planComponent(job *task.PlanJob) *task.Plan {
	if job.Old == nil {
		return &task.Plan{Op: task.OpCreate, Inputs: job.New.Inputs}
	}
	inputs := value.IgnoreChanges(job.New.Inputs, job.Old.Inputs, job.New.IgnoreChanges)
	plan := task.Compare(job.Old.Inputs, inputs)
	plan.Inputs = inputs
	plan.Finish(job)
	if job.Force != "" {
		plan.Op = task.OpReplace
		plan.Reason = job.Force
	}
	return plan
}

func (s *stepper) planned(n *node, plan *task.Plan) {
	if s.work.halted {
		return
	}
	old := n.old
	if plan.Op == task.OpCreate && old != nil {
		plan.Op = task.OpReplace
		if old.cascaded {
			plan.Reason = "something it needs is deleted before its replacement is made"
		}
	}
	n.op = plan.Op
	n.res.Inputs = plan.Inputs
	s.work.report.planned(n, plan)
	if plan.Op == task.OpReplace {
		s.prepareReplacement(n, plan, func() { s.apply(n, plan) })
		return
	}
	if old != nil {
		n.res.ID = old.ID
		n.res.Created = old.Created
		n.res.Modified = old.Modified
	}
	s.apply(n, plan)
}

// prepareReplacement does what must come before a replacement is made.
func (s *stepper) prepareReplacement(n *node, plan *task.Plan, then func()) {
	old := n.old
	if old.External || old.Missing {
		then()
		return
	}
	if old.Protect && n.res.Protect {
		s.work.failf(n.res.URN, "A protected resource would be replaced", "To allow that, remove its `protect` option.")
		return
	}
	if n.res.ImportID != "" || n.adopted != "" {
		found := diag.List{{Warning: s.work.preview, Address: n.res.URN, Summary: "An imported resource would be replaced",
			Detail: "Its inputs differ from the object's in a way that an update cannot mend. Correct them, or remove the `import` option if it has one."}}
		if !s.work.preview {
			s.work.fail(found)
			return
		}
		s.work.report.note(found)
	}
	unapproved := s.deleter.condemn(old)
	switch {
	case unapproved != nil:
		s.work.fail(unapproved)
	case n.deletesFirst(plan):
		s.cascades.makeWay(old, func() { s.deleter.deleteEarly([]*object{old}, nil, then) })
	default:
		then()
	}
}

// apply carries out a plan. In a preview it only takes the outputs to expect.
func (s *stepper) apply(n *node, plan *task.Plan) {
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
	s.save(n, n.key, func() { s.complete(n) })
}

// save stores a node's record if it has changed.
func (s *stepper) save(n *node, key string, then func()) {
	writes, stored := s.supersede(n)
	if !s.work.preview {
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
	if n.op == task.OpUpdate {
		job.Old = n.old.Resource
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

func (s *stepper) changed(n *node, l engine.Locator, o engine.Outcome, stored func()) {
	u := n.res.URN
	if o.Status == engine.Unknown && o.WasVacant && !o.MayRun {
		s.recover(n, l, o)
		return
	}
	if o.Status == engine.Unknown && n.op != task.OpUpdate {
		s.work.report.note(o.Diags.About(u))
		s.hold(n)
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
	if err := n.takeRecord(o.Writes); err != nil {
		s.work.failf(u, "A worker's answer cannot be read", "%v", err)
		return
	}
	s.finder.made(n.res, l)
	stored()
	s.complete(n)
}

func (n *node) takeRecord(writes []engine.Write) error {
	i := slices.IndexFunc(writes, func(w engine.Write) bool { return w.Key == n.res.Key() })
	if i < 0 {
		return errors.New("it has no record")
	}
	res, err := record.Decode[record.Resource](writes[i].Value)
	if err != nil {
		return err
	}
	n.res = res
	n.stored = writes[i].Value
	return nil
}

// complete lets the program, and the node's children, know the outcome.
func (s *stepper) complete(n *node) {
	n.done = true
	if n.res.Custom && n.res.ID == "" {
		n.unmade = true
		for above := s.stack.nodes[n.res.Parent]; above != nil && !above.unmade && !above.res.Custom; above = s.stack.nodes[above.res.Parent] {
			above.unmade = true
		}
	}
	if n.serves != nil {
		s.providers.registered[n.serves.ref()] = n.serves
	}
	if !n.skipped {
		s.work.report.count(n.res.URN, cmp.Or(n.adopted, n.op))
	}
	answer := n.then
	n.then = nil
	waiting := s.stack.waiting[n.res.URN]
	delete(s.stack.waiting, n.res.URN)
	answer(n)
	for _, then := range waiting {
		then()
	}
}
