package program

import (
	"container/heap"
	"slices"
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// cascades makes way for an object that is deleted before its replacement is made.
// Its cascade deletes those of its dependents that would have to be replaced too,
// unless the program has registered them by then.
//
// Invariants:
//   - One cascade runs at a time, since two may need the same dependent gone.
//   - While a cascade decides about an object, that object's registration waits.
//   - The order of the cascades, and for each object whether a cascade or its
//     registration came first, are recorded. A later owner keeps to both.
type cascades struct {
	work      *work
	stack     *inventory
	providers *providers
	deleter   *deleter

	// dependents has by URN the objects that take an input or their provider from it, or go with it.
	dependents map[string][]*object
	queue      []*cascade
	running    bool
	// begun counts the cascades that have been started.
	begun int
}

// contest settles, for one object, between its registration and the cascades that reach it.
type contest struct {
	// examined counts the cascades that have had their turn.
	examined int
	// locked says that one has its turn now.
	locked bool
	// resume, if set, goes on with the registration when the turn ends.
	resume func()
	// whenReplaced, if set, goes on with a cascade when the object's replacement is stored.
	whenReplaced func()
}

// cascadeIsNext reports whether the next turn at an object is a cascade's, and not
// the registration's. If no owner has recorded that, it is as asSeen says.
func (cs *cascades) cascadeIsNext(o *object, asSeen bool) bool {
	return recorded(cs.work, "turn/"+strconv.Itoa(o.examined)+"/"+o.Key(), func() bool { return asSeen })
}

// afterTurns runs a registration once the cascades that came before it are done with its object.
func (cs *cascades) afterTurns(o *object, then func()) {
	if o != nil && o.Custom && !o.External && cs.cascadeIsNext(o, o.locked) {
		o.resume = func() { cs.afterTurns(o, then) }
		return
	}
	then()
}

func (c *contest) endTurn() {
	c.locked = false
	c.examined++
	if resume := c.resume; resume != nil {
		c.resume = nil
		resume()
	}
}

func (cs *cascades) index() {
	cs.dependents = map[string][]*object{}
	for _, r := range cs.stack.stored.Resources {
		if !r.Custom || r.External {
			continue
		}
		provider, _ := urn.SplitReference(r.Provider)
		needs := append(r.ReplaceWith(), provider, r.DeletedWith)
		for _, p := range r.Sources {
			needs = append(needs, p.URNs...)
		}
		for _, u := range distinct(needs) {
			cs.dependents[u] = append(cs.dependents[u], cs.stack.byValue[r])
		}
	}
}

// makeWay deletes the dependents that the replacement of root forces to be replaced too.
// then is told whether all of them have gone.
func (cs *cascades) makeWay(root *object, then func(ok bool)) {
	if cs.dependents == nil {
		cs.index()
	}
	if len(cs.dependents[root.URN]) == 0 {
		then(true)
		return
	}
	cs.queue = append(cs.queue, &cascade{cascades: cs, root: root, then: then, seen: map[*object]bool{root: true}, replaced: map[string]bool{}})
	cs.startNext()
}

func (cs *cascades) startNext() {
	if cs.running || len(cs.queue) == 0 {
		return
	}
	next := recorded(cs.work, "cascade/"+strconv.Itoa(cs.begun), func() string { return cs.queue[0].root.origin })
	i := slices.IndexFunc(cs.queue, func(c *cascade) bool { return c.root.origin == next })
	if i < 0 {
		// After a takeover, the one whose turn it is has yet to be asked for again.
		return
	}
	c := cs.queue[i]
	cs.queue[i] = cs.queue[0]
	cs.queue = cs.queue[1:]
	cs.running = true
	cs.begun++
	c.spread(c.root)
	c.next()
}

// cascade examines the dependents of one root, each after all that it needs, so that it is asked about once.
type cascade struct {
	cascades *cascades
	root     *object
	then     func(ok bool)
	frontier byOrder
	seen     map[*object]bool
	// replaced has the URNs of what is known to be replaced, and found the objects that must go for that.
	replaced map[string]bool
	found    []*object
}

// spread notes that an object is replaced, and queues its dependents.
func (c *cascade) spread(o *object) {
	c.replaced[o.URN] = true
	for _, dependent := range c.cascades.dependents[o.URN] {
		if !c.seen[dependent] {
			c.seen[dependent] = true
			heap.Push(&c.frontier, dependent)
		}
	}
}

func (c *cascade) isReplaced(u string) bool { return c.replaced[u] }

func (c *cascade) take(o *object) {
	c.found = append(c.found, o)
	c.spread(o)
}

func (c *cascade) next() {
	cs := c.cascades
	for c.frontier.Len() > 0 {
		o := heap.Pop(&c.frontier).(*object)
		if !cs.cascadeIsNext(o, !o.gone && o.claimedBy == "") {
			// If its registration has replaced it, the old object may still be in the way.
			if recorded(cs.work, "replaced/"+c.root.origin+"/"+o.Key(), func() bool { return o.replaced != nil }) {
				c.followReplaced(o)
				return
			}
			continue
		}
		o.locked = true
		switch provider, _ := urn.SplitReference(o.Provider); {
		case o.Missing:
			c.spread(o)
			o.endTurn()
		case c.replaced[provider], c.replaced[o.DeletedWith], slices.ContainsFunc(o.ReplaceWith(), c.isReplaced):
			c.take(o)
		default:
			c.probe(o)
			return
		}
	}
	cs.deleter.deleteEarly(c.found, c.root, c.finish)
}

func (c *cascade) followReplaced(o *object) {
	if o.replaced == nil {
		o.whenReplaced = func() { c.followReplaced(o) }
		return
	}
	heap.Push(&c.frontier, o.replaced)
	c.next()
}

// probe asks whether an object would be replaced if its inputs from the replaced ones were unknown.
func (c *cascade) probe(o *object) {
	cs := c.cascades
	inputs := value.With(o.Inputs, nil)
	for _, p := range o.Sources {
		if _, set := inputs[p.Name]; set && slices.ContainsFunc(p.URNs, c.isReplaced) {
			inputs[p.Name] = value.Unknown
		}
	}
	ref := o.Provider
	if o.IsProvider() {
		ref = urn.Reference(o.URN, o.ID)
	}
	cs.providers.with(o.URN, ref, func(p *provider) {
		call := engine.Call{Key: "probe/" + c.root.origin + "/" + o.Key(), Address: o.URN, Type: o.Type()}
		query(cs.work, p, call, task.Job{Probe: &task.ProbeJob{Old: o.Resource, Inputs: inputs}}, func(plan *task.Plan) {
			if plan.Op == task.OpReplace {
				c.take(o)
			} else {
				o.endTurn()
			}
			c.next()
		})
	})
}

func (c *cascade) finish(ok bool) {
	cs := c.cascades
	for _, o := range c.found {
		o.endTurn()
	}
	c.then(ok)
	cs.running = false
	if len(cs.queue) > 0 {
		// A callback of its own keeps a long queue from becoming a deep recursion.
		cs.work.host.After(0, cs.work.track(cs.startNext))
	}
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
