package program

import (
	"errors"
	"maps"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// lookUp reads an object that must exist. Progress shows it only in an update.
func (d *deployment) lookUp(n *node, action engine.Action, known *record.Resource, then func(*task.Reading)) {
	if d.preview {
		action = ""
	}
	c := n.call(action)
	c.Paths = d.paths.of(n.provider, c.Address, known.Inputs, n.source)
	query(d, n.provider, c, task.Job{Read: &task.ReadJob{Known: known}}, func(reading *task.Reading) {
		if reading.Gone {
			d.failf(n.res.URN, "The resource does not exist", "Its provider knows no object with the id %q.", known.ID)
		} else {
			then(reading)
		}
	})
}

// displaces decides the fate of what a node stood for, now that it stands for the object of an id.
func (d *deployment) displaces(n *node, id string) (allowed bool) {
	old := n.old
	if old == nil || !old.Managed() || old.ID == id {
		return true
	}
	n.op = task.OpReplace
	switch {
	case old.Protect && !old.Missing && n.pending == nil:
		d.failf(old.URN, "A protected resource would be replaced", "It would give way to the object %q. To allow that, remove its `protect` option in an update of its own.", id)
	case !d.condemn(old):
		d.fail(unplanned(old))
	default:
		d.steps = append(d.steps, task.Step{Op: task.OpDelete, URN: old.URN, ID: old.ID, Note: "another object takes its place"})
	}
	return !d.halted
}

// adopt records an existing object as the node's, and then plans what is left to change.
func (d *deployment) adopt(n *node, id string, as task.Op) {
	d.inspect(n, id, as == task.OpImport, func(taken *record.Resource) {
		store := func() {
			d.takeOver(n, taken, func() {
				n.adopted = as
				n.old = &object{Resource: taken, origin: taken.Key()}
				d.plan(n)
			})
		}
		if as == task.OpImport {
			store()
		} else {
			d.unlessReplaced(n, taken, store)
		}
	})
}

// unlessReplaced goes on if an update is enough for the object that a batch made.
// Any other stays pending: stored, it would be deleted by the next update.
func (d *deployment) unlessReplaced(n *node, made *record.Resource, then func()) {
	job := &task.PlanJob{New: n.res, Old: made, Seed: d.seed("check", n.res.URN)}
	query(d, n.provider, n.call(""), task.Job{Plan: job}, func(plan *task.Plan) {
		if plan.Op != task.OpReplace {
			then()
			return
		}
		d.failf(n.res.URN, "A batch's object differs from its inputs",
			"The object %s differs in what an update cannot mend: %s. It stays pending, and is neither deleted nor made again. "+
				"To keep it, make the inputs match or name those in ignoreChanges. To have the next update replace it, "+
				"run `flotilla state resolve '%s' -id '%[1]s'`.", made.ID, strings.Join(plan.Replaces, ", "), n.res.URN)
	})
}

// inspect gives the record that an existing object would have as the node's.
func (d *deployment) inspect(n *node, id string, needsInputs bool, then func(*record.Resource)) {
	d.lookUp(n, engine.ActionImport, &record.Resource{URN: n.res.URN, ID: id, Timeouts: n.res.Timeouts}, func(reading *task.Reading) {
		if reading.Inputs == nil && needsInputs {
			d.failf(n.res.URN, "The resource cannot be imported", "Its provider does not tell an object's inputs.")
			return
		}
		if !d.displaces(n, reading.ID) {
			return
		}
		reading.Inputs = value.MarkLike(reading.Inputs, n.res.Inputs)
		then(reading.Over(n.res))
	})
}

// takeOver stores what inspect gave, which ends the node's pending create.
func (d *deployment) takeOver(n *node, taken *record.Resource, then func()) {
	writes, stored := d.supersede(n)
	put := taken.Put()
	edit := engine.Edit{Writes: append(writes, put)}
	if n.pending != nil {
		edit.Resolves = []string{n.pending.Address}
	}
	d.commit("adopt/"+taken.URN, edit, func() {
		stored()
		n.stored = put.Value
		if n.pending != nil {
			delete(d.pending, n.pending.Address)
		}
		then()
	})
}

// resolve adopts the object that the user has found for a pending create.
func (d *deployment) resolve() {
	p, ok := d.pending[d.in.Adopt.URN]
	if !ok {
		d.failf(d.in.Adopt.URN, "No create is pending for this resource", "`flotilla state pending` lists those that are.")
		return
	}
	n := &node{res: record.FromPending(p), pending: &p, old: d.byValue[d.stack.Live(p.Address)]}
	d.stack.Mend(n.res)
	if n.provider = d.providerOf(n.res); n.provider == nil {
		return
	}
	d.inspect(n, d.in.Adopt.ID, false, func(taken *record.Resource) {
		d.takeOver(n, taken, func() {
			d.count(p.Address, task.OpImport)
			d.end()
		})
	})
}

// importObject takes an object into the stack without running the program.
func (d *deployment) importObject() {
	a := d.in.Adopt
	res := &record.Resource{URN: d.urnOf("", a.Type, a.Name), Custom: true, Protect: a.Protect}
	if d.stack.Root != nil {
		res.Parent = d.stack.Root.URN
	}
	if _, pending := d.pending[res.URN]; pending || d.stack.Live(res.URN) != nil {
		d.failf(res.URN, "The stack already has this resource", "Choose another name; or, if its create is pending, use `flotilla state resolve`.")
		return
	}
	pkg, ref := &pulumirpc.RegisterPackageRequest{Name: urn.Package(a.Type)}, ""
	for _, o := range d.objects {
		if urn.IsDefaultProvider(o.URN) && o.Replaced == "" && urn.Package(o.Type()) == pkg.Name {
			ref = urn.Reference(o.URN, o.ID)
		}
	}
	d.withProvider(res.URN, ref, "", pkg, func(p *provider) {
		res.Provider = p.ref()
		n := &node{res: res, provider: p}
		d.inspect(n, a.ID, true, func(taken *record.Resource) {
			d.takeOver(n, taken, func() {
				d.add(task.Step{Op: task.OpImport, URN: res.URN, ID: taken.ID, Changes: changes(nil, taken.Inputs, nil)})
				d.count(res.URN, task.OpImport)
				d.end()
			})
		})
	})
}

// readResource serves a program's lookup of an object that it does not manage.
func (d *deployment) readResource(r *request, req *pulumirpc.ReadResourceRequest) {
	u := d.urnOf(req.Parent, req.Type, req.Name)
	if req.Id == "" || urn.IsProvider(req.Type) {
		r.refuse(errors.New(u + " cannot be read: it needs an id, and must not be a provider"))
		return
	}
	pkg := &pulumirpc.RegisterPackageRequest{Name: urn.Package(req.Type), Version: req.Version, DownloadUrl: req.PluginDownloadURL, Checksums: req.PluginChecksums}
	d.withProvider(u, req.Provider, req.PackageRef, pkg, func(p *provider) {
		res := &record.Resource{URN: u, Custom: true, External: true, ID: req.Id, Inputs: value.Plain(value.FromStruct(req.Properties)),
			Parent: req.Parent, Provider: p.ref(), Dependencies: distinct(req.Dependencies), SecretOutputs: req.AdditionalSecretOutputs}
		n := d.newNode(r, res, p, func(n *node) {
			peer := value.Peer{Secrets: req.AcceptSecrets, References: req.AcceptResources, Unknowns: true}
			resp := &pulumirpc.ReadResourceResponse{Urn: u, Id: n.res.ID, Properties: value.ToStruct(peer.Adapt(n.res.Outputs)), Unknown: n.res.ID == ""}
			if n.held {
				resp.Result = pulumirpc.Result_FAIL
			}
			r.answer(resp)
		})
		if d.claim(n, d.nodes[req.Parent], nil) {
			d.afterCascade(n.old, func() { d.read(n) })
		}
	})
}

func (d *deployment) read(n *node) {
	res := n.res
	d.target(n)
	if d.holdBack(n) {
		return
	}
	n.op = task.OpRead
	_, early := d.needs(n, func(other *node) bool {
		return other.skipped || d.preview && other.res.Managed() && (other.op == task.OpCreate || other.op == task.OpReplace)
	})
	if early || res.ID == value.Unknown {
		if n.old != nil && !d.preview {
			d.leave(n)
		} else if d.displaces(n, res.ID) {
			n.op, res.ID, n.skipped = task.OpRead, "", !d.preview
			d.complete(n)
		}
		return
	}
	known := *res
	known.Outputs = res.Inputs
	d.lookUp(n, engine.ActionRead, &known, func(reading *task.Reading) {
		if old := n.old; (old == nil || old.ID != res.ID) && !d.displaces(n, reading.ID) {
			return
		}
		res.ID = reading.ID
		res.SetOutputs(reading.Outputs)
		d.save(n, n.key, func() {
			n.op = task.OpRead
			d.complete(n)
		})
	})
}

// refresh reads every object and stores what it finds, and then loads the stack again.
func (d *deployment) refresh(then func()) {
	records, targeted := maps.Clone(d.records), d.targeted()
	d.vanished = map[string]bool{}
	left := 1
	finished := func() {
		if left--; left == 0 && !d.halted {
			d.loadAndMend("mend-refreshed", records, then)
		}
	}
	for _, w := range d.stack.Repairs {
		records[w.Key] = w.Value
	}
	for _, o := range d.objects {
		if !o.Custom || o.IsProvider() || o.Missing || !targeted(o.Resource) {
			d.refreshed(o, nil)
			continue
		}
		left++
		d.refreshObject(o, records, finished)
	}
	finished()
}

func (d *deployment) refreshObject(o *object, records map[string][]byte, then func()) {
	p := d.providerOf(o.Resource)
	if p == nil {
		return
	}
	c := engine.Call{Address: o.URN, Type: o.Type(), Paths: d.paths.of(p, o.URN, o.Inputs, fromState)}
	if !d.preview {
		c.Action = engine.ActionRefresh
	}
	query(d, p, c, task.Job{Read: &task.ReadJob{Known: o.Resource, Compare: !o.External}}, func(reading *task.Reading) {
		d.refreshed(o, reading)
		write := reading.Over(o.Resource).Put()
		if reading.Gone {
			write, d.vanished[o.URN] = o.Remove(), true
			delete(records, write.Key)
		} else if string(write.Value) == string(records[write.Key]) {
			then()
			return
		} else {
			records[write.Key] = write.Value
		}
		d.commit("refresh/"+write.Key, engine.Edit{Writes: []engine.Write{write}}, then)
	})
}
