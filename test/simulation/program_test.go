package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
	"github.com/flotilla-iac/flotilla/pkg/dag"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// node is a resource: a read, a create, a change, or a component with children.
type node struct {
	name     string
	effect   engine.Effect
	batched  bool
	keys     []string
	needs    []*node
	children []*node
	// calls counts those that had their effect, and witness is the worker that saw one succeed.
	calls   int
	witness *worker
}

// stackRun is a run, with what etcd holds of it.
type stackRun struct {
	w           *world
	id          string
	top, all    []*node
	parallelism int

	open       bool
	halt       messages.Halt
	owners     []*owner
	stack      journal.Stack
	journal    []journal.Entry
	superseded int
}

func newStackRun(w *world, id string) *stackRun {
	r := &stackRun{w: w, id: id, open: true, stack: journal.NewStack(), parallelism: w.rng.IntN(2) * 3}
	add := func(effect engine.Effect) *node {
		n := &node{name: fmt.Sprint("node", len(r.all)), effect: effect, batched: effect == engine.Create && w.rng.IntN(5) == 0}
		for _, key := range []string{"gateway", "network"} {
			if (effect == engine.Create || effect == engine.Change) && w.rng.IntN(4) == 0 {
				n.keys = append(n.keys, key)
			}
		}
		r.all = append(r.all, n)
		return n
	}
	effects := []engine.Effect{engine.Create, engine.Create, engine.Create, engine.Change, engine.Read, engine.Session}
	for range 3 + w.rng.IntN(6) {
		n := add(effects[w.rng.IntN(len(effects))])
		for range min(len(r.top), w.rng.IntN(3)) {
			n.needs = append(n.needs, r.top[w.rng.IntN(len(r.top))])
		}
		for i := 0; n.effect == engine.Session && i < 3; i++ {
			n.children = append(n.children, add(engine.Create))
		}
		if n.effect == engine.Session {
			n.children[2].needs = n.children[:1]
		}
		r.top = append(r.top, n)
	}
	return r
}

func (r *stackRun) owner() *owner { return r.owners[len(r.owners)-1] }

func (r *stackRun) node(name string) *node {
	return r.all[slices.IndexFunc(r.all, func(n *node) bool { return n.name == name })]
}

// holds reports whether etcd has a node's result.
func (r *stackRun) holds(n *node) bool {
	p := r.stack.Pending[n.name]
	return n.effect == engine.Read || r.stack.Records[n.name] != nil || p != nil && p.ImportID != ""
}

func (r *stackRun) stop() {
	r.halt = max(r.halt, messages.Cancel+messages.Halt(r.w.rng.IntN(2)))
	r.w.log("halt %s: %d", r.id, r.halt)
	for _, o := range r.owners {
		o.event(0, func() { o.sched.Halt(r.w.now, r.halt) })
	}
}

func (r *stackRun) late(from wire.Peer, late messages.Late) {
	entry, superseded := sched.Late(r.stack, from, late, r.journal)
	r.stack.Apply(&entry)
	r.superseded += len(superseded)
}

// audit checks the promises that concern the end.
func (r *stackRun) audit() {
	for _, n := range r.all {
		held, pending := r.holds(n), r.stack.Pending[n.name] != nil
		switch {
		case n.effect == engine.Read || n.effect == engine.Session:
		case held && n.calls == 0:
			r.w.fail("%s of %s is in the state, and was never made", n.name, r.id)
		case n.effect == engine.Create && n.calls > 0 && !held && !pending:
			r.w.fail("result lost: %s of %s is neither in the state nor pending", n.name, r.id)
		case n.effect == engine.Create && n.witness != nil && !n.witness.dead && !held:
			r.w.fail("result lost: a live worker saw %s of %s made, and it is not in the state", n.name, r.id)
		case r.w.gentle && !held:
			r.w.fail("%s of %s was not finished, though only coordinators and messages failed", n.name, r.id)
		}
	}
}

