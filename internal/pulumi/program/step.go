package program

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// node is a resource that this deployment has been told of.
type node struct {
	// res is what is asked for at first, and what is stored once the node is done.
	res    *record.Resource
	stored []byte
	// old is the stored resource that it stands for, and former that one's URN if it differs.
	old     *object
	former  string
	pending *engine.Pending
	// provider makes its calls. A provider resource also serves others.
	provider, serves *provider
	// key is that of the one call or commit that writes its record.
	key    string
	trace  string
	source pathSource
	then   func(*node)

	// What its children inherit.
	protect, retain *bool
	deletedWith     string
	providers       map[string]string
	transforms      []callback
	construct       *session

	deleteFirst *bool
	op          task.Op
	// adopted is how an existing object became old, in this deployment.
	adopted task.Op
	// named says that -target covers it, and left that -target does not.
	named, left bool
	// skipped says that it is not made, and held that a pending create is why.
	skipped, held, done bool
	// unmade says that it, or something within it, has no object yet.
	unmade bool
}

func (d *deployment) newNode(r *request, res *record.Resource, p *provider, then func(*node)) *node {
	n := &node{res: res, provider: p, key: "step/" + res.URN, then: then, construct: d.constructs[res.URN]}
	if parent := d.nodes[res.Parent]; parent != nil {
		n.construct, n.transforms = cmp.Or(n.construct, parent.construct), parent.transforms
	}
	if r != nil {
		n.trace = r.within.key
		n.source = r.pathSource()
		noteMaker(n, r)
	}
	return n
}

// step brings one resource to its goal.
func (d *deployment) step(g *goal, then func(*node)) {
	if urn.IsProvider(g.req.Type) && g.request != nil {
		d.stampExplicit(g)
	}
	o := g.options
	n := d.newNode(g.request, g.resource(), g.provider, then)
	n.protect, n.retain, n.deletedWith, n.deleteFirst = o.Protect, o.RetainOnDelete, o.DeletedWith, o.DeleteBeforeReplace
	if len(g.transforms) > 0 {
		n.transforms = slices.Concat(g.transforms, n.transforms)
	}
	if !n.res.Custom {
		n.providers = o.Providers
	}
	if d.claim(n, g.parent, o.Aliases) {
		d.afterCascade(n.old, func() { d.begin(n) })
	}
}

func (d *deployment) begin(n *node) {
	d.target(n)
	switch old := n.old; {
	case d.halted:
	case d.holdBack(n):
	case n.left:
		d.leave(n)
	case d.needsSkipped(n):
	case n.pending != nil:
		d.adopt(n, n.pending.ImportID, task.OpCreate)
	case n.res.Managed() && n.res.ImportID != "" && (old == nil || old.External || cmp.Or(old.ImportID, old.ID) != n.res.ImportID):
		d.adopt(n, n.res.ImportID, task.OpImport)
	default:
		d.plan(n)
	}
}

// needs reports whether the node needs one for which f holds, and which.
func (d *deployment) needs(n *node, f func(*node) bool) (string, bool) {
	for _, u := range n.res.Needs() {
		if other := d.nodes[u]; other != nil && f(other) {
			return u, true
		}
	}
	return "", false
}

// holdBack ends the node if it is, or needs, a create of unknown outcome. A
// preview goes on as if the object were about to be made.
func (d *deployment) holdBack(n *node) bool {
	if n.pending != nil && n.pending.ImportID == "" {
		d.note(diag.List{{Warning: d.preview, Address: n.pending.Address, Summary: "A create is pending",
			Detail: "An earlier run may or may not have made this resource. It and what depends on it are held back, " +
				"and nothing is deleted, until `flotilla state resolve` settles it."}})
		if d.preview {
			n.op, n.res.ID = task.OpCreate, ""
			d.complete(n)
			return true
		}
	} else if _, held := d.needs(n, func(other *node) bool { return other.held }); !held {
		return false
	}
	d.hold(n)
	return true
}

func (d *deployment) hold(n *node) {
	d.incomplete, n.held, n.skipped = true, true, true
	d.complete(n)
}

func (d *deployment) plan(n *node) {
	job := d.planJob(n)
	p := n.provider
	switch {
	case !n.res.Custom:
		d.planned(n, planComponent(job))
		return
	case n.res.IsProvider():
		fresh := *n.res
		fresh.ID = d.newID(fresh.URN)
		n.serves = d.newProvider("provider", &fresh, job)
		p = n.serves
	}
	c := n.call("")
	if n.serves == nil {
		c.Paths = d.paths.of(p, c.Address, n.res.Inputs, n.source)
	}
	c.Candidate = !d.preview && n.old == nil && d.host.Batched(c.Type)
	query(d, p, c, task.Job{Plan: job}, func(plan *task.Plan) {
		if n.serves != nil {
			config := p.config
			config.ID, config.Inputs = job.Configuration(plan, config.ID)
			plan.Outputs = task.Config(plan.Inputs)
		}
		d.planned(n, plan)
	})
}

func (n *node) call(action engine.Action) engine.Call {
	return engine.Call{Address: n.res.URN, Type: n.res.Type(), Action: action, Parent: n.trace}
}

func (d *deployment) planJob(n *node) *task.PlanJob {
	job := &task.PlanJob{New: n.res, Seed: d.seed("check", n.res.URN)}
	old := n.old
	if old == nil || old.External || old.cascaded || old.Custom != n.res.Custom || old.IsProvider() != n.res.IsProvider() {
		return job
	}
	job.Old = old.Resource
	switch with := d.nodes[n.res.DeletedWith]; {
	case n.adopted != "":
	case matches(d.in.Replace, n.res.URN):
		job.Force, job.Requested = "-replace names it", true
	case old.Taint:
		job.Force, job.Requested = "it is tainted", true
	case with != nil && with.op == task.OpReplace:
		job.Force = "it is deleted with a resource that is replaced"
	case old.Managed() && d.currentRef(old.Provider) != n.res.Provider:
		job.OldProvider = d.stack.Provider(old.Provider)
	}
	return job
}

