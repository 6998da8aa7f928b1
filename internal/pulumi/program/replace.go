package program

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// replace does what must come before a replacement is made.
func (d *deployment) replace(n *node, plan *task.Plan, then func()) {
	old, u := n.old, n.res.URN
	if old.External || old.Missing {
		then()
		return
	}
	if old.Protect && n.res.Protect {
		d.failf(u, "A protected resource would be replaced", "To allow that, remove its `protect` option.")
		return
	}
	if n.res.ImportID != "" || n.adopted != "" {
		found := diag.List{{Warning: d.preview, Address: u, Summary: "An imported resource would be replaced",
			Detail: "Its inputs differ from the object's in a way that an update cannot mend. Correct them, or remove the `import` option if it has one."}}
		if !d.preview {
			d.fail(found)
			return
		}
		d.note(found)
	}
	switch {
	case !d.condemn(old):
		d.fail(unplanned(old))
	case n.deletesFirst(plan):
		d.cascade(old, func() { d.deleteEarly([]*object{old}, nil, then) })
	default:
		then()
	}
}

func (n *node) deletesFirst(plan *task.Plan) bool { return *cmp.Or(n.deleteFirst, &plan.DeleteFirst) }

// condemn notes in a preview that an object will be deleted, and tells in an update whether it may be.
func (d *deployment) condemn(o *object) bool {
	d.condemned[o.origin] = true
	return d.approved == nil || d.approved[o.origin] || !o.Managed() || o.Missing
}

func unplanned(o *object) diag.List {
	return diag.Errorf("The preview did not show this delete",
		"The update has found that the resource must be deleted or replaced, which was not approved, so it is kept. "+
			"Run again to see and approve it.").About(o.URN)
}

// cascades makes way for objects that are deleted before their replacement is
// made. One runs at a time, since two may need the same dependent gone.
type cascades struct {
	// dependents has by URN the objects that take an input or their provider from it, or go with it.
	dependents map[string][]*object
	queue      []func()
}

func (c *cascades) index(objects []*object) {
	c.dependents = map[string][]*object{}
	for _, o := range objects {
		provider, _ := urn.SplitReference(o.Provider)
		needs := []string{provider, o.DeletedWith}
		for _, p := range o.Sources {
			needs = append(needs, p.URNs...)
		}
		for _, u := range distinct(needs) {
			if o.Custom && !o.External {
				c.dependents[u] = append(c.dependents[u], o)
			}
		}
	}
}

// cascade deletes the dependents that the replacement of root forces to be replaced too.
func (d *deployment) cascade(root *object, then func()) {
	c := &d.cascades
	if c.dependents == nil {
		c.index(d.objects)
	}
	if len(c.dependents[root.URN]) == 0 {
		then()
		return
	}
	c.queue = append(c.queue, func() {
		s := &search{d: d, replaced: map[string]bool{}, seen: map[*object]bool{root: true}}
		s.done = func() {
			d.deleteEarly(s.found, root, func() {
				for _, o := range s.found {
					o.unlock()
				}
				then()
				if c.queue = c.queue[1:]; len(c.queue) > 0 {
					d.host.After(0, d.track(c.queue[0]))
				}
			})
		}
		s.add(root)
		s.next()
	})
	if len(c.queue) == 1 {
		c.queue[0]()
	}
}

// search examines dependents after all that they need, so that each is asked about once.
type search struct {
	d        *deployment
	frontier byOrder
	seen     map[*object]bool
	replaced map[string]bool
	found    []*object
	done     func()
}

func (s *search) add(o *object) {
	s.replaced[o.URN] = true
	for _, dependent := range s.d.cascades.dependents[o.URN] {
		if !s.seen[dependent] {
			s.seen[dependent] = true
			heap.Push(&s.frontier, dependent)
		}
	}
}

func (s *search) take(o *object) {
	o.locked, s.found = true, append(s.found, o)
	s.add(o)
}

