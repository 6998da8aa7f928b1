package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// deleteOrder hands out objects, each when all that need it have been deleted.
//
// To depend on a component is to depend on all within it. Rather than an edge
// to each, there is one to the component's gate, which opens those of its children.
type deleteOrder struct {
	all      []*vertex
	byObject map[*object]*vertex
	ready    []*vertex
	// left counts the objects that are not finished.
	left int
}

// vertex is an object, or a gate if it has none.
type vertex struct {
	object *object
	// waits has what must still finish first, and before all that it ever had, in order.
	waits  map[*vertex]bool
	before []*vertex
	after  []*vertex
	// doubtful says that a URN names several objects, so an edge into one may be meant for another.
	doubtful bool
	// spared says that it stays, since its delete has failed or one that stays needs it.
	spared bool
}

func (v *vertex) precedes(w *vertex) {
	if v != nil && v != w && !w.waits[v] {
		if w.waits == nil {
			w.waits = map[*vertex]bool{}
		}
		w.waits[v] = true
		w.before = append(w.before, v)
		v.after = append(v.after, w)
	}
}

func newDeleteOrder(objects []*object, live func(urn string) *record.Resource) *deleteOrder {
	g := &deleteOrder{byObject: make(map[*object]*vertex, len(objects)), left: len(objects)}
	named := make(map[string][]*vertex, len(objects))
	for _, o := range objects {
		v := &vertex{object: o}
		g.all = append(g.all, v)
		g.byObject[o] = v
		named[o.URN] = append(named[o.URN], v)
	}
	gates := map[string]*vertex{}
	var gate func(urn string) *vertex
	gate = func(urn string) *vertex {
		if r := live(urn); r != nil && gates[urn] == nil {
			v := &vertex{}
			g.all = append(g.all, v)
			gates[urn] = v
			gate(r.Parent).precedes(v)
		}
		return gates[urn]
	}
	for _, o := range objects {
		v := g.byObject[o]
		v.doubtful = o.Replaced != "" || len(named[o.URN]) > 1
		gate(o.Parent).precedes(v)
		for _, u := range o.Needs() {
			for _, needed := range named[u] {
				v.precedes(needed)
			}
		}
		for _, u := range o.Dependencies {
			if r := live(u); r != nil && !r.Custom && !isWithin(o.Resource, u, live) {
				v.precedes(gate(u))
			}
		}
	}
	g.ready = slices.DeleteFunc(slices.Clone(g.all), func(v *vertex) bool { return len(v.waits) > 0 })
	return g
}

// deepestTree ends a walk up a damaged stack whose parents form a cycle.
const deepestTree = 1000

func isWithin(r *record.Resource, ancestor string, live func(string) *record.Resource) bool {
	for depth := 0; r != nil && depth < deepestTree; depth++ {
		if r.Parent == ancestor {
			return true
		}
		r = live(r.Parent)
	}
	return false
}

// next returns an object that may be deleted now, or nil. idle says that none is
// being deleted, so that what still waits must wait in a cycle.
func (g *deleteOrder) next(idle bool) *object {
	for len(g.ready) > 0 || idle && g.left > 0 {
		if len(g.ready) == 0 {
			g.breakCycle()
			continue
		}
		v := g.ready[0]
		g.ready = g.ready[1:]
		switch {
		case v.object == nil:
			g.release(v)
		case v.spared:
			g.finish(v.object)
		default:
			return v.object
		}
	}
	return nil
}

func (g *deleteOrder) finish(o *object) {
	g.left--
	g.release(g.byObject[o])
}

// spare keeps all that an object needs from being handed out, once that object is finished.
func (g *deleteOrder) spare(o *object) { g.byObject[o].spared = true }

func (g *deleteOrder) release(v *vertex) {
	for _, w := range v.after {
		w.spared = w.spared || v.spared
		g.cut(v, w)
	}
}

func (g *deleteOrder) cut(v, w *vertex) {
	if !w.waits[v] {
		return
	}
	delete(w.waits, v)
	if len(w.waits) == 0 {
		g.ready = append(g.ready, w)
	}
}

// breakCycle cuts the least certain edge of one cycle. Records of different ages
// can form one, and so can a component's child that needs the component's dependent.
func (g *deleteOrder) breakCycle() {
	for len(g.all[0].waits) == 0 {
		g.all = g.all[1:]
	}
	blocker := map[*vertex]*vertex{}
	v := g.all[0]
	for blocker[v] == nil {
		for !v.waits[v.before[0]] {
			v.before = v.before[1:]
		}
		blocker[v] = v.before[0]
		v = blocker[v]
	}
	doubt := func(w *vertex) int {
		switch {
		case blocker[w].object == nil && w.object != nil:
			return 2
		case w.doubtful:
			return 1
		}
		return 0
	}
	weakest := v
	for w := blocker[v]; w != v; w = blocker[w] {
		if doubt(w) > doubt(weakest) {
			weakest = w
		}
	}
	g.cut(blocker[weakest], weakest)
}