func planComponent(job *task.PlanJob) *task.Plan {
	plan, inputs := &task.Plan{Op: task.OpCreate}, job.New.Inputs
	if job.Old != nil {
		inputs = value.IgnoreChanges(inputs, job.Old.Inputs, job.New.IgnoreChanges)
		plan = task.Compare(job.Old.Inputs, inputs)
		if plan.Finish(job); job.Force != "" {
			plan.Op, plan.Reason = task.OpReplace, job.Force
		}
	}
	plan.Inputs = inputs
	return plan
}

func (d *deployment) planned(n *node, plan *task.Plan) {
	if d.halted {
		return
	}
	old := n.old
	if plan.Op == task.OpCreate && old != nil {
		plan.Op = task.OpReplace
		if old.cascaded {
			plan.Reason = "something it needs is deleted before its replacement is made"
		}
	}
	n.op, n.res.Inputs = plan.Op, plan.Inputs
	d.describe(n, plan)
	if plan.Op == task.OpReplace {
		d.replace(n, plan, func() { d.apply(n, plan) })
		return
	}
	if old != nil {
		n.res.ID, n.res.Created, n.res.Modified = old.ID, old.Created, old.Modified
	}
	d.apply(n, plan)
}

// apply carries out a plan. In a preview it only takes the outputs to expect.
func (d *deployment) apply(n *node, plan *task.Plan) {
	res := n.res
	if res.Managed() && plan.Op != task.OpSame && !d.preview {
		d.change(n)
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
	d.save(n, n.key, func() { d.complete(n) })
}

// save stores a node's record if it has changed.
func (d *deployment) save(n *node, key string, then func()) {
	writes, stored := d.supersede(n)
	if !d.preview {
		if n.stored == nil {
			n.stored = d.records[n.res.Key()]
		}
		if put := n.res.Put(); len(writes) > 0 || !bytes.Equal(put.Value, n.stored) {
			writes, n.stored = append(writes, put), put.Value
		}
	}
	d.commit(key, engine.Edit{Writes: writes}, func() {
		stored()
		then()
	})
}

// supersede returns the writes that must go with the first one of a node's
// record, and what to do once they are made. An object that is replaced keeps a
// record until it is deleted.
func (d *deployment) supersede(n *node) (writes []engine.Write, stored func()) {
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
	replaced.Replaced, replaced.Aliases = d.host.Run().ID, nil
	return append(writes, replaced.Put()), func() {
		old.gone = true
		d.objects = append(d.objects, &object{Resource: &replaced, origin: old.origin, order: old.order})
	}
}

// change has the provider create or update the object.
func (d *deployment) change(n *node) {
	also, stored := d.supersede(n)
	job := &task.ApplyJob{New: n.res, Also: also}
	c := n.call(engine.ActionCreate)
	c.Key, c.Effect, c.Records, c.Scope = n.key, engine.Create, []string{n.res.Key()}, d.scope(n.res, n.provider)
	c.Paths = d.paths.of(n.provider, c.Address, n.res.Inputs, n.source)
	for _, w := range also {
		c.Records = append(c.Records, w.Key)
	}
	if n.op == task.OpUpdate {
		job.Old, c.Effect, c.Action = n.old.Resource, engine.Change, engine.ActionUpdate
	} else {
		c.Holds, c.Item = n.res.Holds(), d.batchItem(n)
	}
	d.call(n.provider, c, task.Job{Apply: job}, func(o engine.Outcome) {
		switch {
		case o.Status == engine.Unknown && c.Effect == engine.Create:
			d.note(o.Diags.About(c.Address))
			d.hold(n)
		case !d.succeeded(o, c.Address):
		case o.ImportID != "":
			n.key, n.pending = n.key+"/rest", &engine.Pending{Address: c.Address}
			d.adopt(n, o.ImportID, task.OpCreate)
		case d.takeRecord(n, o.Writes):
			stored()
			d.complete(n)
		}
	})
}

func (d *deployment) takeRecord(n *node, writes []engine.Write) bool {
	i := slices.IndexFunc(writes, func(w engine.Write) bool { return w.Key == n.res.Key() })
	if i < 0 {
		d.failf(n.res.URN, "A worker's answer cannot be read", "It has no record.")
		return false
	}
	res, err := record.Decode[record.Resource](writes[i].Value)
	if err != nil {
		d.failf(n.res.URN, "A worker's answer cannot be read", "%v", err)
		return false
	}
	n.res, n.stored = res, writes[i].Value
	return true
}

// complete lets the program, and the node's children, know the outcome.
func (d *deployment) complete(n *node) {
	n.done = true
	if n.res.Custom && n.res.ID == "" {
		for m := n; m != nil && !m.unmade && (m == n || !m.res.Custom); m = d.nodes[m.res.Parent] {
			m.unmade = true
		}
	}
	if n.serves != nil {
		d.providers[n.serves.ref()] = n.serves
	}
	if !n.skipped {
		d.count(n.res.URN, cmp.Or(n.adopted, n.op))
	}
	then, strays := n.then, d.strays[n.res.URN]
	n.then = nil
	delete(d.strays, n.res.URN)
	then(n)
	for _, child := range strays {
		child()
	}
}