func (s *search) next() {
	for s.frontier.Len() > 0 {
		o := heap.Pop(&s.frontier).(*object)
		switch provider, _ := urn.SplitReference(o.Provider); {
		case o.gone, o.claimedBy != "":
		case o.Missing:
			s.add(o)
		case s.replaced[provider], s.replaced[o.DeletedWith]:
			s.take(o)
		default:
			s.probe(o)
			return
		}
	}
	s.done()
}

// probe asks whether an object would be replaced if its inputs from the replaced ones were unknown.
func (s *search) probe(o *object) {
	inputs := value.With(o.Inputs, nil)
	for _, p := range o.Sources {
		if _, set := inputs[p.Name]; set && slices.ContainsFunc(p.URNs, func(u string) bool { return s.replaced[u] }) {
			inputs[p.Name] = value.Unknown
		}
	}
	owner := o.Resource
	if o.IsProvider() {
		owner = &record.Resource{URN: o.URN, Provider: urn.Reference(o.URN, o.ID)}
	}
	p := s.d.providerOf(owner)
	if p == nil {
		return
	}
	o.locked = true
	query(s.d, p, engine.Call{Address: o.URN, Type: o.Type()}, task.Job{Probe: &task.ProbeJob{Old: o.Resource, Inputs: inputs}}, func(plan *task.Plan) {
		if plan.Op == task.OpReplace {
			s.take(o)
		} else {
			o.unlock()
		}
		s.next()
	})
}

func (o *object) unlock() {
	waiting := o.waiting
	if o.locked, o.waiting = false, nil; waiting != nil {
		waiting()
	}
}

func savedCascade(o *object) string { return "cascade/" + o.origin }

// afterCascade runs then once no cascade is deciding about the object.
func (d *deployment) afterCascade(o *object, then func()) {
	switch {
	case o == nil:
		then()
	case o.locked:
		o.waiting = then
	case !d.preview && o.Managed() && !o.cascaded && d.host.Saved(savedCascade(o)) != nil:
		// In this replay the registration has overtaken the cascade that deleted the object.
		o.cascaded = true
		d.deleteEarly([]*object{o}, nil, then)
	default:
		then()
	}
}

// deleteEarly deletes objects ahead of their replacements. cause, if given, is
// the object whose replacement has condemned them.
func (d *deployment) deleteEarly(objects []*object, cause *object, then func()) {
	going := map[string]bool{}
	if cause != nil {
		going[cause.URN] = true
	}
	held := d.heldByPending()
	var managed []*object
	for _, o := range objects {
		switch {
		case cause != nil && o.Protect && o.Replaced == "":
			d.failf(o.URN, "A protected resource would be replaced", "It must be deleted before %s is. To allow that, remove its `protect` option in an update of its own.", cause.URN)
		case !d.condemn(o):
			d.fail(unplanned(o))
		case held[o]:
			d.fail(heldDiag(o))
		case d.failing || d.broken:
			d.failf(o.URN, "The resource is not replaced", "It would have to be deleted first, and the program has reported an error.")
		}
		o.cascaded = o.cascaded || cause != nil
		// A provider outlasts its replacement in any case, since older objects may need it.
		if going[o.URN] = true; o.Managed() {
			managed = append(managed, o)
		}
	}
	if d.halted {
		return
	}
	left := 1
	saved := func() {
		if left--; left == 0 {
			d.deleteAll(managed, going, true, then)
		}
	}
	for _, o := range managed {
		if cause != nil && !d.preview {
			left++
			d.host.Save(savedCascade(o), func() []byte { return []byte(cause.URN) }, d.track(saved))
		}
	}
	saved()
}

type byOrder []*object

func (h byOrder) Len() int           { return len(h) }
func (h byOrder) Less(i, j int) bool { return h[i].order < h[j].order }
func (h byOrder) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byOrder) Push(o any)        { *h = append(*h, o.(*object)) }

func (h *byOrder) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
