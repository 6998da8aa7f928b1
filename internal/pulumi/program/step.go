package program

import (
	"cmp"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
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
	hooks     *hooks
	naming    *naming
	// refresh is set if each object is to be read when the program registers it.
	refresh *refresh
	// observing says that the program runs for a refresh or a destroy.
	observing bool
	// reviewed is nil unless the stack is protected.
	reviewed *reviewed
	// checker is nil outside a check.
	checker *checker
	// heldBack says that a pending create has held part of the program back.
	heldBack bool
	// anyStopped says that a failed step has.
	anyStopped bool
}

// start enters a node, and takes it through its step.
func (s *stepper) start(n *node, aliases []*pulumirpc.Alias) {
	clash := s.stack.claim(n, aliases)
	if clash != nil {
		s.work.fail(clash)
		return
	}
	s.cascades.afterTurns(n.old, func() {
		s.targets.mark(n)
		s.refreshFirst(n, func() { s.begin(n) })
	})
}

func (s *stepper) begin(n *node) {
	skippedNeed := s.targets.skippedNeed(n)
	switch {
	case s.work.halted:
	case s.onlyObserves(n):
		s.observe(n)
	case n.pending != nil && n.pending.ImportID == "":
		s.holdPending(n)
	case s.stack.needed(n, func(other *node) bool { return other.held }) != nil:
		s.hold(n)
	case s.stack.needed(n, func(other *node) bool { return other.stopped }) != nil:
		s.skip(n)
	case n.res.External:
		s.read(n)
	case n.leftAlone:
		s.leave(n)
	case skippedNeed != nil:
		s.work.failf(n.res.URN, "A target needs a resource that is not one",
			"It depends on %s, which does not exist yet. %s", skippedNeed.res.URN, s.targets.advice())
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
	s.work.events.open(n, n.op, task.Diff{})
	s.complete(n)
}

func (s *stepper) hold(n *node) {
	s.heldBack = true
	n.step = nil
	n.held = true
	n.skipped = true
	s.complete(n)
}

// leave answers with a resource as it is stored, or as unknown if it is not.
func (s *stepper) leave(n *node) {
	n.op = task.OpSame
	if !s.toldAsRefreshed(n) {
		s.work.events.open(n, n.op, task.Diff{})
	}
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

// toldAsRefreshed reports whether the refresh of a node's object is all of its step.
func (s *stepper) toldAsRefreshed(n *node) bool {
	return n.refreshed && s.work.in.Operation == task.Refresh
}

func (s *stepper) plan(n *node) {
	if !s.work.preview && n.old != nil && value.HasUnknown(n.res.Trigger()) {
		s.work.failf(n.res.URN, "The resource cannot be planned", "Its option replacementTrigger is not known, so neither is whether it must be replaced.")
		return
	}
	job := s.planJob(n)
	if !n.res.Custom {
		s.planned(n, planComponent(job))
		return
	}
	name := s.naming.of(n.res.URN, job.Seed)
	job.Naming = name.naming
	if name.fixed {
		n.deleteFirst = new(true)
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
	failed := func(why diag.List, data []byte) { s.planFailed(n, why, data) }
	try(s.work, p, c, task.Job{Plan: job}, failed, func(plan *task.Plan) {
		if p.hasPlugin() {
			s.checkAbilities(n, name, plan.Abilities)
		}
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

// planFailed tells a step whose preview has failed from a resource that has no step at all.
func (s *stepper) planFailed(n *node, why diag.List, data []byte) {
	plan, err := task.Decode[task.Plan](data)
	if err != nil || plan.Op == "" {
		s.work.fail(why)
		return
	}
	n.op = plan.Op
	s.work.events.open(n, plan.Op, plan.Diff())
	s.retryOrFail(n, why, func() { s.plan(n) })
}

func (s *stepper) checkAbilities(n *node, name named, abilities *task.Abilities) {
	switch {
	case abilities == nil && (name.naming != nil || len(task.EnvMappings(n.res)) > 0):
		s.work.failf(n.res.URN, "The worker is too old", "It would ignore %s and envVarMappings. Upgrade the fleet's workers.", namingKey)
	case name.insists && n.res.Managed() && !abilities.Naming:
		s.work.report.note(diag.Warningf("The provider names the resource by itself", "It does not support %s; a newer version may.", namingKey).About(n.res.URN))
	}
}

func (s *stepper) planJob(n *node) *task.PlanJob {
	job := &task.PlanJob{New: n.res, Seed: s.work.seed("check", n.res.URN)}
	old := n.old
	if old == nil || old.External || old.cascaded || old.Custom != n.res.Custom || old.IsProvider() != n.res.IsProvider() {
		return job
	}
	job.Old = old.Resource
	isReplaced := func(u string) bool { return s.stack.nodes[u] != nil && s.stack.nodes[u].op == task.OpReplace }
	switch {
	case n.adopted != "":
	case s.targets.replaces(n.res.URN):
		job.Force = "-replace names it"
		job.Requested = true
	case old.Taint:
		job.Force = "it is tainted"
		job.Requested = true
	case triggers(old.Trigger(), n.res.Trigger()):
		job.Force = "its replacementTrigger changes"
	case slices.ContainsFunc(n.res.ReplaceWith(), isReplaced):
		job.Force = "it is replaced with another"
	case isReplaced(n.res.DeletedWith):
		job.Force = "it is deleted with a resource that is replaced"
	case old.Managed() && s.stack.currentRef(old.Provider) != n.res.Provider:
		job.OldProvider = s.stack.stored.Provider(old.Provider)
	}
	return job
}

// triggers reports whether a replacementTrigger has changed, or may. Adding or removing one is no change.
func triggers(old, new any) bool {
	olds := value.RevealAll(value.Map{"": old})
	news := value.RevealAll(value.Map{"": new})
	if value.HasUnknown(olds) || value.HasUnknown(news) {
		return true
	}
	return olds[""] != nil && news[""] != nil && !value.Equal(olds, news)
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
	if plan.Op == task.OpReplace && s.observing {
		// What a provider has made is read or deleted where it was made.
		n.serves = nil
		s.leave(n)
		return
	}
	if unapproved := s.reviewed.check(s.work.preview, n, plan); unapproved != nil {
		s.work.fail(unapproved)
		return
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
		s.deleteFirst(n, then)
	default:
		then()
	}
}

// deleteFirst deletes a node's old object, after the dependents that must go with it.
func (s *stepper) deleteFirst(n *node, then func()) {
	unlessFailed := func(next func()) func(bool) {
		return func(ok bool) {
			if ok {
				next()
				return
			}
			n.failed = true
			s.stop(n)
		}
	}
	s.cascades.makeWay(n.old, unlessFailed(func() { s.deleter.deleteEarly([]*object{n.old}, nil, unlessFailed(then)) }))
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
	if n.serves != nil && !n.skipped {
		s.providers.registered[n.serves.ref()] = n.serves
	}
	s.work.events.close(n)
	if !n.skipped && !s.toldAsRefreshed(n) {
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