// program stands for a language. Every owner starts it from the top.
type program struct {
	o     *owner
	graph dag.Graph[*node]
}

// handle is what the program knows of a call.
type handle struct {
	id dag.ID
	// For a child: its component, and the ask to answer.
	parent *sched.Call
	ask    int
	// For a component: its barrier.
	unfinished               int
	returned, failed, closed bool
}

func newProgram(o *owner) *program {
	p := &program{o: o}
	for i, n := range o.run.top {
		p.graph.Add(n, 1)
		for _, need := range n.needs {
			p.graph.Need(dag.ID(i), dag.ID(slices.Index(o.run.top, need)))
		}
		p.graph.Release(dag.ID(i))
	}
	p.advance()
	return p
}

func (p *program) finished() bool { return p.graph.Open() == 0 }

func (p *program) advance() {
	for id, ok := p.graph.Next(); ok; id, ok = p.graph.Next() {
		p.submit(p.graph.Value(id), &handle{id: id})
	}
}

func provider(kind string) *sched.Provider {
	return &sched.Provider{Provider: engine.Provider{Key: kind, Kind: kind}, Pool: messages.DefaultPool, Processes: 2}
}

func (p *program) submit(n *node, h *handle) {
	c := &sched.Call{
		Member:   journal.Member{Key: n.name, Address: n.name, Records: []string{n.name}},
		Provider: provider("cloud"), Effect: n.effect, Payload: []byte(n.name), Handle: h,
	}
	for _, key := range n.keys {
		c.Claims = append(c.Claims, lease.Claim{Key: key, Max: limits[key]})
	}
	if n.batched {
		c.Batch = &sched.Batch{Max: 2, Adapter: provider(messages.BatchKind)}
	}
	p.o.sched.Submit(p.o.c.w.now, c)
}

func (p *program) deliver(d sched.Delivery) {
	h := d.Call.Handle.(*handle)
	switch {
	case d.Ask != nil && len(d.Ask.Data) == 0:
		h.returned = true
	case d.Ask != nil:
		h.unfinished++
		p.submit(p.o.run.node(string(d.Ask.Data)), &handle{parent: d.Call, ask: d.Ask.Seq})
	case h.parent != nil:
		p.o.sched.Reply(h.parent, h.ask, []byte{byte(d.Outcome.Status)})
		h = h.parent.Handle.(*handle)
		h.unfinished--
		fallthrough
	default:
		h.failed = h.failed || d.Outcome.Status != engine.OK
		h.returned = h.returned || d.Call.Effect != engine.Session && h == d.Call.Handle
	}
	switch {
	case h.closed:
	case h.failed:
		h.closed = true
		p.graph.Fail(h.id)
	case h.returned && h.unfinished == 0:
		h.closed = true
		p.graph.Done(h.id)
	}
	p.advance()
}

// component is a construct on a worker. It registers two children at once, a third
// when the first is made, and returns without waiting for the second or the third.
type component struct {
	wk   *worker
	ref  attempts.Ref
	node *node
}

func startComponent(wk *worker, ref attempts.Ref) *component {
	r := wk.w.run(ref.Run)
	i := slices.IndexFunc(r.journal, func(e journal.Entry) bool { return e.Intent != nil && e.Intent.Attempt == ref.Attempt })
	c := &component{wk: wk, ref: ref, node: r.node(r.journal[i].Intent.Members[0].Key)}
	if c.node.calls++; c.node.calls > 1 {
		wk.w.fail("made twice: the component %s", c.node.name)
	}
	wk.w.after(wk.w.upTo(time.Second/2), &wk.process, func() {
		c.ask(c.node.children[0].name)
		c.ask(c.node.children[1].name)
	})
	return c
}

func (c *component) ask(child string) {
	c.wk.agenda.Ask(c.ref, []byte(child))
	c.wk.step()
}

func (c *component) answered(a attempts.Answer) {
	if a.Ask == 0 && engine.Status(a.Data[0]) == engine.OK {
		c.ask(c.node.children[2].name)
		c.ask("")
	}
}
